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
