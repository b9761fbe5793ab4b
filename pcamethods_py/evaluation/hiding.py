"""Ways to hide observed cells, so that their true values can judge an imputer."""

import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pcamethods_py.errors import DataError, choose, share, whole_number
from pcamethods_py.evaluation.matrix import as_frame

MECHANISMS = ("sample_rates", "uniform", "low_intensity", "blocks")
# No cell is hidden more often than this, so that a sample with most of the real gaps is not emptied.
MOST_LIKELY = 0.9
TMT_CHANNELS = 10

Plexes = int | Sequence[Hashable] | None


@dataclass(frozen=True)
class Mechanism:
    """How likely each variable is to go missing in each unit: a sample, or a plex of samples."""

    observed: np.ndarray  # samples x variables
    units: np.ndarray  # the unit of each sample
    weights: np.ndarray  # units x variables

    @classmethod
    def of(cls, values: np.ndarray, name: str, sample_gaps: np.ndarray, units: np.ndarray) -> "Mechanism":
        observed = ~np.isnan(values)
        weights = np.ones((units.max() + 1, values.shape[1]))
        # Fewer gaps than samples say nothing about the samples' rates.
        if name == "sample_rates" and sample_gaps.sum() >= len(values):
            # A sample without gaps takes only what the others have no room for.
            weights *= ((sample_gaps + 1e-9) / np.maximum(observed.sum(axis=1), 1))[:, None]
        if name == "low_intensity":
            present = values[observed]
            weights[observed] = (1 - np.searchsorted(np.sort(present), present) / len(present)) ** 4
        return cls(observed, units, weights)

    def draw(self, rate: float, rng: np.random.Generator) -> np.ndarray:
        """A mask of `rate` of the observed cells, which leaves something of each sample and variable."""
        sizes = np.zeros(self.weights.shape, int)
        np.add.at(sizes, self.units, self.observed)
        lot = np.where(sizes > 0, rng.random(sizes.shape), -1)
        sizes[lot.argmax(axis=0), np.arange(lot.shape[1])] = 0
        sizes[np.arange(lot.shape[0]), lot.argmax(axis=1)] = 0
        wanted = max(1, round(rate * self.observed.sum()))
        if wanted > MOST_LIKELY * sizes.sum():
            raise DataError(
                f"A rate of {rate:g} would leave too little of each variable: this mechanism can hide about "
                f"{MOST_LIKELY * sizes.sum() / self.observed.sum():.0%} of these data. Choose a lower rate."
            )
        places = rng.permutation(np.flatnonzero(sizes))
        chances = _capped_chances(self.weights.flat[places], sizes.flat[places], wanted)
        # Systematic sampling in a random order meets each chance and, for single cells, the count exactly.
        ticks = np.cumsum(chances) * max(1, 1 / chances.sum()) + rng.random()
        hidden = np.zeros(sizes.shape, bool)
        hidden.flat[places] = np.diff(np.floor(ticks), prepend=0) > 0
        return hidden[self.units] & self.observed


def _capped_chances(weights: np.ndarray, sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Chances in proportion to `weights`, as far as the cap allows, that hide `wanted` cells on average."""
    chances, free = np.full(len(weights), MOST_LIKELY), np.ones(len(weights), bool)
    while free.any():
        left = wanted - MOST_LIKELY * sizes[~free].sum()
        chances[free] = weights[free] * left / (weights[free] @ sizes[free])
        over = chances > MOST_LIKELY
        if not over.any():
            break
        chances[over], free[over] = MOST_LIKELY, False
    return chances


def plex_numbers(mechanism: str, plexes: Plexes, used: np.ndarray) -> np.ndarray:
    """The unit of each of the samples that are `used`. Outside "blocks" each is its own."""
    n_samples = len(used)
    if mechanism != "blocks":
        if plexes is not None:
            raise ValueError(f"plexes= belongs to mechanism='blocks', not to {mechanism!r}.")
        return np.arange(used.sum())
    if plexes is None:
        plexes = min(TMT_CHANNELS, (n_samples + 1) // 2)
    if isinstance(plexes, numbers.Number):
        units = np.arange(n_samples) // whole_number("plexes", plexes)
    elif (labels := np.asarray(plexes)).shape == (n_samples,):
        units = pd.factorize(labels)[0]
    else:
        raise DataError(
            f"plexes has {labels.size} labels for {n_samples} samples. "
            "Give one label a sample, or the number of samples in a plex."
        )
    if units.min() < 0:
        raise DataError(f"plexes has no label at position {units.argmin()}. Give every sample one.")
    if np.ptp(units[used]) == 0:
        raise DataError("All samples are in one plex, so a lost block would be a whole variable. Name two.")
    return units[used]


def checked_rate(rate: object) -> float:
    if (value := share("A rate", rate)) in (0, 1):
        raise ValueError(f"A rate must lie between 0 and 1, such as 0.05 for 5%, not at {rate}.")
    return value


def hide(
    data: Any,
    rate: float,
    mechanism: str = "sample_rates",
    *,
    like: Any = None,
    plexes: Plexes = None,
    seed: int = 0,
) -> np.ndarray:
    """Choose observed cells to hide. Every sample and every variable keeps at least one.

    Parameters
    ----------
    data
        Samples in rows, in any container that :func:`pcamethods_py.pca` takes.
    rate
        The share of the observed cells to hide.
    mechanism
        ``"sample_rates"`` spreads them over the samples in proportion to their real gaps, or uniformly if
        there are fewer gaps than samples. ``"uniform"`` treats all cells alike. ``"low_intensity"`` weights
        a cell by the fourth power of the share of cells above it, so that about three quarters come from
        the lowest quarter. ``"blocks"`` hides a variable in a whole plex at once, as TMT loses it.
    like
        For ``"sample_rates"``: the same samples with their real gaps, if `data` is their complete part.
    plexes
        For ``"blocks"``: a label for each sample, or the number of consecutive samples in a plex.
        The default is ten, or half of the samples if that is fewer.

    Returns
    -------
    ndarray
        True at the hidden cells.

    Examples
    --------
    >>> int(hide(np.arange(200.0).reshape(10, 20), 0.1).sum())
    20
    """
    values = as_frame(data).to_numpy()
    gaps = np.isnan(values if like is None else as_frame(like).to_numpy()).sum(axis=1)
    if len(gaps) != len(values):
        raise DataError(f"like has {len(gaps)} samples and data {len(values)}. Give the same samples.")
    mechanism = choose("mechanism", mechanism, MECHANISMS)
    units = plex_numbers(mechanism, plexes, np.ones(len(values), bool))
    return Mechanism.of(values, mechanism, gaps, units).draw(checked_rate(rate), np.random.default_rng(seed))
