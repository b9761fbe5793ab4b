"""The part of a matrix that serves as the truth, and notes on what was left out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pcamethods_py.errors import DataError, choose
from pcamethods_py.evaluation.matrix import wide_ranging

TRUTHS = ("auto", "complete", "observed")


class Truth(NamedTuple):
    frame: pd.DataFrame
    samples: np.ndarray  # which of the data's rows it has
    sample_gaps: np.ndarray  # their real gaps, among all variables
    notes: list[str]


def choose_truth(
    frame: pd.DataFrame, truth: str, min_range: float | None, max_variables: float, seed: int
) -> Truth:
    """The complete variables, or all observed cells where these would be too few to stand for the rest."""
    truth, values, notes = choose("truth", truth, TRUTHS), frame.to_numpy(), []
    present = ~np.isnan(values)
    rows, columns = present.any(axis=1), present.any(axis=0)
    if not (rows.all() and columns.all()):
        notes.append(f"Left out {sum(~rows)} samples and {sum(~columns)} variables without any value.")
    complete, sample_gaps = present[rows].all(axis=0), (~present[rows][:, columns]).sum(axis=1)
    counts = f"{complete.sum()} of {columns.sum()} variables are complete"
    if truth == "complete" or (truth == "auto" and 2 * complete.sum() >= columns.sum()):
        if (complete != columns).any():
            notes.append(f"{counts}; only these are used.")
        columns = complete
    elif sample_gaps.any():
        notes.append(
            f"{counts}, so observed cells of the incomplete matrix were hidden. The error at the real gaps "
            "cannot be measured; it differs if they are missing for being low."
        )
    if min_range is not None:
        columns = columns & wide_ranging(values, min_range)
        notes.append(f"{columns.sum()} variables have a range above {min_range:g}; only these are used.")
    places = np.flatnonzero(columns)
    if len(places) > max_variables:
        notes.append(f"A random {max_variables} of them are used; max_variables= sets how many.")
        places = np.sort(np.random.default_rng(seed).choice(places, int(max_variables), replace=False))
    kept = rows & present[:, places].any(axis=1)
    if min(kept.sum(), len(places)) < 3:
        raise DataError(
            " ".join(
                [f"A comparison needs 3 samples and 3 variables, not {rows.sum()} and {len(places)}.", *notes]
            )
            + " Check the data, min_range= and truth=."
        )
    chosen = frame.iloc[kept, places]
    if not wide_ranging(chosen.to_numpy(), 0).any():
        raise DataError("Every variable is constant, so there is nothing to estimate. Check the data.")
    return Truth(chosen, kept, sample_gaps[kept[rows]], notes)
