"""Support vector regression (Wang et al. 2006). Rows are the observations."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pcamethods_py.blocks import threads
from pcamethods_py.errors import whole_number
from pcamethods_py.imputers.base import Fill
from pcamethods_py.progress import track

# The paper's settings suit log ratios whose rows have about this squared length, so rows are brought to it.
SQUARED_LENGTH = 4.0


def svr(
    values: np.ndarray,
    *,
    seed: int = 0,
    c: float = 8.0,
    gamma: float = 0.125,
    epsilon: float = 0.01,
    max_rows: int = 3000,
) -> Fill:
    """Predict each column from the others with an RBF kernel, trained on at most `max_rows` rows."""
    filled = from_donors(values, values, seed=seed, c=c, gamma=gamma, epsilon=epsilon, max_rows=max_rows)
    return Fill(filled, {"c": c, "gamma": gamma, "epsilon": epsilon})


def from_donors(
    targets: np.ndarray,
    donors: np.ndarray,
    *,
    seed: int,
    c: float,
    gamma: float,
    epsilon: float,
    max_rows: int,
) -> np.ndarray:
    """`targets` filled by machines trained on `donors`."""
    from sklearn.svm import SVR

    max_rows, order = whole_number("max_rows", max_rows), np.random.default_rng(seed).permutation(len(donors))
    middle, filled = np.nanmean(donors, axis=0), targets.copy()
    unit = np.sqrt(np.nanvar(donors - middle, axis=1).mean() * len(middle) / SQUARED_LENGTH) or 1.0

    def fill(column: int) -> None:
        known = (donors[np.sort(order[~np.isnan(donors[order, column])][:max_rows])] - middle) / unit
        inputs, level = _coded(known, column)
        # Solving to finer than the tube's width takes twice the time, and gives no better fills.
        model = SVR(C=c, gamma=gamma, epsilon=epsilon, tol=min(max(epsilon, 1e-3), 1e-2))
        model.random_state = 0  # unused by the solver, but otherwise drawn from the global generator
        model.fit(inputs, known[:, column] - level)
        wanted = np.isnan(targets[:, column])
        inputs, level = _coded((targets[wanted] - middle) / unit, column)
        filled[wanted, column] = (model.predict(inputs) + level) * unit + middle[column]

    columns = np.flatnonzero(np.isnan(targets).any(axis=0)).tolist()
    with threads.borrowed() as allowed, ThreadPoolExecutor(allowed) as pool:
        list(track(pool.map(fill, columns), "svr", len(columns)))
    return filled


def _coded(rows: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The inputs for `column`, and the rows' levels. Measured from its level, a gap's zero is neutral on any scale."""
    others = np.delete(rows, column, axis=1)
    flags = np.isnan(others)
    level = np.nansum(others, axis=1) / np.maximum((~flags).sum(axis=1), 1)
    marks = flags * np.sqrt(SQUARED_LENGTH / rows.shape[1])
    return np.column_stack([np.where(flags, 0.0, others - level[:, None]), level, marks]), level
