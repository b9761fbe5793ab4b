import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pcamethods_py as pm
from tests.containers.test_gridded import CUBE, WEIGHTS
from tests.support import low_rank


def through_netcdf(dataset, folder):
    dataset.to_netcdf(folder / "modes.nc", engine="h5netcdf")
    return xr.load_dataset(folder / "modes.nc", engine="h5netcdf")


def test_loadings_are_maps_that_rebuild_the_fit_after_netcdf(tmp_path):
    cube = CUBE.transpose("lon", "time", "lat")
    res = pm.pca(cube, dim="time", weights=WEIGHTS, scale="uv")
    modes = through_netcdf(res.to_xarray(), tmp_path)
    xr.testing.assert_identical(modes, res.to_xarray())
    assert (modes.scores.dims, modes.loadings.dims) == (("time", "mode"), ("mode", "lon", "lat"))
    assert modes.lat.attrs == {"units": "degrees_north"}
    assert (modes.loadings.isnull() == cube.isnull().all("time")).all()
    rebuilt = xr.dot(modes.scores, modes.loadings, dim="mode") * modes.scale / modes.weights + modes.center
    xr.testing.assert_allclose(rebuilt.transpose(*cube.dims), res.fitted())


def test_a_filled_cube_is_not_clipped_by_its_sources_packing(tmp_path):
    packed = CUBE.copy()
    packed.encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -999}
    filled = pm.pca(packed, dim="time").complete_obs
    xr.testing.assert_identical(through_netcdf(filled.to_dataset(), tmp_path)["sst"], filled)


@pytest.mark.parametrize("method", ["svd", "nlpca"])
def test_a_frame_gets_the_dimensions_sample_and_variable(method, tmp_path):
    levels = pd.MultiIndex.from_product([["a", "b"], range(10)], names=["group", None])
    res = pm.pca(pd.DataFrame(low_rank(20, 4), levels, [1, *"xyz"]), method, 1)
    modes = through_netcdf(res.to_xarray(), tmp_path)
    np.testing.assert_array_equal(modes.scores.transpose("sample", "mode"), res.scores)
    assert modes["sample_group"].to_numpy().tolist() == ["a"] * 10 + ["b"] * 10
    assert modes["variable"].to_numpy().tolist() == list("1xyz")
    assert ("loadings" in modes) == (method == "svd")


def test_a_name_that_the_dataset_needs_is_refused():
    with pytest.raises(ValueError, match=r"'mode'.*Rename"):
        pm.pca(CUBE.rename(lon="mode"), dim="time").to_xarray()
