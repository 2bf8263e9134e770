"""Sums, quotients and comparisons of lanes, for solvers that give each row a lane of its own."""

from typing import Any

import numpy as np

from netmend.compute.jit import inlined
from netmend.compute.lanes import LINE, intrinsic


@intrinsic
def plus(typing: Any, left: Any, right: Any) -> Any:
    """left + right, lane by lane."""
    return left(left, left), lambda _, builder, __, arguments: builder.fadd(*arguments)


@intrinsic
def minus(typing: Any, left: Any, right: Any) -> Any:
    """left − right, lane by lane."""
    return left(left, left), lambda _, builder, __, arguments: builder.fsub(*arguments)


@intrinsic
def over(typing: Any, left: Any, right: Any) -> Any:
    """left / right, lane by lane."""
    return left(left, left), lambda _, builder, __, arguments: builder.fdiv(*arguments)


@intrinsic
def if_above(typing: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where left > right, and `otherwise` in the rest."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return left(left, left, left, left), build


@inlined
def larger(left: Any, right: Any) -> Any:
    """The larger of the two, lane by lane."""
    return if_above(right, left, right, left)


@inlined
def zeros_on_a_line(size: int) -> np.ndarray:
    """`aligned_zeros` for kernels, in one dimension."""
    spare = np.zeros(size + LINE, np.float32)
    skip = -np.intp(spare.ctypes.data) % (4 * LINE) // 4
    return spare[skip : skip + size]
