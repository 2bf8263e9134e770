"""Where the lack of flow records means that they were lost, and not that there was no traffic."""

import numpy as np

_MANY_FLOWS = 10  # So many in a slot that none at all is no chance.
_STEADY_SLOTS = 10  # The active slots, for each idle stretch, that make a series steady.
_CHANCE = 0.05


def silent_slots(flowing: np.ndarray, ending: np.ndarray) -> np.ndarray:
    """When one exporter was not heard, given how many of its flows run, and end, in each slot.

    A record is sent as its flow ends, so a long flow may run on through an outage.
    """
    silent = flowing == 0
    if np.median(ending[~silent]) < _MANY_FLOWS:
        return silent
    silent |= (ending == 0) & (np.cumsum(ending) > 0)
    # An outage seldom keeps to the slots' edges.
    beside = np.zeros_like(silent)
    for way in (slice(None), slice(None, None, -1)):
        usual = ending[way][:-2]
        beside[way][1:-1] |= silent[way][2:] & (ending[way][1:-1] < usual - 3 * np.sqrt(usual))
    return silent | beside


def dropouts(flowing: np.ndarray, heard: np.ndarray, day: int) -> np.ndarray:
    """The stretches in which steady series have no flow, for records that name no exporter.

    `flowing` (series, slots) counts flows, and only the `heard` slots tell anything. What comes
    back `day` slots later or earlier is the series' own rhythm.
    """
    found, slots = np.zeros(flowing.shape, bool), np.flatnonzero(heard)
    active = np.count_nonzero(flowing[:, slots], axis=1)
    for series in np.flatnonzero((2 * active >= len(slots)) & (active < len(slots))):
        counts = flowing[series, slots]
        stretches = np.flatnonzero(np.diff(counts == 0, prepend=False, append=False)).reshape(-1, 2)
        if _STEADY_SLOTS * len(stretches) > active[series]:
            continue
        idle, usual = heard & (flowing[series] == 0), np.median(counts[counts > 0])
        daily = [_daily(idle, slots[first:stop], day) for first, stop in stretches]
        for (first, stop), nightly in zip(stretches, daily, strict=True):
            own = slots[first:stop]
            # What rests at night may rest at weekends too.
            if nightly or (len(own) >= day and any(daily)):
                continue
            beside = np.r_[counts[max(first - 3, 0) : first], counts[stop : stop + 3]].mean()
            # The chance of a slot with no flow, going by the idle stretches and by the flows.
            chance = min(len(stretches) / active[series], np.exp(-beside))
            unlikely = len(slots) * chance ** len(own) < _CHANCE
            found[series, own] = unlikely and 4 * beside >= usual
    return found


def _daily(idle: np.ndarray, slots: np.ndarray, day: int) -> bool:
    others = [slots + shift for shift in (-day, day) if len(slots) < day]
    others = [own[(own >= 0) & (own < len(idle))] for own in others]
    return any(2 * idle[own].sum() > len(own) for own in others)
