"""Correct a fill by what was learned about its totals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netmend import progress
from netmend.compute.lanes import in_lanes, padded
from netmend.models.result import Estimate
from netmend.models.totals.calibration import Calibration, Corrected
from netmend.models.totals.excerpts import Passage
from netmend.models.totals.glitches import glitches
from netmend.models.totals.posterior import Conditions, posterior
from netmend.models.totals.prior import FillTraits
from netmend.models.totals.sensors import Sensors, noise_sizes
from netmend.models.totals.sums import Membership, Sums
from netmend.status import Status

BLUR = 0.3  # of a sum's variance, which a reading of many slots leaves open in each
CHUNK_CELLS = 2_000_000
# A cell that the totals narrow and move by less keeps the fill and the bounds that it had.
LEAST_NARROWING, LEAST_MOVE = 0.99, 0.1


class Verdict(NamedTuple):
    """`cells` and `heard`, which marks those that the totals said something of, have shape
    (series, slots)."""

    cells: Corrected
    heard: np.ndarray
    moves: np.ndarray  # from the prior, even past zero


def hear(sums: Sums, sensors: Sensors, passage: Passage, signed: bool) -> Verdict:
    """Condition a passage's cells on the totals, which have a column for each of its slots."""
    (centre, spread, slots), expected = passage
    members, readings = sums.members, sums.readings / sensors.gain[:, None]
    noise = np.hypot(sensors.noise, sensors.doubt)[:, None] * noise_sizes(readings, expected)
    if (widths := members.widths[:, None]).max() > 1:
        # A reading of several slots does not say which of them had the traffic.
        noise = np.sqrt(noise**2 + BLUR * (1 - 1 / widths) * members.add_up(spread**2, 2))
    unit = np.abs(centre).mean() + spread.mean() or 1.0
    # Float32 must hold the squares, even of a corrupt value.
    arrays = (
        in_lanes(np.clip(part / unit, -1e12, 1e12))
        for part in (centre, spread, readings - expected, noise)
    )
    follows = np.append(
        np.diff(slots, prepend=-2) == 1, np.zeros(padded(len(slots)) - len(slots), bool)
    )
    problem = Conditions._make([*arrays, follows])
    false = glitches(members, problem, in_lanes((readings == 0) & (not signed)) > 0)
    problem.residuals[false] = problem.noise[false] = np.nan
    moves, before = posterior(members, problem, signed)
    move, after, before = (part[:, : len(slots)] for part in (*moves, before))
    after, before = np.sqrt(after), np.sqrt(before)
    heard = (after < LEAST_NARROWING * before) | (np.abs(move) > LEAST_MOVE * before)
    mean = centre + move * unit
    cells = Corrected(mean if signed else np.maximum(mean, 0), after * unit, before * unit)
    return Verdict(cells, heard & (after > 0), move * unit)


@dataclass(frozen=True)
class Correction:
    """All that is needed to correct any stretch of a fill."""

    members: Membership
    traits: FillTraits
    sensors: Sensors
    calibration: Calibration
    used: bool

    def __call__(self, estimate: Estimate, whole: Passage, readings: np.ndarray) -> Estimate:
        """`whole` is the fill's own passage, and `readings` are those of its slots."""
        if not self.used:
            return estimate
        *numbers, status = (part.copy() for part in estimate)
        wanted = (status == Status.FILLED) | (status == Status.UNSUPPORTED)
        columns = np.flatnonzero(wanted.any(axis=0))
        chunks = np.array_split(columns, len(columns) * len(status) // CHUNK_CELLS + 1)
        for done, chunk in enumerate(filter(len, chunks), 1):
            sums = Sums(self.members, readings[:, chunk])
            cells, heard, _ = hear(sums, self.sensors, whole.during(chunk), self.traits.signed)
            heard &= wanted[:, chunk]
            cells = Corrected._make(part[heard] for part in cells)
            series, slots = np.nonzero(heard)
            at = series * status.shape[1] + chunk[slots]
            for output, new in zip(numbers, self.calibration(cells), strict=True):
                output.put(at, new)
            status.put(at, Status.FILLED)
            progress.advance("fitting the totals", done, len(chunks))
        return Estimate._make([*numbers, status])
