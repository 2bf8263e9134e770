"""Clusters of bounded size, from pairs that belong together."""

import numpy as np

from netmend.compute.jit import kernel


@kernel
def join_pairs(firsts: np.ndarray, seconds: np.ndarray, series: int, size: int) -> np.ndarray:
    """Each series' cluster. Pairs are joined in order, unless that would pass `size` series."""
    parents, sizes = np.arange(series), np.ones(series, np.intp)
    for n in range(len(firsts)):
        one, other = _root(parents, firsts[n]), _root(parents, seconds[n])
        if one != other and sizes[one] + sizes[other] <= size:
            parents[other] = one
            sizes[one] += sizes[other]
    for n in range(series):
        parents[n] = _root(parents, n)
    return parents


@kernel
def _root(parents: np.ndarray, n: int) -> int:
    while parents[n] != n:
        n = parents[n]
    return n
