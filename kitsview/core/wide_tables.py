"""Tables of many columns, put together a type at a time.

Pandas spends some microseconds on each column that it is given, which for one region's features
is longer than they took to find.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

Fields = Mapping[str, np.ndarray]
"""Columns of one length, by name."""


def wide_table(
    fields: Fields, names: Sequence[str] = (), numbers: np.ndarray | None = None
) -> pd.DataFrame:
    """The fields, and after them the columns of `numbers`, which have these `names`."""
    columns, count = list(fields.values()), len(fields) + len(names)
    by_type: dict[np.dtype, list[int]] = {}
    for place, column in enumerate(columns):
        by_type.setdefault(column.dtype, []).append(place)
    blocks = {kind: np.array([columns[n] for n in own], kind) for kind, own in by_type.items()}
    if numbers is not None:
        kind = numbers.dtype
        blocks[kind] = np.concatenate([blocks[kind], numbers.T]) if kind in blocks else numbers.T
        by_type.setdefault(kind, []).extend(range(len(columns), count))
    index = pd.RangeIndex(len(columns[0]))
    frames = [pd.DataFrame(block.T, index, dtype=kind) for kind, block in blocks.items()]
    order = np.concatenate(list(by_type.values())).argsort()
    table = pd.concat(frames, axis="columns", ignore_index=True).take(order, axis="columns")
    table.columns = pd.Index(np.array([*fields, *names], object), dtype=object)
    return table
