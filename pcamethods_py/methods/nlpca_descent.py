"""L-BFGS with a preconditioner. SciPy's takes none, and needs many times the steps on a network."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import dtrsv

_MEMORY = 20
_REFRESH = 10  # steps between preconditioners

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
Preconditioner = Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]]


def descend(
    objective: Objective, precondition: Preconditioner, point: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield each step's point and loss, until no step lowers the loss.

    The two-loop recursion is two triangular solves with the products of the remembered moves and turns.
    """
    moves, turns = np.zeros((2, _MEMORY, len(point)))
    products, oldest_first = np.zeros((_MEMORY, _MEMORY)), np.arange(0)
    loss, gradient = objective(point)
    reach, done = 0.2, 0
    while True:
        if done % _REFRESH == 0:
            multiply = precondition(point)
        if count := len(oldest_first):
            triangle = products.take(oldest_first, 0).take(oldest_first, 1)
            mix = np.empty(count)
            mix[oldest_first] = first = dtrsv(triangle, (moves[:count] @ gradient)[oldest_first])
            direction = reach * multiply(gradient - mix @ turns[:count])
            excess = triangle.diagonal() * first - (turns[:count] @ direction)[oldest_first]
            mix[oldest_first] = dtrsv(triangle, excess, trans=1)
            direction += mix @ moves[:count]
        else:
            direction = reach * multiply(gradient)
        slope, length = float(gradient @ direction), 1.0
        while True:
            if not length * slope > 1e-15 * loss:
                return
            move = -length * direction
            new_loss, new_gradient = objective(point + move)
            if new_loss <= loss - 1e-4 * length * slope:
                break
            # The minimum of the parabola through both losses, kept from collapsing.
            length *= max(0.1, length * slope / (2 * (new_loss - loss + length * slope)))
        turn = new_gradient - gradient
        if (bend := move @ turn) > 0:
            slot = count if count < _MEMORY else oldest_first[0]
            oldest_first = np.append(oldest_first[-(_MEMORY - 1) :], slot)
            moves[slot], turns[slot] = move, turn
            products[:, slot] = moves @ turn
            reach = bend / (turn @ multiply(turn))
        else:
            reach *= 2
        point, loss, gradient, done = point + move, new_loss, new_gradient, done + 1
        yield point, loss
