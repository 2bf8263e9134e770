"""`netmend.fill`: labels off, fill each value column, labels on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from netmend.api.filled import Filled
from netmend.api.inputs import as_dataset, as_reading, is_paths
from netmend.api.resources import Resources, may_need_blocks
from netmend.errors import NetmendError
from netmend.models.batch.recover import recover
from netmend.models.percentiles import percentiles
from netmend.models.result import Estimate, Percentiles
from netmend.models.settings import FillSettings, Settings
from netmend.parsing.options import Names, Reading, as_names
from netmend.sinks.write import check_target, output_format
from netmend.slots.dataset import Dataset, Mended, TimeAxis
from netmend.slots.finish import group_series, hold_to_totals, sum_groups
from netmend.slots.lengths import Length, in_slots
from netmend.slots.lifespans import in_long_gaps, inactive_in_sums
from netmend.sources.files.paths import expand
from netmend.status import Status
from netmend.storage import PathLike


def fill(
    data: Any,
    *,
    expectile: float = 0.5,
    period: Length | None = None,
    interval: float = 0.9,
    seed: int = 0,
    max_gap: Length | None = None,
    exclude: Any = None,
    sum_by: Names | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    memory: str | int | None = None,
    client: Any = None,
    **options: Any,
) -> Filled:
    """Estimate the missing cells of `data`, with an interval for each.

    Args:
        data: An array with time last and NaN or a mask for missing, `Cells`, a pandas or Polars
            table (long or wide), an xarray `DataArray`, paths of files, or a `Prometheus`.
        expectile: Above 0.5, fills lean high, for when an underestimate costs more.
        period: The length of the traffic's cycle, in slots or as "1d". Found if left out.
        interval: The share of true values that should lie between `lower` and `upper`.
        seed: The same seed gives the same result.
        max_gap: Gaps longer than this, in slots or as "2h", stay empty.
        exclude: Known downtime, which stays empty: windows `(start, end)` or
            `(start, end, {key: label})`, or for an array a boolean mask.
        sum_by: Keys to keep; the series are summed over the others after filling.
        out: A file to write the result to, in the format that its name asks for. For Parquet
            files and arrays, a name with no ending asks for a folder of Parquet files.
        overwrite: Whether `out` may replace the input.
        memory: The budget ("4GB"). Parquet files and arrays that need more are filled block by
            block into `out`, and the result holds only its summary.
        client: A `distributed.Client` or a scheduler's address, to fill the blocks on a cluster.
        **options: How to read a table, such as `time`, `keys`, `values`, `step` or `counter`.
    """
    settings = FillSettings(expectile, None, interval, seed)
    reading = as_reading(options)
    if out is not None:
        check_target(out, expand(data) if is_paths(data) else (), overwrite)

    def timed(time: TimeAxis) -> tuple[Settings, int | None]:
        """The settings with the period, and `max_gap`, in this axis's slots."""
        slots = time.period if period is None else in_slots(period, time, "period")
        slots = slots if slots is not None and slots < len(time.labels) else None
        longest = None if max_gap is None else in_slots(max_gap, time, "max_gap")
        seconds = time.step / 1e6 if time.clock else None
        return replace(settings, period=slots, slot_seconds=seconds), longest

    if may_need_blocks(data, reading, resources := Resources(memory, client)):
        from netmend.api.fill_blocks import fill_if_too_large

        written = fill_if_too_large(data, reading, resources, out, timed, exclude, sum_by)
        if written is not None:
            return written
    if out is not None:
        output_format(out)
    dataset = as_dataset(data, reading)
    filled = fill_dataset(
        dataset,
        *timed(dataset.time),
        downtime=None if exclude is None else _downtime(dataset, exclude, reading),
        sum_by=sum_by,
    )
    if out is not None:
        filled.save(out)
    return filled


def fill_dataset(
    dataset: Dataset,
    settings: Settings,
    max_gap: int | None = None,
    downtime: np.ndarray | None = None,
    sum_by: Names | None = None,
) -> Filled:
    """Fill each measure by itself. `downtime` is a mask of series × slots."""
    sums, group = (dataset, None) if sum_by is None else group_series(dataset, as_names(sum_by))
    measures, estimates, methods, quantiles = dict(dataset.measures), {}, {}, {}
    for name, measure in dataset.measures.items():
        if len(measures) > 1 and np.isnan(measure.values).all():
            raise NetmendError(f"column {name!r} has no measured value; leave it out with --values")
        idle = measure.inactive
        if group is not None and idle is not None:
            idle = inactive_in_sums(idle, group, dataset.time)
        idle = _either(idle, downtime)
        unknown = None
        if max_gap is not None:
            missing = np.isnan(measure.values)
            unknown = in_long_gaps(missing if idle is None else missing & ~idle, max_gap)
        recovery = recover(measure.values, dataset.coords, settings, _either(idle, unknown))
        estimate = recovery.estimate
        means = recovery.means
        if measure.spans is not None:
            estimate = hold_to_totals(estimate, measure.spans, unknown)
            means = np.where(
                estimate.values == recovery.estimate.values, recovery.means, estimate.values
            )
        quantile: Callable[[float], Percentiles]
        quantile = partial(percentiles, estimate, means, recovery.errors, settings)
        if group is not None:
            total, estimate = sum_groups(estimate, group, unknown)
            measures[name] = replace(total, derived=(*measure.derived, "summed"))
            quantile = _quantiles_of(estimate)
        estimates[name], methods[name], quantiles[name] = estimate, recovery.method, quantile
    if group is not None:
        dataset = replace(sums, measures=measures, layout=dataset.layout.summed())
    return Filled(Mended(dataset, estimates), settings, methods, quantiles)


def _downtime(dataset: Dataset, exclude: Any, reading: Reading) -> np.ndarray:
    from netmend.slots.downtime import downtime

    return downtime(dataset, exclude, reading)


def _either(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return first if second is None else second if first is None else first | second


def _quantiles_of(estimate: Estimate) -> Callable[[float], Percentiles]:
    """For sums: the quantiles of the values, of each bound, and of wholly measured slots."""

    def quantile(q: float) -> Percentiles:
        measured = np.where(estimate.status <= Status.SUSPECT, estimate.values, np.nan)
        parts = np.stack([*estimate[:3], measured])
        some = ~np.isnan(parts).all(axis=2)
        result = np.full(some.shape, np.nan)
        result[some] = np.nanquantile(parts[some], q, axis=1)
        return Percentiles(*result)

    return quantile
