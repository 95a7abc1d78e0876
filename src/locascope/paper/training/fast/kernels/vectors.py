"""The CPU's vector registers as a Numba type, and the one inner loop that all kernels share.

That loop holds ROWS x 2 vectors of sums in registers. Nothing here checks a bound.
"""

import hashlib
import platform
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_IS_ARM = platform.machine().lower() in ("arm64", "aarch64")
# Numba files its compiled code under the same features, so these constants never go stale.
_FEATURES = (
    []
    if _IS_ARM
    else (numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten()).split(",")
)
IS_SUPPORTED = _IS_ARM or "+fma" in _FEATURES
# AVX-512 has 32 registers. AVX2 has 16, and so has Arm, whose own are taken in pairs.
VECTOR_BYTES, ROWS = (64, 8) if "+avx512f" in _FEATURES else (32, 4)

_INDEX = ir.IntType(32)
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def kernel(function: Callable[..., None]) -> Any:
    """Compile on first use, and keep the result on disk if some folder can be written."""
    # Numba watches only the kernel's own file, and files its code by name. Helpers lie in others.
    function.__qualname__ += f"_{_SOURCES}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


inlined: Any = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


@intrinsic
def lanes(_: Any, values: Any) -> Any:
    """Return how many of an array's or a pointer's values fill a vector."""
    count = Vector(values.dtype).lanes
    return types.intp(values), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def address(_: Any, array: Any, indices: Any) -> Any:
    """Return a pointer to the first value of `array[indices]`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = context.make_array(array)(context, builder, values[0])
        offset = context.get_constant(types.intp, 0)
        for axis in range(len(indices)):
            index, stride = (builder.extract_value(v, axis) for v in (values[1], fields.strides))
            offset = builder.add(offset, builder.mul(index, stride))
        start = builder.bitcast(fields.data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(start, [offset]), fields.data.type)

    return types.CPointer(array.dtype)(array, indices), build


@intrinsic
def registers(_: Any, array: Any) -> Any:
    """Return room for ROWS x 3 vectors. It stays in registers if its loops can be unrolled."""
    kind = Vector(array.dtype)

    def build(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_value_type(kind), 3 * ROWS)

    return types.CPointer(kind)(array), build


@intrinsic
def scratch(_: Any, array: Any) -> Any:
    """Return room on the stack for 1,024 values."""

    def build(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(context.get_value_type(array.dtype), 1024)
        room.align = 64
        return room

    return types.CPointer(array.dtype)(array), build


@intrinsic
def load(_: Any, pointer: Any, offset: Any) -> Any:
    kind = Vector(pointer.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, wanted = builder.gep(values[0], values[1:]), context.get_value_type(kind)
        return builder.load(builder.bitcast(place, wanted.as_pointer()), align=4)

    return kind(pointer, types.intp), build


@intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = builder.gep(values[0], [values[1]])
        builder.store(values[2], builder.bitcast(place, values[2].type.as_pointer()), align=4)

    return types.void(pointer, types.intp, vector), build


@intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    """Start a value on its way to the second-level cache. Any address is harmless."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = builder.bitcast(builder.gep(values[0], values[1:]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, _INDEX(0), _INDEX(2), _INDEX(1)])

    return types.void(pointer, types.intp), build


@intrinsic
def spread(_: Any, pointer: Any, number: Any) -> Any:
    """Return a vector of the pointer's type with the number in every lane."""
    kind = Vector(pointer.dtype)
    return kind(pointer, number), lambda context, builder, signature, values: _as(
        kind, number, values[1], context, builder
    )


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a b + c. Where `c` is a vector, a number stands for all of its lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, y, z = (_as(c, *pair, context, builder) for pair in zip((a, b, c), values, strict=True))
        return builder.fadd(builder.fmul(x, y, flags=["contract"]), z, flags=["contract"])

    return c(a, b, c), build


def _selection(comparison: str) -> Any:
    @intrinsic
    def select(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args, values, strict=True)
            x, y, *choices = (_as(a, *pair, context, builder) for pair in pairs)
            return builder.select(builder.fcmp_unordered(comparison, x, y), *choices)

        return a(a, b, then, otherwise), build

    return select


# Lane by lane, `then if a > b else otherwise`. NaN compares as true, so that it spreads.
where_above, where_equal = _selection(">"), _selection("==")


@intrinsic
def add_totals(_: Any, pointer: Any, sums: Any, first: Any) -> Any:
    """Add to each of ROWS values the sum over the lanes of one vector, from `sums[first]` on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        held = builder.gep(values[1], [values[2]])
        parts = [builder.load(builder.gep(held, [_INDEX(row)])) for row in range(ROWS)]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_shuffled(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        (totals,), count = parts, ROWS * sums.dtype.lanes
        while count > ROWS:  # Neighbours are added, which halves every vector's stretch at once.
            halves = (_shuffled(builder, totals, totals, range(k, count, 2)) for k in (0, 1))
            totals, count = builder.fadd(*halves), count // 2
        place = builder.bitcast(values[0], totals.type.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=4), totals), place, align=4)

    return types.void(pointer, sums, types.intp), build


@intrinsic
def transpose_square(
    _: Any, source: Any, at: Any, apart: Any, target: Any, to: Any, spacing: Any
) -> Any:
    """Transpose as many vectors as one has lanes."""
    kind, index = Vector(source.dtype), types.intp

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def places(pointer: Any, start: Any, step: Any) -> list[Any]:
            offsets = (
                builder.add(start, builder.mul(step, step.type(k))) for k in range(kind.lanes)
            )
            wanted = context.get_value_type(kind).as_pointer()
            return [builder.bitcast(builder.gep(pointer, [offset]), wanted) for offset in offsets]

        rows = [builder.load(place, align=4) for place in places(*values[:3])]
        for _ in range(kind.lanes.bit_length() - 1):  # Even values first, then odd ones.
            pairs = list(zip(rows[::2], rows[1::2], strict=True))
            orders = (range(k, 2 * kind.lanes, 2) for k in (0, 1))
            rows = [_shuffled(builder, *pair, order) for order in orders for pair in pairs]
        for row, place in zip(rows, places(*values[3:]), strict=True):
            builder.store(row, place, align=4)

    return types.void(source, index, index, target, index, index), build


def _shuffled(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(list(order)))


def _as(wanted: Any, kind: Any, value: Any, context: Any, builder: Any) -> Any:
    if isinstance(kind, Vector):
        return value
    if not isinstance(wanted, Vector):
        return context.cast(builder, value, kind, wanted)
    empty = context.get_value_type(wanted)(ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, kind, wanted.dtype), _INDEX(0))
    return _shuffled(builder, one, empty, [0] * wanted.lanes)


@inlined
def multiply_add(sums: Any, numbers: Any, first: int, apart: int, vectors: Any, at: int) -> None:
    """Add ROWS numbers, `apart` from each other, times two vectors to the ROWS x 2 `sums`."""
    left, right = load(vectors, at), load(vectors, at + lanes(vectors))
    for row in range(ROWS):
        number = numbers[first + row * apart]
        sums[2 * row] = fma(number, left, sums[2 * row])
        sums[2 * row + 1] = fma(number, right, sums[2 * row + 1])


@inlined
def load_sums(sums: Any, pointer: Any) -> None:
    for index in range(2 * ROWS):
        sums[index] = load(pointer, index * lanes(pointer))


@inlined
def store_sums(sums: Any, pointer: Any) -> None:
    for index in range(2 * ROWS):
        store(pointer, index * lanes(pointer), sums[index])
