"""Ties between series: a sparse vector autoregression, whose structure is learned by stochastic EM.

Series are put in order of size. Each is regressed on its own past, and on a few smaller series in
this slot and the last, so that a sum follows its members. Together the equations are one Gaussian
model, in which a missing cell is informed by every equation that it appears in.
"""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.batch.estimators.smoothing import Smoother, Terms
from netmend.models.batch.estimators.stepwise import regress

OWN_LAGS = (1, 2, 3, 5, 9)
KEPT, NOMINATED = 12, 12  # relatives carried over from the last round, and new ones on trial
OWN_HURDLE, HURDLE = 4.0, 7.0  # t² that a term must pass; relatives were picked from many
ROUNDS, WORK = (4, 6), 5_000_000  # of EM: as many as pass over this many cells
DRAW_STEPS = 5
STEPS, TOLERANCE = 20, 3e-4
NEIGHBOURHOOD = 32_768  # series among which ties are sought, so that the cost stays linear
SKETCH_WORK, NARROWEST_SKETCH = 1_000_000, 128


class Ties(NamedTuple):
    """`bounds`, of shape (2, series), holds the scores within each series' range."""

    terms: Terms
    bounds: np.ndarray

    def complete(self, scores: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores (series, slots) with their NaNs filled, and a rough size of each cell's error."""
        smoother = Smoother(np.isnan(scores))
        rows = smoother.rows(start)
        smoother.solve(self.terms, rows, STEPS, TOLERANCE)
        cells = smoother.cells(rows)
        return np.clip(cells, *self.bounds[..., None], out=cells), smoother.spreads(self.terms)


def learn_ties(
    scores: np.ndarray, worth: np.ndarray, bounds: np.ndarray, rng: np.random.Generator
) -> tuple[Ties, np.ndarray]:
    """The ties in `scores`, of shape (series, slots), and one draw of the complete matrix.

    `worth` is that of each series' score in the units of the values.
    """
    smoother, series = Smoother(np.isnan(scores)), len(scores)
    rows, own = smoother.rows(np.nan_to_num(scores)), np.arange(series)[:, None]
    power, memory = np.empty((2, series))
    _autoregressions(scores, power, memory)
    cells, rank = smoother.cells(rows), np.argsort(np.argsort(worth**2 * power, kind="stable"))
    lags = np.array([0, 0, *OWN_LAGS, *[0, 1] * (KEPT + NOMINATED)])
    fixed = np.hstack([own, 0 * own + series, own.repeat(len(OWN_LAGS), axis=1)])
    for k, lag in enumerate(OWN_LAGS[1:], 3):  # Nothing can be learned of a lag that a rota skips.
        fixed[(smoother.missing[:, lag:] | smoother.missing[:, :-lag]).all(axis=1), k] = -1
    hurdles = np.where(
        np.arange(len(lags)) < fixed.shape[1],
        OWN_HURDLE,
        max(HURDLE, 2 * np.log(series / NOMINATED)),
    )

    def equations(sources: np.ndarray, weights: np.ndarray, variances: np.ndarray) -> Terms:
        variances = variances + 1e-4 * power
        target, k = np.nonzero(weights)
        scaled = (weights[target, k] / np.sqrt(variances[target])).astype(np.float32)
        first = np.minimum(variances / power, 1).astype(np.float32)
        return Terms(target, sources[target, k], lags[k], scaled, first)

    alone = np.zeros((series, len(lags)))
    alone[:, 0], alone[:, 2] = 1, -memory
    terms, kept = equations(fixed, alone, power * (1 - memory**2)), np.full((series, KEPT), -1)
    smoother.solve(terms, rows, 2, 0)
    for _ in range(int(np.clip(WORK // scores.size, *ROUNDS))):
        innovations = smoother.cells(smoother.innovations(terms, rows))
        relatives = np.hstack([kept, _nominees(innovations, smoother.missing, rank, kept, rng)])
        sources = np.hstack([fixed, relatives.repeat(2, axis=1)])
        weights, variances = alone.copy(), power * (1 - memory**2)
        regress(rows, smoother.missing, sources, lags, hurdles, weights, variances)
        terms = equations(sources, weights, variances)
        smoother.solve(terms, rows, DRAW_STEPS, 0, rng)
        np.clip(cells, *bounds[..., None], out=cells)
        strength = np.abs(weights[:, fixed.shape[1] :]).reshape(series, -1, 2).sum(axis=2)
        best = np.argsort(-strength * np.sqrt(power)[relatives], kind="stable")[:, :KEPT]
        kept = np.take_along_axis(np.where(strength > 0, relatives, -1), best, axis=1)
    return Ties(terms, bounds), cells


def _nominees(
    innovations: np.ndarray,
    missing: np.ndarray,
    rank: np.ndarray,
    kept: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each series, the smaller ones whose innovations are most like its own; −1 for none."""
    series, slots = innovations.shape
    theirs, ours = innovations[:, 1:], (innovations * ~missing)[:, 1:]
    width = max(SKETCH_WORK // min(series, NEIGHBOURHOOD), NARROWEST_SKETCH)
    if slots > 2 * width:  # Sums of far-apart slots are correlated as the slots are.
        width, count = width - int(rng.integers(width // 4)), slots - 1
        theirs, ours = (
            each[:, : count // width * width].reshape(series, -1, width).sum(axis=1)
            for each in (theirs, ours)
        )
    theirs = theirs / (np.linalg.norm(theirs, axis=1, keepdims=True) + 1e-9)
    nominees = np.full((series, NOMINATED), -1)
    for first in range(0, series, NEIGHBOURHOOD):
        order = first + np.argsort(rank[first : first + NEIGHBOURHOOD])
        candidates = theirs[order]
        for at in range(0, len(order), 256):
            likeness = ours[order[at : at + 256]] @ candidates[: at + 256].T
            _most_alike(likeness, at, order, kept, nominees)
    return nominees


@kernel
def _most_alike(
    likeness: np.ndarray, at: int, order: np.ndarray, kept: np.ndarray, nominees: np.ndarray
) -> None:
    best = np.empty(NOMINATED, np.float32)
    for row in range(len(likeness)):
        series, best[:] = order[at + row], 0
        for other in range(at + row):
            size = abs(likeness[row, other])
            if size > best[-1] and order[other] not in kept[series]:
                k = NOMINATED - 1
                while k and size > best[k - 1]:
                    best[k], nominees[series, k] = best[k - 1], nominees[series, k - 1]
                    k -= 1
                best[k], nominees[series, k] = size, order[other]


@kernel
def _autoregressions(scores: np.ndarray, power: np.ndarray, memory: np.ndarray) -> None:
    """Each series' mean square, and its correlation from slot to slot, from its measured cells."""
    for series in range(len(scores)):
        squares, products, count, last = 1.0, 0.0, 1, 0.0
        for score in scores[series]:
            if score == score:
                squares, products = squares + score * score, products + score * last
                count, last = count + 1, score
        power[series] = max(squares / count, 1)
        memory[series] = min(max(products / squares, 0.05), 0.999) ** min(
            count / scores.shape[1], 1
        )
