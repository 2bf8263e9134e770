"""What each returned cell is."""

from enum import IntEnum


class Status(IntEnum):
    """Held as one byte a cell. Users see the lower-case names, `WORDS[code]`."""

    MEASURED = 0
    SUSPECT = 1
    FILLED = 2
    UNSUPPORTED = 3
    INACTIVE = 4


WORDS = tuple(status.name.lower() for status in Status)
