import functools
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from anndata import AnnData

import pcamethods_py as pm
from pcamethods_py import r_names, r_session
from tests.support import low_rank

COUNTERPARTS = r_names.EXPORTS | r_names.GENERICS | r_names.CLASSES
PAGE = Path(__file__).parents[1] / "docs" / "from-r.md"


@functools.cache
def names():
    data = low_rank(30, 14)
    return {"pm": pm, "data": data, "adata": AnnData(data), "res": pm.pca(data), "imp": pm.impute(data)}


@pytest.mark.r
def test_the_tables_hold_exactly_what_r_exports():
    exports = set(r_session.call("function() getNamespaceExports('pcaMethods')"))
    # Names with .__T__ are R's internal dispatch tables, and those with .__C__ its classes.
    assert {name for name in exports if not name.startswith(".__")} == set(r_names.EXPORTS)
    assert {name[6:] for name in exports if name.startswith(".__C__")} == set(r_names.CLASSES)
    generics = set(r_session.call("function() getNamespaceInfo('pcaMethods', 'S3methods')[, 1]"))
    assert generics - set(r_names.EXPORTS) == set(r_names.GENERICS)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=name, marks=[pytest.mark.r] if "pm.r." in code else [])
        for name, code in COUNTERPARTS.items()
    ],
)
def test_each_counterpart_runs(code):
    eval(code, dict(names()))
    plt.close("all")


def test_the_page_lists_every_counterpart():
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    assert [name for name, code in COUNTERPARTS.items() if f"| `{name}` | `{code}` |" not in lines] == []


def test_the_page_lists_every_renamed_method_and_argument():
    rows = [line for line in PAGE.read_text(encoding="utf-8").splitlines() if line.startswith("| `")]
    renamed = {
        theirs: ours for theirs, ours in (r_names.ARGUMENTS | r_names.METHODS).items() if theirs != ours
    }
    for theirs, ours in renamed.items():
        assert any(f"`{theirs}`" in row and f"`{ours}`" in row for row in rows), theirs
