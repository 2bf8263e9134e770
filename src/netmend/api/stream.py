"""`netmend.Stream`: one slot in, the same slot out with its gaps filled."""

import json
from dataclasses import asdict, replace
from datetime import timedelta
from functools import lru_cache
from typing import Any, Unpack

import numpy as np

from netmend.api.filled import Filled
from netmend.api.inputs import as_dataset, as_reading
from netmend.api.keywords import HistoryOptions, reads_tables
from netmend.cells import check_dense_size
from netmend.errors import NetmendError, check_whole
from netmend.models.cp.losses import Loss
from netmend.models.online.settings import StreamSettings
from netmend.models.result import Estimate, Method
from netmend.parsing.durations import parse_duration
from netmend.parsing.options import Names, Reading, listed
from netmend.run.live.core import Core, StreamCounts
from netmend.run.live.forms import SlotLayout, as_slot
from netmend.run.live.history import history_form, replay
from netmend.run.live.limits import StreamLimits
from netmend.run.live.slot import Form, Slot
from netmend.run.live.totals import StreamTotals
from netmend.slots.dataset import Dataset, Measure, Mended, Mode, TimeAxis
from netmend.slots.lengths import Length, in_slots
from netmend.slots.moments import as_tick
from netmend.sources.arrays import mode_names
from netmend.storage import PathLike

_SETTINGS = (*StreamSettings.__dataclass_fields__, "every", "minimum", "maximum")
_OF_SLOTS = ("time", "keys", "values", "timezone", "date_order", "decimal")


class Stream:
    """Fills live data slot by slot, from the past alone, in bounded memory.

    Args:
        period: Slots in a day. Left out, it comes from the times, or is looked for in the data.
        interval: The share of true values that should lie between `lower` and `upper`.
        expectile: Above 0.5, fills lean high, for when an underestimate costs more.
        half_life: The slots after which old data counts half.
        max_gap: A series silent for more slots than this turns inactive. Left out, a labelled
            series does so after far longer than its usual gaps, and one in an array never.
        every: The length of a slot, such as "5min". Left out, it comes from the first times.
            With it, `period` and `max_gap` may be lengths of time too.
        minimum, maximum: Limits for fills and their bounds: a number, or an array that
            broadcasts to an array slot. With no maximum, a series keeps to a ceiling that it shows.
        seed: The same seed gives the same results.
        rank, loss, solver: Any of these asks for that CP model alone. The solver is "newton",
            or "sgd" for Algorithm 1 of Ye and Mateos, which alone takes a `step`.
        keys, values: A table's columns that name series and hold values. Inferred if left out.

    `metadata` is yours: whatever JSON can keep in it is saved and loaded with the stream.
    """

    def __init__(
        self,
        *,
        period: Length | None = None,
        interval: float = 0.9,
        expectile: float = 0.5,
        half_life: float | None = None,
        max_gap: Length | None = None,
        every: str | float | timedelta | None = None,
        minimum: Any = None,
        maximum: Any = None,
        seed: int = 0,
        rank: int | None = None,
        loss: Loss | None = None,
        solver: str | None = None,
        step: float | None = None,
        keys: Names | None = None,
        values: Names | None = None,
    ) -> None:
        shared = {"expectile": expectile, "period": period, "interval": interval, "seed": seed}
        model = {"rank": rank, "loss": loss, "solver": solver, "step": step}
        given: dict[str, Any] = shared | model | {"half_life": half_life, "max_gap": max_gap}
        length = None if every is None else parse_duration(every, "every")
        for name in ("period", "max_gap"):
            if isinstance(given[name], str | timedelta):
                if length is None:
                    raise NetmendError(f"give {name} in slots, or a slot's length with every=")
                given[name] = in_slots(given[name], TimeAxis("", 0, length, (), True), name)
        self._core = Core(StreamSettings(**given), length)
        self._core.ceilings = maximum is None
        self._limits = StreamLimits(minimum, maximum)
        self._totals = StreamTotals(self._core)
        self._reading = Reading(keys=keys, values=values)
        self._form = Form("dict")
        self._measures: tuple[str, ...] = ("value",)
        self.metadata: dict[str, Any] = {}

    @classmethod
    @reads_tables(__init__)
    def from_history(cls, data: Any, **options: Unpack[HistoryOptions]) -> "Stream":
        """A stream that has learned from `data`, which is anything that `netmend.fill` takes.

        `options` are the stream's settings, and those of `fill` for reading a table.
        """
        given: dict[str, Any] = dict(options)
        stream = cls(**{name: given.pop(name) for name in _SETTINGS if name in given})
        reading = as_reading(given)
        if (step := stream._core.clock.step) is not None:
            reading = replace(reading, step=timedelta(microseconds=step))
        dataset = as_dataset(data, reading)
        stream._reading = Reading(**{name: getattr(reading, name) for name in _OF_SLOTS})
        stream._form, names = history_form(dataset)
        stream._measures = tuple(dataset.measures)
        stream._limits.check(None if names is not None else dataset.shape[:-1])
        if stream._form.columns and not stream._form.wide:
            stream._pin_columns()
        replay(stream._core, dataset, names)
        return stream

    def update(self, slot: Any, time: Any = None, *, totals: Any = None) -> Filled:
        """Learn from one slot, and return it filled, in the form that it came in.

        Args:
            slot: An array with NaN or a mask for missing; or with labels, which may add series:
                a dict, a pandas Series, an xarray `DataArray`, or a pandas or Polars table.
            time: A date and time, or the slot's number. Left out, it is the slot's own time if
                it has one, or else the next slot. A slot that is already closed is not learned.
            totals: Known sums of the slot's series: a `Totals` of one slot, or a labelled slot
                that has only some of the keys, or a list of these.
        """
        given = as_slot(slot, self._reading, self._form)
        time = given.time if time is None else time
        tick, dated = (None, False) if time is None else as_tick(time, self._reading)
        self._limits.check(None if given.names is not None else given.values.shape)
        heard = None if totals is None else self._totals.before(totals, given)
        if given.names is None:
            estimates = self._core.update_array(given.values, tick, dated)
            self._form = given.form
        else:
            estimates = self._core.update_named(given.names, self._in_order(given), tick, dated)
            self._adopt(given)
        if heard is not None:
            estimates = self._totals.after(heard, given, estimates)
        clock = self._core.clock
        axis = clock.axis(min(clock.ahead(tick, dated), 0), 1, self._form.time)
        if given.time is not None and given.form.columns:
            axis = replace(axis, labels=given.stamp if time is given.time else _column_of(time))
        return self._filled([Estimate(*(part[:, None] for part in e)) for e in estimates], axis)

    def fitted(self) -> Any:
        """The estimate of every cell of the latest slot, measured ones too, in the slot's form."""
        core = self._started()
        return self._in_form([self._limits.clip(t.fitted(), core.shape) for t in core.trackers])

    def ages(self) -> Any:
        """The slots since each series was last measured, in the slot's form."""
        return self._in_form(self._started().ages())

    def forecast(self, steps: int = 1) -> Filled:
        """The next `steps` slots, with time last. The stream is left as it was."""
        check_whole("steps", steps)
        core = self._started()
        check_dense_size((len(core.trackers[0].fills), steps))
        estimates = [tracker.forecast(steps) for tracker in core.trackers]
        return self._filled(estimates, core.clock.axis(1, steps, self._form.time), ahead=True)

    @property
    def counts(self) -> StreamCounts:
        """Slots learned and skipped, and values that were measured, repeated or late."""
        return replace(self._core.counts)

    @property
    def time(self) -> Any:
        """The latest slot's number, or its time as a `numpy.datetime64`. None before the first."""
        return self._core.clock.axis(0, 1).labels[0] if self._core.counts.slots else None

    @property
    def series(self) -> list[Any]:
        """The labelled series, in the order that results have them."""
        return list(self._core.roster.lineup.names)

    def save(self, path: PathLike) -> None:
        """Write a checkpoint, whole or not at all."""
        try:
            json.dumps(self.metadata)
        except (TypeError, ValueError) as error:
            raise NetmendError(f"metadata must hold only what JSON keeps: {error}") from error
        reading = {name: getattr(self._reading, name) for name in _OF_SLOTS}
        own = {"form": asdict(self._form), "measures": self._measures, "reading": reading}
        parts = self._totals.state() | self._limits.state()
        self._core.save(path, own | {"metadata": self.metadata} | parts)

    @classmethod
    def load(cls, path: PathLike) -> "Stream":
        """The stream that was saved. It goes on exactly as that one would have."""
        stream = cls()
        stream._core, own = Core.load(path)
        stream._totals = StreamTotals(stream._core, own)
        stream._limits = StreamLimits(own.get("minimum"), own.get("maximum"))
        form = own["form"]
        stream._form = Form(
            **form | {name: tuple(form[name]) for name in ("keys", "columns", "index")}
        )
        stream._measures, stream.metadata = tuple(own["measures"]), own["metadata"]
        stream._reading = Reading(**own["reading"])
        return stream

    def _started(self) -> Core:
        if not self._core.trackers:
            raise NetmendError("the stream has no series yet; call update first")
        return self._core

    def _in_order(self, slot: Slot) -> np.ndarray:
        if slot.names and self._core.trackers and slot.values.shape[1] != len(self._measures):
            raise NetmendError(f"the slot must have the value columns {listed(self._measures)}")
        return slot.values

    def _adopt(self, slot: Slot) -> None:
        if slot.names:
            self._form, self._measures = slot.form, slot.measures or self._measures
            if slot.measures:
                self._pin_columns()

    def _pin_columns(self) -> None:
        """Roles are inferred once: a later slot may be too small to show them."""
        self._reading = replace(self._reading, keys=self._form.keys, values=self._measures)

    def _in_form(self, columns: list[np.ndarray]) -> Any:
        matrices = {n: c[:, None] for n, c in zip(self._measures, columns, strict=True)}
        dataset = self._dataset(matrices, self._core.clock.axis(0, 1, self._form.time), False)
        return dataset.layout.restore(dataset, matrices)

    def _filled(self, estimates: list[Estimate], axis: TimeAxis, ahead: bool = False) -> Filled:
        nothing = np.zeros((0, 1))
        estimates = [self._limits.bind(estimate, self._core.shape) for estimate in estimates]
        estimates = estimates or [Estimate(nothing, nothing, nothing, nothing.astype(np.uint8))]
        named = dict(zip(self._measures, estimates, strict=True))
        dataset = self._dataset({name: e.values for name, e in named.items()}, axis, ahead)
        settings = self._core.settings
        method = Method(("blend" if settings.blended else "cp",), settings.period, None)
        return Filled(Mended(dataset, named), settings, self._totals.methods(named, method), {})

    def _dataset(self, matrices: dict[str, np.ndarray], axis: TimeAxis, ahead: bool) -> Dataset:
        core, form = self._core, self._form
        if core.shape is not None:
            keys, modes = _grid(core.shape)
        else:
            keys, unnamed = core.roster.lineup.coords, core.roster.lineup.modes
            named = len(form.keys) == len(unnamed) and None not in form.keys
            titles = map(str, form.keys) if named else mode_names(len(unnamed))
            modes = tuple(Mode(title, m.labels) for title, m in zip(titles, unnamed, strict=True))
        measures = {name: Measure(matrix) for name, matrix in matrices.items()}
        return Dataset(measures, keys, modes, axis, SlotLayout(form, core.roster.lineup, ahead))


@lru_cache(maxsize=4)
def _grid(shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[Mode, ...]]:
    keys = np.indices(shape, np.int32).reshape(len(shape), -1).T
    return keys, tuple(map(Mode, mode_names(len(shape)), map(np.arange, shape)))


def _column_of(time: Any) -> Any:
    import polars as pl

    return pl.Series([time])
