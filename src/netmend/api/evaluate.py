"""`netmend.evaluate`: hide measured cells, fill them by each method, and score the fills."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, NamedTuple, Unpack

import numpy as np

from netmend.api.decompose import decompose
from netmend.api.evaluation import Comparison, Contender, Evaluation
from netmend.api.inputs import as_dataset, as_reading
from netmend.api.keywords import ReadingOptions, reads_tables
from netmend.api.labelled_model import tensor_of
from netmend.api.totals import TotalsReader
from netmend.cells import nothing_observed
from netmend.errors import NetmendError, check_whole
from netmend.evaluation.baseline import interpolate
from netmend.evaluation.gaps import GapPattern
from netmend.evaluation.scores import Scorer, outsized
from netmend.models.cp.losses import Expectile, Loss, Poisson
from netmend.models.cp.model import row_products
from netmend.models.settings import FillSettings, Settings
from netmend.models.totals.sums import Sums
from netmend.parsing.options import Names, Reading, as_names, listed
from netmend.run.memory import fill_dataset
from netmend.run.order import Order
from netmend.sinks.totals import totals_warnings
from netmend.slots.dataset import Dataset, Measure
from netmend.slots.finish import Finishing
from netmend.slots.lengths import Length, in_slots

PAPER_SWEEPS = 30
PAPER_TOL = 1e-3
TUNING_CELLS = 200_000
FEWEST_SLOTS = 50  # to choose a ridge on


@dataclass(frozen=True)
class _Task:
    """All that a method sees: one value column with the hidden cells gone, and the settings."""

    dataset: Dataset
    name: str
    settings: Settings
    rank: int | None
    sums: Sums | None

    @property
    def observed(self) -> np.ndarray:
        return self.dataset.measures[self.name].values


class _Answer(NamedTuple):
    description: str
    values: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray] | None = None
    warnings: tuple[str, ...] = ()


def _default(task: _Task) -> _Answer:
    sums, settings = task.sums, task.settings
    order = Order(FillSettings(**vars(settings)), Finishing(Reading()), settings.period)
    if sums is not None:
        order = replace(order, totals=lambda *_: ({task.name: sums}, ()))
    outcome = fill_dataset(task.dataset, order)
    estimate = outcome.mended.estimates[task.name]
    given = "" if sums is None else "totals and "
    description = f"netmend fill, with {given}{100 * settings.interval:g}% intervals"
    warnings = totals_warnings(outcome.methods)
    return _Answer(description, estimate.values, (estimate.lower, estimate.upper), tuple(warnings))


def _interpolation(task: _Task) -> _Answer:
    return _Answer("straight lines along time", interpolate(task.observed))


def _paper_model(task: _Task, paper: str, loss: Loss, rank: int) -> _Answer:
    """CP with a ridge and no smoothing. The second-order solver fits it sooner than the papers'."""
    tensor = tensor_of(task.dataset, task.observed)
    rank = task.rank or min(rank, prod(tensor.shape) // max(tensor.shape))
    settings: dict[str, Any] = {"loss": loss, "smooth": 0, "seed": task.settings.seed}
    cells, ridge = np.count_nonzero(~np.isnan(task.observed), axis=0), None
    if (stride := int(cells.sum()) // TUNING_CELLS) > 1 and len(cells) >= FEWEST_SLOTS * stride:
        # Without smoothing the order of slots does not matter, so a few of them can choose the
        # ridge. To shrink each slot as much, it must then grow as slots^(1 − 1 / order).
        slots = np.flatnonzero(cells)[::stride]
        axis = replace(task.dataset.time, labels=slots)
        sample = tensor_of(replace(task.dataset, time=axis), task.observed[:, slots])
        ridge = decompose(sample, rank, max_sweeps=1, **settings).ridge
        ridge *= stride ** (1 - 1 / len(tensor.shape))
    fit = decompose(tensor, rank, ridge=ridge, max_sweeps=PAPER_SWEEPS, tol=PAPER_TOL, **settings)
    *sides, time_factor = fit.model.factors
    description = f"the CP model of {paper}, {loss}, rank {rank}, ridge {fit.ridge:.3g}"
    return _Answer(description, row_products(sides, task.dataset.coords) @ time_factor.T)


METHODS: dict[str, Callable[[_Task], _Answer]] = {
    "default": _default,
    "without_totals": lambda task: _default(replace(task, sums=None)),
    "interpolation": _interpolation,
    "expectile": partial(_paper_model, paper="Xie et al.", loss=Expectile(0.9), rank=35),
    "poisson": partial(_paper_model, paper="Ye and Mateos", loss=Poisson(), rank=20),
}


@reads_tables()
def evaluate(
    data: Any,
    pattern: str = "sample",
    *,
    hide: float = 0.2,
    length: Length | None = None,
    methods: Names | None = None,
    rank: int | None = None,
    expectile: float = 0.5,
    period: Length | None = None,
    interval: float = 0.9,
    seed: int = 0,
    totals: Any = None,
    paths: Any = None,
    topology: Any = None,
    **options: Unpack[ReadingOptions],
) -> Evaluation:
    """Hide measured cells of `data`, and compare how well each method recovers them.

    Args:
        data: Anything that `fill` takes.
        pattern: "sample" (single cells), "outage" (an origin goes dark), "blackout" (everything
            does) or "pairs" (whole series).
        hide: The share of the measured cells to hide.
        length: How long an outage or a blackout lasts, in slots or as "2h".
        methods: Some of "default", "interpolation", "expectile" and "poisson", and with totals
            "without_totals". All, if left out.
        rank: The rank of the papers' models, in place of the papers' own 35 and 20.
        expectile, period, interval: The default method's settings, as in `fill`.
        seed: The same seed hides the same cells.
        totals, paths, topology: As in `fill`. Only the default method takes them.
    """
    gaps, settings = GapPattern(pattern, hide), Settings(expectile, None, interval, seed)
    reader = TotalsReader.of(totals, paths, topology, reading := as_reading(options))
    usual = [name for name in METHODS if reader.sources or name != "without_totals"]
    names = usual if methods is None else as_names(methods)
    if not names or not set(names) <= set(METHODS):
        raise NetmendError(f"methods must be some of {listed(list(METHODS))}, not {methods!r}")
    if rank is not None:
        check_whole("rank", rank)
    dataset = as_dataset(data, reading)
    sums, notes = reader(dataset)
    axis, slots = dataset.time, len(dataset.time.labels)
    if period is not None:
        settings = replace(settings, period=in_slots(period, axis, "period"))
    gaps = GapPattern(
        pattern, float(hide), None if length is None else in_slots(length, axis, "length")
    )
    gaps = gaps.sized(slots, settings.period or axis.period)
    # A stream of its own, so that no method's random choices line up with the hidden cells.
    drawn = gaps.draw(dataset.coords[:, 0], slots, np.random.default_rng([seed, 0xE7A1]))
    columns = {
        name: _compare(_Task(dataset, name, settings, rank, sums.get(name)), drawn, names)
        for name in dataset.measures
    }
    return Evaluation(gaps, int(seed), columns, dataset.notes + notes, dataset.warnings)


def _compare(whole: _Task, drawn: np.ndarray, names: list[str]) -> Comparison:
    truth, measure = whole.observed, whole.dataset.measures[whole.name]
    hidden = _hidden_cells(whole.name, measure, drawn)
    remaining = Measure(np.where(hidden, np.nan, truth), measure.inactive)
    task = replace(whole, dataset=replace(whole.dataset, measures={whole.name: remaining}))
    scorer, methods, warnings = Scorer(truth, hidden), {}, []
    for name in dict.fromkeys(names):
        if name == "poisson" and (task.observed < 0).any():
            warnings.append("the Poisson model is left out, since some values are negative")
            continue
        began = time.perf_counter()
        answer = METHODS[name](task)
        seconds = time.perf_counter() - began
        warnings += answer.warnings
        coverage = scorer.coverage(*answer.bounds) if answer.bounds else None
        scores = scorer.scores(answer.values)
        methods[name] = Contender(answer.description, seconds, scores, coverage)
    if warning := outsized(truth):
        warnings.append(f"{warning}; that decides SER and TER, so compare the median RE")
    return Comparison(scorer.counts(), methods, tuple(warnings))


def _hidden_cells(name: str, measure: Measure, drawn: np.ndarray) -> np.ndarray:
    measured = ~np.isnan(measure.values)
    if not measured.any():
        raise NetmendError(f"in {name!r}, {nothing_observed()}")
    # A fill leaves inactive cells empty, so they cannot be scored.
    hidden = drawn & (measured if measure.inactive is None else measured & ~measure.inactive)
    if not hidden.any() or np.array_equal(hidden, measured):
        raise NetmendError(
            f"that pattern hid {'every' if hidden.any() else 'no'} measured cell of {name!r}; "
            "try another share to hide, length, pattern or seed"
        )
    return hidden
