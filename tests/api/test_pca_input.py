"""Awkward input, for every method of the registry."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pcamethods_py as pm
from tests.support import low_rank, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore:.*nipals shrinks")
every_method = pytest.mark.parametrize("method", pm.list_methods())
linear_method = pytest.mark.parametrize("method", pm.list_methods("linear"))


def data_for(method, **shape):
    values = low_rank(**{"n": 30, "d": 8, **shape})
    return values if method == "svd" else with_gaps(values)


@every_method
def test_empty_rows_and_columns_are_left_out_and_named_in_one_warning(method):
    values = data_for(method)
    padded = np.insert(np.insert(values, 3, np.nan, axis=0), 2, np.nan, axis=1)
    frame = pd.DataFrame(padded).rename(index={3: "blank"}, columns={2: "absent"})
    with pytest.warns(pm.DataWarning) as caught:
        res = pm.pca(frame, method)
    messages = [str(each.message) for each in caught if "Left out" in str(each.message)]
    assert len(messages) == 1
    assert "'blank'" in messages[0]
    assert "'absent'" in messages[0]
    assert caught[-1].filename == __file__
    assert res.complete_obs.loc["blank"].isna().all()
    assert res.complete_obs["absent"].isna().all()
    assert res.scores.loc["blank"].isna().all()
    assert res.loadings is None or (res.loadings.loc["absent"] == 0).all()
    rest = res.complete_obs.drop(index="blank", columns="absent")
    assert rest.notna().all(axis=None)
    if res.loadings is not None:  # nlpca's optimiser magnifies rounding
        np.testing.assert_allclose(rest, pm.pca(values, method).complete_obs, atol=1e-6)


@every_method
def test_infinite_values_are_counted_located_and_explained(method):
    frame = pd.DataFrame(low_rank(6, 4), index=list("abcdef"), columns=list("wxyz"))
    frame.loc["c", "y"] = frame.loc["e", "w"] = -np.inf
    with pytest.raises(pm.DataError, match=r"2 infinite values, the first at row c, column y.*log\(0\)"):
        pm.pca(frame, method)


def test_the_cure_named_for_infinite_values_works():
    values = low_rank()
    values[2, 3] = -np.inf
    assert np.isfinite(pm.pca(values, missing_values=-np.inf).complete_obs).all()


def test_values_whose_squares_overflow_are_refused():
    with pytest.raises(pm.DataError, match="overflow"):
        pm.pca(low_rank() * 1e200)


@every_method
@pytest.mark.parametrize("scale", ["none", "uv"])
@pytest.mark.parametrize("observed", [1, 27])
def test_a_constant_first_column_is_filled_with_its_value(method, scale, observed):
    values = data_for(method)
    values[:, 0] = 0.1
    if method != "svd":
        values[observed:, 0] = np.nan
    res = pm.pca(values, method, scale=scale)
    assert res.scale[0] == 1
    np.testing.assert_allclose(res.complete_obs[:, 0], 0.1, rtol=1e-12)
    assert res.loadings is None or np.abs(res.loadings.iloc[0]).max() < 1e-12


@linear_method
@pytest.mark.parametrize("factor", [1e-8, 1e12])
def test_units_do_not_matter(method, factor):
    values = data_for(method)
    plain, scaled = pm.pca(values, method), pm.pca(values * factor, method)
    np.testing.assert_allclose(scaled.r2, plain.r2, atol=1e-8)
    np.testing.assert_allclose(scaled.complete_obs / factor, plain.complete_obs, atol=1e-7)
    np.testing.assert_allclose(scaled.fitted() / factor, plain.fitted(), atol=1e-7)


@linear_method
def test_components_past_the_rank_explain_nothing(method):
    res = pm.pca(np.outer(np.arange(1.0, 9), [1, -2, 3, 5]), method, 2)
    np.testing.assert_allclose(res.r2, [1, 0], atol=1e-7)
    assert np.isfinite(res.scores).all(axis=None)
    assert abs(res.loadings["PC1"] @ res.loadings["PC2"]) < 1e-6


@pytest.mark.parametrize("method", ["ppca", "bpca", "vbpca"])
def test_exact_rank_one_with_gaps_is_recovered(method):
    truth = np.outer(np.arange(1.0, 21), [1, -2, 3, 5, 4, 2])
    res = pm.pca(with_gaps(truth, 0.05), method, 1, center=False)
    np.testing.assert_allclose(res.complete_obs, truth, atol=1e-2)


@every_method
def test_too_many_components_are_capped(method):
    with pytest.warns(pm.DataWarning, match="n_pcs=9 is more than 12 x 4 data has; using 4"):
        res = pm.pca(data_for(method, n=12, d=4), method, 9)
    assert res.scores.shape == (12, 4)
    assert np.isfinite(res.complete_obs).all()


@pytest.mark.parametrize(("n_pcs", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_n_pcs_must_be_a_positive_whole_number(n_pcs, error):
    with pytest.raises(error, match="n_pcs must be"):
        pm.pca(low_rank(), n_pcs=n_pcs)


@every_method
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.arange(5.0)[None], "at least 2 samples"),
        (np.full((5, 3), 0.3), "constant"),
        (np.full((5, 3), np.nan), "every cell is missing"),
        (np.empty((0, 3)), "empty"),
        (np.arange(5.0), "2-D"),
        (np.ones((4, 3), complex), "real numbers"),
        (np.array([[1, 2], [3, "n.d."]], dtype=object), "'n.d.' at row 1, column 1"),
    ],
)
def test_unusable_data_gets_its_reason(method, values, cause):
    with pytest.raises(pm.DataError, match=cause):
        pm.pca(values, method)


@every_method
def test_one_column_works_and_stays_two_dimensional(method):
    res = pm.pca(np.array([[1.0], [2], [4], [9]]), method, 1)
    assert res.scores.shape == res.fitted().shape == (4, 1)
    assert res.r2.shape == (1,)
    assert res.r2[0] > (0 if method == "bpca" else 0.9)  # in one column bpca cannot tell signal from noise


@pytest.mark.parametrize(
    ("option", "hint"),
    [("nPcs", "n_pcs"), ("maxSteps", "max_steps"), ("treshold", "threshold"), ("varLimit", "var_limit")],
)
def test_a_misspelt_option_is_an_error_with_the_nearest_name(option, hint):
    with pytest.raises(TypeError, match=f"Did you mean '{hint}'"):
        pm.pca(low_rank(), "bpca", **{option: 3})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "bcpa"}, "Did you mean 'bpca'"),
        ({"scale": "unit"}, "none, uv, pareto, vector"),
        ({"scale": np.ones(3)}, r"shape \(3,\), but the data has 12"),
        ({"scale": np.zeros(12)}, "positive"),
        ({"center": np.full(12, np.nan)}, "finite"),
        ({"method": "ppca", "max_steps": 0}, "at least 1"),
        ({"method": "ppca", "threshold": -1}, "at least 0"),
        ({"var_limit": 95}, "between 0 and 1"),
        ({"subset": [12]}, "0 to 11"),
    ],
)
def test_bad_arguments_name_the_cure(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        pm.pca(low_rank(), **arguments)


@pytest.mark.parametrize(
    ("given", "name"), [("svdImpute", "svd_impute"), ("rnipals", "nipals"), ("BPCA", "bpca")]
)
def test_method_names_may_be_spelt_as_in_r(given, name):
    assert pm.pca(low_rank(), given).method == name


def test_the_default_method_depends_on_the_gaps():
    assert pm.pca(low_rank()).method == "svd"
    assert pm.pca(with_gaps(low_rank())).method == "vbpca"
    with pytest.raises(pm.DataError, match=r"svd needs complete data.*vbpca, nipals, ppca, bpca"):
        pm.pca(with_gaps(low_rank()), "svd")


@every_method
def test_two_runs_are_identical_and_leave_the_global_generator_alone(method):
    values = data_for(method)
    before = np.random.get_state()  # noqa: NPY002
    first, second = pm.pca(values, method), pm.pca(values, method)
    after = np.random.get_state()  # noqa: NPY002
    assert first.scores.equals(second.scores)
    assert np.array_equal(first.complete_obs, second.complete_obs)
    assert np.array_equal(before[1], after[1])
    assert before[2] == after[2]


@pytest.mark.parametrize("subset", [["c", "a", "e"], [2, 0, 4], np.array([2, 0, -2])])
def test_subset_picks_variables_by_name_or_position(subset):
    frame = pd.DataFrame(with_gaps(low_rank(d=6), 0.05), columns=list("abcdef"))
    pd.testing.assert_frame_equal(
        pm.pca(frame, subset=subset).loadings, pm.pca(frame[["c", "a", "e"]]).loadings
    )


def test_subset_takes_a_mask():
    values, mask = low_rank(), np.arange(12) % 2 == 0
    assert list(pm.pca(values, subset=mask).loadings.index) == [0, 2, 4, 6, 8, 10]


def test_max_missing_leaves_variables_out_but_keeps_their_cells():
    values = with_gaps(low_rank())
    values[5:, 0] = np.nan
    with pytest.warns(pm.DataWarning, match=r"too gappy variables \(1\): 0"):
        res = pm.pca(values, max_missing=0.5)
    np.testing.assert_array_equal(res.complete_obs[:, 0], values[:, 0])
    np.testing.assert_allclose(res.scores, pm.pca(values[:, 1:]).scores, atol=1e-10)


def test_a_series_of_scales_is_matched_by_name():
    frame = pd.DataFrame(low_rank(d=4), columns=list("abcd"))
    by_name = pm.pca(frame, scale=frame.std().iloc[::-1], center=frame.mean().iloc[::-1])
    np.testing.assert_allclose(by_name.scores, pm.pca(frame, scale="uv").scores, atol=1e-10)


def test_nipals_warns_above_five_percent_missing():
    with pytest.warns(pm.DataWarning, match="vbpca"):
        pm.pca(with_gaps(low_rank(), 0.2), "nipals")
    with warnings.catch_warnings(action="error"):
        pm.pca(with_gaps(low_rank(), 0.02), "nipals")


def test_list_methods_tells_linear_from_nonlinear():
    assert pm.list_methods("nonlinear") == ["nlpca"]
    assert sorted(pm.list_methods()) == sorted([*pm.list_methods("linear"), "nlpca"])
