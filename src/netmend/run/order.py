"""What a fill is asked for, and what comes of it, in memory and in blocks alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from netmend.models.error_table import ErrorTable
from netmend.models.result import Method
from netmend.models.settings import FillSettings
from netmend.parsing.options import Names
from netmend.slots.dataset import Dataset, Mended, TimeAxis
from netmend.slots.finish import Finishing
from netmend.slots.lengths import Length, in_slots
from netmend.slots.limits import censored, is_censored
from netmend.slots.window import Window


@dataclass(frozen=True)
class Order:
    """The times and lengths are as the user gave them, since they wait for the data's slots."""

    settings: FillSettings
    finishing: Finishing
    period: Length | None = None
    max_gap: Length | None = None
    start: Any = None
    end: Any = None
    # From the data's labels and a forecast's slots: each value column's `Sums`, and notes.
    totals: Callable[[Dataset, int], tuple[dict[str, Any], tuple[str, ...]]] | None = None

    def window(self, dataset: Dataset) -> Window:
        return Window.of(dataset, self.start, self.end, self.finishing.reading)

    def on(self, time: TimeAxis) -> tuple[FillSettings, Finishing]:
        period = time.period if self.period is None else in_slots(self.period, time, "period")
        settings = replace(
            self.settings,
            period=period if period is not None and period < len(time.labels) else None,
            clock_changes=time.clock_changes,
        )
        max_gap = None if self.max_gap is None else in_slots(self.max_gap, time, "max_gap")
        return settings, replace(self.finishing, max_gap=max_gap, interval=settings.interval)

    def for_ranking(self) -> "Order":
        """A percentile takes fills that lean neither way, in every slot of a series' life."""
        settings = replace(self.settings, expectile=0.5)
        finishing = replace(self.finishing, bill=True, apart=True)
        return replace(self, settings=settings, finishing=finishing)


def honest(chunk: Dataset, methods: dict[str, Method]) -> tuple[dict[str, Method], tuple[str, ...]]:
    """The methods with no error stated where trials cannot stand for the gaps, and why."""
    blind = {name: own for name, own in chunk.measures.items() if is_censored(own)}
    methods = methods | {name: replace(methods[name], accuracy=None) for name in blind}
    return methods, tuple(censored(name, measure) for name, measure in blind.items())


class Outcome(NamedTuple):
    """`methods` and `errors` go by value column, and `members` has the series before any sums.

    Percentiles take the slots from `ranked` on; of this fill if `fit_to_rank`, and otherwise of
    the one `for_ranking`. They draw each series of `unsummed` by itself, and then `sum_by`.
    """

    mended: Mended
    settings: FillSettings
    methods: dict[str, Method]
    errors: dict[str, ErrorTable]
    ranked: int
    fit_to_rank: bool
    members: Dataset
    unsummed: Mended
    sum_by: Names | None
