"""Totals matched to series, and several sources of them as the arrays that the model takes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.compute.rows import Rows
from netmend.errors import NetmendError
from netmend.models.totals.sums import Membership, check_count
from netmend.parsing.options import listed
from netmend.sources.totals.given import Totals, weight_entries


class Match(NamedTuple):
    """Entry n says that `totals[n]` counts `shares[n]` of `series[n]`.

    Given series g is part of total `merged[g]`, as a router's ports are of its ingress.
    """

    names: list[str]
    merged: np.ndarray
    totals: np.ndarray
    series: np.ndarray
    shares: np.ndarray

    def merge(self, readings: np.ndarray) -> np.ndarray:
        """From a row for each given series to one for each total, missing if any part is."""
        merged = np.zeros((len(self.names), *readings.shape[1:]))
        np.add.at(merged, self.merged, readings)
        return merged


def by_weights(given: Totals, count: int, modes: tuple[int, ...], keys: np.ndarray) -> Match:
    check_count(count)
    names = [f"total {n}" for n in range(count)] if given.names is None else given.names
    if len(names) != count:
        raise NetmendError(f"there are {len(names):,} names for {count:,} totals")
    entries = weight_entries(given.weights, count, modes, keys)
    return Match(list(map(str, names)), np.arange(count), *entries)


def columns_summed(totals: list[str], data: list[str]) -> dict[str, str]:
    """The data's value column that each of the totals' sums: its namesake, or the only one."""
    theirs = {name.casefold(): name for name in data}
    if alike := {n: theirs[n.casefold()] for n in totals if n.casefold() in theirs}:
        return alike
    if len(theirs) == 1:
        sides = [name for name in totals if "gress" in name.casefold()]
        if own := totals if len(totals) == 1 else sides:
            return dict.fromkeys(own, *theirs.values())
    raise NetmendError(
        f"the values {listed(totals)} are none of the data's, "
        f"{listed(data)}; give each column the name of the one that it sums"
    )


def membership(
    matches: Sequence[Match], spans: Sequence[tuple[float, float]], series: int
) -> Membership:
    counts = [len(match.names) for match in matches]
    check_count(sum(counts))
    firsts = np.cumsum([0, *counts])
    totals = np.concatenate([m.totals + first for m, first in zip(matches, firsts, strict=False)])
    members = np.concatenate([match.series for match in matches])
    # A sparse array may list one entry twice, which means their sum.
    places, entry = np.unique(members.astype(np.int64) * firsts[-1] + totals, return_inverse=True)
    weights = np.bincount(entry, np.concatenate([match.shares for match in matches]))
    shares = Rows.of_cells(*np.divmod(places, firsts[-1]), weights, series)
    uses = Counter(name for match in matches for name in match.names)
    names = tuple(
        name if uses[name] == 1 else f"{name} of source {source}"
        for source, match in enumerate(matches, 1)
        for name in match.names
    )
    sources = np.repeat(np.arange(len(matches)), counts)
    return Membership(shares.where(shares.values != 0), names, sources, tuple(spans))
