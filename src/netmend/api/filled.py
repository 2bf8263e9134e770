"""What `netmend.fill` returns."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numpy as np

from netmend.errors import NetmendError, check_fraction
from netmend.models.error_table import ErrorTable
from netmend.models.result import Method
from netmend.models.settings import Settings
from netmend.parsing.options import Names, as_names
from netmend.run.order import Outcome
from netmend.run.ranking import percentile_table
from netmend.sinks.summary import Summary, summarise
from netmend.sinks.write import write_mended
from netmend.slots.dataset import Dataset, Mended
from netmend.storage import PathLike


class Filled:
    """`values`, `lower`, `upper` and `status` each have the input's type, labels and layout.

    Each is built when it is first read. A file gives Polars tables, or arrays if it holds one.
    """

    def __init__(
        self,
        mended: Mended,
        settings: Settings,
        methods: Mapping[str, Method],
        errors: Mapping[str, ErrorTable],
    ) -> None:
        self.mended = mended
        self._settings, self._methods, self._errors = settings, methods, errors
        self._members = mended.dataset
        self._rank: Callable[[], Outcome] | None = None

    @classmethod
    def of(cls, outcome: Outcome, again: Callable[[], Outcome]) -> "Filled":
        """`again` makes the fill that percentiles take, should it not be this one."""
        filled = cls(*outcome[:4])
        filled._members = outcome.members
        filled._rank = (lambda: outcome) if outcome.fit_to_rank else cache(again)
        return filled

    @cached_property
    def values(self) -> Any:
        """Measurements as they were given, fills in the gaps, and nothing where inactive."""
        return self._labelled("values")

    @cached_property
    def lower(self) -> Any:
        return self._labelled("lower")

    @cached_property
    def upper(self) -> Any:
        return self._labelled("upper")

    @cached_property
    def status(self) -> Any:
        """One of "measured", "suspect", "filled", "unsupported" and "inactive" for each cell."""
        return self._labelled("status")

    @cached_property
    def summary(self) -> Summary:
        """What was done, and the error to expect beside interpolation's."""
        return summarise(self.mended, self._settings, self._methods, self._members)

    def to_table(self) -> Any:
        """The long form with bounds and status: pandas for pandas or xarray input, else Polars."""
        from netmend.sources.long import to_long

        table = to_long(self._cells())
        layout = self.mended.dataset.layout
        return layout.to_pandas(table) if hasattr(layout, "to_pandas") else table

    def quantile(self, q: float, *, max_of: Names | None = None) -> Any:
        """Each series' billing percentile: the top 1 − q of its samples go, and the next is taken.

        Gives its `value`, `lower` and `upper`, that of the `measured` cells alone, and the share of
        samples that were `estimated`: columns for a table, and arrays for an array. With `max_of`,
        such as `["in", "out"]`, it is that of the larger in each slot.
        """
        rows, columns = self.quantile_columns(q, max_of=max_of)
        return self.mended.dataset.layout.per_series(rows, columns)

    def quantile_columns(
        self, q: float, *, max_of: Names | None = None
    ) -> tuple[Dataset, dict[str, np.ndarray]]:
        """`quantile` as the labels of its rows, and plain columns."""
        check_fraction("the quantile", q)
        if self._rank is None:
            raise NetmendError("a stream's result keeps no quantiles")
        return percentile_table(self._rank(), q, max_of)

    def save(self, path: PathLike, *, long: bool = False) -> None:
        """Write the format that the name asks for. A wide table stays wide unless `long`."""
        write_mended(self._cells(), path, long)

    def report(
        self,
        path: PathLike,
        *,
        title: str = "",
        series: Any = None,
        percentile: float | None = None,
        max_of: Names | None = None,
    ) -> None:
        """Write a page that opens offline, in which any series can be found and charted.

        Args:
            path: The HTML file.
            title: The page's heading.
            series: Show these alone, and name no others: a name such as "a → b", a tuple of
                labels, `{key: label}`, "key=label", or a list of these.
            percentile: Add a table of each series' percentile, such as 95.
            max_of: Rank the larger of these value columns in each slot, as in `quantile`.
        """
        from netmend.sinks.report.contents import Contents
        from netmend.sinks.report.page import write_report
        from netmend.sinks.report.ranking import Ranking

        contents, ranking = Contents.of(self._cells(), self.summary, series), None
        if percentile is not None:
            if not (isinstance(percentile, Real) and 0 < percentile < 100):
                raise NetmendError(f"--percentile must lie between 0 and 100, not {percentile!r}")
            table = self.quantile_columns(percentile / 100, max_of=max_of)
            ranking = Ranking.of(contents, percentile, as_names(max_of or ()), *table)
        elif max_of:
            raise NetmendError("--max-of needs --percentile")
        write_report(contents, ranking, title, path)

    def plot(self, series: Any = None) -> Any:
        """A Matplotlib figure of the largest series, or of `series`, chosen as in `report`."""
        from netmend.sinks.plot import plot

        return plot(self._cells(), series, self._settings.interval)

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def _labelled(self, part: str) -> Any:
        dataset = self.mended.dataset
        return dataset.layout.restore(dataset, self._cells().part(part))

    def _cells(self) -> Mended:
        return self.mended
