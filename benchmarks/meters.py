"""Readings of a running job: its progress, and the memory of its process."""

import logging
import re
from contextlib import contextmanager
from pathlib import Path

from netmend import progress

STATUS = Path("/proc/self/status")


@contextmanager
def at_each(stage, note):
    """Yield a list that receives `note(done)` whenever the stage advances."""
    notes, handler, level = [], logging.Handler(), progress.log.level
    handler.emit = lambda log: notes.append(note(log.args[1])) if log.args[0] == stage else None
    progress.log.addHandler(handler)
    progress.log.setLevel(logging.DEBUG)
    progress.log.propagate = False  # pyttb gives the root logger a handler that prints
    try:
        yield notes
    finally:
        progress.log.removeHandler(handler)
        progress.log.setLevel(level)
        progress.log.propagate = True


def peak_bytes() -> int:
    """Linux's own figure, since `getrusage` counts the parent's peak in a new process too."""
    return _status_bytes("VmHWM")


def resident_bytes() -> int:
    """0 on any system but Linux."""
    return _status_bytes("VmRSS") if STATUS.exists() else 0


def _status_bytes(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1])
