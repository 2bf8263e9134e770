import sys

import numpy as np
import polars as pl
import pytest

from netmend import NetmendError
from netmend.parsing.options import Reading
from netmend.parsing.stamps import parse_stamps

HOUR = 3_600_000_000
# 29 March 2026 at 00:00 UTC, an hour before Europe's clocks go forward.
SPRING = 1_774_742_400_000_000


def stamps_of(cells, **options):
    return parse_stamps(pl.DataFrame({"time": cells}), "time", Reading(**options))


@pytest.mark.parametrize(
    ("cells", "zone", "hours"),
    [
        (["2026-03-29 01:00", "2026-03-29 03:00"], "Europe/Paris", [1, 1, 2, 2]),
        ([SPRING // 10**6, SPRING // 10**6 + 60], "Europe/Paris", [1, 1, 2, 2]),
        (["2026-03-29T03:00+02:00", "2026-03-29T01:00+01:00"], None, [1, 1, 2, 2]),
        (["2026-03-29 01:00", "2026-03-29 03:00"], None, [0, 0, 0, 0]),
    ],
)
def test_offsets_come_from_the_zone_or_else_the_file(cells, zone, hours):
    stamps = stamps_of(cells, timezone=zone)
    assert (stamps.offsets_at(SPRING + HOUR * np.arange(-1, 3)) / HOUR).tolist() == hours
    assert (stamps.zone, stamps.offset) == (zone, hours[0] * HOUR)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc", 5])
def test_an_unknown_zone_is_named(zone):
    with pytest.raises(NetmendError, match="unknown time zone"):
        stamps_of(["2026-03-29 01:00"], timezone=zone)


@pytest.mark.parametrize(
    "cells",
    [
        [f"2026-06-01T00:0{n}:00.000Z" for n in (0, 1, 2)],
        [f"2026-06-01 00:00:0{n},0000000 +02:00" for n in (0, 1, 2)],
        [f"2026-06-01 00:00:00.{n}0" for n in (0, 1, 2)],
        ["6/30/2026 9:00", "7/1/2026 9:00", "7/2/2026 9:00"],
        ["Jun 9, 2026 11:00 am", "Jun 9, 2026 1:00 pm", "Jun 9, 2026 3:00 pm"],
        [f"6/15/2026, {n}:00:00\u202fPM" for n in (1, 2, 3)],
        [f"{day} Jun  {n} 08:00:00 2026" for n, day in enumerate(["Mon", "Tue", "Wed"], 1)],
        ["1772409600.000", "1772409660.000", "1772409720.000"],
        ["1772409600.00", "1772409600.25", "1772409600.50"],
        ["2026-07", "2026-08", "2026-09"],
        ["Jul 2026", "Aug 2026", "Sep 2026"],
    ],
)
def test_a_new_time_is_spelled_like_its_neighbours(cells):
    stamps = stamps_of(cells[::2])
    assert stamps.spell(np.array([stamps.ticks.sum() // 2])).to_list() == [cells[1]]


@pytest.mark.parametrize(
    ("start", "rest"),
    [
        ("15-06-2026 00:0{n}:00", " - 00:0{next}:00"),
        ("6/15/2026 1:0{n}:00 PM", " - 1:0{next}:00 PM"),
        ("2026-06-15 00:0{n}", "-00:0{next}"),
        ("2026-06-15 0{n}:00", "-0{next}:00"),
        ("2026-06-15 00:0{n}+02:00", " to 2026-06-15 00:0{next}+02:00"),
        ("2026-06-15T00:0{n}:00Z", "/2026-06-15T00:0{next}:00Z"),
        ("2026-06-15T00:0{n}:00Z", "/PT1M"),
        ("2026-06-1{n}", " – 2026-06-1{next}"),
        ("2026-06-15 00:0{n}-05:00", ""),
    ],
)
def test_a_range_is_read_by_its_start(start, rest):
    starts = [start.format(n=n) for n in range(8)]
    stamps = stamps_of([own + rest.format(next=n + 1) for n, own in enumerate(starts)])
    assert stamps.given.to_list() == starts
    np.testing.assert_array_equal(stamps.ticks, stamps_of(starts).ticks)


def test_zones_need_no_database_on_the_system(monkeypatch):
    monkeypatch.setitem(sys.modules, "zoneinfo", None)
    assert stamps_of(["2026-03-29 03:00"], timezone="Europe/Paris").ticks == [SPRING + HOUR]
