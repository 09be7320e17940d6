"""``exp`` and ``log`` without calls or branches, so that a loop over a loss is vectorised.

Both are good to two units in the last place.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from fastgd import elementary
from fastgd.kernels.compiling import operation
from fastgd.kernels.packs import fma

_LN2 = math.log(2.0)
_LN2_REST = 2.3190468138462996e-17  # log(2) minus its nearest double
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_TAYLOR = tuple(1.0 / math.factorial(n) for n in range(14))


@intrinsic
def _reinterpret(_: Any, number: Any) -> Any:
    """A double's bits as an integer, or the reverse."""
    result = types.int64 if number == types.float64 else types.float64

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(number), generate


def _exp(x: float) -> float:
    """Split off a power of two, and sum the series of the rest in Estrin's shallow order."""
    shifted = fma(x, 1.0 / _LN2, _ROUNDER)
    power = _ROUNDER - shifted
    r = fma(power, _LN2_REST, fma(power, _LN2, x))
    r2 = r * r
    r4 = r2 * r2
    c = _TAYLOR
    low = fma(r2, fma(r, c[3], c[2]), r)
    middle = fma(r2, fma(r, c[7], c[6]), fma(r, c[5], c[4]))
    high = fma(r4, fma(r, c[13], c[12]), fma(r2, fma(r, c[11], c[10]), fma(r, c[9], c[8])))
    scale = _reinterpret((_reinterpret(shifted) + 1023) << 52)
    result = fma(fma(r4 * r4, high, fma(r4, middle, low)), scale, scale)
    return 0.0 if x < -708.0 else math.inf if x > 709.0 else result


def _log(x: float, small: float) -> float:
    """Split off a power of two, and sum the series of 2 atanh((m - 1) / (m + 1)) for the rest."""
    total = x + small
    bits = _reinterpret(total)
    power = (bits - _ROOT_HALF_BITS) >> 52
    rest = _reinterpret(bits - (power << 52))
    s = (rest - 1.0) / (rest + 1.0)
    series = 0.0
    for odd in range(21, 1, -2):
        series = fma(series, s * s, 2.0 / odd)
    rounded_away = (small - (total - x)) / total
    return fma(float(power), _LN2, fma(s * s * s, series, 2.0 * s) + rounded_away)


operation(elementary.exp, lambda *_: _exp)
operation(elementary.log, lambda *_: _log)
