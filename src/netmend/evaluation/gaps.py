"""Ways of hiding cells that imitate how measurements are really lost."""

from dataclasses import dataclass, replace

import numpy as np

from netmend.errors import NetmendError, check_fraction, check_whole

PATTERNS = {
    "sample": "single cells at random",
    "outage": "all series of one origin at once",
    "blackout": "all series at once",
    "pairs": "whole series",
}
STRETCHED = ("outage", "blackout")


@dataclass(frozen=True)
class GapPattern:
    """Each cell, stretch or series is hidden with the chance `share`. `length` counts slots."""

    pattern: str
    share: float
    length: int | None = None

    def __post_init__(self) -> None:
        if self.pattern not in PATTERNS:
            raise NetmendError(
                f"pattern must be one of {', '.join(PATTERNS)}, not {self.pattern!r}"
            )
        check_fraction("the share to hide", self.share)
        if self.length is not None:
            if self.pattern not in STRETCHED:
                raise NetmendError("only an outage or a blackout has a length; leave it out")
            check_whole("length, in slots,", self.length)

    def sized(self, slots: int, period: int | None) -> "GapPattern":
        """With a length: unless given, half a cycle for an outage and a twelfth for a blackout."""
        if self.length is not None or self.pattern not in STRETCHED:
            return self
        outage = min((period or 96) // 2, slots // 20)
        return replace(self, length=max(outage if self.pattern == "outage" else outage // 6, 1))

    def draw(self, origins: np.ndarray, slots: int, rng: np.random.Generator) -> np.ndarray:
        """Which cells to hide, shape (series, slots). `origins` has each series' first index."""
        shape = len(origins), slots
        if self.pattern == "sample":
            return rng.random(shape) >= 1 - self.share
        if self.pattern == "pairs":
            return np.broadcast_to(rng.random((len(origins), 1)) < self.share, shape)
        groups = origins if self.pattern == "outage" else np.zeros_like(origins)
        stretches = np.arange(slots) // (self.length or 1)
        dark = rng.random((groups.max() + 1, stretches[-1] + 1)) < self.share
        return dark[groups][:, stretches]

    def __str__(self) -> str:
        stretch = f", {self.length:,} slots at a stretch" if self.length else ""
        return PATTERNS[self.pattern] + stretch
