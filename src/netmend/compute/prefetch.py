"""Asking for memory before it is needed, where the processor cannot foresee the address."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from netmend.compute.jit import inlined
from netmend.compute.lanes import intrinsic

READ, KEEP, DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


@intrinsic
def _prefetch(typing: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, READ.type, KEEP.type, DATA.type])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], shape)
        builder.call(function, [pointer, READ, KEEP, DATA])

    return types.void(types.intp), build


@inlined
def prefetch(array: np.ndarray, offset: int) -> None:
    """Start loading the cache line of this element of a C-contiguous array."""
    _prefetch(np.intp(array.ctypes.data) + offset * array.itemsize)
