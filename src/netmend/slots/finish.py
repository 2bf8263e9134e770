"""The network's rules around a fill: which cells to fill, and what then binds and sums them.

Every path hands its chunks to `Finishing`: all the data, a block of it, or a stream's slots.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.parsing.options import Names, Reading, as_names, listed
from netmend.slots.alignment import as_limit
from netmend.slots.counters.spans import hold_to_totals
from netmend.slots.dataset import Dataset, Measure, Mended
from netmend.slots.downtime import downtime
from netmend.slots.lifespans import BILL_PATIENCE, SUM_PATIENCE, in_doubt, in_long_gaps
from netmend.slots.limits import bind, limited, with_ceilings
from netmend.slots.rates import RATES, per_second, unit_of
from netmend.slots.sums import group_series, sum_groups, where_sums_are_known
from netmend.status import Status

Masks = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Finishing:
    """The keywords of `fill` that go by these names; `max_gap` counts slots.

    For a `bill`, a series is filled in every slot in which it may have been alive. A `live` chunk
    need not have every label yet. With `apart`, the members of sums are not yet added up.
    """

    reading: Reading = field(default_factory=Reading)
    max_gap: int | None = None
    exclude: Any = None
    sum_by: Names | None = None
    rate: str | None = None
    minimum: Any = None
    maximum: Any = None
    bill: bool = False
    live: bool = False
    apart: bool = False
    interval: float = 0.9

    @classmethod
    def of(
        cls, reading: Reading, minimum: Any, maximum: Any, exclude: Any, **rest: Any
    ) -> "Finishing":
        """A limit that names a column is left to the reading."""
        limits = {"minimum": _number_or_name(minimum), "maximum": _number_or_name(maximum)}
        names: dict[str, Any] = {kind: own for kind, own in limits.items() if isinstance(own, str)}
        exclude = list(exclude) if isinstance(exclude, Iterator) else exclude
        rest |= limits | dict.fromkeys(names)
        return cls(replace(reading, **names), exclude=exclude, **rest)

    def __post_init__(self) -> None:
        if self.rate not in (None, *RATES):
            raise NetmendError(f"--rate must be one of {listed(list(RATES))}, not {self.rate!r}")

    def during(self, first: int, stop: int, slots: int) -> "Finishing":
        """For a block: the arrays that were given for all `slots`, cut to these."""
        cut: dict[str, Any] = {
            name: own[..., first:stop]
            for name in ("exclude", "minimum", "maximum")
            if getattr(own := getattr(self, name), "shape", ())[-1:] == (slots,)
            and (name != "exclude" or own.dtype == bool)
        }
        return replace(self, **cut)

    def lifespans(self, dataset: Dataset, lifespans: np.ndarray) -> np.ndarray:
        """Those found with hindsight, lengthened where a sum or a bill would miss the series."""
        if self.sum_by is None and not self.bill:
            return lifespans
        group = np.arange(len(dataset.keys)) if self.sum_by is None else self.sums(dataset)[1]
        return in_doubt(
            lifespans, group, dataset.time, BILL_PATIENCE if self.bill else SUM_PATIENCE
        )

    def fits_a_bill(self, dataset: Dataset, lifespans: np.ndarray) -> bool:
        own, billed = (
            rules.lifespans(dataset, lifespans) for rules in (self, replace(self, bill=True))
        )
        return np.array_equal(own, billed)

    def sums(self, dataset: Dataset) -> tuple[Dataset, np.ndarray]:
        sums, group = group_series(dataset, as_names(self.sum_by or ()))
        return replace(sums, layout=dataset.layout.summed()), group

    def prepare(self, chunk: Dataset) -> Dataset:
        """Mark the cells that stay empty, and put the limits in the values' own unit."""
        down = None
        if self.exclude is not None:
            down = downtime(chunk, self.exclude, self.reading, strict=not self.live)
        measures = {}
        for name, measure in chunk.measures.items():
            inactive, unknown = _either(measure.inactive, down), None
            if self.max_gap is not None:
                missing = np.isnan(measure.values)
                unknown = in_long_gaps(
                    missing if inactive is None else missing & ~inactive, self.max_gap
                )
            measure = replace(measure, inactive=_either(inactive, unknown), unknown=unknown)
            measures[name] = self._limited(name, measure, chunk)
        return replace(chunk, measures=measures)

    def finish(
        self, chunk: Dataset, estimates: Mapping[str, Estimate], missed: Masks | None = None
    ) -> Mended:
        """Apply the limits, the counters' totals, the rate and the sums to a prepared chunk's fill.

        `missed` marks, in a stream, the inactive cells that a sum should have had.
        """
        written, group = (chunk, None) if self.sum_by is None else self.sums(chunk)
        measures, finished = {}, {}
        for name, measure in chunk.measures.items():
            estimate = bind(estimates[name], measure)
            if measure.spans is not None:
                estimate = hold_to_totals(estimate, measure, measure.spans, self.interval)
            if unit := unit_of(name, chunk, self.rate):
                estimate, measure = _as_rate(estimate, measure, per_second(name, chunk, unit), unit)
            if group is not None and self.apart:
                estimate = where_sums_are_known(estimate, group, measure.unknown)
            elif group is not None:
                estimate = sum_groups(estimate, group, measure.unknown, (missed or {}).get(name))
                measured = np.where(estimate.status <= Status.SUSPECT, estimate.values, np.nan)
                measure = Measure(measured, derived=(*measure.derived, "summed"), unit=unit)
            measures[name], finished[name] = measure, estimate
        return Mended(replace(chunk if self.apart else written, measures=measures), finished)

    def _limited(self, name: str, measure: Measure, chunk: Dataset) -> Measure:
        low, high = (
            None if limit is None else as_limit(limit, kind, chunk)
            for kind, limit in (("minimum", self.minimum), ("maximum", self.maximum))
        )
        measure = limited(measure, low, high)
        if unit := unit_of(name, chunk, self.rate):
            measure = _scaled_limits(measure, 1 / per_second(name, chunk, unit))
        if (measure := with_ceilings(measure)).speed is None:
            return measure
        most = np.where(measure.speed > 0, measure.speed, np.nan) / per_second(name, chunk, "bit/s")
        # A speed that the port is seen to pass is a wrong one.
        passed = (measure.values > 1.1 * most).any(axis=1, keepdims=True)
        return limited(measure, None, np.where(passed, np.nan, most))


def _number_or_name(limit: Any) -> Any:
    with suppress(ValueError):
        return float(limit) if isinstance(limit, str) else limit
    return limit


def _as_rate(
    estimate: Estimate, measure: Measure, factor: np.ndarray, unit: str
) -> tuple[Estimate, Measure]:
    factor = factor.astype(measure.values.dtype)
    values, lower, upper = (part * factor for part in estimate[:3])
    derived = (*(word for word in measure.derived if word != "increase"), RATES[unit])
    measure = replace(
        measure, values=measure.values * factor, exact=None, spans=None, derived=derived, unit=unit
    )
    return Estimate(values, lower, upper, estimate.status), _scaled_limits(measure, factor)


def _scaled_limits(measure: Measure, factor: np.ndarray) -> Measure:
    low, high = (None if x is None else x * factor for x in (measure.minimum, measure.maximum))
    return replace(measure, minimum=low, maximum=high)


def _either(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return first if second is None else second if first is None else first | second
