"""Everything that bears on a missing cell: candidates for its value, and signs of their errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.compute.threads import thread_map
from netmend.models.batch.candidates import REACHES, local_means
from netmend.models.batch.estimators.clocks import held_for
from netmend.models.batch.estimators.models import Models
from netmend.models.batch.estimators.shocks import Shocks
from netmend.models.batch.panel import FAR, Panel, Spots

# Spots at a time. Not a power of two, whose rows would all compete for the same cache lines.
TILE = 3000
LONGEST_GAP = 3000  # slots; all longer ones look alike
LEVEL = len(REACHES) + 2  # the row of `Clues.plain` that has the series' mean
HEADROOM = 2.0  # no fill is more times the highest candidate that rests on nearby measurements
LEEWAY = 1.0  # of the other candidates' range: how far past it a low-rank model may go
TIES_REACH = 36  # slots from a measurement; an autoregression says nothing of levels farther off
# Cells are of four kinds: by their distance from a measurement, or with none on one side.
DISTANCES, ONE_SIDED = (3, 12), 3


class Clues(NamedTuple):
    """Spots run along the last axis. The first five fields are in the units of the values.

    `plain` and `modelled`, (estimators, variants, spots), are the candidates; the first of `plain`
    is linear interpolation. `misses` has each estimator's local error. Any error is at least about
    `least`. `context` is free of units.
    """

    plain: np.ndarray
    modelled: np.ndarray
    sizes: np.ndarray
    misses: np.ndarray
    least: np.ndarray
    context: np.ndarray
    span: np.ndarray  # up to the length of the gap, which it reaches where least is known
    kind: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Clues"]) -> "Clues":
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def pick(self, which: np.ndarray | slice) -> "Clues":
        if isinstance(which, slice):
            return Clues(*(field[..., which] for field in self))
        return Clues(*(field.take(which, axis=-1) for field in self))

    def of_estimators(self, kept: np.ndarray) -> "Clues":
        return self._replace(modelled=self.modelled[kept], misses=self.misses[kept])

    def without_joint(self) -> "Clues":
        """As if there had been no joint model, whose rows come last."""
        clues = self.of_estimators(np.arange(len(self.misses)) != 1)
        return clues._replace(
            plain=self.plain[:-1], sizes=self.sizes[:-2], context=self.context[:-2]
        )

    @property
    def candidates(self) -> np.ndarray:
        return np.concatenate([self.plain, *self.modelled])


class Evidence:
    """Built once for a panel, then asked for the clues at any spots of its measured series."""

    def __init__(self, panel: Panel, models: Models) -> None:
        self.panel, self.standard = panel, (standard := models.standard)
        self.estimates, self.clocks = models.estimates(panel), models.clocks(panel)
        self.ages = held_for(panel) if models.clocked else []
        self.shocks = Shocks(panel, standard) if models.profile else None
        self.jumps = np.abs(panel.jumps(panel.cells.values))
        self.roughness = panel.series_means(self.jumps)
        # One or two cells say little about roughness, so a share of the level stands in.
        doubt = np.abs(standard.mean) * (0.3 / np.maximum(panel.counts, 1) ** 3 + 1e-5) + 1e-15
        self.doubt = doubt.astype(np.float32)
        self.empty = np.bincount(panel.spots.slots, minlength=panel.slots) == 0

    def gather(self, spots: Spots, blind: np.ndarray | None = None) -> Clues:
        """`clues`, for any number of spots but none."""
        tiles = [slice(at, at + TILE) for at in range(0, len(spots.slots), TILE)]
        sides = [None if blind is None else blind[tile] for tile in tiles]
        return Clues.joined(list(thread_map(self.clues, map(spots.pick, tiles), sides)))

    def clues(self, spots: Spots, blind: np.ndarray | None = None) -> Clues:
        """Where `blind` is 1 a spot is treated as past its series' end; where −1, as before it."""
        panel, standard, series = self.panel, self.standard, spots.series
        near = panel.neighbours(spots).one_sided(blind)
        means = local_means(panel.cells, self.jumps, standard, self.estimates.fitted, spots, near)
        extras = self.estimates.extras.reshape(-1, len(panel.keys) * panel.slots)
        completed, spreads = np.split(extras.take(panel.places(spots), axis=1), [1])
        modelled, distance = means.modelled, np.minimum(near.before, near.after)
        one_sided = np.maximum(near.before, near.after) >= FAR
        if len(modelled):
            _stand_in(modelled, completed, self.empty.take(spots.slots), one_sided, distance)
        for scores in (modelled, completed):
            standard.restore(scores, series)

        left, right = panel.cells.values.take(near[:2])
        shares = np.array([near.right_share, *(c.right_share(spots, near) for c in self.clocks)])
        warped, level = left + shares[1:] * (right - left), standard.mean.take(series)
        shocked = [self.shocks.interpolate(spots, near)] if self.shocks else []
        plain = np.vstack([means.values, left, right, level, *shocked, warped, completed])
        _rein_in(modelled[1 + len(completed) :], [plain, *modelled[: 1 + len(completed)]])

        # A score's worth in the values' units.
        size = np.abs(plain[0])
        signed = standard.signed.take(series)
        worth = np.where(signed, 1, 2 * np.sqrt(size))
        worth *= standard.noise.take(series)
        roughness = self.roughness.take(series)
        sizes = np.vstack(
            [means.roughness, roughness, 0.2 * size, 20 * np.abs(right - left), spreads * worth]
        )
        least = 0.3 * means.roughness[2] + 0.05 * roughness + self.doubt.take(series)
        holds = [ages.take(side) for ages, side in zip(self.ages, near[:2], strict=False)]
        distances = np.minimum([near.before, near.after, distance], LONGEST_GAP)
        context = np.vstack(
            [*holds, 2 * shares - 1, np.log(np.vstack([distances, spreads + 1e-3])) / 2]
        )
        kind = np.where(one_sided, ONE_SIDED, sum(distance > each for each in DISTANCES))
        span = np.where(one_sided, distance, 2 * distance)
        nearby = np.vstack([plain[:2], left, right, *modelled[:, ::2]]).max(axis=0)
        floor = np.where(signed, -np.inf, np.float32(0))
        ceiling = np.where(signed, np.inf, HEADROOM * nearby)
        fields = plain, modelled, sizes, means.misses * worth, least, context, span
        return Clues(*fields, kind.astype(np.int8), floor, ceiling)


def _stand_in(
    modelled: np.ndarray,
    completed: np.ndarray,
    unlit: np.ndarray,
    one_sided: np.ndarray,
    distance: np.ndarray,
) -> None:
    """Where an estimator has nothing to go by, or in a trial would see past a forecast, the
    profile or the regression takes its place. `unlit` spots lie in slots with no measurement."""
    modelled[..., unlit & one_sided] = modelled[0][:, unlit & one_sided]
    if len(completed):
        np.copyto(modelled[1], modelled[0], where=unlit)
        np.copyto(completed, modelled[1, 0], where=one_sided | (distance > TIES_REACH))


def _rein_in(low_rank: np.ndarray, others: list[np.ndarray]) -> None:
    """A low-rank model can run wild in a gap, so it must stay near the other candidates."""
    if len(low_rank):
        candidates = np.vstack(others)
        low, high = candidates.min(axis=0), candidates.max(axis=0)
        np.clip(low_rank, low - LEEWAY * (high - low), high + LEEWAY * (high - low), out=low_rank)
