"""What `netmend.fill` returns."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from netmend.errors import NetmendError, check_fraction
from netmend.models.result import Method, Percentiles
from netmend.models.settings import Settings
from netmend.sinks.summary import Summary, summarise
from netmend.sinks.write import write_mended
from netmend.slots.dataset import Mended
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
        quantiles: Mapping[str, Callable[[float], Percentiles]],
    ) -> None:
        self.mended = mended
        self._settings, self._methods, self._quantiles = settings, methods, quantiles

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
        return summarise(self.mended, self._settings, self._methods)

    def to_table(self) -> Any:
        """The long form with bounds and status: pandas for pandas or xarray input, else Polars."""
        from netmend.sources.long import to_long

        table = to_long(self.mended)
        layout = self.mended.dataset.layout
        return layout.to_pandas(table) if hasattr(layout, "to_pandas") else table

    def quantile(self, q: float) -> Any:
        """Each series' q-quantile: `value`, `lower`, `upper`, and that of `measured` cells alone.

        They are columns of a table for a table, and arrays without the time axis for an array.
        """
        dataset = self.mended.dataset
        return dataset.layout.per_series(dataset, self.quantile_columns(q))

    def quantile_columns(self, q: float) -> dict[str, np.ndarray]:
        """`quantile` with no labels: one number for each row of `mended.dataset.keys`."""
        check_fraction("the quantile", q)
        if not self._quantiles:
            raise NetmendError("this result keeps no quantiles")
        several = len(self._quantiles) > 1
        return {
            f"{name}_{part}" if several else part: np.asarray(numbers, float)
            for name, quantile in self._quantiles.items()
            for part, numbers in quantile(q)._asdict().items()
        }

    def save(self, path: PathLike, *, long: bool = False) -> None:
        """Write the format that the name asks for. A wide table stays wide unless `long`."""
        write_mended(self.mended, path, long)

    def __repr__(self) -> str:
        return str(self.summary)

    def _labelled(self, part: str) -> Any:
        dataset = self.mended.dataset
        return dataset.layout.restore(dataset, self.mended.part(part))
