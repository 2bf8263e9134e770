"""Timestamps written as text: find the one spelling that a column uses, and parse by it."""

import re
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND

# Hours east of UTC. Names that stand for several zones, such as CST, IST and PST, are left out.
_ZONES = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "HKT": 8}
_ZONES |= {"JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6}
_OFFSET = r"(?i)(:\d\d(?:[.,]\d+)?(?:\s*[ap]m)?|T\d{4,6})"
_OFFSET += rf"(\s*(?:Z|UTC|GMT|{'|'.join(_ZONES)}|"
_OFFSET += r"(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?(?:\s+[A-Z]{3,5})?))$"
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
_MONTHS = ["%Y-%m", "%Y/%m", "%b %Y", "%B %Y"]
# What a pattern reads but does not write: numbers with no leading zero, and other forms of PM.
_HABITS = (
    [{}, {"%d": "%-d", "%m": "%-m"}, {"%d": "%-d"}, {"%d": "%e"}],
    [{}, {"%H": "%-H", "%I": "%-I"}],
    [{}, {"%p": "%P"}, {" %p": "\u202f%p"}],
)
_CLOCK = r"\d\d?:\d\d"
_UNTIL = r"(?:\s+(?:-|to)\s+|\s*[–—~]\s*)"
_RANGES = [
    rf"^(.*{_CLOCK}.*?){_UNTIL}.*{_CLOCK}.*$",
    rf"^([^:]{{6,}}\d){_UNTIL}[^:]{{6,}}\d$",
    r"^(\d{4}-\d\d-\d\d[^/]*)/(?:\d{4}-|P\w).*$",
]
_TIGHT_RANGE = (
    r"^(.*[ T]([0-9]{1,2}):([0-9]{2})(?::[0-9]{2})?)-([0-9]{1,2}):([0-9]{2})(:[0-9]{2})?$"
)
_LOOKS_LIKE_A_DATE = re.compile(
    r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|\d{8}[-T]\d{4,6}"
    r"|(\w{3}, )?\d\d?[-/ ][A-Za-z]{3,9}[-/ ]\d\d(\d\d)?|[A-Za-z]{3,9} \d\d?,? \d{4})"
    r"($|[TtZ ,_:+]|/\d{4}-)"
)


class Spelled(NamedTuple):
    """`wall` is null where the text is no time. `offsets` are ticks east of UTC, or null.

    `bare` is the text without the `suffixes` that give the offsets.
    """

    wall: pl.Series
    offsets: pl.Series
    suffixes: pl.Series
    pattern: str
    bare: pl.Series

    def write(self, wall: np.ndarray) -> pl.Series:
        """Other wall-clock ticks as the column would have them, down to its zeros."""
        some = np.linspace(0, len(self.bare) - 1, min(len(self.bare), 97), dtype=int)
        own, given = self.wall.gather(some), self.bare.gather(some)
        fractions = given.str.extract(r":\d\d([.,]\d+)").unique(maintain_order=True).to_list()
        fraction = fractions[0] if len({len(own or "") for own in fractions}) == 1 else None
        best, most = self.pattern, -1
        for pattern in _with_habits(self.pattern):
            if (same := (_written(own, pattern, fraction) == given).sum()) > most:
                best, most = pattern, int(same)
            if most == len(given):
                break
        return _written(pl.Series(wall), best, fraction)


def _with_habits(pattern: str) -> list[str]:
    def changed(habits: tuple[dict[str, str], ...]) -> str:
        swaps = (swap for habit in habits for swap in habit.items())
        return reduce(lambda text, swap: text.replace(*swap), swaps, pattern)

    return list(dict.fromkeys(map(changed, product(*_HABITS))))


def _written(wall: pl.Series, pattern: str, fraction: str | None) -> pl.Series:
    """With a second's fraction at least as long as the one given, and with its mark."""
    times = wall.cast(pl.Datetime("us"))
    if fraction is None:
        return times.dt.to_string(pattern)
    text = times.dt.to_string(pattern.replace("%.f", fraction[0] + "%9f"))
    return text.str.replace(rf"([.,]\d{{{len(fraction) - 1}}}\d*?)0*$", "${1}")


def range_starts(text: pl.Series) -> pl.Series:
    """Times written as ranges, like `14:00 - 14:05`, cut down to their starts."""
    if not text.str.contains(rf"{_UNTIL}|/\d{{4}}-|/P|{_CLOCK}-").any():
        return text
    for pattern in [*_RANGES, _TIGHT_RANGE] if _are_tight_ranges(text) else _RANGES:
        text = text.str.replace(pattern, "${1}")
    return text


def _are_tight_ranges(text: pl.Series) -> bool:
    """With no spaces an end looks like a UTC offset, but it moves along with the start."""
    _, *clocks, seconds = text.str.extract_groups(_TIGHT_RANGE).struct.unnest()
    hour, minute, end_hour, end_minute = (own.drop_nulls().cast(int) for own in clocks)
    ends = 60 * end_hour + end_minute
    lengths = (ends - 60 * hour - minute) % 1440
    return bool(seconds.count()) or (ends.n_unique() > 1 and lengths.n_unique() == 1)


def looks_like_a_date(text: str) -> bool:
    return bool(_LOOKS_LIKE_A_DATE.match(text))


def parse_text(text: pl.Series, date_order: str | None) -> Spelled:
    """Parse distinct timestamps. The clock part may vary, as spreadsheets drop a midnight's."""
    text = text.str.strip_chars()
    # Most columns are plain throughout, which spares them the patterns below.
    if re.fullmatch(r"\d{4}-[\d-]{5}[T ][\d:.]+", text[0]):
        wall, pattern = _read(text, [_read(text[:1], _USUAL)[1] or _USUAL[0]])
        if not wall.null_count():
            none = text.clear(len(text))
            return Spelled(wall, none.cast(pl.Int64), none, pattern, text)
    suffixes, bare = text.str.extract(_OFFSET, 2), text.str.replace(_OFFSET, "${1}")
    text = bare.str.replace_all(r"\s+", " ").str.replace(r"(:\d\d),(\d+)$", "${1}.${2}")
    wall, pattern = _read(text, _USUAL)
    if wall.null_count():
        wall, pattern = _read_any(text, date_order)
    return Spelled(wall, _offsets(suffixes), suffixes, pattern, bare)


def _read_any(text: pl.Series, date_order: str | None) -> tuple[pl.Series, str]:
    """By the form of date that fits most stamps, unless two fit all of them differently."""
    sample = text.gather_every(len(text) // 20 + 1)

    def read_as(dates: list[str]) -> list[tuple[pl.Series, str]]:
        likely = [d for d in dates if sample.str.to_date(d, strict=False, exact=False).count()]
        return [_read(text, _with_clocks(date)) for date in likely]

    dates = _ORDERS[date_order] if date_order else _DAY_FIRST + _MONTH_FIRST
    readings = read_as(_YEAR_FIRST + _NAMED + dates)
    readings.append(_read(text, _COMPACT.get(len(text[len(text) // 2] or ""), [_CTIME])))
    if sample.str.contains(r"^(\d{4}[-/]\d\d|[A-Za-z]+ \d{4})$").any():
        readings.append(_read(text, _MONTHS))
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
    return suffixes.replace_strict(known, default=None, return_dtype=pl.Int64)
