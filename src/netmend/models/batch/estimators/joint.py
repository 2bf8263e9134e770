"""The joint model of all series: the ties among them and their covariance."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.batch.estimators.covariance import Covariance
from netmend.models.batch.estimators.links import Links
from netmend.models.batch.estimators.profile import Profile
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.estimators.ties import Ties, learn_ties
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Panels

EXCERPT_CELLS, EXCERPT_SLOTS = 1_200_000, 300  # it is learned from the larger of these
FEWEST_TOGETHER = 12  # slots of those, for a usual pair of series
SHAPES = 12  # principal components of the profile, which the regression may use
SHORTEST_OUTAGE, USUAL_GAPS = 8, 5  # slots, and a series' usual gaps
ONE_CLUSTER, CLUSTER = 640, 320  # series that are regressed on one another; with more, the second


@dataclass(frozen=True)
class Joint:
    """`shapes`, (components, series), sums up the profile. A gap of `outage` slots is an outage."""

    outage: np.ndarray
    shapes: np.ndarray
    ties: Ties
    links: Links
    covariance: Covariance

    @classmethod
    def of(cls, panels: Panels, standard: Standard, profile: Profile, seed: int) -> "Joint":
        outage = np.maximum(USUAL_GAPS * panels.slots // (panels.counts + 1), SHORTEST_OUTAGE)
        task = partial(_learn, standard=standard, profile=profile, outage=outage, seed=seed)
        return cls(outage, *panels.on_excerpt(standard.matrix, task, _excerpt_slots(panels)))

    def estimate(
        self, panel: Panel, standard: Standard, fitted: np.ndarray, extras: np.ndarray
    ) -> None:
        """Write its parts of the `Estimates`, given the profile's."""
        scores, (complete, doubts, spreads) = standard.matrix(panel), extras
        dark, shared = _outages(scores, self.outage, standard.known), self.shapes @ fitted[0]
        _interpolate(scores, complete)
        # The regression comes first: from any other start, the ties are slow to cross an outage.
        self.covariance.bridge(complete, dark, shared, spreads)
        bridged = complete[dark]
        complete[:], doubts[:] = self.ties.complete(scores, complete)
        scores[:], scores[dark] = complete, bridged
        self.covariance.predict(scores, shared, fitted[1])


def learnable(panels: Panels) -> bool:
    """Whether two series are measured in the same slot often enough to tell a tie."""
    pairs = panels.total(
        lambda panel: np.square(np.bincount(panel.spots.slots), dtype=float).sum(keepdims=True)
    )
    # Among very many series, chance ties are strong.
    needed = max(FEWEST_TOGETHER, 5 * np.log(len(panels.keys) / 200))
    together = pairs[0] / np.count_nonzero(panels.counts) ** 2
    return bool(together * min(_excerpt_slots(panels) / panels.slots, 1) >= needed)


def _excerpt_slots(panels: Panels) -> int:
    return max(EXCERPT_CELLS // len(panels.keys), EXCERPT_SLOTS)


def _learn(
    scores: np.ndarray,
    times: np.ndarray,
    *,
    standard: Standard,
    profile: Profile,
    outage: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, Ties, Links, Covariance]:
    rng, usual, series = np.random.default_rng([seed, 0x71]), profile.during(times), len(scores)
    shapes = _components(usual, SHAPES if profile.cycles else 0, rng)
    worth = standard.noise * np.where(standard.signed, 1, 2 * standard.centre)
    ties, complete = learn_ties(scores, worth, standard.bounds, rng)
    links = Links.of(ties.terms, complete)
    clusters = links.clusters(series, ONE_CLUSTER if series <= ONE_CLUSTER else CLUSTER)
    clusters = [known for each in clusters if len(known := each[standard.known[each]])]
    covariance = Covariance.of(
        complete, _outages(scores, outage, standard.known), shapes @ usual, clusters
    )
    return shapes, ties, links, covariance


def _components(matrix: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The leading left singular vectors, as rows, by subspace iteration."""
    basis = rng.standard_normal((len(matrix), min(count, len(matrix))), np.float32)
    for _ in range(3 if count else 0):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    return np.ascontiguousarray(basis.T)


@kernel
def _interpolate(scores: np.ndarray, filled: np.ndarray) -> None:
    for series in range(len(scores)):
        row, out, last = scores[series], filled[series], -1
        for slot in range(len(row)):
            if row[slot] == row[slot]:
                step = (
                    (row[slot] - row[last]) / np.float32(slot - last)
                    if last >= 0
                    else np.float32(0)
                )
                for back in range(slot - last):
                    out[slot - back] = row[slot] - np.float32(back) * step
                last = slot
        out[last + 1 :] = row[last] if last >= 0 else 0


def _outages(scores: np.ndarray, least: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Cells in gaps of at least so many slots, and all those of a slot with no measurement."""
    dark = np.zeros(scores.shape, bool)
    _mark_outages(scores, least, dark)
    dark |= np.isnan(scores).all(axis=0, where=known[:, None])
    return dark


@kernel
def _mark_outages(scores: np.ndarray, least: np.ndarray, dark: np.ndarray) -> None:
    for series in range(len(scores)):
        run = 0
        for slot in range(scores.shape[1]):
            run = (run + 1) * (scores[series, slot] != scores[series, slot])
            if run >= least[series]:
                for back in range(run if run == least[series] else 1):
                    dark[series, slot - back] = True
