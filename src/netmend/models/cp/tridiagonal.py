"""Tridiagonal systems by parallel cyclic reduction, which solves a lane of rows at a time.

Row i says x_i = before_i·x_{i−1} + after_i·x_{i+1} + constant_i, with before and after at least 0.
Its slack, 1 − before − after, is carried along: found by subtraction, it would drown in float32's
rounding wherever the rows are tightly tied.
"""

from typing import Any

import numpy as np

from netmend.compute.jit import inlined
from netmend.compute.lane_arithmetic import if_above, larger, over, plus, zeros_on_a_line
from netmend.compute.lanes import WIDTH, add_product, load, splat, store, times, total

TERMS = 4
BEFORE, AFTER, SLACK, CONSTANT = range(TERMS)
LOOSE = 0.03  # a tie this weak is not followed further
LEAST = 1e-12  # keeps slacks positive, and products of ties clear of denormal numbers


@inlined
def empty_systems(span: int) -> np.ndarray:
    """Room for two systems of `span` rows, which take turns. Rows beyond their ends say x = 0."""
    systems = zeros_on_a_line(2 * TERMS * 3 * span)
    for lane in range(0, 3 * span, WIDTH):
        for turn in range(2):
            store(systems, place(systems, turn, SLACK) - span + lane, splat(1))
    return systems


@inlined
def place(systems: np.ndarray, turn: int, term: int) -> int:
    """The offset of one term of a system's first row."""
    return (3 * (TERMS * turn + term) + 1) * _span(systems)


@inlined
def _span(systems: np.ndarray) -> int:
    return len(systems) // (2 * TERMS * 3)


@inlined
def set_rows(
    systems: np.ndarray, turn: int, row: int, before: Any, after: Any, slack: Any, constant: Any
) -> Any:
    """Write a lane of rows, scaled so that before + after + slack is 1. Return their ties."""
    scale, zero, least = over(splat(1), plus(plus(before, after), slack)), splat(0), splat(LEAST)
    before, after = times(before, scale), times(after, scale)
    store(systems, place(systems, turn, BEFORE) + row, if_above(before, least, before, zero))
    store(systems, place(systems, turn, AFTER) + row, if_above(after, least, after, zero))
    store(systems, place(systems, turn, SLACK) + row, larger(times(slack, scale), least))
    store(systems, place(systems, turn, CONSTANT) + row, times(constant, scale))
    return larger(before, after)


@inlined
def solved(systems: np.ndarray, ties: Any) -> int:
    """Solve system 0, whose strongest ties are given, and return the offset of x.

    Each round substitutes every row's neighbours, and so ties it to rows twice as far off.
    """
    span, turn, reach = _span(systems), 0, 1
    while reach < span and total(if_above(ties, splat(LOOSE), ties, splat(0))) > 0:
        ties = splat(0)
        for row in range(0, span, WIDTH):
            b, a = place(systems, turn, BEFORE) + row, place(systems, turn, AFTER) + row
            s, c = place(systems, turn, SLACK) + row, place(systems, turn, CONSTANT) + row
            before, after = load(systems, b), load(systems, a)
            slack = add_product(load(systems, s), before, load(systems, s - reach))
            slack = add_product(slack, after, load(systems, s + reach))
            constant = add_product(load(systems, c), before, load(systems, c - reach))
            constant = add_product(constant, after, load(systems, c + reach))
            before = times(before, load(systems, b - reach))
            after = times(after, load(systems, a + reach))
            ties = larger(ties, set_rows(systems, 1 - turn, row, before, after, slack, constant))
        turn, reach = 1 - turn, 2 * reach
    return place(systems, turn, CONSTANT)
