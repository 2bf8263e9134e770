"""`netmend.fill`: labels off, fill each value column, labels on."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from netmend.api.filled import Filled
from netmend.api.inputs import as_dataset, as_reading, is_paths
from netmend.api.keywords import ReadingOptions, reads_tables
from netmend.api.resources import Resources, may_need_blocks
from netmend.errors import NetmendError
from netmend.models.settings import FillSettings
from netmend.parsing.options import Names
from netmend.run.memory import fill_dataset
from netmend.run.order import Order
from netmend.sinks.write import check_target, output_format, wants_copies
from netmend.slots.dataset import Dataset
from netmend.slots.finish import Finishing
from netmend.slots.lengths import Length
from netmend.sources.files.paths import expand
from netmend.storage import PathLike


@reads_tables()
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
    rate: str | None = None,
    minimum: Any = None,
    maximum: Any = None,
    totals: Any = None,
    paths: Any = None,
    topology: Any = None,
    start: Any = None,
    end: Any = None,
    out: PathLike | None = None,
    long: bool = False,
    overwrite: bool = False,
    memory: str | int | None = None,
    client: Any = None,
    keep: bool = False,
    **options: Unpack[ReadingOptions],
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
        rate: Give each slot's volume per second, "/s", or as "bit/s" from octets.
        minimum, maximum: Limits on the fills and their bounds: a number, an array that
            broadcasts, or the name of a column.
        totals: Known sums of series, such as SNMP totals: a `Totals`, or anything like `data`
            that has only some of its keys, or a list of these.
        paths, topology: For totals that are link loads, a table of each link's series and their
            shares; or of the links' `from`, `to` and `weight`, to route by shortest paths.
        start, end: The slots to return and rank, up to but not including the end. All the data
            is learned from. An end past the data, such as "+7d", asks for a forecast.
        out: A file to write the result to, in the format that its name asks for. For Parquet
            files and arrays, a name with no ending asks for a folder of Parquet files. For RRD
            files, a folder gets mended copies.
        long: Whether a wide table is written long, with bounds and status.
        overwrite: Whether `out` may replace the input.
        memory: The budget ("4GB"). Parquet files and arrays that need more are filled block by
            block into `out`, and the result holds only its summary.
        client: A `distributed.Client` or a scheduler's address, to fill the blocks on a cluster.
        keep: In blocks, keep the cells in temporary files, so that the result has them all.
    """
    bill = start is not None or end is not None
    finishing = Finishing.of(
        as_reading(options), minimum, maximum, exclude, sum_by=sum_by, rate=rate, bill=bill
    )
    order = Order(
        FillSettings(expectile, None, interval, seed), finishing, period, max_gap, start, end
    )
    if any(given is not None for given in (totals, paths, topology)):
        from netmend.api.totals import TotalsReader

        reader = TotalsReader.of(totals, paths, topology, finishing.reading)
        order = replace(order, totals=reader)
        if out is not None:
            check_target(out, reader.files, overwrite)
    if out is not None:
        check_target(out, expand(data) if is_paths(data) else (), overwrite)
    if out is not None and is_paths(data) and wants_copies(out, expand(data)):
        from netmend.api.fill_rrd import mend_copies

        if sum_by is not None or rate or bill:
            raise NetmendError("copies of RRD files take no --sum-by, --rate, --start or --end")
        return mend_copies(data, finishing.reading, out, partial(_in_memory, order=order))
    if may_need_blocks(data, finishing.reading, resources := Resources(memory, client)):
        from netmend.api.fill_blocks import fill_if_too_large

        if (filled := fill_if_too_large(data, order, resources, out, long, keep)) is not None:
            return filled
    if out is not None:
        output_format(out)
    filled = _in_memory(as_dataset(data, finishing.reading, lead_in=True), order)
    if out is not None:
        filled.save(out, long=long)
    return filled


def _in_memory(dataset: Dataset, order: Order) -> Filled:
    return Filled.of(
        fill_dataset(dataset, order), partial(fill_dataset, dataset, order.for_ranking())
    )
