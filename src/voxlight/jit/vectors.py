"""Short vectors for kernels: one SIMD register of floats, on any processor.

A vector supports ``+ - * /`` with vectors and scalars. The operations are LLVM's portable ones.
Loads and stores are unchecked, so arrays are padded to whole vectors (see `aligned`).
"""

import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from voxlight.jit.compiler import helper

intrinsic: Any = extending.intrinsic  # its first argument is not the caller's, which mypy cannot follow
Vector = Any
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


def _count_lanes() -> int:
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    flags = features.split(",")
    if "+avx512f" in flags:
        return 16
    # Arm has 32 registers of 4 lanes, so there a vector is a pair of them.
    return 8 if "+avx" in flags or not triple.startswith("x86") else 4


LANES = _count_lanes()
"""How many float32 a vector holds. It holds half as many float64."""


def padded(size: int) -> int:
    """Round a length up to whole vectors."""
    return -(-size // LANES) * LANES


whole_vectors = helper(padded)


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Make an array of zeros that starts on a cache line, with its last axis padded to whole vectors."""
    shape = (*shape[:-1], padded(shape[-1]))
    size = prod(shape)
    store = np.zeros(size + 16 + 4 * LANES, dtype)  # loads may overrun the last row by a few vectors
    return np.ndarray(shape, dtype, store, -addressof(c_char.from_buffer(store)) % 64)  # type: ignore[arg-type]


class VectorType(types.Type):
    """Numba's type for one register of floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = LANES * 32 // dtype.bitwidth
        self.llvm = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


def emit_vector(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    """Emit a value as a vector: itself if it is one, or else a copy in every lane."""
    if isinstance(kind, VectorType):
        return value
    index = ir.IntType(32)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(vector.llvm(ir.Undefined), scalar, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, vector.lanes)(None))


def emit_address(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any]) -> Any:
    """Emit the address of an array's element, with no check of the indices."""
    view = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, view, indices, wraparound=False)


def _emit_slot(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, where = signature.args[0], signature.args[-1]
    values = cgutils.unpack_tuple(builder, args[-1], len(where))
    indices = [context.cast(builder, v, kind, types.intp) for v, kind in zip(values, where, strict=True)]
    address = emit_address(context, builder, array, args[0], indices)
    return builder.bitcast(address, VectorType(array.dtype).llvm.as_pointer())


@intrinsic
def load(_: Any, array: Any, *where: Any) -> Any:
    """Read the vector that starts at ``array[where]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_slot(context, builder, signature, args), align=4)

    return VectorType(array.dtype)(array, types.StarArgTuple.from_types(where)), emit


@intrinsic
def store(_: Any, array: Any, value: Any, *where: Any) -> Any:
    """Write a vector, or a scalar in every lane, starting at ``array[where]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = emit_vector(context, builder, args[1], value, VectorType(array.dtype))
        builder.store(vector, _emit_slot(context, builder, signature, args), align=4)

    return types.void(array, value, types.StarArgTuple.from_types(where)), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Make a float32 vector with one value in every lane."""
    vector = VectorType(types.float32)
    return vector(value), lambda context, builder, _, args: emit_vector(context, builder, args[0], value, vector)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """Make the float32 vector 0, 1, 2, ..."""
    vector = VectorType(types.float32)
    return vector(), lambda *_: vector.llvm([float(lane) for lane in range(LANES)])


def _lanewise(name: Any, operation: Callable[..., Any]) -> None:
    """Give a function a meaning on vectors. Scalars among its arguments fill a vector."""

    def result(*kinds: Any) -> VectorType | None:
        return next((kind for kind in kinds if isinstance(kind, VectorType)), None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return operation(builder, *(emit_vector(context, builder, *p, signature.return_type) for p in pairs))

    if name is where_less:
        type_callable(name)(lambda _: lambda a, b, then, otherwise: result(a, b, then, otherwise))
        lower_builtin(name, types.VarArg(types.Any))(emit)
        return
    type_callable(name)(lambda _: lambda a, b: result(a, b))
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(name, *pair)(emit)


def where_less(a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Vector:
    """In each lane, choose ``then`` if a < b."""
    return np.where(a < b, then, otherwise)


def larger(a: Vector, b: Vector) -> Vector:
    """In each lane, choose the larger, or b if either is NaN."""
    return where_less(b, a, a, b)


def smaller(a: Vector, b: Vector) -> Vector:
    """In each lane, choose the smaller, or b if either is NaN."""
    return where_less(a, b, a, b)


def _emit_where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _emit_larger(builder: Any, a: Any, b: Any) -> Any:
    return _emit_where_less(builder, b, a, a, b)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


_lanewise(where_less, _emit_where_less)
_lanewise(larger, _emit_larger)
_lanewise(smaller, lambda builder, a, b: _emit_where_less(builder, a, b, a, b))
for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _lanewise(getattr(operator, _name), _arithmetic(_instruction))
    _lanewise(getattr(operator, f"i{_name}"), _arithmetic(_instruction))


def _across_lanes(operation: Callable[..., Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, half, index = args[0], vector.lanes // 2, ir.IntType(32)
            while half:
                halves = (ir.VectorType(index, half)(list(range(at, at + half))) for at in (0, half))
                value = operation(builder, *(builder.shuffle_vector(value, value, h) for h in halves))
                half //= 2
            return builder.extract_element(value, index(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


lane_max = _across_lanes(_emit_larger)
lane_sum = _across_lanes(_arithmetic("fadd"))
