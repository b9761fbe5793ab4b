import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.decomposition import PCA

import pcamethods_py as pm
from tests.support import low_rank, rmse, with_gaps

TRUTH = low_rank(80, 12)
FRAME = pd.DataFrame(with_gaps(TRUTH, 0.04), [f"s{i}" for i in range(80)], list("abcdefghijkl"))
RES = pm.pca(FRAME, n_pcs=3)


def test_a_gap_under_an_uncentred_model():
    res = pm.pca(np.outer([1, 2, 3, 4], [1, 2, 3]), n_pcs=1, center=False)
    assert_allclose(res.predict([[5, 10, np.nan]]).complete_obs, [[5, 10, 15]], rtol=1e-6)


def test_complete_rows_as_in_scikit_learn():
    prediction, theirs = pm.pca(TRUTH[:60], n_pcs=3).predict(TRUTH[60:], n_pcs=2), PCA(2).fit(TRUTH[:60])
    assert_allclose(prediction.scores, theirs.transform(TRUTH[60:]), atol=1e-9)
    assert_allclose(prediction.fitted, theirs.inverse_transform(theirs.transform(TRUTH[60:])), atol=1e-9)


@pytest.mark.parametrize("method", pm.list_methods())
def test_the_training_data_gives_the_scores(method):
    data = TRUTH if method == "svd" else FRAME
    res = pm.pca(data, method, 3, scale="uv", weights=np.linspace(0.5, 2, 12))
    tolerance = {"svd_impute": 0.1, "robust_pca": 1e-3, "nlpca": 1e-2}.get(method, 1e-8)
    prediction = res.predict(data)
    assert np.abs((prediction.scores - res.scores) / res.sdev).max(axis=None) < tolerance
    assert rmse(prediction.complete_obs, res.complete_obs) < tolerance


@pytest.mark.parametrize("method", [each for each in pm.list_methods() if each != "nipals"])
def test_gaps_of_new_rows_are_restored_each_row_alone(method):
    res, new = pm.pca(TRUTH[:60], method, 3), with_gaps(TRUTH[60:], 0.2)
    completed, gaps = res.predict(new).complete_obs, np.isnan(new)
    assert_array_equal(completed[~gaps], new[~gaps])
    assert rmse(completed[gaps], TRUTH[60:][gaps]) < 0.25 * TRUTH.std()
    assert_allclose(res.predict(new[3]).complete_obs[0], completed[3], atol=1e-4)


def test_columns_are_matched_by_name():
    new = FRAME.iloc[:, ::-1].assign(group="x", extra=[np.nan, np.inf] * 40)
    before, prediction = new.copy(), RES.predict(new)
    assert_allclose(prediction.scores, RES.scores, atol=1e-9)
    assert_frame_equal(prediction.fitted, RES.fitted().iloc[:, ::-1])
    assert_frame_equal(prediction.complete_obs, RES.complete_obs.iloc[:, ::-1].join(new[["group", "extra"]]))
    assert_frame_equal(new, before)
    assert_allclose(RES.predict(new.iloc[4]).scores.loc["s4"], RES.scores.loc["s4"])
    assert_frame_equal(pickle.loads(pickle.dumps(prediction)).fitted, prediction.fitted)


def test_numbered_columns_are_names_in_a_frame_and_positions_in_an_array():
    frame = pd.DataFrame(TRUTH)
    for training, new in [
        (frame, frame.iloc[:, ::-1]),
        (frame.iloc[:, ::-1], frame),
        (FRAME, FRAME.to_numpy()),
    ]:
        res = pm.pca(training)
        assert_allclose(res.predict(new).scores, res.scores, atol=1e-9)
    res = pm.pca(frame.iloc[:, ::-1])
    assert_allclose(res.predict(TRUTH[:, ::-1]).scores, res.scores, atol=1e-9)


def test_repeated_names_and_subsets():
    repeated = FRAME.rename(columns={"b": "a"})
    res = pm.pca(repeated)
    assert_allclose(res.predict(repeated.assign(group="x")).scores, res.scores, atol=1e-9)
    with pytest.raises(pm.DataError, match="repeat"):
        res.predict(repeated.iloc[:, ::-1])
    res = pm.pca(FRAME, subset=["c", "a", "h", "k"])
    assert_allclose(res.predict(FRAME).scores, res.scores, atol=1e-9)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME.drop(columns=["c", "f"]), "lacks the variables 'c', 'f'"),
        (FRAME.assign(c="n.d."), "columns 'c', which in the new data do not hold numbers"),
        (TRUTH[:, :5], "5 variables, but the model has 12"),
        (FRAME.assign(d=-np.inf).iloc[:, ::-1], "row s0, column d"),
    ],
)
def test_unfit_new_data(new, message):
    with pytest.raises(pm.DataError, match=message):
        RES.predict(new)


def test_an_empty_row_and_a_misspelt_option():
    prediction = RES.predict(FRAME.reindex(["s0", "nobody"]))
    assert_array_equal(prediction.scores.isna().all(axis=1), [False, True])
    assert prediction.complete_obs.loc["nobody"].isna().all()
    with pytest.raises(TypeError, match="Did you mean 'layer'"):
        RES.predict(FRAME, layers="x")


def test_missing_values_are_the_fits_unless_given():
    zeros = FRAME.fillna(0)
    res = pm.pca(zeros, missing_values=0)
    assert_allclose(res.predict(zeros).scores, res.scores, atol=1e-9)
    assert not res.predict(zeros, missing_values=None).was_na.any()


def test_anndata_by_names_and_the_fits_layer():
    data = anndata.AnnData(FRAME * 0, layers={"log": FRAME.to_numpy()})
    res = pm.pca(data, layer="log", subset=list("abcdefgh"))
    prediction = res.predict(data[:, ::-1])
    assert_allclose(prediction.scores, res.scores, atol=1e-9)
    assert_allclose(
        prediction.complete_obs[:, list("abcdefgh")].layers["log"], res.complete_obs.layers["log"]
    )
    assert_allclose(res.predict(FRAME).scores, res.scores, atol=1e-9)


@pytest.mark.parametrize("with_coordinates", [True, False])
def test_a_weighted_cube_with_land_in_another_order(with_coordinates):
    coords = {"lat": [0.0, 30, 60], "lon": [1, 2, 3, 4]} if with_coordinates else {}
    cube = xr.DataArray(FRAME.to_numpy().reshape(80, 3, 4).copy(), coords, ("time", "lat", "lon"))
    cube[:, 1, 2] = np.nan
    res = pm.pca(cube, dim="time", weights=xr.DataArray([1, 0.9, 0.5], dims="lat"))
    new = cube.transpose("lon", "time", "lat")
    new = new.isel(lat=[2, 1, 0]) if with_coordinates else new
    prediction = res.predict(new)
    assert_allclose(prediction.scores, res.scores, atol=1e-9)
    xr.testing.assert_allclose(
        prediction.complete_obs, res.complete_obs.transpose(*new.dims).reindex_like(new)
    )
    assert_allclose(res.predict(new.isel(time=7)).scores, res.scores[7:8], atol=1e-9)
    with pytest.raises(pm.DataError, match="dimensions"):
        res.predict(cube.rename(lon="x"))


@pytest.mark.parametrize("storage", ["sparse", "dask", "masked", "float32"])
def test_other_storage(storage):
    values = FRAME.to_numpy()
    new = {
        "sparse": lambda: scipy.sparse.csr_array(values),
        "dask": lambda: pytest.importorskip("dask.array").from_array(values, chunks=(30, 5)),
        "masked": lambda: np.ma.masked_invalid(values),
        "float32": lambda: values.astype("float32"),
    }[storage]()
    prediction = RES.predict(new)
    assert_allclose(prediction.scores, RES.scores, atol=1e-5)
    assert (type(prediction.complete_obs), prediction.complete_obs.dtype) == (type(new), new.dtype)
    assert_allclose(RES.dmodx(new), RES.dmodx() * np.sqrt(76 / 80), rtol=1e-4)
