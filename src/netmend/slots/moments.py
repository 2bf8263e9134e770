"""A time that a user gives beside the data, such as `start`, on the data's own clock."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Integral
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def as_tick(time: Any, reading: Reading) -> tuple[int, bool]:
    """A time in microseconds, and whether it is a date and not a slot's number."""
    if isinstance(time, Integral) and abs(int(time)) < 10**11:
        return int(time) * SECOND, int(time) >= 10**8
    if isinstance(time, np.datetime64):
        time = time.astype("M8[us]").item()
    if isinstance(time, datetime) and time == time and (time.tzinfo or not reading.timezone):
        aware = time if time.tzinfo else time.replace(tzinfo=UTC)
        return (aware - EPOCH) // timedelta(microseconds=1), True
    import polars as pl

    from netmend.parsing.stamps import parse_stamps

    if isinstance(time, str | float | date | Integral | np.floating):
        with suppress(TypeError, OverflowError):
            stamps = parse_stamps(pl.DataFrame({"time": [time]}), "time", reading)
            return int(stamps.ticks[0]), stamps.clock
    raise NetmendError(f"time must be a date and time or a slot's number, not {time!r}")


def tick_of(time: Any, dataset: Dataset, reading: Reading, what: str) -> int:
    """A time with no zone is read on the data's own clock."""
    axis, labels = dataset.time, dataset.time.labels
    if isinstance(time, Integral) and not axis.clock:
        return int(time) * SECOND
    import polars as pl

    from netmend.parsing.stamps import parse_stamps

    zone = reading.timezone or getattr(getattr(labels, "dtype", None), "time_zone", None)
    reading = Reading(timezone=zone if axis.zoned else None, date_order=reading.date_order)
    given = pl.DataFrame({"exclude": [str(time)]})
    try:
        stamps = parse_stamps(given, "exclude", reading)
    except NetmendError as error:
        raise NetmendError(f"cannot read the {what} {time!r}; use ISO 8601") from error
    if stamps.clock != axis.clock:
        raise NetmendError(f"give the {what} {time!r} like the data's, such as {labels[0]}")
    tick = int(stamps.ticks[0])
    # pandas also has zones with no name, such as +05:30, which Polars holds as UTC.
    unnamed = getattr(getattr(dataset.layout, "dtypes", {}).get(axis.name), "tz", None)
    if zone == "UTC" and unnamed and not parse_stamps(given, "exclude", Reading()).zoned:
        return tick - unnamed.utcoffset(np.datetime64(tick, "us").item()) // _TICK
    if axis.zoned and not stamps.zoned and labels.dtype == pl.String:
        near = int(np.clip((tick - axis.start) // axis.step, 0, len(labels) - 1))
        own = parse_stamps(pl.DataFrame({"time": labels[near : near + 1]}), "time", reading)
        return tick - own.offset
    return tick
