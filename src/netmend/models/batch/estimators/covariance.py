"""Ridge regression of each series on all the others of its cluster, in the same slot.

It is what carries a series through an outage, where its own past says nothing and many weak ties
add up. The covariance is learned by EM, with the cells in outages as the unknowns.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel

RIDGE = 3.0  # times a series' unexplained variance, for each regressor a slot
ROUNDS, WORK = (3, 30), 8_000_000  # of EM: at most as many as pass over this many cells
MOMENTUM = 0.85
STRETCH = 1024  # slots at a time
SETTLED = 0.003  # of the variance: a round that moves the unknowns less is the last


class Gaussian(NamedTuple):
    """One cluster. `centre` and `precision` are of its members, then of the shared regressors."""

    members: np.ndarray
    centre: np.ndarray
    precision: np.ndarray


class Covariance(NamedTuple):
    clusters: list[Gaussian]

    @classmethod
    def of(
        cls, complete: np.ndarray, dark: np.ndarray, shared: np.ndarray, groups: list[np.ndarray]
    ) -> "Covariance":
        """`complete` and `dark`, the cells in outages, have shape (series, slots).

        `shared`, of shape (regressors, slots), is known at all times.
        """
        rounds = int(np.clip(WORK // complete.size, *ROUNDS))
        return cls([_cluster(complete, dark, shared, members, rounds) for members in groups])

    def bridge(
        self, scores: np.ndarray, dark: np.ndarray, shared: np.ndarray, spreads: np.ndarray
    ) -> None:
        """Set the dark scores to their mean given the rest, and `spreads` to each cell's error."""
        for members, centre, precision in self.clusters:
            size, spread = len(members), precision.diagonal()[: len(members), None] ** -0.5
            spreads[members] = spread
            for stretch in _stretches(scores.shape[1]):
                if (unknown := dark[members, stretch]).any():
                    cells = np.vstack([scores[members, stretch], shared[:, stretch]]).T - centre
                    cells, variances = cells.copy(), np.tile(spread.T**2, (len(cells), 1))
                    found = cells @ precision, unknown.T.copy(), variances, np.empty((0, 0))
                    _condition(precision, cells, *found)
                    scores[members, stretch] = (cells + centre)[:, :size].T
                    spreads[members, stretch] = np.sqrt(variances).T

    def predict(self, scores: np.ndarray, shared: np.ndarray, out: np.ndarray) -> None:
        """Each cell's score by all the others of its slot."""
        for members, centre, precision in self.clusters:
            size = len(members)
            weights = (
                np.eye(size, len(centre), dtype=np.float32)
                - (precision / precision.diagonal()).T[:size]
            )
            for stretch in _stretches(scores.shape[1]):
                cells = np.vstack([scores[members, stretch], shared[:, stretch]]) - centre[:, None]
                out[members, stretch] = weights @ cells + centre[:size, None]


def _stretches(slots: int) -> list[slice]:
    return [slice(at, at + STRETCH) for at in range(0, slots, STRETCH)]


def _cluster(
    complete: np.ndarray, dark: np.ndarray, shared: np.ndarray, members: np.ndarray, rounds: int
) -> Gaussian:
    unknown = dark[members].T
    lit = ~unknown.all(axis=1) | unknown.all()
    cells, unknown = np.vstack([complete[members], shared]).T[lit], unknown[lit]
    cells, unknown = np.ascontiguousarray(cells), np.ascontiguousarray(unknown)
    (slots, size), known = cells.shape, np.pad(~unknown, ((0, 0), (0, len(shared))), "maximum")
    counts, power = known.sum(axis=0) + 1, cells.var(axis=0) + 1e-2
    unexplained, doubt = 0.03 * power, np.diag(0.01 * power * (1 - counts / (slots + 1)))
    earlier, variances = cells, np.empty(unknown.shape, np.float32)
    for done in range(rounds):
        ahead = cells + min(done / (done + 2), MOMENTUM) * (cells - earlier) * (done > 1)
        centre, ridge = ahead.mean(axis=0), RIDGE * unexplained * size / counts + 1e-5 * power
        ahead = ahead - centre
        precision = np.linalg.inv(ahead.T @ ahead / slots + doubt + np.diag(ridge))
        precision = precision.astype(np.float32)
        slopes, doubt = ahead @ precision, np.zeros((size, size))
        # As in generalised cross-validation: errors on new slots exceed those on the fitted ones.
        freedom = max(1 - (size - ridge @ precision.diagonal()) / slots, 0.3)
        misses = np.square(slopes * known).sum(axis=0) / (precision.diagonal() * freedom) ** 2
        unexplained = np.minimum(misses / counts, power)
        _condition(precision, ahead, slopes, unknown, variances, doubt)
        earlier, cells, doubt = cells, ahead + centre, doubt / slots
        moved = np.square(cells - earlier).sum(axis=0) / unexplained.clip(1e-4 * power)
        if done and moved.sum() <= SETTLED * max(unknown.sum(), 0.05 * unknown.size):
            break
    return Gaussian(members, centre, precision)


@kernel
def _condition(
    precision: np.ndarray,
    cells: np.ndarray,
    slopes: np.ndarray,
    unknown: np.ndarray,
    variances: np.ndarray,
    doubt: np.ndarray,
) -> None:
    """Set each slot's unknown cells to their conditional mean; `slopes` is cells @ precision.

    Their covariance is updated as outages begin and end, and summed into `doubt` if that has room.
    """
    size = unknown.shape[1]
    covariance, work = np.empty((size, size)), np.empty((2, size))
    inside, now, count, waiting = np.zeros(size, np.bool_), np.empty(size, np.uintp), 0, 0
    for slot in range(len(cells) + 1):
        changes, dark = 0, 0
        for series in range(size if slot < len(cells) else 0):
            changes += unknown[slot, series] != inside[series]
            dark += unknown[slot, series]
        if dark == size:
            continue
        if changes or slot == len(cells):
            for i in range(count if len(doubt) else 0):
                for j in range(count):
                    doubt[now[i], now[j]] += waiting * covariance[i, j]
            if slot == len(cells):
                break
            waiting = 0
            if changes > dark:
                count, inside[:] = 0, False
            for i in range(count - 1, -1, -1):
                if not unknown[slot, now[i]]:
                    count, inside[now[i]] = count - 1, False
                    _remove(covariance, i, count, work[0])
                    now[i] = now[count]
            for series in range(size):
                if unknown[slot, series] and not inside[series]:
                    now[count], inside[series] = series, True
                    _append(covariance, precision[series], now, count, work)
                    count += 1
        waiting += 1
        for i in range(count):
            work[0, i] = slopes[slot, now[i]]
        for i in range(count):
            cells[slot, now[i]] -= _inner(covariance[i], work[0], count)
            variances[slot, now[i]] = covariance[i, i]


@inlined
def _inner(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@inlined
def _add_outer(matrix: np.ndarray, vector: np.ndarray, factor: float, count: int) -> None:
    for i in range(count):
        row, multiple = matrix[i], factor * vector[i]
        for j in range(count):
            row[j] += multiple * vector[j]


@inlined
def _append(
    inverse: np.ndarray, row: np.ndarray, now: np.ndarray, count: int, work: np.ndarray
) -> None:
    """Border an inverse of size `count` by one more row of the matrix."""
    border, solved = work[0], work[1]
    for i in range(count):
        border[i] = row[now[i]]
    for i in range(count):
        solved[i] = _inner(inverse[i], border, count)
    corner = 1 / max(row[now[count]] - _inner(border, solved, count), 1e-6 * row[now[count]])
    _add_outer(inverse, solved, corner, count)
    for i in range(count):
        inverse[i, count] = inverse[count, i] = -corner * solved[i]
    inverse[count, count] = corner


@inlined
def _remove(inverse: np.ndarray, place: int, last: int, column: np.ndarray) -> None:
    """Take a row out of the matrix that this is the inverse of. The last row takes its place."""
    for i in range(last + 1):
        column[i] = inverse[place, i]
    _add_outer(inverse, column, -1 / column[place], last + 1)
    for i in range(last + 1):
        inverse[i, place] = inverse[i, last]
    for i in range(last + 1):
        inverse[place, i] = inverse[last, i]
