import numpy as np
import pytest
import xarray as xr
from eofs.examples import example_data_path
from eofs.xarray import Eof

import pcamethods_py as pm
from tests.support import low_rank, rmse, with_gaps

LAT, LON = [-60.0, -20.0, 20.0, 70.0], [0.0, 90.0, 180.0]
VALUES = with_gaps(low_rank(30, 12))
VALUES[:, 4] = np.nan  # land
CUBE = xr.DataArray(
    VALUES.reshape(30, 4, 3),
    {
        "time": xr.date_range("2000", periods=30, freq="MS"),
        "lat": ("lat", LAT, {"units": "degrees_north"}),
        "lon": LON,
        "season": ("time", ["wet", "dry"] * 15),
        "area": (("lat", "lon"), np.arange(12.0).reshape(4, 3)),
        "depth": 5,
    },
    ("time", "lat", "lon"),
    "sst",
    {"units": "K"},
)
WEIGHTS = np.sqrt(np.cos(np.deg2rad(CUBE.lat)))


@pytest.fixture(scope="module")
def sst():
    return xr.load_dataset(example_data_path("sst_ndjfm_anom.nc"))["sst"]


def modes(field, **options):
    weights = np.sqrt(np.cos(np.deg2rad(field.latitude.astype(float))))
    return pm.pca(field, n_pcs=4, dim="time", weights=weights, **options).to_xarray(), weights


def test_weighted_modes_equal_those_of_eofs(sst):
    ours, weights = modes(sst)
    theirs = Eof(sst, weights=weights.to_numpy()[:, None])
    signs = np.sign(np.nansum(ours.loadings.to_numpy() * theirs.eofs(neofs=4).to_numpy(), axis=(1, 2)))
    np.testing.assert_allclose(ours.loadings * signs[:, None, None], theirs.eofs(neofs=4), atol=1e-9)
    np.testing.assert_allclose(ours.scores * signs, theirs.pcs(npcs=4), atol=1e-9)
    np.testing.assert_allclose(ours.r2, theirs.varianceFraction(4), atol=1e-12)


def test_the_modes_stay_close_with_a_third_hidden(sst):
    gappy = sst.where(np.random.default_rng(0).random(sst.shape) > 0.3)
    cosines = abs((modes(sst)[0].loadings * modes(gappy)[0].loadings).sum(["latitude", "longitude"]))
    assert (cosines[:2] > 0.97).all()


@pytest.mark.parametrize("order", [("time", "lat", "lon"), ("lon", "time", "lat"), ("lat", "lon", "time")])
@pytest.mark.parametrize("complete", [pm.pca, pm.impute])
def test_the_filled_cube_keeps_its_layout_and_its_land(complete, order):
    cube = CUBE.transpose(*order).astype(np.float32).copy()
    before = cube.copy()
    filled = complete(cube, dim="time").complete_obs
    assert filled.dtype == np.float32
    xr.testing.assert_identical(filled.where(cube.notnull()), before)
    xr.testing.assert_identical(cube, before)
    assert (filled.isnull() == cube.isnull().all("time")).all()
    assert (
        rmse(filled.fillna(0).transpose(*CUBE.dims), complete(CUBE, dim="time").complete_obs.fillna(0)) < 0.05
    )


@pytest.mark.parametrize(
    "weights",
    [
        WEIGHTS[::-1],
        WEIGHTS.to_numpy()[:, None],
        np.repeat(WEIGHTS.to_numpy(), 3),
        (WEIGHTS + 0 * CUBE.lon).T,
    ],
)
def test_weights_may_come_in_any_layout(weights):
    expected = pm.pca((CUBE * WEIGHTS), dim="time").scores
    np.testing.assert_allclose(pm.pca(CUBE, dim="time", weights=weights).scores, expected, atol=1e-6)


def test_samples_may_span_several_dimensions():
    members = xr.concat([CUBE, CUBE[::-1].assign_coords(time=CUBE.time, season=CUBE.season)], "member")
    res = pm.pca(members.transpose("time", "lat", "member", "lon"), dim=["member", "time"])
    stacked = pm.pca(members.stack(run=["member", "time"]), dim="run")
    assert res.to_xarray().scores.dims == ("member", "time", "mode")
    assert res.complete_obs.dims == ("time", "lat", "member", "lon")
    assert res.sample_annotations["season"].tolist() == ["wet", "dry"] * 30
    np.testing.assert_allclose(res.scores, stacked.scores, atol=1e-8)
    np.testing.assert_allclose(res.predict(members).scores, res.scores, atol=1e-6)


def test_a_chunked_cube_stays_lazy():
    filled = pm.pca(CUBE.chunk(time=15, lat=2), "ppca", dim="time").complete_obs
    assert filled.chunks is not None
    xr.testing.assert_allclose(filled.compute(), pm.pca(CUBE, "ppca", dim="time").complete_obs)


def test_a_matrix_needs_no_dim_and_takes_a_subset():
    matrix = CUBE.isel(lon=0)
    assert pm.pca(matrix, n_pcs=1, subset=[0, 3]).complete_obs.lat.to_numpy().tolist() == [-60, 70]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CUBE, {}, "dim=None must name"),
        (CUBE, {"dim": "tim"}, r"one of \('time', 'lat', 'lon'\)"),
        (CUBE[:, 0, 0], {"dim": "time"}, "for samples and for variables"),
        (CUBE.to_dataset(), {"dim": "time"}, "sst"),
        (CUBE, {"dim": "time", "weights": CUBE}, r"also vary along \['time'\]"),
        (CUBE, {"dim": "time", "weights": WEIGHTS[:2]}, "weights is nan"),
        (CUBE, {"dim": "time", "weights": np.ones((3, 4))}, r"weights has shape \(3, 4\)"),
        (CUBE, {"dim": "time", "subset": [0]}, "data.sel"),
    ],
)
def test_bad_requests_are_named(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pm.pca(data, **options)
