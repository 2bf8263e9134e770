"""All that `netmend stream` knows between rows, and its place in a checkpoint.

The keys below are a stored format: a change to them needs a new `FORMAT` and a migration.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import listed
from netmend.run.live.core import Core
from netmend.run.pipe.filler import Filler
from netmend.run.pipe.gatherer import Gatherer
from netmend.run.pipe.register import Register
from netmend.run.pipe.request import StreamRequest
from netmend.run.pipe.schema import Schema
from netmend.run.pipe.writer import Mark
from netmend.slots.calendar import WallClock
from netmend.slots.grid import Grid
from netmend.sources.roles import Roles
from netmend.status import WORDS

FORMAT = 2
_GRID = ("origin", "step", "poll", "binned")
_PINNED = ("date_order", "decimal")
_WATERMARK = "wait fixed ahead settling front closed first doubted stragglers leap recent_lag"


@dataclass
class PipeState:
    """`head` has every row so far, until they settle the schema; `judged` counts those looked at.

    The output has the rows up to `mark`. Slots up to the tick `shown` have come out, though those
    that are `amended` have had rows since.
    """

    head: pl.DataFrame | None = field(default_factory=pl.DataFrame)
    judged: int = 0
    gatherer: Gatherer | None = None
    filler: Filler | None = None
    mark: Mark | None = None
    shown: int | None = None
    amended: list[int] = field(default_factory=list)

    def save(self, path: str, request: StreamRequest) -> None:
        own = {"pipe": FORMAT, "request": request.to_plain(), "judged": self.judged}
        own |= {"mark": self.mark, "shown": self.shown, "amended": self.amended}
        own["head"] = None if self.head is None else _packed(self.head)
        if self.gatherer is None or self.filler is None:
            Core(request.settings).save(path, own)
            return
        own |= _schema_keys(self.gatherer.schema) | _gatherer_keys(self.gatherer)
        own["cells"] = dict(self.filler.tally)
        own |= {f"limit.{kind}": rows for kind, rows in self.filler.limits.items()}
        self.filler.core.save(path, own)

    @classmethod
    def load(cls, path: str, request: StreamRequest) -> "PipeState":
        core, own = Core.load(path)
        try:
            own = _from_format_1(own) if "plan" in own else own
            if "pipe" not in own:
                raise NetmendError(f"{path} was saved by netmend.Stream; open it with Stream.load")
            _refuse_changes(path, own["request"], request.to_plain())
            head = None if own["head"] is None else _unpacked(own["head"])
            state = cls(head, own["judged"], None, None, own["mark"], own["shown"], own["amended"])
            if "roles" in own:
                state.gatherer, state.filler = request.start(_schema(own, request), core)
                _restore(state.gatherer, own)
                state.filler.tally = Counter(own["cells"])
                limits = (key for key in own if key.startswith("limit."))
                state.filler.limits = {key.removeprefix("limit."): own[key] for key in limits}
        except (KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise NetmendError(f"{path} is damaged: it lacks or misstates {error}") from error
        return state


def _refuse_changes(path: str, then: dict[str, Any], now: dict[str, Any]) -> None:
    names = [name for name in now if name in then or name.startswith("--")]
    if changed := [name.lstrip("-") for name in names if now[name] != then.get(name)]:
        raise NetmendError(
            f"{path} was made with another {listed(changed)}; give the same options as "
            "then, or start anew with another --checkpoint"
        )


def _schema_keys(schema: Schema) -> dict[str, Any]:
    grid, calendar = schema.grid, schema.grid.calendar
    return {
        "roles": list(schema.roles),
        "columns": schema.columns,
        "grid": {key: getattr(grid, key) for key in _GRID},
        "calendar": calendar and [calendar.months, calendar.shift],
        "pinned": {key: getattr(schema.reading, key) for key in _PINNED},
        "dated": schema.dated,
        "exact": schema.exact,
    }


def _schema(own: dict[str, Any], request: StreamRequest) -> Schema:
    grid = Grid(**own["grid"], calendar=own["calendar"] and WallClock(*own["calendar"]))
    reading = replace(request.finishing.reading, **own["pinned"])
    return Schema(Roles(*own["roles"]), own["columns"], grid, reading, own["dated"], own["exact"])


def _gatherer_keys(gatherer: Gatherer) -> dict[str, Any]:
    register, backlog = gatherer.register, gatherer.backlog
    return {
        "watermark": {key: getattr(gatherer.watermark, key) for key in _WATERMARK.split()},
        "done": gatherer.done,
        "rows": {kind: int(count) for kind, count in gatherer.tally.items()},
        "labels": _packed(register.labels),
        "series": np.array([register.usual, register.apart, register.seen]),
        "distinct": register.distinct,
        "phases": backlog.phases,
        "table": _packed(gatherer.table),
        "samples": np.array(
            [gatherer.rows, backlog.samples.series, backlog.samples.ticks, backlog.slots]
        ),
    }


def _restore(gatherer: Gatherer, own: dict[str, Any]) -> None:
    gatherer.watermark = replace(gatherer.watermark, **own["watermark"])
    gatherer.done, gatherer.tally = own["done"], Counter(own["rows"])
    if "table" not in own:
        return
    usual, apart, seen = own["series"]
    gatherer.register = Register(_unpacked(own["labels"]), usual, apart, seen, own["distinct"])
    gatherer.table, (gatherer.rows, series, ticks, slots) = _unpacked(own["table"]), own["samples"]
    schema, width, unknown = (
        gatherer.schema,
        gatherer.width,
        np.zeros(len(gatherer.table), np.int32),
    )
    every = schema.samples(gatherer.table, unknown, unknown)
    samples = every.take(gatherer.rows * width + series * schema.roles.wide)
    gatherer.backlog.add(replace(samples, series=series.astype(np.int32), ticks=ticks), slots)
    gatherer.backlog.phases = own["phases"]


def _from_format_1(own: dict[str, Any]) -> dict[str, Any]:
    """It kept no open slot, and `wait` was 0 where none was asked for."""
    plan, tally, done = own["plan"], own["tally"], own["done"]
    return {
        "pipe": FORMAT,
        "request": own["request"] | {"--wait": own["request"]["--wait"] or None},
        **{"head": None, "judged": 0, "mark": own["mark"], "shown": None, "amended": []},
        **{key: plan[key] for key in ("roles", "columns", "dated")},
        "grid": {"poll": plan["step"]} | {key: plan[key] for key in ("origin", "step", "binned")},
        **{"calendar": None, "pinned": {}, "exact": True, "done": done + 1},
        "watermark": {"front": done, "closed": done + 1, "first": 0},
        "rows": {kind: tally.get(kind, 0) for kind in ("late", "stray")}
        | {"rows": sum(tally.values())},
        "cells": {word: tally.get(word, 0) for word in WORDS},
    }


def _packed(table: pl.DataFrame) -> np.ndarray:
    table.write_parquet(stored := BytesIO(), compression="lz4")
    return np.frombuffer(stored.getvalue(), np.uint8)


def _unpacked(stored: np.ndarray) -> pl.DataFrame:
    return pl.read_parquet(BytesIO(stored.tobytes()))
