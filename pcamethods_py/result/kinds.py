"""Our own classes that can be stored. Their names here and their fields' names are part of the file format."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from pcamethods_py.blocks.storage import Recoded
from pcamethods_py.containers import Container, Table
from pcamethods_py.containers.annotated import Annotated
from pcamethods_py.containers.arrays import Plain
from pcamethods_py.containers.frames import Frame, MixedFrame
from pcamethods_py.containers.gridded import Gridded
from pcamethods_py.containers.r_objects import RObject
from pcamethods_py.errors import choose
from pcamethods_py.imputers.auto import Blend
from pcamethods_py.imputers.base import Factors
from pcamethods_py.imputers.conditional import Mixture
from pcamethods_py.imputers.units import Units
from pcamethods_py.linalg.arrays import LowRank
from pcamethods_py.methods import bpca, gaussian, nipals, nlpca_decoder, robust, rotated
from pcamethods_py.model import Model, Spec
from pcamethods_py.preprocess import Scaling, Survey
from pcamethods_py.result.completion import Completion
from pcamethods_py.result.encoding import Kind
from pcamethods_py.result.impute import ImputeRes, Region
from pcamethods_py.result.pca import PcaRes
from pcamethods_py.result.plain_kinds import PLAIN_KINDS, SPARSE_CLASSES

# Dataclasses and named tuples, stored field by field. A field added later needs a default, for the older files.
RECORDS: dict[str, Any] = {
    "pca_result": PcaRes,
    "impute_result": ImputeRes,
    "survey": Survey,
    "region": Region,
    "units": Units,
    "factors": Factors,
    "blend": Blend,
    "mixture": Mixture,
    "model": Model,
    "spec": Spec,
    "scaling": Scaling,
    "low_rank": LowRank,
    "regressed": gaussian.Regressed,
    "filled_then_projected": gaussian.FilledThenProjected,
    "bayesian": bpca.Bayesian,
    "deflating": nipals.Deflating,
    "rotated": rotated.Rotated,
    "least_absolute": robust.LeastAbsolute,
    "decoder": nlpca_decoder.Decoder,
    "recoded": Recoded,
    "container": Container,
    "frame_container": Frame,
    "mixed_frame_container": MixedFrame,
    "anndata_container": Annotated,
    "xarray_container": Gridded,
}


def _record(cls: Any) -> Kind:
    names = getattr(cls, "_fields", None) or [each.name for each in dataclasses.fields(cls)]
    stored = {name.lstrip("_"): name for name in names}
    return Kind(
        lambda value: type(value) is cls,
        lambda value: {key: getattr(value, name) for key, name in stored.items()},
        lambda **fields: cls(**{stored[key]: each for key, each in fields.items()}),
    )


def _table_fields(table: Table) -> Mapping[str, Any]:
    container = table.container.counterpart if isinstance(table.container, RObject) else table.container
    return {**_record(Table).fields(table), "container": container}


def _completion_fields(value: Completion) -> Mapping[str, Any]:
    table = dataclasses.replace(value.table, values=value.observed())
    return {"table": table, "fill": value.fill, "has_gaps": value.has_gaps}


KINDS = {
    # R's own serialisation can run code, so a result of an R object is stored with its Python counterpart.
    "table": _record(Table)._replace(fields=_table_fields),
    **{name: _record(cls) for name, cls in RECORDS.items()},
    "completion": Kind(lambda value: type(value) is Completion, _completion_fields, Completion),
    "array_container": _record(Plain)._replace(
        build=lambda kind: Plain(choose("kind", kind, ["", "masked", *SPARSE_CLASSES]))
    ),
    **PLAIN_KINDS,
}
