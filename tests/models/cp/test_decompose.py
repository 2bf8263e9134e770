import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import Cells, Expectile, Model, NetmendError, Poisson, decompose
from netmend.models.cp import driver
from netmend.models.cp.blocks import blocks_of
from netmend.models.cp.problem import Problem

LOSSES = [Expectile(0.5), Expectile(0.9), Poisson()]
SOLVERS = ["newton", "multiplicative"]
PLAIN = {"ridge": 0, "smooth": 0}


def counts(shape, seen, seed=0):
    truth, observed = naive.planted(shape, 3, seed, seen)
    return np.where(np.isnan(observed), np.nan, np.random.default_rng(seed).poisson(20 * truth))


def as_cells(observed):
    coords = np.random.default_rng(0).permutation(np.argwhere(~np.isnan(observed)))
    return Cells(coords, observed[tuple(coords.T)], observed.shape)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(20, 60), (8, 9, 40), (5, 4, 6, 30), (60, 50, 6)])
def test_recovers_a_planted_tensor(shape, loss):
    truth, observed = naive.planted(shape, 3, 0, seen=0.6)
    fit = decompose(observed, 3, loss=loss, ridge=1e-5, smooth=0, max_sweeps=500)
    assert naive.relative_error(fit.model.to_array(), truth) < 0.01
    assert all(factor.min() >= 0 for factor in fit.model.factors)


@given(
    shape=st.lists(st.integers(1, 7), min_size=2, max_size=4),
    rank=st.sampled_from([1, 3, 20]),
    loss=st.sampled_from(LOSSES),
    method=st.sampled_from([("newton", 0.0), ("newton", 2.0), ("multiplicative", 0.0)]),
    seed=st.integers(0, 99),
)
def test_history_never_rises_and_is_the_stated_objective(shape, rank, loss, method, seed):
    observed = counts((*shape[:-1], 5 * shape[-1]), 0.5, seed)
    observed.flat[0] = 3
    solver, smooth = method
    fit = decompose(
        observed, rank, loss=loss, ridge=0.05, smooth=smooth, solver=solver, max_sweeps=15
    )
    assert (np.diff(fit.history) <= 0).all()
    assert fit.history[-1] == pytest.approx(naive.objective(observed, fit, loss), 1e-5, 1e-4)


@pytest.mark.parametrize("smooth", [0, 5])
@pytest.mark.parametrize("shape", [(10, 10, 900), (90, 90, 12)])
def test_the_objective_holds_across_blocks(shape, smooth):
    observed, loss = counts(shape, 0.5), Expectile(0.9)
    assert len(blocks_of(observed).parts) > 1
    fit = decompose(observed, 4, loss=loss, ridge=0.1, smooth=smooth, max_sweeps=20)
    assert (np.diff(fit.history) < 0).all()
    assert fit.history[-1] == pytest.approx(naive.objective(observed, fit, loss), 1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_multiplicative_solver_is_the_papers_update(loss):
    observed = counts((5, 6, 7), 0.7)
    observed /= np.sqrt(np.nanmean(observed**2))
    start = [np.random.default_rng(n).random((n, 3)) * 0.3 + 0.1 for n in observed.shape]
    schedule = driver.Schedule("multiplicative", max_sweeps=1)
    fit = driver.fit(blocks_of(observed), Problem(loss, 3, 0.01, 0, True), schedule, Model(start))
    expected = naive.multiplicative_sweep(observed, start, loss, 0.01)
    for factor, wanted in zip(fit.model.factors, expected, strict=True):
        np.testing.assert_allclose(factor, wanted, rtol=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_rank_one_constant_is_the_expectile(solver):
    x = np.tile([[0.0, 10.0], [10.0, 0.0]], (20, 20))
    fit = decompose(x, 1, loss=Expectile(0.9), solver=solver, tol=0, **PLAIN)
    np.testing.assert_allclose(fit.model.to_array(), 9, rtol=1e-2)


def test_signed_data_and_free_signs():
    rng = np.random.default_rng(3)
    truth = naive.dense([rng.normal(size=(n, 2)) for n in (8, 9, 40)])
    fit = decompose(np.where(rng.random(truth.shape) < 0.6, truth, np.nan), 2, **PLAIN)
    assert naive.relative_error(fit.model.to_array(), truth) < 1e-3
    free = decompose(counts((6, 7, 30), 1), 6, nonnegative=False, **PLAIN)
    assert min(factor.min() for factor in free.model.factors) < 0


@pytest.mark.parametrize("loss", [Expectile(0.9), Poisson()])
@pytest.mark.parametrize("start", [100, 430])
def test_smoothing_bridges_a_blackout_within_20_sweeps(start, loss):
    rng = np.random.default_rng(0)
    time = 20 + np.linspace(0, 1, 1000)[:, None] * [30, -15, 5]
    truth = naive.dense([rng.random((8, 3)), rng.random((8, 3)), time])
    observed = truth.copy()
    observed[..., start : start + 144] = np.nan
    fit = decompose(observed, 3, loss=loss, ridge=0.001, smooth=1, max_sweeps=20)
    gap = np.isnan(observed)
    assert naive.relative_error(fit.model.to_array()[gap], truth[gap]) < 0.03


@pytest.mark.parametrize("solver", SOLVERS)
def test_settings_left_out_are_chosen(solver):
    truth, observed = naive.planted((12, 10, 80), 3, 1, seen=0.5)
    observed *= 1 + 0.05 * np.random.default_rng(0).normal(size=truth.shape)
    fit = decompose(observed, solver=solver)
    assert naive.relative_error(fit.model.to_array(), truth) < 0.04
    assert fit.rank == fit.model.rank and fit.ridge > 0
    assert (fit.smooth > 0) == (solver == "newton")


@pytest.mark.parametrize("seed", range(3))
def test_a_component_that_the_first_penalty_prunes_comes_back(seed):
    truth, observed = naive.planted((6, 5, 200), 3, seed, seen=0.7)
    observed *= np.random.default_rng(seed).lognormal(0, 0.03, truth.shape)
    assert naive.relative_error(decompose(observed, 3).model.to_array(), truth) < 0.025


def test_settings_given_are_kept():
    fit = decompose(counts((6, 7, 50), 0.6), 5, ridge=0.2)
    assert (fit.model.rank, fit.ridge) == (5, 0.2) and fit.smooth > 0
    assert decompose(counts((6, 7, 50), 0.6), ridge=0).smooth == 0


def test_says_why_it_stopped():
    observed = counts((6, 7, 30), 0.6)
    short = decompose(observed, 3, max_sweeps=4, tol=0, **PLAIN)
    assert len(short.history) == 4 and "max_sweeps" in short.stop
    assert "converged" in decompose(observed, 3, tol=1e-2, **PLAIN).stop


@pytest.mark.parametrize("shape", [(6, 7, 30), (30, 30, 3)])
def test_arrays_masks_and_cells_agree(shape):
    observed = counts(shape, 0.2)
    masked = np.ma.array(np.nan_to_num(observed, nan=np.inf), mask=np.isnan(observed))
    fits = [
        decompose(data, 2, ridge=0.1, smooth=1, max_sweeps=10).model.to_array()
        for data in (observed, masked, as_cells(observed), np.asfortranarray(observed))
    ]
    for other in fits[1:]:
        np.testing.assert_allclose(other, fits[0], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("unit", [2.0**-100, 2.0**200])
def test_the_unit_changes_nothing_else(unit):
    observed = counts((6, 7, 30), 0.6)
    plain, scaled = (
        decompose(data, 3, ridge=0.1, smooth=1) for data in (observed, observed * unit)
    )
    np.testing.assert_allclose(scaled.model.to_array() / unit, plain.model.to_array(), rtol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", [Expectile(0.9), Poisson()])
@pytest.mark.parametrize("rank", [2, 50])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_constant_tensors_are_exact_with_no_ridge(value, rank, loss, solver):
    x = np.full((4, 5, 6), value)
    fit = decompose(x, rank, loss=loss, solver=solver, max_sweeps=3000, **PLAIN)
    np.testing.assert_allclose(fit.model.to_array(), x, atol=1e-4 if solver == "newton" else 1e-2)
    assert np.isfinite(decompose(x, loss=loss, solver=solver).model.to_array()).all()


def test_two_identical_origins():
    truth, _ = naive.planted((4, 5, 20), 2, 0)
    truth[1] = truth[0]
    np.testing.assert_allclose(decompose(truth, 50, **PLAIN).model.to_array(), truth, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_zeros_are_measurements_beside_huge_values(loss):
    x = np.outer([0, 1, 1e6, 1e12], np.ones(30))
    x[:, ::4][::2] = np.nan
    estimate = decompose(x, 1, loss=loss, **PLAIN).model.to_array()
    np.testing.assert_allclose(estimate[3], 1e12, rtol=1e-3)
    assert estimate[0].max() < 1e4


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("ridge", [0, 0.1])
def test_an_origin_and_a_slot_never_observed(solver, ridge):
    observed = counts((6, 7, 30), 0.8)
    observed[2], observed[..., -1] = np.nan, np.nan
    estimate = decompose(observed, 2, ridge=ridge, solver=solver).model.to_array()
    assert estimate.shape == observed.shape and np.isfinite(estimate).all()


@pytest.mark.parametrize(
    ("shape", "cells", "megabytes"),
    [((512, 3, 3, 512), 20_000, 20), ((100_000,) * 3, 24, 400), ((50_000,) * 5, 24, 400)],
)
def test_memory_follows_the_cells(shape, cells, megabytes):
    coords = np.unique(np.random.default_rng(0).integers(0, shape, (cells, len(shape))), axis=0)
    data = Cells(coords, np.ones(len(coords)), shape)
    decompose(counts((9, 9, 3), 0.2), 4, **PLAIN)  # compiling takes memory too
    tracemalloc.start()
    fit = decompose(data, 4, max_sweeps=10, **PLAIN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < megabytes * 1e6
    np.testing.assert_allclose(fit.model.at(coords), 1, atol=0.5)
    if cells == 24:
        with pytest.raises(NetmendError, match=r"has (1|312,500),000,000,000"):
            fit.model.to_array()


def test_the_driver_uses_only_the_map_it_is_given():
    blocks, problem = blocks_of(counts((10, 10, 900), 0.5)), Problem(Poisson(), 3, 0.1, 1.0, True)

    def elsewhere(task, handles, *more):
        return map(task, (blocks.parts[handle] for handle in handles), *more)

    remote = replace(blocks, parts=range(len(blocks.parts)), map=elsewhere)
    fits = [driver.fit(each, problem, driver.Schedule(max_sweeps=5)) for each in (blocks, remote)]
    assert fits[0].history == fits[1].history


def test_the_thread_count_does_not_change_the_answer():
    program = (
        "import hashlib, numpy, netmend; x = numpy.random.default_rng(1).random((10, 10, 700));"
        "print(hashlib.md5(netmend.decompose(x, 3, max_sweeps=9).model.to_array()).hexdigest())"
    )
    one, two = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"NUMBA_NUM_THREADS": n}
        )
        for n in "12"
    )
    assert one == two


GOOD = np.ones((3, 4))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: decompose([[1, np.inf]]), r"\(0, 1\) is infinite"),
        (lambda: decompose(-GOOD, loss=Poisson()), "counts cannot be negative"),
        (lambda: decompose(GOOD * np.nan), "no cell is observed"),
        (lambda: decompose(Cells([], [], (2, 2))), "no cell is observed"),
        (lambda: Expectile(1.0), "between 0 and 1"),
        (lambda: Expectile(float("nan")), "between 0 and 1"),
        (lambda: decompose(np.ones(5)), "2 or more modes"),
        (lambda: decompose([["a", "b"]]), "real numbers"),
        (lambda: decompose(GOOD, 0), "rank"),
        (lambda: decompose(GOOD, 2.5), "rank"),
        (lambda: decompose(GOOD, ridge=-1), "ridge"),
        (lambda: decompose(GOOD, ridge=0, smooth=1), "no minimiser"),
        (lambda: decompose(GOOD, loss="poisson"), "loss must be"),
        (lambda: decompose(GOOD, solver="sgd"), "solver must be"),
        (lambda: decompose(GOOD, solver="multiplicative", smooth=1), "no smoothing"),
        (lambda: decompose(-GOOD, solver="multiplicative"), "no signed data"),
        (lambda: decompose(Cells([[0, 0]], [1], (2**31 - 1, 2)), 4), "GB"),
        (lambda: decompose(Cells([[1, 2], [1, 2]], [1, 2], (3, 3))), r"\(1, 2\) is given more"),
        (lambda: Cells([[-1, 0]], [1], (2, 2)), "index -1 is outside"),
        (lambda: Cells([[0, 2]], [1], (2, 2)), "index 2 is outside"),
        (lambda: Cells([[0.5, 1]], [1], (2, 2)), "integers"),
        (lambda: Cells([[0, 1]], [1, 2], (2, 2)), "as many values"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(NetmendError, match=cause):
        call()
