"""Lengths of time. Inside netmend, time counts ticks of one microsecond."""

import re
from datetime import timedelta

from netmend.errors import NetmendError
from netmend.wording import option

SECOND = 1_000_000
DAY = 86_400 * SECOND
MONTH = 2_629_746 * SECOND  # The mean of the calendar.

_SHORT = {"mo": MONTH, "d": DAY, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 1000}
_UNITS = _SHORT | {"w": 7 * DAY, "week": 7 * DAY, "day": DAY, "hour": _SHORT["h"], "sec": SECOND}
_UNITS |= {"m": _SHORT["min"], "minute": _SHORT["min"], "second": SECOND, "": SECOND}
_UNITS["month"] = MONTH
_PART = r"(\d+\.?\d*)\s*([a-z]*)\s*"


def parse_duration(duration: str | float | timedelta, name: str = "step") -> int:
    """Ticks in `5min`, `1h30m`, a timedelta, or a number of seconds."""
    if isinstance(duration, timedelta):
        duration = f"{duration.total_seconds():f}"
    text = str(duration).strip().lower()
    parts = re.findall(_PART, text)
    units = [_UNITS.get(unit, _UNITS.get(unit.removesuffix("s"))) for _, unit in parts]
    if not re.sub(_PART, "", text) and None not in units:
        ticks = round(sum(float(n) * (u or 0) for (n, _), u in zip(parts, units, strict=True)))
        if 0 < ticks < 2**62:
            return ticks
    raise NetmendError(
        f"{option(name)} must be a length of time such as 30s, 5min or 1h, not {duration!r}"
    )


def show_duration(ticks: int) -> str:
    for unit, size in _SHORT.items():
        if ticks % size == 0:
            return f"{ticks // size}{unit}"
    return f"{ticks / SECOND:g}s"
