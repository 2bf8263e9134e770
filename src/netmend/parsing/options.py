"""How to read an input. The command line has one flag for each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from netmend.errors import NetmendError

CHOICES = {
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": (".", ","),
    "repeats": ("mean", "sum", "max", "last"),
    "absent": ("missing", "zero"),
}

Names = str | Sequence[str]


@dataclass(frozen=True)
class Reading:
    """Whatever is left as None is inferred; docs/formats.md gives the rules."""

    time: str | None = None
    keys: Names | None = None
    values: Names | None = None
    step: str | float | timedelta | None = None
    timezone: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    repeats: str | None = None
    counter: bool | Names | None = None
    uptime: str | None = None
    absent: str | None = None
    all_pairs: bool = False
    extend: bool = False
    flows_by: str | None = None
    variable: str | None = None
    encoding: str = "utf-8"
    format: str | None = None
    path_key: bool | None = None
    # The columns that hold limits. Limits that are numbers have no bearing on reading.
    minimum: str | None = None
    maximum: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise NetmendError(f"{name} must be one of {listed(allowed)}, not {value!r}")
        if self.counter and self.absent == "zero":
            raise NetmendError("a counter's absent reading cannot be zero; leave out --absent")


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def listed(names: Sequence[object], most: int = 8) -> str:
    """Names for a message, cut short where there are many."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
