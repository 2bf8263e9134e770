"""Float32 lanes, as many as a vector register holds, as one Numba value.

LLVM's vectoriser will not keep a tile of sums in registers, which is where a kernel's speed comes
from. With these few operations a kernel says so itself, and LLVM maps them onto whatever vector
instructions the machine has. Offsets count elements from the start of a C-contiguous array, and
nothing checks them.
"""

from math import prod
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.extending import models, register_model


def _register_width() -> int:
    """Lanes wider than the registers would spill a tile to memory, at four times the cost."""
    try:
        return 16 if binding.get_host_cpu_features()["avx512f"] else 8
    except Exception:  # Another kind of processor, or LLVM cannot say. Either width runs anywhere.
        return 8


WIDTH = _register_width()
# Rows are padded alike on every machine, since checkpoints and clusters carry them across.
LINE = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, the typing context
_FLAGS = ("reassoc", "contract")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


_LANES = _Lanes()


def padded(length: int) -> int:
    """The next whole number of cache lines, and so of lanes."""
    return -(-length // LINE) * LINE


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]], inbounds=True)


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _holds_floats(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The `WIDTH` elements from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (_LANES(array, types.intp), build) if _holds_floats(array) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Overwrite the `WIDTH` elements from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (types.void(array, types.intp, _LANES), build) if _holds_floats(array) else None


@intrinsic
def repeat(typing: Any, array: Any, offset: Any) -> Any:
    """The element at `offset`, in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments)))

    return (_LANES(array, types.intp), build) if _holds_floats(array) else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0])

    return _LANES(types.float32), build


@intrinsic
def times(typing: Any, left: Any, right: Any) -> Any:
    """left · right, lane by lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments, flags=_FLAGS)

    return _LANES(_LANES, _LANES), build


@intrinsic
def add_product(typing: Any, base: Any, left: Any, right: Any) -> Any:
    """base + left · right, lane by lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], builder.fmul(*arguments[1:], flags=_FLAGS), flags=_FLAGS)

    return _LANES(_LANES, _LANES, _LANES), build


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f32"
        reduce = builder.module.globals.get(name) or ir.Function(builder.module, shape, name)
        return builder.call(reduce, [ir.FloatType()(-0.0), arguments[0]], fastmath=_FLAGS)

    return types.float32(_LANES), build


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no load of whole lanes straddles two."""
    size = prod(shape)
    spare = np.zeros(size + LINE, np.float32)
    skip = -spare.ctypes.data % (4 * LINE) // 4
    return spare[skip : skip + size].reshape(shape)


def in_lanes(matrix: np.ndarray) -> np.ndarray:
    """A float32 copy of a matrix, its rows padded with zeros to whole lanes."""
    result = aligned_zeros(len(matrix), padded(matrix.shape[1]))
    result[:, : matrix.shape[1]] = matrix
    return result
