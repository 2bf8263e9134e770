"""The library's log records on standard error: progress as a bar, and the rest as lines."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from netmend import progress as progress_log


class _Terminal(logging.Handler):
    def __init__(self, progress: bool) -> None:
        super().__init__()
        self.progress = progress and sys.stderr.isatty()
        self.bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != progress_log.log.name:
            self.close_bar()
            say(record.getMessage())
        elif self.progress and isinstance(record.args, tuple):
            self.draw(*record.args)

    def draw(self, stage: Any, done: Any, total: Any) -> None:
        from tqdm import tqdm

        if self.bar is None or (self.bar.desc, self.bar.total) != (stage, total):
            self.close_bar()
            shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            self.bar = tqdm(desc=stage, total=total, leave=False, bar_format=shape)
        self.bar.update(done - self.bar.n)
        if done >= total:
            self.close_bar()

    def close_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None


@contextmanager
def showing_logs(progress: bool = True) -> Iterator[None]:
    """Warnings always show. The bar shows only on a terminal."""
    log, terminal = logging.getLogger("netmend"), _Terminal(progress)
    log.addHandler(terminal)
    progress_log.log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        terminal.close_bar()
        log.removeHandler(terminal)
        progress_log.log.setLevel(logging.NOTSET)


def say(text: object) -> None:
    """Print to standard error. Labels are users' text, so control characters are defused."""
    for handler in logging.getLogger("netmend").handlers:
        if isinstance(handler, _Terminal):
            handler.close_bar()
    print(re.sub(r"[\0-\x09\x0b-\x1f\x7f-\x9f]", "?", str(text)), file=sys.stderr)
