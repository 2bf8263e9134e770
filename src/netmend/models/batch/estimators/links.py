"""The graph of ties: each series' closest relatives, and clusters that keep relatives together."""

from typing import NamedTuple

import numpy as np

from netmend.compute.clusters import join_pairs
from netmend.compute.jit import kernel
from netmend.models.batch.estimators.smoothing import Terms


class Links(NamedTuple):
    """Tied pairs, strongest first. `strength` is the correlation of their changes."""

    first: np.ndarray
    second: np.ndarray
    strength: np.ndarray

    @classmethod
    def of(cls, terms: Terms, complete: np.ndarray) -> "Links":
        series = len(complete)
        tied = (terms.source != terms.target) & (terms.source < series)
        first, second = np.divmod(np.unique((terms.target * series + terms.source)[tied]), series)
        changes = np.diff(complete)
        changes /= np.sqrt(np.einsum("st,st->s", changes, changes))[:, None] + 1e-9
        strength = np.empty(len(first), np.float32)
        _products(changes, first, second, strength)
        order = np.argsort(-np.abs(strength), kind="stable")
        return cls(first[order], second[order], strength[order])

    def closest(self, series: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each series' relatives and their strengths, shape (series, count); −1 and 0 for none."""
        pairs = np.column_stack([self.first, self.second])
        order = np.argsort(pairs.ravel(), kind="stable")
        own, other = pairs.ravel()[order], pairs[:, ::-1].ravel()[order]
        place = np.arange(len(own)) - np.searchsorted(own, own)
        near = place < count
        relatives, strengths = np.full((series, count), -1), np.zeros((series, count), np.float32)
        relatives[own[near], place[near]] = other[near]
        strengths[own[near], place[near]] = self.strength[order[near] // 2]
        return relatives, strengths

    def clusters(self, series: int, largest: int) -> list[np.ndarray]:
        """Single linkage up to a size; then the groups are packed, whole, into clusters."""
        if series <= largest:
            return [np.arange(series)]
        group = join_pairs(self.first, self.second, series, largest // 2)
        order = np.argsort(group, kind="stable")
        ends, cuts = np.flatnonzero(np.diff(group[order], append=-1)) + 1, [0]
        while cuts[-1] < series:
            cuts.append(ends[np.searchsorted(ends, cuts[-1] + largest, "right") - 1])
        return np.split(order, cuts[1:-1])


@kernel
def _products(rows: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for pair in range(len(out)):
        a, b, total = rows[first[pair]], rows[second[pair]], np.float32(0)
        for slot in range(len(a)):
            total += a[slot] * b[slot]
        out[pair] = total
