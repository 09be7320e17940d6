"""The type of a pack, and the means by which ``packs`` writes LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 8
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
INT = ir.IntType(32)


class Pack(types.Type):
    """Numba's type for a pack of ``count`` vectors."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Pack{count}")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        super().__init__(manager, pack, ir.ArrayType(VECTOR, pack.count))


class Code:
    """Writes the LLVM instructions for one call of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir, self.types, self.values = context, builder, signature.args, values

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), values)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        return self.call("llvm.fma.v8f64", VECTOR, a, b, c)

    def pick(self, a: Any, b: Any, lanes: Any) -> Any:
        return self.ir.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(list(lanes)))

    def splat(self, number: Any) -> Any:
        first = self.ir.insert_element(ir.VectorType(number.type, LANES)(None), number, INT(0))
        return self.pick(first, first, [0] * LANES)

    def vectors(self, argument: int, count: int) -> list[Any]:
        """Return an argument as ``count`` vectors, broadcast as needed."""
        kind, value = self.types[argument], self.values[argument]
        parts = [value] if kind == types.float64 else cgutils.unpack_tuple(self.ir, value)
        parts = parts if isinstance(kind, Pack) else [self.splat(part) for part in parts]
        return parts * (count // len(parts))

    def array(self) -> Any:
        return self.context.make_array(self.types[0])(self.context, self.ir, self.values[0])

    def check(self, position: Any, count: int) -> None:
        """With Numba's bounds checks on, test that ``count`` elements are in the array."""
        if config.BOUNDSCHECK:
            last = self.ir.add(position, position.type(count - 1))
            for end in (position, last):
                outside = self.ir.icmp_unsigned(">=", end, self.array().nitems)
                with self.ir.if_then(outside, likely=False):
                    self.context.call_conv.return_user_exc(self.ir, IndexError, ("out of bounds",))

    def address(self, kind: Any, *offsets: Any) -> Any:
        """Point into the first argument. Offsets are added in turn, so loops can hoist one."""
        pointer = self.array().data
        for offset in offsets:
            pointer = self.ir.gep(pointer, [offset])
        return self.ir.bitcast(pointer, kind.as_pointer())


def emit(signature: Any, write: Callable[[Code], Any]) -> tuple[Any, Any]:
    """Make an intrinsic's result from a function that returns a list of values, or nothing."""

    def generate(context: Any, builder: Any, actual: Any, values: Any) -> Any:
        parts = write(Code(context, builder, actual, values))
        return cgutils.pack_array(builder, parts) if parts else context.get_dummy_value()

    return signature, generate


def lanewise(write: Callable[..., Any], *operands: Any) -> tuple[Any, Any]:
    count = max(getattr(operand, "count", 1) for operand in operands)

    def each(code: Code) -> list[Any]:
        columns = [code.vectors(argument, count) for argument in range(len(operands))]
        return [write(code, *vectors) for vectors in zip(*columns, strict=True)]

    return emit(Pack(count)(*operands), each)
