"""Learn how far to believe each total, and how good the corrected fills are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netmend.models.error_table import ErrorTable
from netmend.models.result import Accuracy, Errors, HeldOut, Method
from netmend.models.totals.calibration import FEWEST_CELLS, Calibration, Corrected, error_quantiles
from netmend.models.totals.correction import Correction, hear
from netmend.models.totals.effect import MethodWithTotals, TotalsEffect, agreements
from netmend.models.totals.excerpts import TRIAL_RUN, Excerpt, Passage
from netmend.models.totals.glitches import zero_means_missing
from netmend.models.totals.lags import find_lags, shifted
from netmend.models.totals.prior import FillTraits
from netmend.models.totals.sensors import Sensors, Tallies, learn_sensors
from netmend.models.totals.sums import Sums
from netmend.models.totals.survey import survey_totals

HARMFUL = 1.02  # times the trial's error without totals
PARTS = 5
GOLDEN = (5**0.5 - 1) / 2


class TotalsLesson(NamedTuple):
    correction: Correction
    method: MethodWithTotals
    errors: ErrorTable
    readings: np.ndarray  # on the data's clock


def learn_totals(
    excerpts: Sequence[Excerpt], sums: Sums, traits: FillTraits, method: Method, table: ErrorTable
) -> TotalsLesson:
    """`method` and `table` are the fill's own, with no totals."""
    runs, unseens, expectations, surveys, trials = zip(*excerpts, strict=True)
    slots, expected = np.hstack(runs), list(map(np.hstack, zip(*expectations, strict=True)))
    failed = zero_means_missing(sums.readings[:, slots], expected[0])[:, None] & (
        sums.readings == 0
    )
    sums = sums._replace(readings=np.where(failed, np.nan, sums.readings))
    lags = find_lags(sums, slots, *expected[:2])
    members, readings = sums = shifted(sums, lags)
    tallies = Tallies(readings[:, slots], *expected)
    sensors = learn_sensors(tallies, members.sources)

    unseen = np.all(unseens, axis=0)
    findings = survey_totals(sums, sensors, Passage.joined(surveys), unseen, traits.signed)
    found = agreements(members.names, sensors, lags[members.sources], *findings[:3])
    sensors = sensors.without(findings.dropped)

    passages = [trial for own in trials for trial in own]
    held, cells, heard = _tried(passages, sums, sensors, _lost_with_gaps(tallies), traits.signed)
    cells = Corrected._make(part[heard] for part in cells)
    scored = held.truth[heard], held.weight[heard]
    calibration = Calibration.of(cells, *scored, traits.settings, table.floor, _gap_length(held))
    guess = np.array([held.value, held.lower, held.upper])
    guess[:, heard] = calibration(cells)
    used, accuracy = bool((sensors.gain > 0).any()), method.accuracy
    if used and len(held.truth) >= FEWEST_CELLS:
        costs = [_cost(held, value, traits.settings.expectile) for value in (guess[0], held.value)]
        if used := costs[0] <= HARMFUL * costs[1]:
            accuracy = accuracy and _accuracy(accuracy, held, *guess)
            quantiles = error_quantiles(table.quantiles.shape, held.truth, held.weight, *guess)
            table = table._replace(quantiles=quantiles)

    without = method.accuracy.expected if method.accuracy else None
    effect = TotalsEffect(found, used, without, method.unseen_error)
    unseen_error = method.unseen_error
    if unseen_error and used:
        unseen_error = min(float(findings.unseen_error), unseen_error)
    method = replace(method, accuracy=accuracy, unseen_error=unseen_error)
    correction = Correction(members, traits, sensors, calibration, used)
    return TotalsLesson(
        correction, MethodWithTotals(**vars(method), totals=effect), table, readings
    )


def _lost_with_gaps(tallies: Tallies) -> np.ndarray:
    """For each total, the share of its series' gaps in which it is lost too, beyond its usual
    losses. A trial's gaps lie elsewhere, and would have it."""
    missing = np.isnan(tallies.readings)
    gaps = np.sqrt(np.maximum(tallies.variance - tallies.unseen_variance, 0))
    share = (gaps * missing).sum(axis=1) / (gaps.sum(axis=1) + 1e-300)
    usual = missing.mean(axis=1)
    return np.maximum(share - usual, 0) / (1 - usual + 1e-12)


def _gap_length(held: HeldOut) -> float:
    """The mean length of the trial's gaps, by weight."""
    places = held.series.astype(np.int64) * (int(held.slot.max(initial=0)) + 2) + held.slot
    return max(held.weight.sum() / (held.weight[~np.isin(places - 1, places)].sum() + 1e-30), 1)


def _cost(held: HeldOut, value: np.ndarray, expectile: float) -> float:
    misses = held.truth - value
    return float(held.weight @ (misses * (expectile - (misses < 0))))


def _tried(
    trials: list[tuple[Passage, HeldOut]],
    sums: Sums,
    sensors: Sensors,
    lost: np.ndarray,
    signed: bool,
) -> tuple[HeldOut, Corrected, np.ndarray]:
    """The hidden cells, with slots counted through all the passages; their corrections; and
    whether the totals said anything of each. A total is withheld from its share `lost`."""
    if not trials:
        nothing = np.zeros(0)
        return (
            HeldOut._make([nothing] * len(HeldOut._fields)),
            Corrected(nothing, nothing, nothing),
            nothing > 0,
        )
    passages, helds = zip(*trials, strict=True)
    firsts = np.cumsum([0, *(len(passage.prior.slots) for passage in passages)])
    helds = [h._replace(slot=h.slot + first) for h, first in zip(helds, firsts, strict=False)]
    held = HeldOut(*map(np.concatenate, zip(*helds, strict=True)))
    passage = Passage.joined(passages)
    # Evenly spread, and one for all totals, which are often lost together.
    luck = (np.arange(len(passage.prior.slots)) // TRIAL_RUN + 1) * GOLDEN % 1
    readings = np.where(luck < lost[:, None], np.nan, sums.readings[:, passage.prior.slots])
    sums = sums._replace(readings=readings)
    cells, heard, _ = hear(sums, sensors, passage, signed)
    at = held.series, held.slot
    return held, Corrected._make(part[at] for part in cells), heard[at]


def _accuracy(
    before: Accuracy, held: HeldOut, value: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> Accuracy:
    truth, misses = held.truth, np.abs(held.truth - value)

    def errors(among: np.ndarray) -> Errors:
        weights = held.weight * among
        l1, l2 = (weights @ misses**p / (weights @ np.abs(truth) ** p or np.inf) for p in (1, 2))
        return Errors(float(l1), float(l2) ** 0.5)

    # The median over parts of the trial is the typical error, which one rare burst does not move.
    parts = held.slot // TRIAL_RUN % PARTS
    expected = Errors(*np.median([errors(parts == p) for p in np.unique(parts)], axis=0).tolist())
    bands = np.searchsorted([band.high for band in before.by_size[:-1]], truth)
    by_size = tuple(
        band._replace(cells=int(np.count_nonzero(bands == n)), l1=errors(bands == n).l1)
        for n, band in enumerate(before.by_size)
        if truth[bands == n].any()
    )
    coverage = float(np.average((lower <= truth) & (truth <= upper), weights=held.weight))
    return replace(
        before, expected=expected, coverage=coverage, trial_cells=len(truth), by_size=by_size
    )
