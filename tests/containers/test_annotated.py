import pickle

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pcamethods_py as pm
from tests.support import low_rank, with_gaps

GAPPY = with_gaps(low_rank(30, 8))
FILLED = pm.pca(GAPPY, "ppca").complete_obs


def annotated(values=GAPPY):
    data = anndata.AnnData(
        values.copy(),
        pd.DataFrame({"kind": pd.Categorical(["u", "v"] * 15)}, [f"c{i}" for i in range(30)]),
        pd.DataFrame({"length": np.arange(8)}, list("abcdefgh")),
        uns={"about": {"lab": "ours"}},
        obsm={"place": np.ones((30, 2))},
        varm={"number": np.arange(8)[:, None]},
        varp={"near": scipy.sparse.csr_matrix(np.diag(np.arange(8.0)))},
        layers={"twice": 2 * GAPPY},
    )
    data.raw = data
    return data


def test_the_completed_anndata_has_every_part_and_shares_none():
    data = annotated()
    res = pm.pca(data, "ppca")
    filled = res.complete_obs
    np.testing.assert_allclose(filled.X, FILLED)
    pd.testing.assert_frame_equal(filled.obs, data.obs)
    assert res.loadings.index.equals(data.var_names)
    assert filled.raw.shape == (30, 8)
    filled.obsm["place"][:], filled.layers["twice"][:], filled.uns["about"]["lab"] = 0, 0, "theirs"
    assert data.obsm["place"].all()
    assert data.layers["twice"].all()
    assert data.uns["about"]["lab"] == "ours"
    np.testing.assert_array_equal(data.X, GAPPY)


def test_a_layer_is_completed_and_x_is_left():
    filled = pm.pca(annotated(), "ppca", layer="twice").complete_obs
    np.testing.assert_allclose(filled.layers["twice"], 2 * FILLED)
    np.testing.assert_array_equal(filled.X, GAPPY)
    with pytest.raises(pm.DataError, match="Did you mean 'twice'"):
        pm.pca(annotated(), layer="Twice")


def test_without_x_the_layers_are_named():
    data = anndata.AnnData(layers={"logs": GAPPY}, shape=GAPPY.shape)
    assert pm.pca(data, layer="logs").complete_obs.X is None
    with pytest.raises(pm.DataError, match="'logs'"):
        pm.pca(data)


def test_a_subset_cuts_every_part():
    data = annotated()
    filled = pm.pca(data, layer="twice", subset=["f", "a", "c"]).complete_obs
    assert filled.var["length"].tolist() == filled.varm["number"][:, 0].tolist() == [5, 0, 2]
    assert filled.varp["near"].diagonal().tolist() == [5, 0, 2]
    np.testing.assert_array_equal(filled.X, GAPPY[:, [5, 0, 2]])


@pytest.mark.parametrize("rows", [slice(5, 25), np.arange(30) % 3 > 0])
@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_matrix, dask.array.from_array])
def test_a_view_is_read_and_stays_a_view(store, rows):
    view = annotated(store(GAPPY))[rows]
    res = pickle.loads(pickle.dumps(pm.pca(view, "ppca")))
    assert type(res.complete_obs.X) is type(store(GAPPY))
    np.testing.assert_allclose(res.complete_obs.to_df(), pm.pca(GAPPY[rows], "ppca").complete_obs, atol=1e-8)
    assert view.is_view
    np.testing.assert_array_equal(view.to_df(), GAPPY[rows])


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_matrix])
def test_a_small_backed_file_may_be_closed_after_the_fit(store, tmp_path):
    annotated(store(GAPPY)).write_h5ad(tmp_path / "data.h5ad")
    data = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    whole, part = pm.pca(data, "ppca"), pm.pca(data[:20], layer="twice", subset=[3, 1, 2])
    data.file.close()
    np.testing.assert_allclose(whole.complete_obs.to_df(), FILLED)
    assert part.complete_obs.raw.shape == (20, 8)


@pytest.mark.parametrize("layer", [None, "twice"])
@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_matrix])
def test_a_large_backed_file_is_completed_lazily(store, layer, tmp_path, monkeypatch):
    for module in ("containers.annotated", "blocks.assemble"):
        monkeypatch.setattr(f"pcamethods_py.{module}.BLOCK_CELLS", 100)
    annotated(store(GAPPY)).write_h5ad(tmp_path / "data.h5ad")
    res = pm.pca(anndata.read_h5ad(tmp_path / "data.h5ad", backed="r"), "ppca", layer=layer)
    res.save(tmp_path / "fit.h5")
    for filled in (res.complete_obs, pm.load(tmp_path / "fit.h5").complete_obs):
        assert isinstance(filled.X, dask.array.Array)
        np.testing.assert_allclose(filled.X.compute(), GAPPY if layer else FILLED, atol=1e-8)
        np.testing.assert_array_equal(filled.raw.X.compute(), GAPPY)
