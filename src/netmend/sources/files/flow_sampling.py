"""What to multiply each sampled flow's counts by."""

import numpy as np
import polars as pl

from netmend.parsing.numbers import parse_numbers


def sampling_rates(
    flows: pl.DataFrame, exporters: np.ndarray, ticks: np.ndarray, collector: str
) -> tuple[np.ndarray, int]:
    """Each flow's rate, NaN if unknown, and how many were taken as unsampled beside sampled ones.

    A record says 0 until its exporter has announced a rate, and for ever if it does not sample.
    nfdump's records have no rate, since their counts are scaled already.
    """
    if "sampling_rate" not in flows:
        return np.ones(len(flows)), 0
    stated = parse_numbers(flows, "sampling_rate").floats
    if (known := stated >= 1).all() or not known.any():
        return np.where(known, stated, 1), 0
    interface = flows.get_column("interface", default=pl.zeros(len(flows), eager=True))
    table = pl.DataFrame(
        {"rate": np.where(known, stated, np.nan), "exporter": exporters, "interface": interface},
        nan_to_null=True,
    ).with_columns(tick=ticks)
    rate = pl.col("rate")
    before, after = (
        filled.over("exporter", "interface", order_by="tick")
        for filled in (rate.forward_fill(), rate.backward_fill())
    )
    around = pl.when(before.fill_null(after) == after.fill_null(before)).then(
        before.fill_null(after)
    )
    only = pl.when(rate.min() == rate.max()).then(rate.min()).over("exporter")
    borrowed = pl.coalesce(only, around)
    if collector == "pmacct":
        # It writes 1 once it has scaled a record, which it cannot do before it knows the rate.
        borrowed = pl.when(borrowed > 1).then(borrowed)
    never = rate.count().over("exporter") == 0
    found = table.select(rate=pl.coalesce(rate, borrowed, pl.when(never).then(1.0)), never=never)
    return found["rate"].to_numpy(), int(found["never"].sum()) * bool(np.nanmax(stated) > 1)
