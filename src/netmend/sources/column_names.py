"""What a column's name says about its role."""

import re

TIME = r"(time|timestamp|time_stamp|datetime|date_time|date|ts|t|slot|epoch|clock|unixtime)"
TIME += r"(_(utc|gmt|local|unix|epoch|s|ms|us|ns))?"
_NODE = r"(node|host|router|device|site|pop|region|city|as|asn|ip|addr|address|port|name|id)"
ORIGIN = rf"({_NODE}_)?(origin|orig|source|src|from|sender)(_?{_NODE})?"
DESTINATION = rf"({_NODE}_)?(destination|dest|dst|target|to|receiver)(_?{_NODE})?"
KEY = rf"{ORIGIN}|{DESTINATION}|{_NODE}|.*_id|if_?(index|name|descr)|interface|link|vlan|"
KEY += r"probe|instance|series|sensor|station|proto|protocol|direction|metric|table|(item|host)id"
VALUE = r"value|val|(.*_)?(bytes|octets|packets|pkts|[kmg]?bps|count|rtt|latency|traffic)(_.*)?"

_BREAKS = re.compile(r"[\W_]+")
# Bit/s in one unit of each column. A bare `speed` may as well be a measurement.
_SPEEDS = {r"(.*_)?if_?high_?speed": 1e6, r"(.*_)?if_?speed(_bps)?": 1.0}
_SPEEDS |= {
    rf"(.*_)?(if_?|(port|link|interface)_?)speed_{prefix}(bps|bit_s)": size
    for prefix, size in {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}.items()
}
_INTERVAL = r"((poll|polling|sample|scrape)_?)?interval(_(s|secs?|seconds|ms))?"
_UPTIME = r"(.*_)?((hr_?)?sys(tem)?_?|device_?)?up_?time(_?instance)?"
_UPTIME += r"(_(0|s|secs?|seconds|ms|cs|ticks|timeticks))?|snmp_?engine_?time"


def is_named(pattern: str, name: str) -> bool:
    """Nested JSON gives names like `tags.host`, whose last part counts too."""
    forms = {name, name.rpartition(".")[2]}
    return any(re.fullmatch(pattern, _BREAKS.sub("_", form.lower()).strip("_")) for form in forms)


def speed_column(names: list[str]) -> tuple[str, float] | None:
    """The column that is plainly a port's speed, and the bit/s in one of its units.

    `ifHighSpeed` comes first, since `ifSpeed` stops at 4.3 Gbit/s.
    """
    names = [name for name in names if "speed" in name.lower()]
    found = ((n, size) for pattern, size in _SPEEDS.items() for n in names if is_named(pattern, n))
    return next(found, None)


def uptime_column(names: list[str]) -> str | None:
    """The column that is plainly a device's uptime, in whatever unit."""
    return next((name for name in names if is_named(_UPTIME, name)), None)


def describes_readings(name: str) -> bool:
    """A port's speed, a device's uptime, or the time since the reading before."""
    return bool(speed_column([name])) or is_named(rf"{_UPTIME}|{_INTERVAL}", name)


def pairs_first(keys: list[str]) -> list[str]:
    """The fill looks for the reverse pair in the first two keys."""
    return sorted(keys, key=lambda n: (not is_named(ORIGIN, n), not is_named(DESTINATION, n)))
