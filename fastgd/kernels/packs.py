"""SIMD for kernels. A *pack* is one or more vectors of eight doubles, held in registers.

Arithmetic on packs broadcasts: one vector stands for all, a number for every lane, and a tuple of
numbers for one vector each. LLVM splits the vectors to fit narrower hardware. Nothing is reordered
or fused unless it says so, which compensated sums rely on. Positions count an array's elements in
memory order.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from fastgd.kernels.codegen import INT, LANES, VECTOR, Code, Pack, emit, lanewise


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return lanewise(lambda code, x, y: getattr(code.ir, instruction)(x, y), a, b)

    @overload(symbol, jit_options={"forceinline": True, "_nrt": False}, strict=False)
    def choose(a: Any, b: Any) -> Any:
        if isinstance(a, Pack) or isinstance(b, Pack):
            return lambda a, b: apply(a, b)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c`` with one rounding, on packs or on three numbers."""
    if a == b == c == types.float64:
        return a(a, b, c), lambda _, builder, __, values: builder.fma(*values)
    return lanewise(Code.fma, a, b, c)


@intrinsic
def within_size(_: Any, pack: Any, size: Any) -> Any:
    """Each lane, limited to between ``-size`` and ``size``."""

    def limit(code: Code, x: Any, top: Any) -> Any:
        x = code.ir.select(code.ir.fcmp_ordered(">", x, top), top, x)
        return code.ir.select(code.ir.fcmp_ordered("<", x, code.ir.fneg(top)), code.ir.fneg(top), x)

    return lanewise(limit, pack, size)


@intrinsic
def plus(_: Any, total: Any, term: Any) -> Any:
    """``total + term``, for a running sum of numbers that the compiler may reorder to vectorise."""
    signature = types.float64(types.float64, types.float64)
    return signature, lambda _, builder, __, values: builder.fadd(*values, flags=["reassoc"])


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    """A pack of ``count`` zero vectors."""
    return emit(Pack(count.literal_value)(count), lambda _: [VECTOR(None)] * count.literal_value)


def _consecutive(kind: Any, count: int) -> Callable[[Code], list[Any]]:
    def write(code: Code) -> list[Any]:
        code.check(code.values[1], count * getattr(kind, "count", 1))
        first = code.address(kind, code.values[1])
        return [code.ir.load(code.ir.gep(first, [INT(i)]), align=8) for i in range(count)]

    return write


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The vector at ``position``."""
    return emit(Pack(1)(array, types.intp), _consecutive(VECTOR, 1))


@intrinsic
def load_square(_: Any, array: Any, position: Any) -> Any:
    """The eight vectors at ``position``."""
    return emit(Pack(LANES)(array, types.intp), _consecutive(VECTOR, LANES))


@intrinsic(prefer_literal=True)
def numbers(_: Any, array: Any, position: Any, count: Any) -> Any:
    """A tuple of the ``count`` numbers at ``position``."""
    result = types.UniTuple(array.dtype, count.literal_value)
    kind = ir.DoubleType() if array.dtype == types.float64 else ir.IntType(64)
    return emit(result(array, types.intp, count), _consecutive(kind, result.count))


@intrinsic
def store(_: Any, array: Any, position: Any, values: Any) -> Any:
    """Write a pack's vectors, or a tuple's numbers, one after another at ``position``."""

    def write(code: Code) -> None:
        code.check(code.values[1], values.count * (LANES if isinstance(values, Pack) else 1))
        for i, part in enumerate(cgutils.unpack_tuple(code.ir, code.values[2])):
            first = code.address(part.type, code.values[1])
            code.ir.store(part, code.ir.gep(first, [INT(i)]), align=8)

    return emit(types.none(array, types.intp, values), write)


@intrinsic
def load_rows(_: Any, matrix: Any, starts: Any, column: Any) -> Any:
    """A vector of doubles from ``column`` of the row at each start. Past its end, lanes are 0."""

    def write(code: Code) -> list[Any]:
        builder, size = code.ir, matrix.dtype.bitwidth
        stored = ir.VectorType(code.context.get_value_type(matrix.dtype), LANES)
        starts = cgutils.unpack_tuple(builder, code.values[1])
        for start in starts:
            code.check(start, 1)
        addresses = [code.address(stored, start, code.values[2]) for start in starts]
        left = builder.sub(builder.extract_value(code.array().shape, 1), code.values[2])
        slots = [cgutils.alloca_once(builder, stored) for _ in addresses]
        with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES))) as (whole, part):
            with whole:
                for address, slot in zip(addresses, slots, strict=True):
                    builder.store(builder.load(address, align=size // 8), slot)
            with part:
                lanes = ir.VectorType(left.type, LANES)(list(range(LANES)))
                mask = builder.icmp_signed("<", lanes, code.splat(left))
                for address, slot in zip(addresses, slots, strict=True):
                    values = address, INT(size // 8), mask, stored(None)
                    builder.store(
                        code.call(f"llvm.masked.load.v8f{size}.p0", stored, *values), slot
                    )
        vectors = [builder.load(slot) for slot in slots]
        return vectors if size == 64 else [builder.fpext(vector, VECTOR) for vector in vectors]

    return emit(Pack(starts.count)(matrix, starts, types.intp), write)


@intrinsic
def prefetch(_: Any, array: Any, positions: Any, offset: Any) -> Any:
    """Ask the cache for the element ``offset`` past each position. Out of bounds is harmless."""

    def write(code: Code) -> None:
        for position in cgutils.unpack_tuple(code.ir, code.values[1]):
            address = code.address(ir.IntType(8), position, code.values[2])
            code.call("llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    return emit(types.none(array, positions, types.intp), write)


@intrinsic
def sums(_: Any, pack: Any) -> Any:
    """A tuple of each vector's sum. Vectors are folded in pairs, which shares the shuffles."""

    def write(code: Code) -> list[Any]:
        parts = code.vectors(0, pack.count)
        span = 1  # how many vectors each part already stands for
        while span < LANES:
            if len(parts) == 1:
                parts = parts * 2
            lanes = [i if i // span % 2 == 0 else i + LANES - span for i in range(LANES)]
            parts = [
                code.ir.fadd(code.pick(a, b, lanes), code.pick(a, b, [i + span for i in lanes]))
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
            span *= 2
        return [code.ir.extract_element(parts[0], INT(i)) for i in range(pack.count)]

    return emit(types.UniTuple(types.float64, pack.count)(pack), write)


@intrinsic
def combine(_: Any, pack: Any, factors: Any, start: Any) -> Any:
    """The vector ``start`` plus each vector of ``pack`` times its factor."""

    def write(code: Code) -> list[Any]:
        [total] = code.vectors(2, 1)
        for a, b in zip(code.vectors(0, pack.count), code.vectors(1, pack.count), strict=True):
            total = code.fma(a, b, total)
        return [total]

    return emit(Pack(1)(pack, factors, start), write)


@intrinsic
def pair_products(_: Any, pack: Any, totals: Any) -> Any:
    """Add the product of each two vectors of ``pack`` to ``totals``: 10, 20, 21, 30, 31, 32."""

    def write(code: Code) -> list[Any]:
        rows, out = code.vectors(0, pack.count), code.vectors(1, totals.count)
        pairs = [(a, b) for i, a in enumerate(rows) for b in rows[:i]]
        out[: len(pairs)] = [code.fma(a, b, out[i]) for i, (a, b) in enumerate(pairs)]
        return out

    return emit(totals(pack, totals), write)
