import numpy as np
import pytest
from sklearn.impute import KNNImputer

import pcamethods_py as pm
from pcamethods_py.api.impute import list_imputers
from pcamethods_py.errors import quiet
from tests.support import low_rank, rmse, with_gaps

PROBABILISTIC = ["auto", "vbpca", "ppca", "bpca"]


@pytest.mark.parametrize("method", PROBABILISTIC)
@pytest.mark.parametrize("log", [False, True])
def test_intervals_from_sd_and_from_draws_cover_nine_in_ten(method, log):
    rng = np.random.default_rng(0)
    truth = low_rank(20, 1000, noise=0) + rng.standard_t(4, (20, 1000)) * rng.uniform(0.2, 1, 1000)
    truth = np.exp(truth / 10) if log else truth
    imp = pm.impute(with_gaps(truth), method, log=log)
    gaps = imp.was_na
    assert 0.87 < np.mean(np.abs(imp.complete_obs - truth)[gaps] < 1.645 * imp.sd[gaps]) < 0.93
    assert not imp.sd[~gaps].any()
    draws = np.array(imp.draw(200))
    low, high = np.quantile(draws[:, gaps], [0.05, 0.95], axis=0)
    assert 0.87 < np.mean((low < truth[gaps]) & (truth[gaps] < high)) < 0.93
    assert (draws[:, ~gaps] == truth[~gaps]).all()


@pytest.mark.parametrize("method", PROBABILISTIC)
def test_gaps_that_go_together_are_drawn_together(method):
    rng = np.random.default_rng(0)
    data = np.repeat(rng.normal(size=(300, 2)), 3, axis=1) + 0.1 * rng.normal(size=(300, 6))
    data[0, :3] = data[1, 0] = np.nan
    imp = pm.impute(data, method)
    assert imp.sd[0, 0] > 4 * imp.sd[1, 0]
    assert np.corrcoef(np.array(imp.draw(100))[:, 0, :2].T)[0, 1] > 0.9
    np.testing.assert_array_equal(imp.draw(2), imp.draw(2))
    assert not np.array_equal(imp.draw(2), imp.draw(2, seed=1))


def test_other_methods_have_no_uncertainty_and_complete_data_has_none_left():
    imp = pm.impute(with_gaps(low_rank()), "knn")
    assert imp.sd is None
    with pytest.raises(ValueError, match="auto, vbpca, ppca or bpca"):
        imp.draw(2)
    whole = pm.impute(low_rank())
    assert not whole.sd.any()
    np.testing.assert_array_equal(whole.draw(2), [low_rank()] * 2)


@pytest.mark.parametrize("method", ["auto", "bpca", "lls"])
def test_a_saved_result_gives_the_same_fills_and_draws(method, tmp_path):
    imp = pm.impute(pm.datasets.metabolite_data().iloc[:, :10], method)
    imp.save(tmp_path / "imp.h5")
    loaded = pm.load(tmp_path / "imp.h5")
    assert loaded.complete_obs.equals(imp.complete_obs)
    assert loaded.settings == imp.settings
    assert method == "lls" or loaded.draw()[0].equals(imp.draw()[0])


def test_gaps_look_censored_only_where_they_follow_intensity():
    truth = low_rank(12, 300, noise=1) / 3 + np.linspace(20, 30, 300)
    below_limit = np.where(np.isnan(with_gaps(truth, 0.7)) & (truth < 23), np.nan, truth)
    imp = pm.impute(below_limit, "mean")
    assert imp.censored
    assert "min_prob" in imp.remarks[0]
    assert not any(pm.impute(with_gaps(truth, 0.1, seed), "mean").censored for seed in range(20))


@pytest.mark.parametrize("method", list_imputers())
@pytest.mark.parametrize("shape", [(80, 10), (16, 60)])
def test_new_rows_are_filled_each_by_itself(method, shape):
    truth = low_rank(*shape, rank=2)
    data = with_gaps(truth, 0.1)
    with quiet():
        imp = pm.impute(data[3:], method)
        together, alone = imp.fill_new(data[:3]), imp.fill_new(data[1:2])
    np.testing.assert_allclose(together[1:2], alone, atol=1e-8)
    np.testing.assert_array_equal(together[~np.isnan(data[:3])], data[:3][~np.isnan(data[:3])])
    means = np.where(np.isnan(data[:3]), np.nanmean(data[3:], axis=0), data[:3])
    if method == "mean":
        np.testing.assert_allclose(together, means)
    elif method not in ("zero", "min", "half_min", "min_prob"):
        assert rmse(together, truth[:3]) < 0.6 * rmse(means, truth[:3])


def test_new_rows_get_scikit_learns_neighbours_and_complete_training_data_serves():
    truth = low_rank(200, 8)
    data = with_gaps(truth)
    expected = KNNImputer(n_neighbors=10, weights="distance").fit(data[50:]).transform(data[:50])
    np.testing.assert_allclose(pm.impute(data[50:], "knn").fill_new(data[:50]), expected)
    assert rmse(pm.impute(truth[50:]).fill_new(data[:50]), truth[:50]) < 0.5 * rmse(expected, truth[:50])


def test_new_rows_are_read_as_any_input_is():
    frame = pm.datasets.metabolite_data().iloc[:, :12]
    imp, new = pm.impute(frame[20:], "knn"), frame[:20]
    expected = imp.fill_new(new.to_numpy())
    assert np.isnan(new.to_numpy()).any()
    np.testing.assert_array_equal(imp.fill_new(new.iloc[:, ::-1])[new.columns], expected)
    np.testing.assert_array_equal(
        imp.fill_new(np.ma.masked_equal(new.fillna(1e20).to_numpy(), 1e20)), expected
    )
    np.testing.assert_array_equal(imp.fill_new(new.fillna(-9).to_numpy(), missing_values=-9), expected)
    np.testing.assert_array_equal(imp.fill_new(new.iloc[3].tolist()), expected[3:4])
    with pytest.raises(pm.DataError, match="infinite"):
        imp.fill_new(new.fillna(np.inf))
