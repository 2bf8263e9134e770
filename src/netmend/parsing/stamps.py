"""A time column as ticks, and ticks back in the column's own spelling."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import encode, is_text, locate
from netmend.parsing.durations import DAY, SECOND
from netmend.parsing.options import Reading
from netmend.parsing.spellings import Spelled, parse_text, range_starts

DAYS_TO_1970 = 25_569
_HALF_HOUR = 1800 * SECOND
_YEAR_9999 = 253_370_764_800 * SECOND
_SEASON = 10**13  # Ticks in which the clocks go back at most once.
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$"


@dataclass(frozen=True)
class Stamps:
    """Row r has the time `ticks[codes[r]]`, which the input wrote as `given[codes[r]]`.

    `spell` writes other ticks the same way. `offset` is local time's lead on the first tick.
    `passes` has each tick's earlier and later reading, which differ as the clocks go back.
    `zone` names the time zone, if one is known, and `leads` has each tick's offset as written.
    """

    given: pl.Series
    ticks: np.ndarray
    codes: np.ndarray
    spell: Callable[[np.ndarray], pl.Series]
    clock: bool = True
    zoned: bool = False
    offset: int = 0
    passes: np.ndarray | None = None
    zone: str | None = None
    leads: np.ndarray | None = None

    def offsets_at(self, ticks: np.ndarray) -> np.ndarray:
        """Local time's lead on UTC, in ticks: by the zone, or else as last written before then."""
        ticks = np.asarray(ticks, np.int64)
        if self.zone is not None:
            return _to_wall(ticks.ravel(), self.zone).reshape(ticks.shape) - ticks
        if self.leads is None:
            return np.zeros_like(ticks)
        return self.leads[_last_before(self.ticks, ticks)]


def parse_stamps(
    table: pl.DataFrame, name: str, reading: Reading, series: np.ndarray | None = None
) -> Stamps:
    """`series` (each row's) tells the two passes of a repeated daylight-saving hour apart."""
    given, codes = encode(table[name])

    def refuse(bad: pl.Series, fault: str) -> None:
        if bad.any():
            row = int(bad.to_numpy()[codes].argmax())
            cell = table[name][row] or ""
            raise NetmendError(f"{locate(table, row)}: {cell!r} in column {name!r} {fault}")

    not_a_time = "is not a time like the others; correct or delete that row, or see --time"
    refuse(given.is_null(), not_a_time)
    if given.dtype in (pl.Datetime, pl.Date):
        stamps = _typed(given, codes)
    elif given.dtype.is_temporal() or given.dtype.is_nested():
        raise NetmendError(f"column {name!r} holds {given.dtype}, not dates or numbers; see --time")
    elif _mostly_numbers(text := given.cast(pl.String).str.strip_chars()):
        refuse(~text.cast(pl.Float64, strict=False).is_finite().fill_null(False), not_a_time)
        stamps = _numeric(given, text, codes)
        refuse(pl.Series(stamps.clock & (np.abs(stamps.ticks) > _YEAR_9999)), not_a_time)
    else:
        if not (starts := range_starts(text)).equals(text):
            given = starts
        spelled = parse_text(starts, reading.date_order)
        wall, offsets = spelled.wall, spelled.offsets
        unknown = "is no known form of time; write times like 2026-03-02T14:05+01:00, or see --time"
        refuse(wall.is_null(), not_a_time if wall.count() else unknown)
        if offsets.count():
            refuse(offsets.is_null(), "has no UTC offset, while other rows do; add it")
        stamps = _textual(given, codes, spelled)
    if reading.timezone is None or not stamps.clock:
        return stamps
    _check_zone(reading.timezone)
    if stamps.zoned:
        stamps = replace(stamps, zone=reading.timezone)
        return replace(stamps, offset=int(stamps.offsets_at(stamps.ticks.min())))
    first, second = (_to_utc(stamps.ticks, reading.timezone, x) for x in ("earliest", "latest"))
    refuse(first.is_null(), f"does not exist in {reading.timezone}; check --timezone")
    return _localised(stamps, first.to_numpy(), second.to_numpy(), reading.timezone, series)


def _mostly_numbers(text: pl.Series) -> bool:
    numbers = text.cast(pl.Float64, strict=False).count()
    return 2 * numbers > len(text) and not text.str.contains(_COMPACT_DATE).all()


def _typed(given: pl.Series, codes: np.ndarray) -> Stamps:
    zone = getattr(given.dtype, "time_zone", None)
    ticks = given.dt.epoch("us").to_numpy()

    def spell(ticks: np.ndarray) -> pl.Series:
        return pl.Series(ticks).cast(pl.Datetime("us", zone)).cast(given.dtype)

    wall = given.dt.replace_time_zone(None) if zone else given
    offset = wall.dt.epoch("us")[0] - int(ticks[0])
    return Stamps(given, ticks, codes, spell, zoned=zone is not None, offset=offset, zone=zone)


def _numeric(given: pl.Series, text: pl.Series, codes: np.ndarray) -> Stamps:
    """Epoch seconds to nanoseconds, told apart by size; smaller numbers count slots."""
    floats = text.cast(pl.Float64).to_numpy()
    size = np.median(np.abs(floats))
    if 30_000 < floats.min() <= floats.max() < 60_000 and (floats % 1).any():
        return _spreadsheet_days(given, floats, codes)
    per_second = 1000 ** int(np.searchsorted([1e11, 1e14, 1e17], size, side="right"))
    whole = text.cast(pl.Int64, strict=False)
    if per_second > SECOND and not whole.null_count():
        ticks = whole.to_numpy() // 1000
    else:
        ticks = np.rint(np.clip(floats * (SECOND / per_second), -4e18, 4e18)).astype(np.int64)

    def spell(ticks: np.ndarray) -> pl.Series:
        if is_text(given) and (padded := _with_decimals(text, ticks, per_second)) is not None:
            return padded
        if per_second > SECOND:
            return pl.Series(ticks * 1000).cast(given.dtype)
        numbers, rest = np.divmod(ticks, SECOND // per_second)
        spelled = pl.Series(ticks / (SECOND // per_second) if rest.any() else numbers)
        return spelled.cast(pl.String if is_text(given) else given.dtype)

    return Stamps(given, ticks, codes, spell, clock=bool(size >= 1e8), zoned=bool(size >= 1e8))


def _with_decimals(like: pl.Series, ticks: np.ndarray, per_second: int) -> pl.Series | None:
    """Ticks as numbers with the count of decimals that all of `like` have, if they agree on one."""
    counts = like.str.extract(r"\.(\d+)$").str.len_bytes().unique()
    if len(counts) > 1 or counts[0] is None:
        return None
    numbers = (Decimal(tick) * per_second / SECOND for tick in ticks.tolist())
    return pl.Series([f"{x:.{max(counts[0], -int(x.as_tuple().exponent))}f}" for x in numbers])


def _spreadsheet_days(given: pl.Series, days: np.ndarray, codes: np.ndarray) -> Stamps:
    """Days since 1900 with a fraction, as a sheet's dates come out when they lose their format."""
    ticks = np.rint((days - DAYS_TO_1970) * 86_400).astype(np.int64) * SECOND
    return Stamps(
        given, ticks, codes, lambda t: pl.Series(t / DAY + DAYS_TO_1970).cast(given.dtype)
    )


def _textual(given: pl.Series, codes: np.ndarray, spelled: Spelled) -> Stamps:
    wall, offsets, suffixes = spelled.wall, spelled.offsets, spelled.suffixes
    leads = offsets.fill_null(0).to_numpy()
    known = wall.to_numpy() - leads

    def spell(ticks: np.ndarray) -> pl.Series:
        before = _last_before(known, ticks)
        text = spelled.write(ticks + leads[before]) + suffixes.fill_null("").gather(before)
        return text if is_text(given) else text.cast(given.dtype)

    offset = int(leads[known.argmin()])
    return Stamps(given, known, codes, spell, True, offsets.count() > 0, offset, leads=leads)


def _last_before(known: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """For each tick, the index of the latest known one that is no later, or else of the first."""
    order = np.argsort(known)
    return order[np.maximum(np.searchsorted(known[order], ticks, side="right") - 1, 0)]


def _check_zone(zone: str) -> None:
    """Polars carries its own zone database, which the system may lack."""
    try:
        _to_wall(np.zeros(1, np.int64), zone)
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise NetmendError(f"unknown time zone {zone!r}; use a name like Europe/Paris") from error


def _to_wall(ticks: np.ndarray, zone: str) -> np.ndarray:
    utc = pl.Series(ticks).cast(pl.Datetime("us", "UTC"))
    return utc.dt.convert_time_zone(zone).dt.replace_time_zone(None).dt.epoch("us").to_numpy()


def _to_utc(wall: np.ndarray, zone: str, ambiguous: str) -> pl.Series:
    local = pl.Series(wall).cast(pl.Datetime("us"))
    choice = pl.Series([ambiguous])
    return local.dt.replace_time_zone(zone, ambiguous=choice, non_existent="null").dt.epoch("us")


def _localised(
    stamps: Stamps, first: np.ndarray, second: np.ndarray, zone: str, series: np.ndarray | None
) -> Stamps:
    """`first` and `second` are each stamp's ticks, which differ in the hour that comes twice."""
    codes = stamps.codes.copy()
    if (twice := first != second).any():
        codes[_on_second_pass(first[codes], twice[codes], series)] += len(first)

    def spell(ticks: np.ndarray) -> pl.Series:
        return stamps.spell(_to_wall(ticks, zone))

    used, codes = np.unique(codes, return_inverse=True)
    ticks = np.concatenate([first, second])[used]
    offset = int(stamps.ticks.min() - first.min())
    own = used % len(first)
    passes = np.array([first[own], second[own]])
    return Stamps(stamps.given.gather(own), ticks, codes, spell, True, True, offset, passes, zone)


def _on_second_pass(ticks: np.ndarray, twice: np.ndarray, series: np.ndarray | None) -> np.ndarray:
    """The rows that come after time has stepped back: the whole table's, or else their series'."""
    order = np.arange(len(ticks))
    if np.sign(np.diff(ticks)).sum() < 0:
        order = order[::-1]
    drops = np.flatnonzero(np.diff(ticks[order]) <= -_HALF_HOUR)
    once_a_night = len(np.unique(ticks[order[drops]] // _SEASON)) == len(drops) > 0
    in_time_order = once_a_night and twice[order[[drops, drops + 1]]].all()
    rows, tick = order[twice[order]], pl.col("tick")
    table, night = pl.DataFrame({"tick": ticks[rows]}), tick // _SEASON
    if series is None or in_time_order:
        back = (tick <= tick.cum_max() - _HALF_HOUR).cum_max().over(night)
    else:
        table = table.with_columns(series=series[rows])
        back = (tick <= tick.shift()).fill_null(False).cum_max().over("series", night)
    return rows[table.select(back).to_series().to_numpy()]
