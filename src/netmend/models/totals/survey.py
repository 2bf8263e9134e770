"""Hear all the totals together in a few slots, to find those that disagree."""

from typing import NamedTuple

import numpy as np

from netmend.models.totals.correction import hear
from netmend.models.totals.effect import WORTH_NAMING, has_odd_gain
from netmend.models.totals.excerpts import Passage
from netmend.models.totals.sensors import Sensors, noise_sizes
from netmend.models.totals.sums import Sums

ROUNDS = 4
MEAN_MISS = 0.7  # in standard deviations, of errors with heavy tails
# By how much a total, or the typical one of its source, may differ and still be heard.
FAR_OFF, SOURCE_FAR_OFF = 0.25, 0.15


class TotalsSurvey(NamedTuple):
    """For each total: the share by which it differs from its series, whether that is more than
    the gaps explain, and whether it deserves no weight at all.

    No trial can hide series never measured, so `unseen_error` is the model's own belief.
    """

    differences: np.ndarray
    erratic: np.ndarray
    dropped: np.ndarray
    unseen_error: float


def survey_totals(
    sums: Sums, sensors: Sensors, passage: Passage, unseen: np.ndarray, signed: bool
) -> TotalsSurvey:
    """A false total makes its neighbours look false too, so the worst are dropped first."""
    members, (_, spread, slots) = sums.members, passage.prior
    sums, usable = sums._replace(readings=sums.readings[:, slots]), sensors.gain > 0
    readings = sums.readings / np.where(usable, sensors.gain, 1)[:, None]
    sizes = np.nansum(noise_sizes(readings, passage.expected), axis=1) + 1e-300
    doubts = np.sqrt(members.only(~unseen).add_up(spread**2, 2)) * (readings == readings)
    # A series never measured would take up all the error of its totals.
    exposed = members.counting(unseen)
    odd, dropped = has_odd_gain(sensors), np.zeros(len(sizes), bool)
    for _ in range(ROUNDS):
        verdict = hear(sums, sensors.without(dropped), passage, signed)
        misses = np.abs(readings - passage.expected - members.add_up(verdict.moves))
        # The very worst slots are left out, since one glitch is no disagreement.
        most = -np.partition(-np.nan_to_num(misses), len(slots) // 50, axis=1)[:, len(slots) // 50]
        misses = np.nansum(np.minimum(misses, most[:, None]), axis=1)
        differences = np.where(usable, misses / sizes, sizes > 1e-200)
        erratic = (differences > WORTH_NAMING) & ((misses > doubts.sum(axis=1)) | ~usable)
        bad = erratic & (differences > FAR_OFF) | exposed & (erratic | odd)
        bad &= differences >= differences[bad & ~dropped].max(initial=0) / 2
        for source in range(len(members.spans)):
            own = members.sources == source
            if np.mean((erratic | odd)[own]) > 0.5:
                bad |= own & (exposed | (np.median(differences[own]) > SOURCE_FAR_OFF))
        if not (bad & ~dropped).any():
            break
        dropped |= bad
    mean, spread, _ = (part[unseen] for part in verdict.cells)
    return TotalsSurvey(
        differences, erratic, dropped, MEAN_MISS * spread.sum() / (np.abs(mean).sum() + 1e-300)
    )
