"""The part of a matrix that serves as the truth, and notes on what was left out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pcamethods_py.errors import DataError, choose
from pcamethods_py.evaluation.matrix import wide_ranging
from pcamethods_py.evaluation.plan import Protocol

TRUTHS = ("auto", "complete", "observed")


class Truth(NamedTuple):
    frame: pd.DataFrame
    samples: np.ndarray  # which of the data's rows it has
    sample_gaps: np.ndarray  # their real gaps, among all variables
    notes: list[str]


def choose_truth(frame: pd.DataFrame, truth: str, plan: Protocol, seed: int) -> Truth:
    """The complete variables, or all observed cells where these would be too few to stand for the rest."""
    truth, values, notes = choose("truth", truth, TRUTHS), frame.to_numpy(), list[str]()
    present, rng = ~np.isnan(values), np.random.default_rng(seed)
    rows, columns = present.any(axis=1), present.any(axis=0)
    if not (rows.all() and columns.all()):
        notes.append(f"Left out {np.sum(~rows)} samples and {np.sum(~columns)} variables without any value.")
    rows = _thinned(rows, "samples", plan.max_samples, rng, notes)
    columns, complete = present[rows].any(axis=0), present[rows].all(axis=0) & columns
    sample_gaps = (~present[:, columns]).sum(axis=1)
    counts = f"{complete.sum()} of {columns.sum()} variables are complete"
    has_gaps = (complete != columns).any()
    if has_gaps and (truth == "complete" or (truth == "auto" and 2 * complete.sum() >= columns.sum())):
        notes.append(f"{counts}; only these are used.")
        columns = complete
    elif has_gaps:
        notes.append(
            f"{counts}, so observed cells of the incomplete matrix were hidden. The error at the real gaps "
            "cannot be measured; it differs if they are missing for being low."
        )
    if plan.min_range is not None:
        columns = columns & wide_ranging(values, plan.min_range)
        notes.append(f"{columns.sum()} variables have a range above {plan.min_range:g}; only these are used.")
    columns = _thinned(columns, "variables", plan.max_variables, rng, notes)
    if min(rows.sum(), columns.sum()) < 3:
        too_few = f"A comparison needs 3 samples and 3 variables, not {rows.sum()} and {columns.sum()}."
        raise DataError(" ".join([too_few, *notes, "Check the data, min_range= and truth=."]))
    rows = rows & present[:, columns].any(axis=1)
    chosen = frame.iloc[rows, columns]
    if not wide_ranging(chosen.to_numpy(), 0).any():
        raise DataError("Every variable is constant, so there is nothing to estimate. Check the data.")
    return Truth(chosen, rows, sample_gaps[rows], notes)


def _thinned(
    used: np.ndarray, side: str, most: float, rng: np.random.Generator, notes: list[str]
) -> np.ndarray:
    if used.sum() <= most:
        return used
    notes.append(f"A random {most} of {used.sum()} {side} are used; max_{side}= sets how many.")
    return np.isin(np.arange(len(used)), rng.choice(np.flatnonzero(used), int(most), replace=False))
