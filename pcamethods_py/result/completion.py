"""Data and the low-rank estimate of its gaps."""

from functools import cached_property
from typing import Any

import numpy as np

from pcamethods_py.blocks import assemble, storage
from pcamethods_py.containers import Table
from pcamethods_py.linalg.arrays import LowRank


class Completion:
    """Holds the one copy of the caller's data; in memory, the gaps of that same copy are filled on first use."""

    def __init__(self, table: Table, fill: LowRank, has_gaps: bool) -> None:
        self.table, self.fill, self.has_gaps = table.detached(), fill, has_gaps
        self._filled_in_place = False

    @cached_property
    def was_na(self) -> Any:
        """Where the data had gaps."""
        if (
            not self.has_gaps
            and not storage.is_lazy(self.table.values)
            and not storage.is_foreign(self.table.values)
        ):
            return np.zeros(self.table.values.shape, dtype=bool)
        return assemble.find_gaps(self.table.values)

    @cached_property
    def complete_obs(self) -> Any:
        """The data in the caller's type, with its gaps filled."""
        values = self.table.values
        if self.has_gaps and storage.is_dense(values):
            self.was_na  # noqa: B018 (noted before the gaps are gone)
            self._filled_in_place = True
        if self.has_gaps or storage.is_lazy(values) or isinstance(values, storage.Recoded):
            values = assemble.complete(values, self.fill, overwrite=True)
        return self.table.wrap_completed(values)

    def observed(self) -> Any:
        """The numbers as they were given, with NaN in the gaps. Never write to them."""
        if not self._filled_in_place:
            return self.table.values
        values = self.table.values.copy(order="K")
        values[self.was_na] = np.nan
        return values
