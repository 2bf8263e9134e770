"""Numbering the distinct rows of a table of codes."""

from collections.abc import Iterable

import numpy as np


def distinct_rows(
    codes: Iterable[np.ndarray], lengths: Iterable[int], rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` over rows of codes, one mode at a time, so that no flat index overflows."""
    keys = np.zeros((1, 0), np.int64)
    series: np.ndarray = np.zeros(rows, np.int32)
    for code, length in zip(codes, lengths, strict=True):
        size = len(keys) * length
        flat = series.astype(np.int32 if size < 2**31 else np.int64, copy=False) * length + code
        if size <= 4 * rows:
            occurs = np.zeros(size, bool)
            occurs[flat] = True
            distinct = np.flatnonzero(occurs)
            series = flat if occurs.all() else (np.cumsum(occurs, dtype=np.int32) - 1)[flat]
        else:
            distinct, series = np.unique(flat, return_inverse=True)
        keys = np.column_stack([keys[distinct // length], distinct % length])
    return keys, series
