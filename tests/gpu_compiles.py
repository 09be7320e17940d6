"""Compile every GPU kernel to PTX. That needs the extra "gpu", but no card."""

from types import SimpleNamespace

import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from fastgd import losses, updates
from fastgd.gpu import kernels
from fastgd.kernels.steps import State

H100 = 9, 0
dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=H100)


def array(dimensions, dtype=np.float64):
    return np.zeros((2,) * dimensions, dtype)


def compiles(kernel, *arguments):
    ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(map(typeof, arguments)), cc=H100)
    assert ".entry" in ptx


vector, matrix, indices = array(1), array(2), array(1, np.int64)
scratch = kernels.Scratch(array(2, np.int64), array(3), array(3))
state = State(*[matrix] * 5, vector, vector, indices, indices, array(1, np.uint32))
walk = kernels.Walk(0, 1, 1, 0, 0.1, matrix, array(3), matrix)
smooth = [losses.Squared(), losses.Logistic(), losses.Poisson(), losses.Huber(1.0)]
smooth += [losses.SquaredHinge(), losses.Hinge().smoothed(1.0), losses.Softmax(3)]
rules = [*updates.NAMED.values(), updates.Pulled()] * 2

for number, loss in enumerate([*smooth, losses.Hinge(), losses.Quantile(0.5)]):
    rows = kernels.Rows(array(2, "fd"[number % 2]), vector, vector, vector, indices)
    kind, rule = type(loss), rules[number]
    if kind is not losses.Softmax:
        compiles(kernels.narrow_pass(kind, [1, 38, 512][number % 3]), rows, 5, loss, matrix, matrix)
    compiles(kernels.wide_pass(kind, 32), rows, 5, loss, matrix, scratch)
    compiles(kernels.batch_steps(kind, type(rule), 8), rows, loss, rule, state, walk, scratch)
    if number < len(smooth):
        compiles(kernels.row_curvatures(kind, 8), rows, 5, loss, matrix, 0.1, scratch, matrix)
