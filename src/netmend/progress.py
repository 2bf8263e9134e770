"""Progress travels as log records, which the command line draws as a bar."""

import logging

log = logging.getLogger("netmend.progress")


def advance(stage: str, done: int, total: int) -> None:
    log.debug("%s: %d of %d", stage, done, total)
