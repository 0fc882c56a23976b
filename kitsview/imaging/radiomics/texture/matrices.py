"""A stack of texture matrices, held as the entries that are not zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

_DENSE_PER_ENTRY = 32


@dataclass(frozen=True, eq=False)
class Matrices:
    """Entries are distinct and in order of page. A page may have none."""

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

    @cached_property
    def _sizes(self) -> Indices:
        return np.bincount(self.page, minlength=self.pages)

    @cached_property
    def used(self) -> NDArray[np.bool_]:
        return self._sizes > 0

    def reduce(self, terms: Floats, operation: np.ufunc = np.add) -> Floats:
        """Over each page that is used, along the last axis, which has a term for each entry."""
        return operation.reduceat(terms, (self._sizes.cumsum() - self._sizes)[self.used], axis=-1)

    def spread(self, by_page: Floats) -> Floats:
        """From a value for each page that is used to one for each entry."""
        return by_page.repeat(self._sizes[self.used])

    def margin(self, index: Indices, terms: Floats) -> Floats:
        """Sums of the terms by used page and index."""
        width = int(index.max()) + 1
        sums = np.bincount(self.page * width + index, terms, self.pages * width)
        return sums.reshape(self.pages, width)[self.used]
