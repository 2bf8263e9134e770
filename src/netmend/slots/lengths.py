"""Lengths that users give in slots or as time, such as a period."""

from datetime import timedelta
from numbers import Integral

import numpy as np

from netmend.errors import NetmendError, check_whole
from netmend.parsing.durations import parse_duration
from netmend.slots.dataset import TimeAxis

Length = int | str | timedelta


def in_slots(length: Length, time: TimeAxis, name: str) -> int:
    """A whole number counts slots; anything else is a length of time."""
    if isinstance(length, np.timedelta64):
        length = timedelta(seconds=length / np.timedelta64(1, "s"))
    if isinstance(length, str) and length.strip().isdigit():
        length = int(length)
    if not isinstance(length, str | timedelta):
        check_whole(name, length, least=0 if name == "max_gap" else 1)
    if isinstance(length, Integral | int):
        return int(length)
    if not time.clock:
        raise NetmendError(f"the data has no timestamps, so give {name} as a number of slots")
    return parse_duration(length, name) // time.step
