"""The missing cells that make a sparse autoregression's innovations least, by conjugate gradients.

The innovations are e = L z, where each row of z is a series and each term of L reads one series at
one lag. Rows have `PAD` zeros in front, so that a lag is only an offset and terms work on whole
vectors of slots.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lanes import WIDTH, add_product, aligned_zeros, load, repeat, splat, store

PAD = 16
STEP = 64  # slots at a time


class Terms(NamedTuple):
    """Equation `target` has `weight` times series `source`, `lag` slots earlier. Sorted by target.

    Innovations have variance 1. Those of the first slot, which has no past, count `first` as much.
    """

    target: np.ndarray
    source: np.ndarray
    lag: np.ndarray
    weight: np.ndarray
    first: np.ndarray


class _Filter(NamedTuple):
    starts: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray


class Smoother:
    """For one mask of shape (series, slots). One more row, the last, holds ones."""

    def __init__(self, missing: np.ndarray) -> None:
        self.missing, (self.series, self.slots) = missing, missing.shape
        self.stride = PAD + -(-self.slots // STEP) * STEP
        self.places = np.flatnonzero(np.pad(missing, ((0, 0), self._margins)))
        self.starts = np.searchsorted(self.places, np.arange(self.series + 1) * self.stride)

    @property
    def _margins(self) -> tuple[int, int]:
        return PAD, self.stride - PAD - self.slots

    def rows(self, scores: np.ndarray | None = None) -> np.ndarray:
        """Padded rows of zeros, or of these scores and the ones."""
        rows = aligned_zeros(self.series + 2, self.stride)
        if scores is not None:
            self.cells(rows)[:] = scores
            rows[self.series] = 1
        return rows

    def cells(self, rows: np.ndarray) -> np.ndarray:
        return rows[: self.series, PAD : PAD + self.slots]

    def innovations(self, terms: Terms, rows: np.ndarray) -> np.ndarray:
        found = self.rows()
        _innovations(self._filters(terms)[0], terms.first, rows, found, self.slots)
        return found

    def solve(
        self,
        terms: Terms,
        rows: np.ndarray,
        steps: int,
        tolerance: float,
        rng: np.random.Generator | None = None,
    ) -> None:
        """Move the missing cells towards their posterior mean or, with `rng`, a posterior draw."""
        work = self.innovations(terms, rows)
        if rng:  # Only the noise's variance matters.
            noise = rng.random((self.series, self.slots - 1), np.float32) - np.float32(0.5)
            self.cells(work)[:, 1:] += noise * np.float32(12**0.5)
        vectors = np.zeros((6, len(self.places)), np.float32)
        _factor(self.starts, self.places, *self._tridiagonal(terms), vectors[4], vectors[5])
        system = (*self._filters(terms), terms.first, self.starts, self.places, self.slots)
        _descend(*system, rows, work, self.rows(), vectors, steps, tolerance * len(self.places))

    def spreads(self, terms: Terms) -> np.ndarray:
        """Roughly each cell's error were it missing, if other missing cells err by 1."""
        forward, backward = self._filters(terms._replace(weight=terms.weight**2))
        doubt, noise = self.rows(), self.rows()
        self.cells(doubt)[:] = self.missing
        _innovations(forward, np.ones_like(terms.first), doubt, noise, self.slots)
        _spreads(backward, noise.ravel(), doubt[: self.series, PAD:], self.slots)
        return self.cells(doubt)

    def _filters(self, terms: Terms) -> tuple[_Filter, _Filter]:
        """L, and its transpose."""
        (target, source, lag, weight, _), each = terms, np.arange(self.series + 1)
        order = np.argsort(source, kind="stable")
        back = (target * self.stride + PAD + lag)[order]
        return (
            _Filter(np.searchsorted(target, each), source * self.stride + PAD - lag, weight),
            _Filter(np.searchsorted(source[order], each), back, weight[order]),
        )

    def _tridiagonal(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """For each series, a stand-in for LᵀL that has its diagonal and its response to a level."""
        count = self.series + 1
        diagonal = np.bincount(terms.source, terms.weight.astype(float) ** 2, count) + 1e-12
        pairs, pair = np.unique(terms.target * count + terms.source, return_inverse=True)
        level = np.bincount(pairs % count, np.bincount(pair, terms.weight) ** 2, count)
        return diagonal, np.clip((level - diagonal) / 2, -0.4999 * diagonal, 0)


@inlined
def _filter_row(
    by: _Filter, row: int, rows: np.ndarray, out: np.ndarray, at: int, slots: int
) -> None:
    for slot in range(0, slots, 4 * WIDTH):
        a = b = c = d = splat(0)
        for term in range(by.starts[row], by.starts[row + 1]):
            weight, place = repeat(by.weights, term), by.offsets[term] + slot
            a = add_product(a, weight, load(rows, place))
            b = add_product(b, weight, load(rows, place + WIDTH))
            c = add_product(c, weight, load(rows, place + 2 * WIDTH))
            d = add_product(d, weight, load(rows, place + 3 * WIDTH))
        store(out, at + slot, a)
        store(out, at + slot + WIDTH, b)
        store(out, at + slot + 2 * WIDTH, c)
        store(out, at + slot + 3 * WIDTH, d)


@kernel
def _innovations(
    forward: _Filter, first: np.ndarray, rows: np.ndarray, out: np.ndarray, slots: int
) -> None:
    for row in range(len(first)):
        _filter_row(forward, row, rows, out, row * out.shape[1] + PAD, slots)
        out[row, PAD] *= first[row]
        for slot in range(PAD + slots, out.shape[1]):
            out[row, slot] = 0


@kernel
def _descend(
    forward: _Filter,
    backward: _Filter,
    first: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    slots: int,
    rows: np.ndarray,
    work: np.ndarray,
    spread_out: np.ndarray,
    vectors: np.ndarray,
    steps: int,
    least_gain: float,
) -> None:
    """`work` starts as the innovations. Each of `vectors` has a number for each missing cell."""
    residual, direction, image, eased = vectors[0], vectors[1], vectors[2], vectors[3]
    line, stride = np.empty(rows.shape[1], np.float32), rows.shape[1]
    cells, flat, size = rows.ravel(), spread_out.ravel(), 0.0
    for step in range(steps + 1):
        for row in range(len(first)):
            if starts[row] < starts[row + 1]:
                _filter_row(backward, row, work, line, PAD, slots)
                for cell in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                    image[cell] = line[np.uintp(places[cell] - row * stride)]
        length = np.float32(size / (_dot(direction, image) + 1e-30) if step else 1)
        for cell in range(len(places)):
            cells[np.uintp(places[cell])] += length * direction[cell]
            residual[cell] -= length * image[cell]
        if step == steps or (step > 0 and not length * size > least_gain):
            break
        _precondition(vectors[4], vectors[5], residual, eased)
        before, size = size, _dot(residual, eased)
        kept = np.float32(size / before if step else 0)
        for cell in range(len(places)):
            direction[cell] = eased[cell] + kept * direction[cell]
            flat[np.uintp(places[cell])] = direction[cell]
        _innovations(forward, first, spread_out, work, slots)


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel
def _factor(
    starts: np.ndarray,
    places: np.ndarray,
    diagonal: np.ndarray,
    beside: np.ndarray,
    lower: np.ndarray,
    inverse: np.ndarray,
) -> None:
    """The LDLᵀ factors of each gap's tridiagonal matrix."""
    for row in range(len(starts) - 1):
        reciprocal = 0.0
        for cell in range(starts[row], starts[row + 1]):
            link = beside[row] * reciprocal * (places[cell] == places[cell - 1] + 1)
            reciprocal = 1 / (diagonal[row] - link * beside[row])
            lower[cell], inverse[cell] = link, reciprocal


@inlined
def _precondition(
    lower: np.ndarray, inverse: np.ndarray, given: np.ndarray, out: np.ndarray
) -> None:
    carried = link = np.float32(0)
    for cell in range(len(given)):
        carried = given[cell] - lower[cell] * carried
        out[cell] = carried * inverse[cell]
    for step in range(len(given)):
        back = np.uintp(len(given) - 1 - step)
        carried = out[back] - link * carried
        out[back], link = carried, lower[back]


@kernel
def _spreads(backward: _Filter, noise: np.ndarray, doubt: np.ndarray, slots: int) -> None:
    """Each equation informs a cell as far as its other cells are known. Overwrites `doubt`."""
    own, precision = np.empty((2, slots), np.float32)
    for row in range(len(doubt)):
        for slot in range(slots):
            own[slot], precision[slot] = doubt[row, slot], 1e-3
        for term in range(backward.starts[row], backward.starts[row + 1]):
            weight, others = backward.weights[term], noise[backward.offsets[term] :]
            for slot in range(slots):
                rest = max(others[slot] - weight * own[slot], np.float32(0))
                precision[slot] += weight / (np.float32(1) + rest)
        for slot in range(slots):
            doubt[row, slot] = np.float32(1) / np.sqrt(precision[slot])
