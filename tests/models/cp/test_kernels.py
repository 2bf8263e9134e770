import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import Expectile, Poisson
from netmend.compute.lanes import in_lanes
from netmend.compute.rows import Rows
from netmend.models.cp import equations, modes, multiplicative, tridiagonal
from netmend.models.cp.blocks import block_of_array
from netmend.models.cp.descent import Descent, newton_step, solve_chain
from netmend.models.cp.passes import Equations, side_equations
from netmend.models.cp.problem import Problem

LOSSES = [Expectile(0.5), Expectile(0.9), Poisson()]
RANKS = [1, 5, 16, 21, 35, 50, 70]


def setting(rank, rows=5, columns=200):
    rng = np.random.default_rng(rank)
    design, points = rng.random((columns, rank)), rng.random((rows, rank)) * 4 / rank + 0.01
    x = rng.poisson(1.0, (rows, columns)).astype(float)
    x[rng.random(x.shape) < 0.3] = np.nan
    x[2] = np.nan
    return x, design, points


def added_up(x, design, points, loss):
    points = in_lanes(points)
    _, hessians, gradients = Equations.zeros(design.shape[1], *points.shape)
    cells = Rows.of_matrix(x)
    losses = equations.row_equations(
        cells, 0, in_lanes(design), points, loss.code, hessians, gradients
    )
    return losses, hessians, gradients


def naive_gradients(x, design, points, loss):
    m, h = points @ design.T, 1e-6
    slopes = (naive.cell_losses(loss, x, m + h) - naive.cell_losses(loss, x, m - h)) / (2 * h)
    return np.nan_to_num(slopes) @ design


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(("rows", "columns"), [(5, 200), (150, 4)])
def test_equations_match_numpy_and_finite_differences(rows, columns, rank, loss):
    x, design, points = setting(rank, rows, columns)
    losses, hessians, gradients = added_up(x, design, points, loss)

    m = points @ design.T
    least = naive.cell_losses(loss, x, x)
    expected = np.nansum(naive.cell_losses(loss, x, m) - least, 1)
    np.testing.assert_allclose(losses, expected, 1e-5, 1e-6)
    alone = equations.row_losses(
        Rows.of_matrix(x), 0, in_lanes(design), in_lanes(points), loss.code
    )
    np.testing.assert_allclose(alone, losses, 1e-5, 1e-6)
    expected = naive_gradients(x, design, points, loss)
    np.testing.assert_allclose(gradients[:, :rank], expected, rtol=1e-4, atol=1e-3)
    curve = (x + m) / (2 * m**2) if loss == Poisson() else np.where(x > m, loss.w, 1 - loss.w)
    expected = np.einsum("ij,jr,js->ris", np.where(np.isnan(x), 0, curve), design, design)
    np.testing.assert_allclose(hessians[..., :rank], expected, rtol=1e-4)
    assert not hessians[..., rank:].any()


@pytest.mark.parametrize("loss", LOSSES)
def test_gradient_parts_differ_by_the_gradient(loss):
    x, design, points = setting(21)
    parts = multiplicative.row_gradient_parts(
        Rows.of_matrix(x), in_lanes(design), in_lanes(points), loss.code
    )
    assert parts.min() >= 0
    expected = naive_gradients(x, design, points, loss)
    np.testing.assert_allclose((parts[0] - parts[1])[:, :21], expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("shape", [(40, 30, 3), (3, 2, 900), (4, 3, 5, 60), (7, 300)])
def test_a_modes_equations_match_numpy_however_its_cells_fall_into_batches(shape):
    rng, loss = np.random.default_rng(0), Expectile(0.9)
    factors = [rng.random((length, 21)) * 0.7 for length in shape]
    x = np.where(rng.random(shape) < 0.6, rng.random(shape), np.nan)
    x[1] = np.nan
    block, (*sides, time) = block_of_array(x, 1.0), map(in_lanes, factors)
    for mode in range(len(sides)):
        found = side_equations(block, time, sides, Problem(loss, 21, 0, 0, True), mode)
        rows = np.moveaxis(x, mode, 0).reshape(shape[mode], -1)
        design = naive.khatri_rao(factors[:mode] + factors[mode + 1 :])
        m = factors[mode] @ design.T
        assert found.loss == pytest.approx(np.nansum(naive.cell_losses(loss, rows, m)), 1e-5)
        expected = naive_gradients(rows, design, factors[mode], loss)
        np.testing.assert_allclose(found.gradients[:, :21], expected, rtol=1e-4, atol=1e-3)
        curve = np.where(rows > m, 0.9, 0.1) * ~np.isnan(rows)
        expected = np.einsum("ij,jr,js->ris", curve, design, design)
        np.testing.assert_allclose(found.hessians[..., :21], expected, rtol=1e-4)


@pytest.mark.parametrize("rows", [1, 16, 37, 128])
@pytest.mark.parametrize("spring", [1e2, 1e8])
def test_one_pass_solves_a_chain_with_free_ends_however_tightly_it_is_tied(spring, rows):
    rng = np.random.default_rng(rows)
    curvatures, slopes = rng.random(rows) * (np.arange(rows) % 5 == 0), -rng.random(rows)
    chain, springs = in_lanes(np.zeros((rows + 2, 1))), np.full(rows + 1, spring)
    springs[[0, -1]] = 0
    hessians, gradients = in_lanes(curvatures[:, None])[None], in_lanes(slopes[:, None])
    solve_chain(hessians, gradients, chain, springs, Descent(0.0, -1.0, 1))
    changes = np.diff(np.eye(rows), axis=0)
    exact = np.linalg.solve(np.diag(curvatures) + spring * changes.T @ changes, -slopes)
    np.testing.assert_allclose(chain[1:-1, 0], exact, rtol=2 * tridiagonal.LOOSE)


def test_folding_is_the_chain_rule():
    rank, rng = 21, np.random.default_rng(0)
    x, design, points = setting(rank)
    _, hessians, gradients = added_up(x, design, points, Expectile(0.9))
    others, moves = rng.random((2, 5, rank))
    owners = np.array([1, 0, 1, 1, 0], np.int32)
    _, *folded = Equations.zeros(rank, 2, 32)
    modes.fold_equations(hessians, gradients, in_lanes(moves), in_lanes(others), owners, *folded)

    h, belongs = hessians[..., :rank], np.eye(2)[owners]
    moved = gradients[:, :rank] + np.einsum("ris,ir->is", h, moves)
    expected = np.einsum("io,ris,ir,is->ros", belongs, h, others, others)
    np.testing.assert_allclose(folded[0][..., :rank], expected, rtol=1e-4)
    np.testing.assert_allclose(folded[1][:, :rank], belongs.T @ (moved * others), rtol=1e-4)


@pytest.mark.parametrize("keep", [-1.0, 0.0])
@pytest.mark.parametrize("spring", [0.0, 30.0])
def test_descent_reaches_the_optimality_conditions(spring, keep):
    rank, rows, ridge, rng = 4, 7, 0.3, np.random.default_rng(1)
    z = rng.normal(size=(rows, 9, rank))
    h, g = np.einsum("icr,ics->irs", z, z), rng.normal(size=(rows, rank)) * 100
    start = rng.random((rows + 2, rank))
    chain, hessians = in_lanes(start), in_lanes(h.transpose(1, 0, 2).reshape(-1, rank))
    springs = np.full(rows + 1, spring)
    solve_chain(
        hessians.reshape(rank, rows, -1), in_lanes(g), chain, springs, Descent(ridge, keep, 300)
    )

    u = chain[:, :rank].astype(float)
    slope = g + np.einsum("irs,is->ir", h, (u - start)[1:-1]) + ridge * u[1:-1]
    slope -= spring * np.diff(u, 2, axis=0)
    bound = u[1:-1] == 0
    assert bound.any() == (keep == 0)
    np.testing.assert_allclose(slope[~bound], 0, atol=5e-3)
    assert (slope[bound] > 0).all()
    np.testing.assert_allclose(u[[0, -1]], start[[0, -1]], rtol=1e-6)


def test_the_guard_catches_the_step_that_the_papers_proof_misses():
    x, loss = np.array([[0.0, 10.0]]), Expectile(0.9)
    chain = in_lanes(np.array([[0.0], [11.0], [0.0]]))
    _, *scratch = Equations.zeros(1, 1, 16)
    design, descent = in_lanes(np.ones((2, 1))), Descent(0.0, 0.0, 3)
    newton_step(Rows.of_matrix(x), 0, design, chain, np.zeros(2), loss.code, descent, *scratch)
    assert naive.cell_losses(loss, x, chain[1, 0]).sum() < naive.cell_losses(loss, x, 11).sum()


@given(st.integers(1, 9), st.integers(1, 9), st.floats(0, 1), st.integers(0, 99))
def test_rows_hold_a_matrix_and_its_transpose(height, width, seen, seed):
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((height, width)) < seen, rng.random((height, width)), np.nan)
    for rows, expected in (
        (Rows.of_matrix(matrix), matrix),
        (Rows.of_matrix(matrix).transposed(width), matrix.T),
    ):
        rebuilt = np.full(expected.shape, np.nan)
        rebuilt[rows.owners(), rows.columns] = rows.values
        np.testing.assert_allclose(rebuilt, expected, rtol=1e-6)
