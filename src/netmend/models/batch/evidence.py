"""Everything that bears on a missing cell, in a form that is free of units and of the series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.compute.lanes import WIDTH, aligned_zeros
from netmend.compute.threads import thread_map
from netmend.models.batch.estimators.models import Estimator
from netmend.models.batch.estimators.relatives import Groups, Mirror
from netmend.models.batch.estimators.smoothers import local_means
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel, Spots

# Spots at a time. Not a power of two, whose rows would all compete for the same cache lines.
TILE = 6000
# The columns of `tracks`; each estimator's residuals follow.
VALUE, ROUGHNESS, SCORE, MIRROR, RESIDUALS = range(5)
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

    @classmethod
    def joined(cls, parts: Sequence["Clues"]) -> "Clues":
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def pick(self, which: np.ndarray) -> "Clues":
        return Clues(*(field.compress(which, axis=-1) for field in self))


class Evidence:
    """Built once for a panel, then asked for the clues at any spots of its measured series."""

    def __init__(self, panel: Panel, standard: Standard, estimators: Sequence[Estimator]) -> None:
        self.panel, self.standard, self.estimators = panel, standard, estimators
        values, clipped = panel.cells.values, standard.clipped(panel)
        scores = standard.scores(values, panel.spots.series)
        self.mirror = Mirror(panel, clipped)
        mirrored = self.mirror.at(panel.spots)[0]
        fitted = list(thread_map(lambda estimator: estimator(panel.spots), estimators))

        roughness = np.abs(panel.jumps(values))
        columns = [values, roughness, scores, mirrored, *(scores - each for each in fitted)]
        self.tracks = aligned_zeros(panel.size, WIDTH)
        for start in range(0, panel.size, TILE):
            part = slice(start, start + TILE)
            self.tracks[part, : len(columns)] = np.array([column[part] for column in columns]).T
        del columns

        self.roughness = panel.series_means(roughness)
        # One or two cells say little about roughness, so a share of the level stands in.
        self.doubt = np.abs(standard.mean) * (0.3 / np.maximum(panel.counts, 1) ** 3 + 1e-5) + 1e-15
        self.doubt = self.doubt.astype(np.float32)
        own, theirs = (np.clip(panel.jumps(each), -4, 4) for each in (clipped, mirrored))
        self.coupling = panel.series_means(own * theirs) / (panel.series_means(theirs**2) + 0.1)

        def misfit(estimate: np.ndarray | float) -> list[np.ndarray]:
            errors = clipped - estimate
            return [
                np.log(panel.series_means(np.abs(e)) + 0.05) for e in (errors, panel.jumps(errors))
            ]

        misfits = [row for rows in thread_map(misfit, [0.0, *fitted]) for row in rows]
        density = np.log(panel.counts / panel.counts.mean() + 1e-2) / 2
        self.traits = np.array([*misfits, 3 * self.coupling, density], np.float32)

        residuals = clipped - fitted[0] if fitted else clipped
        jumps = panel.jumps(residuals)
        surprises = np.clip([jumps, residuals, np.abs(jumps) - 1], -4, 4)
        self.groups = list(
            thread_map(lambda group: Groups(panel, group, scores, surprises), panel.groupings)
        )

    def gather(self, spots: Spots) -> Clues:
        """`clues`, for any number of spots but none."""
        tiles = [spots.pick(slice(at, at + TILE)) for at in range(0, len(spots.slots), TILE)]
        return Clues.joined(list(thread_map(self.clues, tiles)))

    def clues(self, spots: Spots) -> Clues:
        panel, series = self.panel, spots.series
        near = panel.neighbours(spots)
        means, sided = local_means(
            panel, self.tracks, RESIDUALS + len(self.estimators), spots, near
        )
        left, right = sided[:, 0]
        mirrored, nearness = self.mirror.at(spots)
        mirrored = mirrored - means[:, MIRROR]
        shares = np.array([groups.right_share(spots, near) for groups in self.groups])

        # Each estimator is offered with its recent errors, at every reach, added back.
        modelled = np.vstack(
            [
                means[1:3, SCORE],
                means[0, SCORE] + self.coupling.take(series) * mirrored[0],
                *(each(spots) + means[:, RESIDUALS + k] for k, each in enumerate(self.estimators)),
            ]
        )
        self.standard.restore(modelled, series)
        warped = left + shares * (right - left)
        level = self.standard.mean.take(series)
        outer = panel.cells.values.take(panel.second_neighbours(spots, near))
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
        signed = np.vstack([offsets, trends, mirrored[::2], nearness, *hints])
        signed /= np.sqrt(1 + 0.25 * np.abs(signed))
        np.clip(signed, -8, 8, out=signed)
        spreads = np.vstack(
            [means[:, ROUGHNESS], roughness, 0.2 * np.abs(base), 20 * np.abs(right - left)]
        )
        distances = np.minimum([near.before, near.after, np.minimum(*near[2:])], LONGEST_GAP)
        sizes = np.log(np.vstack([spreads / unit + 0.02, distances])) / 2
        places = np.vstack([near.right_share, shares]) * 2 - 1
        features = np.vstack([signed, sizes, places, self.traits.take(series, axis=1)])
        surge = np.abs(sided[:, 0] - level).min(axis=0) / (roughness + self.doubt.take(series))
        interpolated, local_roughness = means[[0, -1], [VALUE, ROUGHNESS]]
        return Clues(features, offsets, base, unit, interpolated, local_roughness, surge)
