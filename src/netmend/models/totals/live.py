"""Totals in a stream: each slot is corrected by what the recent ones taught, in bounded memory."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from netmend.models.result import Estimate
from netmend.models.settings import Settings
from netmend.models.totals.calibration import Calibration, Corrected
from netmend.models.totals.correction import hear
from netmend.models.totals.effect import WORTH_NAMING, TotalsEffect, agreements
from netmend.models.totals.excerpts import Passage
from netmend.models.totals.glitches import zero_means_missing
from netmend.models.totals.prior import FillTraits, Prior
from netmend.models.totals.sensors import (
    Sensors,
    Tallies,
    expectations,
    learn_sensors,
    noise_sizes,
)
from netmend.models.totals.sums import Membership, Sums
from netmend.models.totals.survey import FAR_OFF
from netmend.status import Status

RECENT_SLOTS, FEWEST_SLOTS, LEARN_EVERY = 384, 8, 16
AGEING = 1.02  # how the doubt in a gain grows each time that the recent slots know no better
TRIAL_EVERY, TRIAL_SHARE = 4, 0.2
OUTAGE_SLOTS = 48  # for which a trial's cells are foreseen, as if their series had gone dark
TRIAL_CELLS, CELLS_OF_A_TRIAL = 8192, 128
LASTING = 0.5  # the share of a gap's last move that is expected again
FADING = 1 / 50
# What a checkpoint holds. The first four have a row for each total.
SAVED = ("recent", "sensors", "differences", "names", "trial", "foreseen", "moves", "seen", "slots")


class LiveTotals:
    """One value column's totals. They are known by name, and may come and go."""

    def __init__(self, settings: Settings, saved: Mapping[str, np.ndarray] | None = None) -> None:
        self.settings, self._traits = settings, FillTraits.of(settings, False)
        self.names = np.empty(0, str)
        self.recent = np.empty((0, len(Tallies._fields), RECENT_SLOTS))
        self.sensors = np.empty((0, len(Sensors._fields)))
        self.differences = np.empty((0, 2))  # fading sums of a total's misfit and of its size
        self.trial = np.empty((len(Corrected._fields) + 1, 0))  # hidden cells, and their truth
        self.moves, self.seen, self.slots = np.zeros(0), np.zeros(0, bool), np.zeros((), int)
        self.foreseen = np.zeros((len(Estimate._fields), 0, OUTAGE_SLOTS // TRIAL_EVERY))
        for name in SAVED if saved else ():
            setattr(self, name, np.array(saved[name]))  # type: ignore[index]
        self._calibration: Calibration | None = None

    def state(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in SAVED}

    def foresee(self, forecast: Callable[[int], Estimate]) -> None:
        """Before a slot is learned: now and then, note what is expected of those to come."""
        if self.slots % OUTAGE_SLOTS == 0 or self.slots == FEWEST_SLOTS:
            ahead = np.arange(0, OUTAGE_SLOTS, TRIAL_EVERY) - self.slots % OUTAGE_SLOTS
            self.foreseen = np.array(forecast(OUTAGE_SLOTS))[:, :, ahead]

    def correct(self, estimate: Estimate, sums: Sums, groups: np.ndarray) -> Estimate:
        """All have one slot, with no time axis. `groups` numbers each series' device."""
        members, status = sums.members, estimate.status
        rows, signed = self._rows(members), bool(np.nanmin(estimate.lower, initial=0) < 0)
        if len(self.seen) != len(status):
            self.moves, self.seen = np.zeros(len(status)), np.zeros(len(status), bool)
        self.seen |= status <= Status.SUSPECT
        prior = self._prior(estimate, signed)
        trial, turn = divmod(int(self.slots) % OUTAGE_SLOTS, TRIAL_EVERY)
        sums = self._without_failed_polls(rows, sums, prior)
        self._note(rows, sums, prior)
        sensors, wanted = Sensors(*self.sensors[rows].T), _wanted(status)
        if turn == TRIAL_EVERY - 1:
            self._compare(rows, sums, sensors, _heard(sums, sensors, prior, signed)[0].mean)
        sensors = sensors.without(self._untrusted(rows, members))
        if turn == 0 and self.foreseen.shape[1] == len(status):
            self._try(
                estimate, Estimate(*self.foreseen[:, :, trial]), groups, sums, sensors, signed
            )
        centre = prior.centre[:, 0].copy()
        prior.centre[:, 0] += LASTING * self.moves * wanted
        cells, heard = _heard(sums, sensors, prior, signed)
        heard &= wanted
        self.moves = np.where(heard, cells.mean - centre, 0)
        values, lower, upper, status = (part.copy() for part in estimate)
        cells = Corrected._make(part[heard] for part in cells)
        values[heard], lower[heard], upper[heard] = self._calibrated(signed)(cells)
        status[heard] = Status.FILLED
        return Estimate(values, lower, upper, status)

    def effect(self) -> TotalsEffect:
        misfit, size = self.differences.T
        lags, differences = np.zeros(len(size), int), misfit / (size + 1e-300)
        findings = differences, differences > WORTH_NAMING, differences > FAR_OFF
        found = agreements(tuple(self.names.tolist()), Sensors(*self.sensors.T), lags, *findings)
        return TotalsEffect(found, True, None, None)

    def _rows(self, members: Membership) -> np.ndarray:
        """Each total's row. New ones get one, and push out those that have long been silent."""
        if not np.array_equal(self.names, members.names):
            new = np.setdiff1d(members.names, self.names)
            kept = np.isin(self.names, members.names) | (self.recent[:, 0] > -np.inf).any(axis=1)
            for name, blank in zip(SAVED, (np.nan, np.nan, 0), strict=False):
                old = getattr(self, name)[kept]
                setattr(
                    self, name, np.concatenate([old, np.full((len(new), *old.shape[1:]), blank)])
                )
            self.names = np.append(self.names[kept], new)
        order = np.argsort(self.names)
        return order[np.searchsorted(self.names, members.names, sorter=order)]

    def _without_failed_polls(self, rows: np.ndarray, sums: Sums, prior: Prior) -> Sums:
        if not (sums.readings == 0).any():
            return sums
        now = sums.readings[:, None], sums.members.add_up(prior.centre)
        failed = zero_means_missing(*(np.hstack([self.recent[rows, n], now[n]]) for n in (0, 1)))
        return sums._replace(
            readings=np.where(failed & (sums.readings == 0), np.nan, sums.readings)
        )

    def _untrusted(self, rows: np.ndarray, members: Membership) -> np.ndarray:
        """Those far off; and if most disagree, any whose error an unseen series would take up."""
        misfit, size = self.differences[rows].T
        untrusted = misfit > FAR_OFF * size
        if np.mean(misfit > WORTH_NAMING * size) > 0.5:
            untrusted |= members.counting(~self.seen)
        return untrusted

    def _prior(self, estimate: Estimate, signed: bool) -> Prior:
        column = Estimate._make(part[:, None] for part in estimate)
        return replace(self._traits, signed=signed).plain_prior(column)

    def _note(self, rows: np.ndarray, sums: Sums, prior: Prior) -> None:
        """Remember how the totals compare, and now and then learn their gains and noises anew."""
        now = self.recent[:, :, self.slots % RECENT_SLOTS]
        now[:] = np.nan
        now[rows] = np.hstack(
            [sums.readings[:, None], *expectations(sums.members, prior, ~self.seen)]
        )
        self.slots += 1
        early = self.slots < LEARN_EVERY
        if self.slots >= FEWEST_SLOTS and (early or self.slots % LEARN_EVERY == 0):
            order = (self.slots + np.arange(-min(int(self.slots), RECENT_SLOTS), 0)) % RECENT_SLOTS
            readings, *expected = self.recent[rows][:, :, order].swapaxes(0, 1)
            new = learn_sensors(
                Tallies(readings, *map(np.nan_to_num, expected)), sums.members.sources
            )
            old = Sensors(*self.sensors[rows].T)
            old = old._replace(doubt=old.doubt * AGEING)
            # A long outage knows less of a gain than the time before it did.
            stays = (2 * old.doubt < new.doubt) & (new.noise < 2 * old.noise)
            stays &= self.slots > RECENT_SLOTS
            self.sensors[rows] = np.where(stays, old, new).T

    def _try(
        self,
        estimate: Estimate,
        forecast: Estimate,
        groups: np.ndarray,
        sums: Sums,
        sensors: Sensors,
        signed: bool,
    ) -> None:
        """Hide single cells or whole devices, in turn, and note how they are corrected."""
        rng = np.random.default_rng([self.settings.seed, 0x70, int(self.slots)])
        units = groups if self.slots // TRIAL_EVERY % 2 else np.arange(len(groups))
        hidden = (rng.random(units.max() + 1) < TRIAL_SHARE)[units]
        hidden &= (estimate.status == Status.MEASURED) & (forecast.status == Status.FILLED)
        hiding = Estimate._make(
            np.where(hidden, *pair) for pair in zip(forecast, estimate, strict=True)
        )
        cells, heard = _heard(sums, sensors, self._prior(hiding, signed), signed)
        scored = rng.permutation(np.flatnonzero(hidden & heard))[:CELLS_OF_A_TRIAL]
        new = np.array([*cells, estimate.values])[:, scored]
        self.trial, self._calibration = np.hstack([self.trial, new])[:, -TRIAL_CELLS:], None

    def _calibrated(self, signed: bool) -> Calibration:
        floor = -np.inf if signed else 0.0
        if self._calibration is None or self._calibration.floor != floor:
            *cells, truth = self.trial
            weights = np.ones(len(truth))
            self._calibration = Calibration.of(
                Corrected(*cells), truth, weights, self.settings, floor
            )
        return self._calibration

    def _compare(self, rows: np.ndarray, sums: Sums, sensors: Sensors, means: np.ndarray) -> None:
        readings, added = sums.readings / sensors.gain, sums.members.add_up(means[:, None])[:, 0]
        now = np.nan_to_num([np.abs(readings - added), noise_sizes(readings, added)]).T
        self.differences[rows] += FADING * (now - self.differences[rows])


def _wanted(status: np.ndarray) -> np.ndarray:
    return (status == Status.FILLED) | (status == Status.UNSUPPORTED)


def _heard(
    sums: Sums, sensors: Sensors, prior: Prior, signed: bool
) -> tuple[Corrected, np.ndarray]:
    passage = Passage.of(prior, sums.members)
    cells, heard, _ = hear(sums._replace(readings=sums.readings[:, None]), sensors, passage, signed)
    return Corrected._make(part[:, 0] for part in cells), heard[:, 0]
