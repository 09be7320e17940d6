"""``rolled``: a ``range`` that the compiler leaves alone.

LLVM unrolls short SIMD loops and gives every address a counter of its own, which spills registers
and doubles their time. Passing the index through empty inline assembly hides it from both passes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model


class _Rolled(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("rolled", types.intp)


@register_model(_Rolled)
class _RolledModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Rolled) -> None:
        index = types.EphemeralPointer(types.intp)
        super().__init__(manager, kind, [("at", index), ("stop", types.intp), ("step", types.intp)])


@intrinsic
def rolled(_: Any, stop: Any, step: Any) -> Any:
    """Iterate like ``range(0, stop, step)``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loop = context.make_helper(builder, signature.return_type)
        loop.at = cgutils.alloca_once_value(builder, values[0].type(0))
        loop.stop, loop.step = values
        return loop._getvalue()

    return _Rolled()(types.intp, types.intp), generate


@lower_builtin("iternext", _Rolled)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    loop = context.make_helper(builder, signature.args[0], value=values[0])
    index = builder.load(loop.at)
    result.set_valid(builder.icmp_signed("<", index, loop.stop))
    result.yield_(index)
    identity = ir.FunctionType(index.type, [index.type])
    following = builder.asm(identity, "", "=r,0", [builder.add(index, loop.step)], False)
    following.attributes.add("readnone")
    builder.store(following, loop.at)
