"""A block that is centred and scaled in its products, so that no centred copy is made."""

from functools import cached_property
from typing import Any

from pcamethods_py.blocks.step import Block
from pcamethods_py.namespaces import cast


class Shifted(Block):
    """``(raw - outer(down, across)) * factor``, without gaps. Its cells are computed only if they are asked for."""

    def __init__(self, raw: Block, down: Any, across: Any, factor: float) -> None:
        self._raw, self._down, self._across, self._factor = raw, down, across, factor
        self.gaps, self.xp, self._derived = None, raw.xp, {}

    @cached_property
    def values(self) -> Any:
        dtype = self._raw.values.dtype
        values = self._raw.values - cast(self._down, dtype)[:, None] * cast(self._across, dtype)
        values *= self._factor
        return values

    @property
    def T(self) -> Block:
        return Shifted(self._raw.T, self._across, self._down, self._factor)

    def gram(self) -> Any:
        sums = self._raw.T.times(self._down) - self._down @ self._down / 2 * self._across
        gram = self._raw.gram()
        gram -= self.xp.stack([sums, self._across], axis=1) @ self.xp.stack([self._across, sums])
        gram *= self._factor**2
        return gram

    def times(self, vectors: Any) -> Any:
        scaled = vectors * self._factor
        products = self._raw.times(scaled)
        products -= (scaled @ self._across)[:, None] * self._down
        return products
