"""What every method takes and returns, and the driver of the EM methods."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from pcamethods_py.blocks import Blocks, Output, Step
from pcamethods_py.errors import ConvergenceWarning, warn
from pcamethods_py.linalg.arrays import LowRank
from pcamethods_py.progress import track

State = TypeVar("State")


class Request(NamedTuple):
    """A fit to be made, of data whose observed cells have mean square 1 and no empty row or column."""

    n_pcs: int
    n_observed: int
    centered: bool  # by the data's own means
    seed: int


class Projection(NamedTuple):
    """Rows as a model sees them."""

    scores: np.ndarray
    fill: LowRank  # the estimate for their gaps


@dataclass(frozen=True)
class Components:
    """What a method has learnt. Subclasses hold arrays and numbers only, so that they can be saved."""

    loadings: np.ndarray | None
    scores_carry_units: ClassVar[bool] = True  # otherwise the loadings do

    def project(self, data: Blocks) -> Projection:
        """Infer the scores and the fills of preprocessed rows from their observed cells."""
        raise NotImplementedError

    def expand(self, scores: np.ndarray) -> LowRank:
        """The reconstruction from the first few scores."""
        assert self.loadings is not None
        return LowRank(scores, self.loadings[:, : scores.shape[1]])


class Fit(NamedTuple):
    """A method's answer."""

    components: Components
    projection: Projection
    n_iter: int = 0
    converged: bool = True
    r2_cum: np.ndarray | None = None  # where the method has it for free, or is not linear
    shift: np.ndarray | None = None  # of the centre, where the method estimates it anew
    remarks: tuple[str, ...] = ()  # what was special about this fit, for the user


@cache
def keywords(function: Callable[..., Any]) -> dict[str, Any]:
    """A function's keyword-only parameters, which are its options, and their defaults."""
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}


def run_em(
    name: str,
    data: Blocks,
    state: State,
    step: Callable[[State], Step],
    update: Callable[[State, Output], State],
    settled: Callable[[State], bool],
    max_steps: int,
) -> tuple[State, int, bool]:
    """Alternate a step over all blocks with an update. Returns the state, the rounds, and whether it settled."""
    for done in track(range(1, max_steps + 1), name, max_steps):
        state = update(state, data.walk(step(state)))
        if settled(state):
            return state, done, True
    return state, max_steps, False


def warn_unsettled(name: str, max_steps: int) -> None:
    """Say that a fit was cut short."""
    warn(
        f"{name} had not settled after {max_steps} rounds. Raise max_steps, or lower n_pcs.",
        ConvergenceWarning,
    )
