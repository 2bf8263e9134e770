"""The estimators that are fitted to the data, behind one interface: a list of `Estimates`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.covariance import LARGEST_CLUSTER, Covariance
from netmend.models.batch.estimators.links import Links
from netmend.models.batch.estimators.lowrank import LowRank
from netmend.models.batch.estimators.profile import Profile
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.estimators.ties import Ties, learn_ties
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import OfCells, Panels
from netmend.models.cp.losses import Expectile, Poisson

RANK = 16
MANY_CELLS = 600_000  # past this a model grows less, to keep the fill quick
LENIENT = 0.6  # where low rank is what works, missed structure costs more than overfitting
MAX_MODES = 3
EXCERPT_CELLS, EXCERPT_SLOTS = 1_200_000, 400  # ties are learned from the larger of these
SHAPES = 12  # principal components of the profile, which the regressions may use
SHORTEST_OUTAGE, USUAL_GAPS = 8, 5  # slots, and a series' usual gaps


class Estimates(NamedTuple):
    """One estimator's standard scores, shape (series, slots), and their errors' sizes if known.

    One that `interpolates` repeats the measured cells, and leans on both sides of a gap.
    """

    name: str
    scores: np.ndarray
    spreads: np.ndarray | None = None
    interpolates: bool = False


@dataclass(frozen=True)
class Models:
    """`shapes`, (components, series), sums up the profile. A gap of `outage` slots is an outage."""

    standard: Standard
    profile: Profile | None
    shapes: np.ndarray
    outage: np.ndarray
    ties: Ties
    links: Links
    covariance: Covariance
    tensor: LowRank | None
    folded: LowRank | None

    @classmethod
    def of(
        cls, panels: Panels, signed: np.ndarray, calendar: Calendar | None, seed: int
    ) -> "Models":
        def fit(model: LowRank, values_of: OfCells) -> LowRank:
            model = model.fitted(panels, values_of, 2, seed)
            if not _deserves_more(model, panels, values_of):
                return model
            growth = 3 if panels.size < MANY_CELLS else 2
            grown = replace(model, rank=growth * RANK, strictness=LENIENT)
            return grown.fitted(panels, values_of, growth, seed)

        standard, series = Standard.of(panels, signed), len(panels.keys)
        profile = calendar and Profile.of(panels, standard.clipped, calendar)
        outage = np.maximum(USUAL_GAPS * panels.slots // (panels.counts + 1), SHORTEST_OUTAGE)
        task = partial(_learn_jointly, standard=standard, profile=profile, outage=outage, seed=seed)
        slots = max(EXCERPT_CELLS // series, EXCERPT_SLOTS)
        shapes, *joint = panels.on_excerpt(standard.matrix, task, slots)
        tensor, folded = tensor_model(panels.keys, signed.any()), None
        tensor = fit(tensor, lambda panel: panel.cells.values)
        if calendar:
            matrix = LowRank(
                np.arange(series, dtype=np.int32)[:, None], calendar.period, Expectile(), RANK
            )
            folded = fit(matrix, standard.clipped)
        return cls(standard, profile, shapes, outage, *joint, tensor, folded)

    @property
    def names(self) -> tuple[str, ...]:
        optional = {"profile": self.profile, "tensor CP": self.tensor, "folded CP": self.folded}
        return "ties", "regression", *(name for name, model in optional.items() if model)

    def estimates(self, panel: Panel) -> list[Estimates]:
        """For a stretch of time. The first needs no measurement in it."""
        scores, usual = self.standard.matrix(panel), _usual(self.profile, panel.times, self.outage)
        start, dark, shared = (
            _interpolated(scores),
            _outages(scores, self.outage),
            self.shapes @ usual,
        )
        if dark.any():  # From any other start, the solver would take long to cross an outage.
            np.copyto(start, self.covariance.predict(start, dark, shared)[0], where=dark)
        complete, doubts = self.ties.complete(scores, start)
        found = [
            Estimates("profile", usual),
            Estimates("regression", *self.covariance.predict(complete, dark, shared)),
            Estimates("ties", complete, doubts, interpolates=True),
        ]
        if self.tensor:
            series = np.arange(len(scores))[:, None]
            found.append(
                Estimates("tensor CP", self.standard.scores(self.tensor.during(panel), series))
            )
        if self.folded:
            found.append(Estimates("CP folded by period", self.folded.during(panel)))
        return found


def _learn_jointly(
    scores: np.ndarray,
    times: np.ndarray,
    *,
    standard: Standard,
    profile: Profile | None,
    outage: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, Ties, Links, Covariance]:
    rng, usual = np.random.default_rng([seed, 0x71]), _usual(profile, times, outage)
    shapes = _components(usual, SHAPES if profile else 0, rng)
    sizes = standard.noise * np.where(standard.signed, 1, 2 * standard.centre)
    sizes = sizes * np.sqrt(
        np.square(np.nan_to_num(scores)).sum(axis=1) / ((scores == scores).sum(axis=1) + 1)
    )
    ties, complete = learn_ties(scores, sizes, standard.bounds, rng)
    links = Links.of(ties.terms, complete)
    clusters = [
        group[standard.known[group]] for group in links.clusters(len(scores), LARGEST_CLUSTER)
    ]
    dark = _outages(scores, outage)
    covariance = Covariance.of(complete, dark, shapes @ usual, [c for c in clusters if len(c)])
    return shapes, ties, links, covariance


def _usual(profile: Profile | None, times: np.ndarray, of_series: np.ndarray) -> np.ndarray:
    return profile.during(times) if profile else np.zeros((len(of_series), len(times)), np.float32)


def _components(matrix: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The leading left singular vectors, as rows, by subspace iteration."""
    basis = rng.standard_normal((len(matrix), min(count, len(matrix))), np.float32)
    for _ in range(3 if count else 0):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    return np.ascontiguousarray(basis.T)


def _interpolated(scores: np.ndarray) -> np.ndarray:
    filled = np.zeros_like(scores)
    _interpolate(scores, filled)
    return filled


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


def _outages(scores: np.ndarray, least: np.ndarray) -> np.ndarray:
    dark = np.zeros(scores.shape, bool)
    _mark_outages(scores, least, dark)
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


def _deserves_more(model: LowRank, panels: Panels, values_of: OfCells) -> bool:
    """Whether it uses all its components, explains something, and keeps up with interpolation."""
    if not model.full:
        return False

    def sizes(panel: Panel) -> np.ndarray:
        values = values_of(panel)
        parts = (
            values - model.during(panel).take(panel.places(panel.spots)),
            panel.jumps(values),
            values,
        )
        return np.array([np.abs(part).sum(dtype=float) for part in parts])

    missed, jumps, size = panels.total(sizes)
    return missed < min(jumps, 0.7 * size)


def tensor_model(keys: np.ndarray, signed: bool) -> LowRank:
    """The data's own modes, such as origin × destination × time, under the loss that suits it."""
    modes = [np.unique(mode, return_inverse=True)[1] for mode in keys.T if np.ptp(mode)]
    if not 1 < len(modes) <= MAX_MODES:
        modes = [np.arange(len(keys))]
    numbered = np.stack(modes, axis=1, dtype=np.int32)
    return LowRank(numbered, 1, Expectile() if signed else Poisson(), RANK)
