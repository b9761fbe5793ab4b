import numpy as np
import pytest

from pcamethods_py import DataError
from pcamethods_py.evaluation import MECHANISMS, hide
from tests.support import low_rank, with_gaps

COMPLETE = low_rank(12, 2000)


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("seed", range(3))
def test_the_rate_is_met_and_nothing_is_emptied(mechanism, seed):
    data = with_gaps(COMPLETE, 0.5, seed)
    observed, hidden = ~np.isnan(data), hide(data, 0.3, mechanism, seed=seed)
    assert hidden.sum() == pytest.approx(0.3 * observed.sum(), abs=150 if mechanism == "blocks" else 0.5)
    assert not (hidden & ~observed).any()
    assert (observed & ~hidden).any(axis=0).all()
    assert (observed & ~hidden).any(axis=1).all()
    assert np.array_equal(hidden, hide(data, 0.3, mechanism, seed=seed))
    assert not np.array_equal(hidden, hide(data, 0.3, mechanism, seed=seed + 1))


def gaps_by_sample(counts):
    return np.where(np.arange(2000) < np.array(counts)[:, None], np.nan, COMPLETE)


def test_cells_follow_the_samples_real_gaps():
    counts = np.array([0, 10, 30] * 4)
    hidden = hide(COMPLETE, 0.2, like=gaps_by_sample(counts))
    np.testing.assert_allclose(hidden.mean(axis=1), 0.2 * counts / counts.mean(), rtol=0.15)


def test_a_sample_with_all_the_gaps_is_not_emptied():
    hidden = hide(COMPLETE, 0.2, like=gaps_by_sample([50] + [0] * 11))
    assert hidden.sum() == 4800
    assert 0.75 < hidden[0].mean() < 0.9


@pytest.mark.parametrize("mechanism", ["sample_rates", "uniform"])
def test_a_lone_gap_leaves_hiding_uniform(mechanism):
    hidden = hide(gaps_by_sample([1] + [0] * 11), 0.2, mechanism)
    np.testing.assert_allclose(hidden.mean(axis=1), 0.2, atol=0.03)


def test_low_values_go_first():
    hidden = COMPLETE[hide(COMPLETE, 0.1, "low_intensity")]
    assert np.mean(hidden < np.quantile(COMPLETE, 0.25)) == pytest.approx(1 - 0.75**5, abs=0.03)


@pytest.mark.parametrize(
    ("plexes", "groups"),
    [(None, np.arange(12) // 6), (4, np.arange(12) // 4), (list("abc") * 4, np.arange(12) % 3)],
)
def test_a_plex_loses_a_variable_whole(plexes, groups):
    hidden = hide(COMPLETE, 0.2, "blocks", plexes=plexes)
    patterns = np.unique(hidden, axis=0, return_inverse=True)[1]
    assert np.array_equal(patterns[:, None] == patterns, groups[:, None] == groups)


def test_a_tiny_rate_hides_one_cell():
    assert hide(COMPLETE, 1e-9).sum() == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rate": 5}, ValueError, "between 0 and 1"),
        ({"rate": 0}, ValueError, "0.05 for 5%"),
        ({"rate": 0.6, "mechanism": "blocks"}, DataError, "about 45%"),
        ({"mechanism": "block"}, ValueError, "Did you mean 'blocks'"),
        ({"plexes": 4}, ValueError, "belongs to mechanism='blocks'"),
        ({"mechanism": "blocks", "plexes": 12}, DataError, "one plex"),
        ({"mechanism": "blocks", "plexes": [0, 1]}, DataError, "2 labels for 12 samples"),
        ({"like": COMPLETE[:3]}, DataError, "like has 3 samples"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        hide(COMPLETE, **{"rate": 0.1} | options)
