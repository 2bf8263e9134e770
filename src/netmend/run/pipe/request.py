"""What `netmend stream` is asked for."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from netmend.models.online.settings import StreamSettings
from netmend.run.live.core import Core
from netmend.run.pipe.filler import Filler
from netmend.run.pipe.gatherer import Gatherer
from netmend.run.pipe.schema import FIRST_POLLS, Schema
from netmend.run.pipe.watermark import Watermark
from netmend.slots.dataset import TimeAxis
from netmend.slots.finish import Finishing
from netmend.slots.lengths import in_slots


@dataclass(frozen=True)
class StreamRequest:
    """`period` and `max_gap` may be lengths of time, so they wait for the slots' own length."""

    settings: StreamSettings
    finishing: Finishing
    period: str | None = None
    max_gap: str | None = None
    wait: int | None = None
    long: bool = False

    def to_plain(self) -> dict[str, Any]:
        """What a later run must repeat. It may exclude other times, and set other limits."""
        own = {name: getattr(self, name) for name in ("period", "max_gap", "wait", "long")}
        own |= {"sum_by": self.finishing.sum_by, "rate": self.finishing.rate}
        reading = asdict(self.finishing.reading) | {"format": None, "encoding": None}
        return self.settings.to_plain() | {f"--{k}": v for k, v in (reading | own).items()}

    def start(self, schema: Schema, core: Core | None = None) -> tuple[Gatherer, Filler]:
        grid, jitter = schema.grid, not (schema.exact or schema.grid.binned)
        if core is None:
            axis = TimeAxis("", grid.origin, grid.step, (), schema.dated)
            lengths: dict[str, Any] = {
                name: in_slots(length, axis, name)
                for name in ("period", "max_gap")
                if (length := getattr(self, name)) is not None
            }
            core = Core(replace(self.settings, **lengths), grid.step)
        watermark = Watermark(
            wait=int(jitter) if self.wait is None else self.wait,
            fixed=self.wait is not None,
            ahead=int(bool(schema.slotter.counters)),
            settling=FIRST_POLLS // 2 * (not schema.exact and self.wait is None),
        )
        finishing = replace(self.finishing, reading=schema.reading)
        return Gatherer(schema, watermark), Filler(core, schema, finishing, self.long)
