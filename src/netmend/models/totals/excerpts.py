"""The little of a fill that is needed to learn about its totals, so that blocks can send it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.models.result import Estimate, HeldOut
from netmend.models.totals.prior import FillTraits, Prior
from netmend.models.totals.sensors import expectations
from netmend.models.totals.sums import Membership
from netmend.status import Status

TRIAL_RUN, TRIAL_RUNS, TRIAL_CELLS = 16, 24, 150_000  # slots in a run; few series get more runs
SURVEY_RUN, SURVEY_RUNS = 4, 32
MOST_FOLDS = 4


class Passage(NamedTuple):
    """Some slots, and what the totals are `expected` to read in them, shape (totals, slots)."""

    prior: Prior
    expected: np.ndarray

    @classmethod
    def of(cls, prior: Prior, members: Membership) -> "Passage":
        return cls(prior, members.as_read(members.add_up(prior.centre), prior.slots))

    def during(self, columns: np.ndarray | slice) -> "Passage":
        return Passage(self.prior.during(columns), self.expected[:, columns])

    @classmethod
    def joined(cls, passages: Sequence["Passage"]) -> "Passage":
        priors, expected = zip(*passages, strict=True)
        return cls(Prior(*map(np.hstack, zip(*priors, strict=True))), np.hstack(expected))


class Excerpt(NamedTuple):
    """`expectations` cover all the `slots`, and `survey` a few. In each of `trials`, cells were
    hidden, whose `slot` is a column of the passage."""

    slots: np.ndarray
    unseen: np.ndarray  # the series with no measurement
    expectations: list[np.ndarray]
    survey: Passage
    trials: list[tuple[Passage, HeldOut]]


def excerpt_of(
    estimate: Estimate,
    whole: Passage,
    members: Membership,
    held_out: HeldOut,
    traits: FillTraits,
    share: float = 1.0,
) -> Excerpt:
    """`whole` is the fill's own passage. The excerpt is a `share` of all that are learned from."""
    (series, slots), start = estimate.status.shape, int(whole.prior.slots[0])
    starts, _ = chosen_by_weight(np.ones(-(-slots // SURVEY_RUN)), share * SURVEY_RUNS)
    survey = whole.during(np.flatnonzero(np.isin(np.arange(slots) // SURVEY_RUN, starts)))
    held = hidden_during(held_out, start, start + slots)
    held = held._replace(slot=held.slot - start)
    folds, chances = chosen_by_weight(np.bincount(held.fold, held.weight), MOST_FOLDS)
    held = _picked(
        held._replace(weight=held.weight / chances[held.fold]), np.isin(held.fold, folds)
    )
    runs = held.fold * (slots // TRIAL_RUN + 1) + held.slot // TRIAL_RUN
    count = share * max(TRIAL_RUNS, TRIAL_CELLS // (series * TRIAL_RUN))
    chosen, chances = chosen_by_weight(np.bincount(runs, held.weight), count)
    kept, trials = np.isin(runs, chosen), []
    for fold in np.unique(held.fold[kept]).tolist():
        prior = traits.prior(_hiding(estimate, _picked(held, held.fold == fold)), start)
        cells = _picked(held, at := kept & (held.fold == fold))
        columns, slot = np.unique(cells.slot, return_inverse=True)
        cells = cells._replace(slot=slot, weight=cells.weight / chances[runs[at]])
        trials.append((Passage.of(prior, members).during(columns), cells))
    unseen = np.all(estimate.status > Status.SUSPECT, axis=1)
    expected = expectations(members, whole.prior, unseen)
    return Excerpt(whole.prior.slots, unseen, expected, survey, trials)


def hidden_during(held_out: HeldOut, start: int, stop: int) -> HeldOut:
    """The trial cells that an excerpt of these slots may use."""
    own = (start <= held_out.slot) & (held_out.slot < stop)
    return _picked(held_out, own)


def chosen_by_weight(weights: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """About `count` evenly spread items, the heavier the likelier; and every item's chance."""
    count = max(count, 1)
    if np.count_nonzero(weights) <= count:
        return np.flatnonzero(weights), np.ones(len(weights))
    chances = np.clip(weights * count / weights.sum(), 1e-30, 1)
    return np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0)), chances


def _picked(cells: HeldOut, which: np.ndarray) -> HeldOut:
    return HeldOut._make(field[which] for field in cells)


def _hiding(estimate: Estimate, cells: HeldOut) -> Estimate:
    """The fill as it would be had these cells not been measured."""
    hiding = Estimate._make(part.copy() for part in estimate)
    for part, new in zip(
        hiding, (cells.value, cells.lower, cells.upper, Status.FILLED), strict=True
    ):
        part[cells.series, cells.slot] = new
    return hiding
