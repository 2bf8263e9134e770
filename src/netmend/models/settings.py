"""What a user may ask of a fill."""

from dataclasses import dataclass

from netmend.errors import check_fraction, check_whole


@dataclass(frozen=True)
class Settings:
    """`period` counts slots; left out, it is looked for in the data."""

    expectile: float = 0.5
    period: int | None = None
    interval: float = 0.9
    seed: int = 0

    def __post_init__(self) -> None:
        check_fraction("expectile", self.expectile)
        check_fraction("interval", self.interval)
        check_whole("seed", self.seed, least=0)
        if self.period is not None:
            check_whole("period", self.period)


@dataclass(frozen=True)
class FillSettings(Settings):
    """With what the timestamps say, where there are any.

    Each of `clock_changes` is a slot, and the slots by which local time has gained from there on,
    counted from slot 0.
    """

    clock_changes: tuple[tuple[int, int], ...] = ()
