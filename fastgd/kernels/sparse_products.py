"""The sums of ``products`` and ``compensated``, over the non-zeros of sparse rows."""

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.compensated import add_product, centre_gradient, residual
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.products import Panel
from fastgd.kernels.rows import Rows, Tile, has_intercept, row_at
from fastgd.kernels.sparse import entries


@helper
def _add_to(out: Floats, line: int, a: int, b: int, value: float) -> None:
    out[line, a >> 3, b >> 3, a & 7, b & 7] += value


@kernel
def gram(
    rows: Rows, start: int, stop: int, factors: Floats, tile: Tile, panel: Panel, out: Floats
) -> None:
    data, indices, one, target = rows.X.data, rows.X.indices, rows.X.shape[1], panel.target_column
    for line in range(len(out)):
        for position in range(start, stop):
            row, factor = (
                row_at(rows, position),
                factors[line, position - start] if len(factors) else 1.0,
            )
            if factor == 0.0:
                continue
            y = rows.targets[row]
            for k in entries(rows, row):
                scaled = factor * data[k]
                for earlier in range(np.uint64(rows.X.indptr[row]), k + np.uint64(1)):
                    _add_to(out, line, indices[k], indices[earlier], scaled * data[earlier])
                if has_intercept(rows):
                    _add_to(out, line, one, indices[k], scaled)
                if target >= 0:
                    _add_to(out, line, target, indices[k], scaled * y)
            if has_intercept(rows):
                _add_to(out, line, one, one, factor)
            if has_intercept(rows) and target >= 0:
                _add_to(out, line, target, one, factor * y)
            if target >= 0:
                _add_to(out, line, target, target, factor * y * y)


@kernel
def moments(rows: Rows, start: int, stop: int, factors: Floats, tile: Tile, out: Floats) -> None:
    data, indices = rows.X.data, rows.X.indices
    for line in range(len(factors)):
        sums, squares, total = out[0, line], out[1, line], 0.0
        for position in range(start, stop):
            factor = factors[line, position - start]
            total += factor
            for k in entries(rows, row_at(rows, position)):
                sums[indices[k]] += factor * data[k]
                squares[indices[k]] += factor * data[k] * data[k]
        if has_intercept(rows):
            sums[rows.X.shape[1]] = squares[rows.X.shape[1]] = total


@kernel
def exact_gradient(
    rows: Rows, start: int, stop: int, weights: Floats, ones: Floats, tile: Tile, out: Floats
) -> float:
    data, indices, one, squares = rows.X.data, rows.X.indices, rows.X.shape[1], 0.0
    for position in range(start, stop):
        row = row_at(rows, position)
        high, low = weights[0, one] if has_intercept(rows) else 0.0, 0.0
        for k in entries(rows, row):
            high, low = add_product(high, low, np.float64(data[k]), weights[0, indices[k]])
        share = rows.shares[row] if len(rows.shares) else 1.0
        high, low, square = residual(high, low, rows.targets[row], share)
        squares += square
        for k in entries(rows, row):
            j, x = indices[k], np.float64(data[k])
            out[0, j], out[1, j] = add_product(out[0, j], out[1, j] + x * low, x, high)
        if has_intercept(rows):
            out[0, one], out[1, one] = add_product(out[0, one], out[1, one] + low, 1.0, high)
    centre_gradient(rows, out)
    return squares
