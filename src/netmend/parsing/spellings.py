"""Timestamps written as text: find the one spelling that a column uses, and parse by it."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND

# Hours east of UTC. Names that stand for several zones, such as CST, IST and PST, are left out.
_ZONES = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "HKT": 8}
_ZONES |= {"JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6}
_OFFSET = r"(?i)(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?|T\d{4,6})"
_OFFSET += rf"( ?(?:Z|UTC|GMT|{'|'.join(_ZONES)}|"
_OFFSET += r"(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?(?: [A-Z]{3,5})?))$"
_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for year in ("%y", "%Y") for mark in "/.-"]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for year in ("%y", "%Y") for mark in "/-"]
_NAMED = ["%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d %B %Y", "%B %d, %Y"]
_NAMED += ["%a, %d %b %Y", "%d/%b/%Y"]
_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_ORDERS = {"dmy": _DAY_FIRST, "mdy": _MONTH_FIRST, "ymd": ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d"]}
_CTIME = "%a %b %d %H:%M:%S %Y"
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p"]
_USUAL = [f"%Y-%m-%d{joint}{clock}" for clock in _CLOCKS[:2] for joint in "T "]
_COMPACT = {8: ["%Y%m%d"], 12: ["%Y%m%d%H%M"], 14: ["%Y%m%d%H%M%S"]}
_COMPACT |= {13: ["%Y%m%d-%H%M", "%Y%m%dT%H%M"], 15: ["%Y%m%dT%H%M%S"]}
_LOOKS_LIKE_A_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|\d{8}[-T]\d{4,6}"
    r"|(\w{3}, )?\d\d?[-/ ][A-Za-z]{3,9}[-/ ]\d\d(\d\d)?|[A-Za-z]{3,9} \d\d?,? \d{4})($|[TtZ ,_:+])"
)


class Spelled(NamedTuple):
    """`wall` is null where the text is no time. `offsets` are ticks east of UTC, or null."""

    wall: pl.Series
    offsets: pl.Series
    suffixes: pl.Series
    pattern: str


def looks_like_a_date(text: str) -> bool:
    return bool(_LOOKS_LIKE_A_DATE.match(text))


def parse_text(text: pl.Series, date_order: str | None) -> Spelled:
    """Parse distinct timestamps. The clock part may vary, as spreadsheets drop a midnight's."""
    text = text.str.strip_chars().str.replace_all(r"\s+", " ")
    suffixes = text.str.extract(_OFFSET, 2)
    text = text.str.replace(_OFFSET, "${1}").str.replace(r"(:\d\d),(\d+)$", "${1}.${2}")
    wall, pattern = _read(text, _USUAL)
    if wall.null_count():
        wall, pattern = _read_any(text, date_order)
    return Spelled(wall, _offsets(suffixes), suffixes, pattern)


def _read_any(text: pl.Series, date_order: str | None) -> tuple[pl.Series, str]:
    """By the form of date that fits most stamps, unless two fit all of them differently."""
    sample = text.gather_every(len(text) // 20 + 1)

    def read_as(dates: list[str]) -> list[tuple[pl.Series, str]]:
        likely = [d for d in dates if sample.str.to_date(d, strict=False, exact=False).count()]
        return [_read(text, _with_clocks(date)) for date in likely]

    dates = _ORDERS[date_order] if date_order else _DAY_FIRST + _MONTH_FIRST
    readings = read_as(_YEAR_FIRST + _NAMED + dates)
    readings.append(_read(text, _COMPACT.get(len(text[len(text) // 2] or ""), [_CTIME])))
    wall, pattern = min(readings, key=lambda reading: reading[0].null_count())
    if date_order is None and "%y" in pattern:
        # A two-digit year seldom comes first, so that is a rival only if it makes a tighter series.
        rivals = read_as(_ORDERS["ymd"])
        readings += [r for r in rivals if np.ptp(r[0].to_numpy()) < np.ptp(wall.to_numpy())]
    for other, _ in readings:
        if other.null_count() == wall.null_count() == 0 and (differs := other != wall).any():
            raise NetmendError(
                f"the date {text.filter(differs)[0]!r} can be read in more than one order, such as "
                "day first or month first; pass --date-order dmy, mdy or ymd"
            )
    return wall, pattern


def _with_clocks(date: str) -> list[str]:
    joints = ["T", " ", "_"] if date == "%Y-%m-%d" else [" ", ", ", ":"]
    return [date + joint + clock for joint in joints for clock in _CLOCKS] + [date]


def _read(text: pl.Series, patterns: list[str]) -> tuple[pl.Series, str]:
    """Each stamp by the first pattern that fits it, and the pattern that fits most."""
    wall = pl.Series([None] * len(text), dtype=pl.Int64)
    best, most = "", 0
    for pattern in patterns:
        if not wall.null_count():
            break
        parsed = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        # %Y also takes two digits, which would put 03/04/26 in the year 3.
        parsed = parsed.set((parsed.dt.year() < 1000).fill_null(False), None).cast(pl.Int64)
        if (count := parsed.count()) > most:
            best, most = pattern, count
        wall = wall.zip_with(wall.is_not_null(), parsed)
    return wall, best


def _offsets(suffixes: pl.Series) -> pl.Series:
    def ticks(suffix: str) -> int:
        if not (found := re.search(r"([-+])(\d\d):?(\d\d)?", suffix)):
            return _ZONES.get(suffix.strip().upper(), 0) * 3600 * SECOND
        minutes = 60 * int(found[2]) + int(found[3] or 0)
        return int(np.copysign(minutes * 60 * SECOND, int(found[1] + "1")))

    known = {suffix: ticks(suffix) for suffix in suffixes.drop_nulls().unique()}
    return pl.Series([known.get(suffix) for suffix in suffixes.to_list()], dtype=pl.Int64)
