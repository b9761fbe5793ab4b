"""The linear methods against R: against its stored outputs anywhere, and against R itself where it is installed."""

import subprocess
import sys

import numpy as np
import pytest

import pcamethods_py as pm
from pcamethods_py import r_session
from pcamethods_py.r import check
from tests.r.store_linear import CALLS, FILE, N_PCS, SCALES, SIDES
from tests.support import low_rank, real_table, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore:.*nipals shrinks", "ignore:Left out")
STORED = np.load(FILE)
TOLERANCE = {"svd": 1e-9, "nipals": 1e-6, "ppca": 1e-3, "bpca": 1e-6, "svd_impute": 1e-6}


def example(method, side):
    data = pm.datasets.metabolite_data_complete() if method == "svd" else pm.datasets.metabolite_data()
    return (data.T if side == "samples" else data).to_numpy()


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("method", CALLS)
def test_the_example_data_gives_rs_stored_numbers(method, side, scale):
    values, tolerance = example(method, side), TOLERANCE[method]
    res, key = pm.pca(values, method, N_PCS, scale=scale), f"{method} {side} {scale}"
    fills = res.complete_obs.T[np.isnan(values).T]
    np.testing.assert_allclose(fills, STORED[f"{key} fills"], rtol=0, atol=tolerance * np.nanstd(values))
    signs = np.sign(np.sum(res.loadings.to_numpy() * STORED[f"{key} loadings"], axis=0))
    for ours, part in [
        (res.scores * signs, "scores"),
        (res.loadings * signs, "loadings"),
        (res.sdev, "sdev"),
    ]:
        theirs = STORED[f"{key} {part}"]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max(), err_msg=part)
    if method in ("svd", "nipals", "bpca"):  # in the others R counts filled cells; svd's it rounds
        np.testing.assert_allclose(
            res.r2_cum, STORED[f"{key} r2_cum"], atol=1e-5 if method == "svd" else 1e-9
        )


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("side", SIDES)
def test_prep_gives_rs_stored_numbers(side, scale):
    expected = STORED[f"nipals {side} {scale} prepared"]
    np.testing.assert_allclose(pm.prep(example("nipals", side), scale)[:3], expected, rtol=0, atol=1e-12)


@pytest.mark.r
@pytest.mark.parametrize("method", CALLS)
def test_cross_check_passes_on_the_example_data(method):
    result = pm.r.cross_check(example(method, "metabolites"), method, 5)
    assert result.ok, result
    assert "agrees with R" in repr(result)


@pytest.mark.r
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("method", "name", "options"),
    [
        ("svd", "ronen2006_16arrays", {}),
        ("nipals", "ubilength_lfq", {}),
        ("nipals", "leduc_minimal_peptides", {}),
        ("ppca", "mtbls79_dims", {}),
        ("bpca", "dou2019_singlecell", {"max_steps": 10}),
        ("bpca", "alhatlani_tmt", {"max_steps": 10}),
        ("svd_impute", "spellman1998_all", {}),
    ],
)
def test_cross_check_passes_on_real_tables(method, name, options, scale):
    table = real_table(name).iloc[:, :250]
    result = pm.r.cross_check(
        table.dropna(axis=1) if method == "svd" else table, method, 3, scale=scale, **options
    )
    assert result.ok, result


@pytest.mark.r
def test_cross_check_fails_on_wrong_numbers(monkeypatch):
    monkeypatch.setattr(check, "pca", lambda data, *rest, **named: pm.pca(data * 1.0001, *rest, **named))
    result = pm.r.cross_check(example("bpca", "samples"), "bpca")
    assert not result.ok
    assert "DIFFERS" in repr(result)


@pytest.mark.r
def test_rs_fit_comes_back_labelled_and_leaves_the_input_alone(capfd):
    frame = pm.datasets.metabolite_data().rename(columns={"X0h": "'); stop('injected"})
    before = frame.copy()
    res = pm.r.pca(frame)
    assert res.method == "nipals"
    assert res.complete_obs.columns.equals(frame.columns)
    assert res.complete_obs.where(frame.notna()).equals(before)
    assert frame.equals(before)
    assert capfd.readouterr().out == ""


@pytest.mark.r
def test_nan_goes_to_r_as_na_and_every_kind_of_na_comes_back_as_nan():
    assert r_session.call("function(x) c(is.na(x), is.nan(x))", [np.nan]).tolist() == [1, 0]
    back = r_session.call("function() list(whole = c(1L, NA), logical = c(TRUE, NA))")
    np.testing.assert_array_equal([back["whole"], back["logical"]], [[1, np.nan]] * 2)


@pytest.mark.r
def test_rs_random_state_is_put_back():
    before = r_session.call("function() { set.seed(5); .Random.seed }")
    pm.r.pca(with_gaps(low_rank()), "ppca")
    np.testing.assert_array_equal(r_session.call("function() .Random.seed"), before)


def test_a_method_that_r_lacks_is_named():
    with pytest.raises(ValueError, match="has no vbpca"):
        pm.r.cross_check(low_rank(), "vbpca")


def test_without_r_the_error_says_what_to_install():
    program = "import sys; sys.modules['rpy2'] = None; import pcamethods_py as pm; pm.r.pca([[1, 2], [3, 5]], n_pcs=1)"
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    for cure in ("ImportError", "apt-get install r-base-dev r-bioc-pcamethods", ".[r]", "rpy2==3.5.17"):
        assert cure in error
