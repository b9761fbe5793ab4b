"""Anderson acceleration of a fixed-point iteration (Walker and Ni 2011)."""

import numpy as np
from scipy.linalg.lapack import dposv

_MOMENTUM = 0.95
_HISTORY_CELLS = 2**23


class Anderson:
    """Remembers the last few rounds, and proposes the mix of them that should have the least residual."""

    def __init__(self, size: int) -> None:
        depth = min(max(_HISTORY_CELLS // (2 * size), 2), 6)
        self._image_changes = np.empty((depth, size))
        self._residual_changes = np.empty((depth, size))
        self._gram = np.empty((depth, depth))
        self.forget()

    def forget(self) -> None:
        """Start afresh, after a proposal has made things worse."""
        self._rounds = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def propose(self, image: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """The next point, given the map's value at this one and that value minus this point."""
        last, self._last = self._last, (image, residual)
        if last is None:
            return image
        slot = self._rounds % len(self._gram)
        self._rounds += 1
        used = min(self._rounds, len(self._gram))
        changes = self._residual_changes[:used]
        np.subtract(image, last[0], out=self._image_changes[slot])
        np.subtract(residual, last[1], out=changes[slot])
        self._gram[slot, :used] = self._gram[:used, slot] = changes @ changes[slot]
        self._gram[slot, slot] *= 1 + 1e-8
        _, mix, failed = dposv(self._gram[:used, :used], changes @ residual)
        if failed:
            return image
        jump = mix @ self._image_changes[:used]
        # A jump against the iteration's own direction heads for a saddle that it is leaving: coast on instead.
        return image - jump if jump @ residual <= 0 else image + _MOMENTUM * self._image_changes[slot]
