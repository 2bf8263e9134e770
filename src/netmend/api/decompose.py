"""`netmend.decompose`."""

import logging
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from netmend.api.inputs import as_reading
from netmend.api.keywords import ReadingOptions, reads_tables
from netmend.api.labelled_model import LabelledModel
from netmend.api.resources import Resources
from netmend.api.tensor_blocks import blocks_for
from netmend.cells import Cells
from netmend.compute.threads import serial_blas
from netmend.errors import NetmendError, check_non_negative, check_whole
from netmend.models.cp.blocks import Blocks
from netmend.models.cp.driver import SOLVERS, Fit, Schedule
from netmend.models.cp.losses import Expectile, Loss, Poisson
from netmend.models.cp.screening import screened
from netmend.models.cp.selection import RANKS, Request, choose_and_fit, leaves_a_choice

MAX_RANK = 512
MAX_EQUATION_BYTES = 8e9
# With chosen settings the aim is the error on unseen cells, which settles before the objective.
TOL, CHOSEN_TOL = 1e-4, 5e-4
LEAST_SQUARES = Expectile(0.5)


@reads_tables()
def decompose(
    data: Any,
    rank: int | None = None,
    *,
    loss: Loss = LEAST_SQUARES,
    ridge: float | None = None,
    smooth: float | None = None,
    nonnegative: bool | None = None,
    solver: str = "newton",
    max_sweeps: int = 200,
    tol: float | None = None,
    seed: int = 0,
    memory: str | int | None = None,
    client: Any = None,
    **options: Unpack[ReadingOptions],
) -> Fit:
    """Fit a CP model to the observed cells of a tensor of order 2 or more, with time last.

    `rank`, `ridge` and `smooth` are chosen on held-out cells when left out. Factors are
    non-negative where the data is, unless `nonnegative=False`. `solver="multiplicative"` is the
    papers' update, which takes no smoothing and no signed data. The fit stops once a sweep lowers
    the objective by less than the share `tol`: 0.0001, or 0.0005 where settings are chosen.

    Where settings are chosen, values far beyond the usual peaks of every series are left out as
    corrupt, and listed in the result's `corrupt`. With all three given, every value counts.

    `data` is anything that `fill` takes, and `options` say how to read it. For a table, a
    `DataArray` or a file, `model.labels` names the rows of each factor.

    Parquet files and arrays that pass the budget `memory` ("4GB") are worked on block by block.
    `client`, a `distributed.Client` or a scheduler's address, has a Dask cluster do the work.
    """
    _check_settings(rank, loss, ridge, smooth, solver)
    check_whole("max_sweeps", max_sweeps)
    if solver == "multiplicative":
        smooth = 0.0
    choosing = leaves_a_choice(rank, ridge, smooth)
    if tol is None:
        tol = CHOSEN_TOL if choosing else TOL
    check_non_negative("tol", tol)
    check_whole("seed", seed, least=0)
    reading = as_reading(options) if options or not isinstance(data, np.ndarray | Cells) else None
    resources = Resources(memory, client)
    with serial_blas(), blocks_for(data, reading, resources, rank or RANKS[0]) as (blocks, labels):
        _check_size(blocks.shape, rank or 1)
        blocks, corrupt = screened(blocks) if choosing else (blocks, np.empty(0))
        request = Request(loss, rank, ridge, smooth, _signs(blocks, loss, solver, nonnegative))
        fit = choose_and_fit(blocks, request, Schedule(solver, max_sweeps, tol, seed, "fitting"))
    if len(corrupt):
        fit = replace(fit, corrupt=corrupt)
        logging.getLogger("netmend").warning(
            f"Left out as corrupt: {len(corrupt):,} of the values, far beyond the usual peaks of "
            f"every series. The first is at {tuple(corrupt[0].tolist())}. With the rank and both "
            "penalties given, every value counts."
        )
    return fit if labels is None else replace(fit, model=LabelledModel(fit.model.factors, labels))


def _check_settings(
    rank: int | None, loss: Loss, ridge: float | None, smooth: float | None, solver: str
) -> None:
    if not isinstance(loss, Expectile | Poisson):
        raise NetmendError(f"loss must be netmend.Expectile(w) or netmend.Poisson(), not {loss!r}")
    if solver not in SOLVERS:
        raise NetmendError(f"solver must be {' or '.join(map(repr, SOLVERS))}, not {solver!r}")
    if rank is not None:
        check_whole("rank", rank)
        if rank > MAX_RANK:
            raise NetmendError(f"rank {rank} is past the limit of {MAX_RANK}")
    for name, penalty in (("ridge", ridge), ("smooth", smooth)):
        if penalty is not None:
            check_non_negative(name, penalty)
    if smooth and solver == "multiplicative":
        raise NetmendError("the multiplicative solver takes no smoothing; leave out one of the two")
    if smooth and ridge == 0:
        raise NetmendError("smooth > 0 with ridge=0 has no minimiser; give a ridge or leave it out")


def _check_size(shape: tuple[int, ...], rank: int) -> None:
    size = 4 * max(rank, 16) * max(rank * max(shape[:-1]), 8 * shape[-1])
    if size > MAX_EQUATION_BYTES:
        raise NetmendError(
            f"shape {shape} at rank {rank} needs {size / 1e9:,.0f} GB for one mode's equations, "
            f"past the limit of {MAX_EQUATION_BYTES / 1e9:.0f} GB; lower the rank, or renumber "
            "the indices so that none is unused"
        )


def _signs(blocks: Blocks, loss: Loss, solver: str, nonnegative: bool | None) -> bool:
    """Whether the factors are held non-negative."""
    lowest = blocks.tally.lowest
    if nonnegative is None:
        nonnegative = bool(lowest >= 0)
    if isinstance(loss, Poisson) and lowest < 0:
        raise NetmendError(f"counts cannot be negative, but one is {lowest:g}; use Expectile(w)")
    if isinstance(loss, Poisson) and not nonnegative:
        raise NetmendError("Poisson rates need non-negative factors; leave out nonnegative=False")
    if solver == "multiplicative" and (lowest < 0 or not nonnegative):
        raise NetmendError(
            "the multiplicative solver takes no signed data or factors; use the default solver"
        )
    return nonnegative
