import numpy as np
import pandas as pd
import pytest

import pcamethods_py as pm
from tests.support import low_rank, with_gaps

FRAME = pd.DataFrame(with_gaps(low_rank()) + 1e6).add_prefix("v")


@pytest.mark.parametrize("scale", ["none", "uv", "pareto", "vector"])
def test_prep_follows_the_formulas_and_reverses(scale):
    centred = FRAME - FRAME.mean()
    divisor = {
        "none": 1,
        "uv": FRAME.std(),
        "pareto": FRAME.std() ** 0.5,
        "vector": (centred**2).sum() ** 0.5,
    }
    prepared, center, used = pm.prep(FRAME, scale, simple=False)
    pd.testing.assert_frame_equal(prepared, centred / divisor[scale], rtol=0, atol=1e-8)
    pd.testing.assert_frame_equal(pm.prep(prepared, used, center, reverse=True), FRAME, rtol=1e-14)


def test_reverse_needs_the_values_that_were_used():
    with pytest.raises(ValueError, match="simple=False"):
        pm.prep(FRAME, "uv", reverse=True)


def test_prep_of_whole_numbers_gives_floats_and_keeps_text():
    frame = pd.DataFrame({"group": ["a", "b", "c"], "count": [1, 2, 6], "mass": [0.5, np.nan, 1.5]})
    with pytest.warns(pm.DataWarning, match="group"):
        prepared = pm.prep(frame)
    expected = pd.DataFrame({"group": ["a", "b", "c"], "count": [-2.0, -1, 3], "mass": [-0.5, np.nan, 0.5]})
    pd.testing.assert_frame_equal(prepared, expected)


def test_check_data_passes_gappy_data_and_names_each_problem():
    assert pm.check_data(FRAME)
    broken = FRAME.assign(v3=np.nan)
    broken.iloc[7] = np.nan
    check = pm.check_data(broken)
    assert not check
    assert check.problems == ("Samples without any value (1): 7.", "Variables without any value (1): 'v3'.")
    assert "infinite" in pm.check_data(FRAME.assign(v1=np.inf)).problems[0]
