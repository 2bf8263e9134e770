"""Stopping on a signal: at once while waiting, but never halfway through a slot or a save."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Stopping(BaseException):
    """No `Exception`, so that no library takes it for a failed request."""


class Shutdown:
    def __init__(self) -> None:
        self.signal = 0  # The one that came, if any.
        self._busy = False

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """SIGTERM or SIGINT ends the block, with no error."""
        before = {n: signal.signal(n, self._handle) for n in (signal.SIGTERM, signal.SIGINT)}
        try:
            with suppress(Stopping):
                yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """A signal takes effect only after this block."""
        self._busy = True
        try:
            yield
        finally:
            self._busy = False
        if self.signal:
            raise Stopping

    def _handle(self, number: int, _: object) -> None:
        first, self.signal = not self.signal, number
        if first and not self._busy:
            raise Stopping
