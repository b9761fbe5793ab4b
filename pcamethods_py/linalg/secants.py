"""The inverse Hessian of L-BFGS. SciPy's minimiser takes no preconditioner, and needs many times the steps."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dtrsv

Preconditioner = Callable[[np.ndarray], np.ndarray]


class Secants:
    """The last few moves of a descent, and how the gradient turned along each."""

    def __init__(self, size: int, depth: int, reach: float = 1.0) -> None:
        self._moves, self._turns = np.zeros((2, depth, size))
        self._products, self._oldest_first = np.zeros((depth, depth)), np.arange(0)
        self.reach = reach  # the preconditioner's factor

    def remember(self, move: np.ndarray, turn: np.ndarray, precondition: Preconditioner = np.asarray) -> None:
        """Learn from a step. Where the objective bent downward along it, only reach further."""
        if (bend := move @ turn) <= 0:
            self.reach *= 2
            return
        depth, count = len(self._moves), len(self._oldest_first)
        slot = count if count < depth else self._oldest_first[0]
        self._oldest_first = np.append(self._oldest_first[1 - depth :], slot)
        self._moves[slot], self._turns[slot] = move, turn
        self._products[:, slot] = self._moves @ turn
        self.reach = bend / (turn @ precondition(turn))

    def times(self, gradient: np.ndarray, precondition: Preconditioner = np.asarray) -> np.ndarray:
        """The inverse Hessian times `gradient`. The two-loop recursion is two triangular solves."""
        order = self._oldest_first
        if not len(order):
            return self.reach * precondition(gradient)
        moves, turns, mix = self._moves[: len(order)], self._turns[: len(order)], np.empty(len(order))
        triangle = self._products.take(order, 0).take(order, 1)
        mix[order] = first = dtrsv(triangle, (moves @ gradient)[order])
        direction = self.reach * precondition(gradient - mix @ turns)
        mix[order] = dtrsv(triangle, triangle.diagonal() * first - (turns @ direction)[order], trans=1)
        return direction + mix @ moves
