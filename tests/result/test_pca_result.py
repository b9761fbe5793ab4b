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


@pytest.mark.parametrize("share", [0, 0.1])
def test_changing_what_a_result_gave_leaves_the_result_as_it_was(share, tmp_path):
    values = with_gaps(low_rank(), share)
    res, twin = pm.pca(values), pm.pca(values)
    res.complete_obs[...], res.was_na[...], res.scores["PC1"], res.scores["group"] = 0, True, 0, "a"
    res.save(tmp_path / "fit.h5")
    for each in (res, pm.load(tmp_path / "fit.h5")):
        for member in ("residuals", "dmodx", "hotelling_t2", "summary"):
            np.testing.assert_array_equal(getattr(each, member)(), getattr(twin, member)())
        np.testing.assert_array_equal(pm.q2(each), pm.q2(twin))


def test_a_change_to_the_only_copy_of_large_complete_data_is_noticed():
    res = pm.pca(low_rank(3000, 100))
    completed = res.complete_obs
    assert res.residuals().shape == (3000, 100)
    completed[:, 37] *= 2
    with pytest.raises(pm.DataError, match="changed in place"):
        res.residuals()


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (lambda data: pm.pca(data, 3), "pass n_pcs=3"),
        (lambda data: pm.pca(data, n_pcs=0.95), "var_limit=0.95"),
        (lambda data: pm.pca(data).residuals(data), "use predict"),
        (lambda data: pm.q2(pm.pca(data), folds=7), "fold=7"),
        (lambda data: pm.q2(pm.pca(data), folds=(3, 3)), "must be a pair"),
        (lambda data: pm.q2(pm.pca(data), folds=(np.zeros(60), np.arange(12))), "one fold"),
        (lambda data: pm.k_estimate(data, n_pcs=3), "eval_pcs"),
        (lambda data: pm.k_estimate(data, fast="no"), "True or False"),
        (lambda data: pm.prep(data, data.mean(axis=0), data.std(axis=0), reverse=True), "Is it the center"),
    ],
)
def test_ordinary_mistakes_name_the_cure(call, cure):
    with pytest.raises((TypeError, ValueError), match=cure):
        call(low_rank())
