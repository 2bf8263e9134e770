"""Kernels for the modes other than time, whose rows each belong to many series."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import inlined, kernel
from netmend.compute.lane_arithmetic import plus
from netmend.compute.lanes import (
    WIDTH,
    add_product,
    aligned_zeros,
    load,
    repeat,
    splat,
    store,
    times,
)
from netmend.compute.rows import Rows
from netmend.models.cp.equations import row_equations
from netmend.models.cp.losses import LossCode
from netmend.models.cp.problem import Factors

BATCH = 256  # cells whose design rows are made at a time


class Sides(NamedTuple):
    """The factors of those modes in one table, in which mode m starts at row `starts[m]`."""

    table: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, factors: Factors) -> "Sides":
        starts = np.cumsum([0, *map(len, factors)])
        table = aligned_zeros(starts[-1], factors[0].shape[1])
        return cls(np.concatenate(factors, out=table), starts)


@kernel
def multiply_rows(
    sides: Sides, series: np.ndarray, chosen: np.ndarray, left_out: int, out: np.ndarray
) -> None:
    """Write each chosen series' product of its factors' rows, but for that of mode `left_out`."""
    table, starts = sides
    width, modes = out.shape[1], series.shape[1]
    for place in range(len(chosen)):
        for lane in range(0, width, WIDTH):
            product = splat(1)
            for mode in range(modes):
                if mode != left_out:
                    row = starts[mode] + series[np.uintp(chosen[place]), mode]
                    product = times(product, load(table, row * width + lane))
            store(out, place * width + lane, product)


@kernel
def mode_equations(
    cells: Rows,
    series: np.ndarray,
    sides: Sides,
    mode: int,
    time: np.ndarray,
    loss: LossCode,
    scratch: np.ndarray,
    hessians: np.ndarray,
    gradients: np.ndarray,
) -> float:
    """Add the cells of all series to the equations of one mode's rows, and return their loss.

    A row's series are taken together, so that one with few cells costs no Hessian of its own.
    `scratch` has the shape (2, `BATCH` + 1, width).
    """
    (rank, count, width), (starts, columns, values) = hessians.shape, cells
    ends, members = _members(series, mode, count)
    taken_values = np.empty(BATCH, np.float32)
    batch = Rows(np.zeros(2, np.int64), np.empty(BATCH, np.int32), taken_values)
    for cell in range(BATCH):
        batch.columns[cell] = cell
    hessian, gradient = np.empty((rank, 1, width), np.float32), np.empty((1, width), np.float32)
    # A batch is made of pieces of series. `heads` has each piece's number at its first cell.
    heads, shifts = np.zeros(BATCH + 1, np.int64), np.empty(BATCH + 1, np.int64)
    chosen = np.empty(BATCH + 1, np.int32)
    slots, owners = np.empty(BATCH, np.int32), np.empty(BATCH, np.int32)
    design, others = scratch[0], scratch[1]
    result, member, first = 0.0, 0, batch.starts[0]  # A literal 0 would compile a second copy.
    for row in range(count):
        point = sides.table[sides.starts[mode] + row : sides.starts[mode] + row + 1]
        taken = 0  # of the present member's cells
        while member < ends[row]:
            size = pieces = 0
            while member < ends[row]:
                one = np.uintp(members[member])
                start, end = starts[one] + taken, starts[one + np.uintp(1)]
                heads[np.uintp(size)], shifts[np.uintp(pieces)] = pieces, start - size
                chosen[np.uintp(pieces)] = one
                size, pieces = size + end - start, pieces + (end > start)
                if size > BATCH:
                    size, taken = BATCH, taken + end - start - (size - BATCH)
                    break
                member, taken = member + 1, 0
            multiply_rows(sides, series, chosen[:pieces], mode, others)
            # One loop over all the pieces leaves no lengths for the processor to guess.
            piece = 0
            for cell in range(size):
                piece, heads[cell] = max(piece, heads[cell]), 0
                source = np.uintp(shifts[np.uintp(piece)] + cell)
                taken_values[cell], slots[cell] = values[source], columns[source]
                owners[cell] = piece
            heads[size] = 0
            for lane in range(0, width, WIDTH):
                for cell in range(size):
                    z = load(time, slots[cell] * width + lane)
                    store(
                        design,
                        cell * width + lane,
                        times(z, load(others, owners[cell] * width + lane)),
                    )
            batch.starts[1] = size
            result += row_equations(batch, first, design, point, loss, hessian, gradient)[0]
            for lane in range(0, width, WIDTH):
                at = row * width + lane
                store(gradients, at, plus(load(gradients, at), load(gradient, lane)))
                for r in range(rank):
                    place, more = r * count * width + at, load(hessian, r * width + lane)
                    store(hessians, place, plus(load(hessians, place), more))
    return result


@inlined
def _members(series: np.ndarray, mode: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's series end in a list of all, sorted by their index in this mode."""
    ends, members = np.zeros(count + 1, np.int64), np.empty(len(series), np.int32)
    for one in range(len(series)):
        ends[series[one, mode] + 1] += 1
    for row in range(count):
        ends[row + 1] += ends[row]
    for one in range(len(series)):
        members[ends[series[one, mode]]] = one
        ends[series[one, mode]] += 1
    return ends, members


@kernel
def fold_equations(
    hessians: np.ndarray,
    gradients: np.ndarray,
    moves: np.ndarray,
    others: np.ndarray,
    owners: np.ndarray,
    mode_hessians: np.ndarray,
    mode_gradients: np.ndarray,
) -> None:
    """Add series' equations to those of one mode's rows.

    Series s has the point `others[s] * factor[owners[s]]`, which has moved by `moves[s]` since its
    equations were added up.
    """
    rank, count, width = hessians.shape
    for series in range(len(owners)):
        owner, at = owners[series], series * width
        for lane in range(0, width, WIDTH):
            z, gradient = load(others, at + lane), load(gradients, at + lane)
            for r in range(rank):
                curvature = load(hessians, r * count * width + at + lane)
                gradient = add_product(gradient, curvature, repeat(moves, at + r))
                place = (r * mode_hessians.shape[1] + owner) * width + lane
                outer = times(z, repeat(others, at + r))
                store(
                    mode_hessians, place, add_product(load(mode_hessians, place), curvature, outer)
                )
            place = owner * width + lane
            store(mode_gradients, place, add_product(load(mode_gradients, place), gradient, z))
