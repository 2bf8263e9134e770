"""Which slots are complete, judged from the order in which rows come.

Nothing depends on when they come, so a replayed input closes the same slots.
"""

from dataclasses import dataclass, field
from enum import Enum

FAR = 10  # Slots out of place from which a time must be seen to go on before it is believed.
MOST_WAIT = 1440
PATIENCE = 1000  # Slots for which a lag is remembered.


class Arrival(Enum):
    """What to do about the rows of one slot."""

    KEEP = 0
    LATE = 1
    REWIND = 2  # Keep them, and go back: the clock's last leap was false.


@dataclass
class Watermark:
    """Slots before `closed` are complete. `front` is the latest slot that is believed.

    A slot waits for `wait` more, which is `fixed` or follows the lags seen, and for `ahead` more
    whose rows bear on it. The first waits for `settling` slots, in which to see the lags.
    `doubted` lists the slots far from the front since the last row near it; `stragglers` those far
    behind it. `leap` has the slots between which the front last leapt.
    """

    wait: int = 0
    fixed: bool = False
    ahead: int = 0
    settling: int = 0
    front: int | None = None
    closed: int | None = None
    first: int | None = None
    doubted: list[int] = field(default_factory=list)
    stragglers: list[int] = field(default_factory=list)
    leap: list[int] = field(default_factory=list)
    recent_lag: int = 0

    def see(self, slot: int) -> Arrival:
        if self.front is None or slot > self.front + 1 or self.was_leapt(slot):
            return self._doubt(slot)
        late = self.closed is not None and slot < self.closed
        if not late:
            self.doubted = []
        self._learn_lag(self.front - slot, slot)
        if slot > self.front:
            self._advance(slot)
        return Arrival.LATE if late else Arrival.KEEP

    def was_leapt(self, slot: int) -> bool:
        """Whether this slot is closed only because the front leapt over it."""
        if self.closed is None or self.first is None or slot >= self.closed:
            return False
        return slot < self.first - MOST_WAIT or (
            bool(self.leap) and self.leap[0] < slot < self.leap[1]
        )

    def _doubt(self, slot: int) -> Arrival:
        """A time far from the front is believed once the rows after it go on from there."""
        back = self.front is not None and slot < self.front
        alike = [
            own for own in self.doubted if (self.front is not None and own < self.front) == back
        ]
        self.doubted = slots = sorted({*alike, slot})
        if len(slots) < 2:
            return Arrival.KEEP
        if self.front is None:
            far = slots[-1] - slots[-2] > MOST_WAIT
        else:
            far = abs(slots[-2] - self.front) > FAR
        if far and len(slots) < 4:
            return Arrival.KEEP
        front = slots[-1] if slots[-1] == slots[-2] + 1 else slots[-2]
        self.doubted, near = (
            [own for own in slots if own > front],
            min(own for own in slots if own >= front - MOST_WAIT),
        )
        if back:
            self.front, self.closed, self.leap = front, near, []
            self.first = min(near, self.first or 0)
            return Arrival.REWIND
        if self.front is None:
            self.first = near
        elif near - self.front > 1:
            self.leap = [self.front, near]
        self._advance(front)
        return Arrival.KEEP

    def _learn_lag(self, lag: int, slot: int) -> None:
        if self.fixed or lag > MOST_WAIT:
            return
        if lag > max(FAR, self.wait):
            self.stragglers = [*(own for own in self.stragglers[-2:] if own < slot), slot]
            if len(self.stragglers) < 3:
                return
        self.wait, self.recent_lag = max(self.wait, lag), max(self.recent_lag, lag)

    def _advance(self, front: int) -> None:
        if self.front is not None and front // PATIENCE > self.front // PATIENCE and not self.fixed:
            young = self.first is not None and front - self.first < PATIENCE
            self.wait, self.recent_lag = (
                self.wait if young else self.recent_lag,
                min(self.settling, 1),
            )
        self.front, closed = front, front - self.wait - self.ahead
        if self.closed is not None:
            self.closed = max(self.closed, closed)
        elif self.first is not None and closed > self.first + self.settling:
            self.closed = closed
