"""Everything that bears on a missing cell, in a form that is free of units and of the series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.compute.lanes import aligned_zeros, padded
from netmend.compute.threads import thread_map
from netmend.models.batch.estimators.models import Estimates
from netmend.models.batch.estimators.relatives import Groups
from netmend.models.batch.estimators.smoothers import local_means
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import FAR, Panel, Spots

# Spots at a time. Not a power of two, whose rows would all compete for the same cache lines.
TILE = 6000
# The columns of `tracks`; each estimator's residuals follow, and then their sizes.
VALUE, ROUGHNESS, RESIDUALS = range(3)
LONGEST_GAP = 3000  # slots; all longer ones look alike


class Clues(NamedTuple):
    """For spots along the last axis: candidate k is `base + unit * offsets[k]`."""

    features: np.ndarray
    offsets: np.ndarray
    base: np.ndarray
    unit: np.ndarray
    interpolated: np.ndarray
    roughness: np.ndarray
    surge: np.ndarray  # how far both neighbours are from the series' level, in its usual jumps
    floor: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Clues"]) -> "Clues":
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def pick(self, which: np.ndarray) -> "Clues":
        return Clues(*(field.compress(which, axis=-1) for field in self))


class Evidence:
    """Built once for a panel, then asked for the clues at any spots of its measured series."""

    def __init__(self, panel: Panel, standard: Standard, estimates: Sequence[Estimates]) -> None:
        self.panel, self.standard = panel, standard
        self.fitted = [each.scores for each in estimates if not each.interpolates]
        self.completed = [each.scores for each in estimates if each.interpolates]
        self.spreads = [each.spreads for each in estimates if each.spreads is not None]
        values, places = panel.cells.values, panel.places(panel.spots)
        scores, roughness = standard.scores(values, panel.spots.series), np.abs(panel.jumps(values))
        residuals = [scores, *(scores - each.take(places) for each in self.fitted)]
        columns = [values, roughness, *residuals, *map(np.abs, residuals[1:])]
        self.width, self.tracks = len(columns), aligned_zeros(panel.size, padded(len(columns)))
        for start in range(0, panel.size, TILE):
            part = slice(start, start + TILE)
            self.tracks[part, : len(columns)] = np.array([column[part] for column in columns]).T

        self.roughness = panel.series_means(roughness)
        # One or two cells say little about roughness, so a share of the level stands in.
        self.doubt = np.abs(standard.mean) * (0.3 / np.maximum(panel.counts, 1) ** 3 + 1e-5) + 1e-15
        self.doubt = self.doubt.astype(np.float32)
        self.empty = np.bincount(panel.spots.slots, minlength=panel.slots) == 0

        jumps = [panel.jumps(each) for each in residuals]
        misfits = [np.log(panel.series_means(np.abs(e)) + 0.05) for e in residuals + jumps]
        density = np.log(panel.counts / panel.counts.mean() + 1e-2) / 2
        self.traits = np.array([*misfits, density], np.float32)

        first = min(1, len(jumps) - 1)
        surprises = np.clip([jumps[first], residuals[first], np.abs(jumps[first]) - 1], -4, 4)
        self.groups = list(
            thread_map(lambda group: Groups(panel, group, scores, surprises), panel.groupings)
        )

    def gather(self, spots: Spots, blind: np.ndarray | None = None) -> Clues:
        """`clues`, for any number of spots but none."""
        tiles = [slice(at, at + TILE) for at in range(0, len(spots.slots), TILE)]
        sides = [None if blind is None else blind[tile] for tile in tiles]
        return Clues.joined(list(thread_map(self.clues, map(spots.pick, tiles), sides)))

    def clues(self, spots: Spots, blind: np.ndarray | None = None) -> Clues:
        """Where `blind` is 1 a spot is treated as past its series' end; where −1, as before it."""
        panel, series, places = self.panel, spots.series, self.panel.places(spots)
        near = panel.neighbours(spots).one_sided(blind)
        means, sided = local_means(panel, self.tracks, self.width, spots, near)
        outer = panel.cells.values.take(panel.second_neighbours(spots, near))
        lacking = np.array([near.before, near.after]) >= FAR
        for side in (0, 1):
            sided[side][:, lacking[side]] = sided[1 - side][:, lacking[side]]
            outer[side, lacking[side]] = outer[1 - side, lacking[side]]
        left, right = sided[:, 0]
        shares = np.array([groups.right_share(spots, near) for groups in self.groups])

        # Each estimator is offered bare, and with its recent errors added back.
        count = len(self.fitted)
        fitted = np.array([each.take(places) for each in self.fitted]).reshape(
            count, 1, len(series)
        )
        errors = means[:, RESIDUALS + 1 : RESIDUALS + 1 + count].swapaxes(0, 1)
        fitted = np.concatenate([fitted + errors[:, [0, 2, 3]], fitted], axis=1)
        completed = np.array([each.take(places) for each in self.completed]).reshape(
            -1, len(series)
        )
        spreads = np.array([each.take(places) for each in self.spreads]).reshape(-1, len(series))
        if count and len(ends := np.flatnonzero(lacking.any(axis=0))):
            # In a trial, these would be informed by what comes after a forecast.
            unseen = ends[self.empty[spots.slots[ends]]]
            fitted[..., unseen] = fitted[0][:, unseen]
            completed[:, ends] = fitted[1, 0][ends]
        modelled = np.vstack([means[1:3, RESIDUALS], fitted.reshape(-1, len(series)), completed])
        self.standard.restore(modelled, series)
        warped = left + shares * (right - left)
        level = self.standard.mean.take(series)
        lows, highs = (
            np.minimum([left, outer[0]], [right, outer[1]]),
            np.maximum([left, outer[0]], [right, outer[1]]),
        )
        median = (lows.max(axis=0) + highs.min(axis=0)) / 2
        offsets = np.vstack([left, right, outer, median, means[:, VALUE], level, warped, modelled])

        base, roughness = offsets.mean(axis=0), self.roughness.take(series)
        offsets -= base
        unit = np.abs(offsets).mean(axis=0) + 0.3 * means[2, ROUGHNESS] + 0.05 * roughness
        unit += self.doubt.take(series)
        offsets /= unit

        trends = (sided[:, 1:3].reshape(4, -1) - base) / unit
        hints = [groups.hints(spots) for groups in self.groups]
        signed = np.vstack([offsets, trends, *hints])
        signed /= np.sqrt(1 + 0.25 * np.abs(signed))
        np.clip(signed, -8, 8, out=signed)
        # A score is worth this many units here.
        worth = np.where(self.standard.signed.take(series), 1, 2 * np.sqrt(np.abs(base)))
        worth *= self.standard.noise.take(series)
        misses = np.vstack([spreads, means[2, RESIDUALS + 1 + count :]]) * worth
        sizes = np.vstack(
            [means[:, ROUGHNESS], roughness, 0.2 * np.abs(base), 20 * np.abs(right - left), misses]
        )
        distances = np.minimum([near.before, near.after, np.minimum(*near[2:])], LONGEST_GAP)
        sizes = np.log(np.vstack([sizes / unit + 0.02, distances, spreads + 1e-3])) / 2
        places = np.vstack([near.right_share, shares]) * 2 - 1
        features = np.vstack([signed, sizes, places, self.traits.take(series, axis=1)])
        surge = np.abs(sided[:, 0] - level).min(axis=0) / (roughness + self.doubt.take(series))
        interpolated, local_roughness = means[[0, -1], [VALUE, ROUGHNESS]]
        floor = np.where(self.standard.signed.take(series), -np.inf, np.float32(0))
        return Clues(features, offsets, base, unit, interpolated, local_roughness, surge, floor)
