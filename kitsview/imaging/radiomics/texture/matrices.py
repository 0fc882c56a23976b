"""A stack of texture matrices, held as the entries that are not zero."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

_DENSE_PER_ENTRY = 32


@dataclass(frozen=True, eq=False)
class Matrices:
    """Entries are distinct and in order of page, level and column. A page may have none."""

    pages: int
    page: Indices
    level: Indices
    column: Indices
    amount: Floats

    @classmethod
    def from_dense(cls, tables: NDArray[np.number], shift: int, column_shift: int) -> "Matrices":
        """From (page, level, column), whose last two indices fall short by the shifts."""
        filled = tables != 0
        rows, column = np.divmod(filled.ravel().nonzero()[0], tables.shape[2])
        page, level = np.divmod(rows, tables.shape[1])
        amount = tables[filled].astype(np.float64)
        return cls(len(tables), page, level + shift, column + column_shift, amount)

    @classmethod
    def summed(
        cls, pages: int, page: Indices | int, level: Indices, column: Indices, amount: Floats | None
    ) -> "Matrices":
        """Add up the entries that share a place. With no amounts, count them."""
        height, width = int(level.max(initial=0)) + 1, int(column.max(initial=0)) + 1
        places = (page * height + level) * width + column
        if pages * height * width <= _DENSE_PER_ENTRY * len(places):
            sums = np.bincount(places, amount)
            places = (sums != 0).nonzero()[0]
            sums = sums[places]
        elif amount is None:
            places, sums = np.unique(places, return_counts=True)
        else:
            places, inverse = np.unique(places, return_inverse=True)
            sums = np.bincount(inverse, amount)
        rows, column = np.divmod(places, width)
        return cls(pages, *np.divmod(rows, height), column, sums.astype(np.float64))

    @classmethod
    def stacked(cls, stacks: Sequence["Matrices"]) -> "Matrices":
        if len(stacks) == 1:
            return stacks[0]
        pages, fields = 0, []
        for stack in stacks:
            fields.append((stack.page + pages, stack.level, stack.column, stack.amount))
            pages += stack.pages
        return cls(pages, *map(np.concatenate, zip(*fields, strict=True)))

    def merged(self, into: Indices) -> "Matrices":
        """Add each page to the page that `into` gives it."""
        pages = int(into.max()) + 1
        if pages == self.pages:
            return self
        return self.summed(pages, into[self.page], self.level, self.column, self.amount)
