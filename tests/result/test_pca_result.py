import dataclasses
import pickle

import numpy as np
import pytest

import pcamethods_py as pm
from tests.support import low_rank, with_gaps

VALUES = with_gaps(low_rank(), 0.04)
GAPPY_LINEAR = [method for method in pm.list_methods("linear") if method != "svd"]


@pytest.mark.parametrize("method", GAPPY_LINEAR)
def test_fitted_is_scores_times_loadings_in_the_datas_units(method):
    res = pm.pca(VALUES, method, 3, scale="uv")
    scores, loadings = res.scores.to_numpy(), res.loadings.to_numpy()
    np.testing.assert_allclose(
        res.fitted(2), scores[:, :2] @ loadings[:, :2].T * res.scale + res.center, atol=1e-12
    )
    np.testing.assert_allclose(res.residuals(), VALUES - res.fitted(), atol=1e-12)
    np.testing.assert_allclose(res.sdev, scores.std(axis=0, ddof=1))
    assert (loadings.max(axis=0) >= -loadings.min(axis=0)).all()


@pytest.mark.parametrize("method", GAPPY_LINEAR)
def test_orthogonalized_is_the_same_fit_sorted_and_orthonormal(method):
    res = pm.pca(VALUES, method, 5)
    turned = res.orthogonalized()
    np.testing.assert_allclose(turned.fitted(), res.fitted(), atol=1e-10)
    np.testing.assert_allclose(turned.loadings.T @ turned.loadings, np.eye(5), atol=1e-10)
    assert (np.diff(np.linalg.norm(turned.scores, axis=0)) <= 1e-12).all()
    assert turned.r2_cum[-1] == pytest.approx(res.r2_cum[-1])
    np.testing.assert_allclose(turned.predict(VALUES).fitted, res.predict(VALUES).fitted, atol=1e-10)


def test_the_result_does_not_follow_later_changes_of_the_input():
    values = VALUES.copy()
    res = pm.pca(values)
    values[:] = 0
    np.testing.assert_array_equal(res.complete_obs, pm.pca(VALUES).complete_obs)


def test_gaps_are_remembered_after_they_were_filled():
    res = pm.pca(VALUES)
    assert not np.isnan(res.complete_obs).any()
    np.testing.assert_array_equal(res.was_na, np.isnan(VALUES))
    np.testing.assert_array_equal(np.isnan(res.residuals()), np.isnan(VALUES))
    assert (res.n_obs, res.n_vars, res.n_pcs, res.n_missing) == (60, 12, 2, np.isnan(VALUES).sum())


@pytest.mark.parametrize("completed_first", [False, True])
def test_the_result_is_frozen_and_picklable(completed_first):
    res = pm.pca(pm.datasets.metabolite_data())
    if completed_first:
        assert res.complete_obs is res.complete_obs
    with pytest.raises(dataclasses.FrozenInstanceError):
        res.scores = None
    copy = pickle.loads(pickle.dumps(res))
    assert copy.complete_obs.equals(res.complete_obs)
    assert copy.residuals().equals(res.residuals())


def test_more_components_than_were_fitted_are_refused():
    with pytest.raises(ValueError, match="more than the 2"):
        pm.pca(VALUES).fitted(3)


def test_the_reprs_show_shape_gaps_method_and_convergence():
    res = pm.pca(pm.datasets.metabolite_data(), "bpca", 3)
    for text in (repr(res), res._repr_html_()):
        for fact in ("154 samples x 52 variables", "5.2%", "bpca", "converged", f"{res.r2_cum[-1]:.4f}"):
            assert fact in text
    assert list(res.summary()["r2_cum"]) == list(res.r2_cum)
