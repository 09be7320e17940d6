"""Check and time the GPU in one run, beside PyTorch: python -m benchmarks.gpu"""

import os
import subprocess
import sys

import torch

import fastgd

from .report import heading, row
from .timing import seconds, show


def timed(run):
    def finished():
        run()
        torch.cuda.synchronize()

    finished()
    return seconds(finished, 0.5)


def table(rows, columns, correlation=0.0):
    generator = torch.Generator("cuda").manual_seed(0)
    options = {"device": "cuda", "generator": generator}
    X = torch.randn(rows, columns, **options).add_(correlation * torch.randn(rows, 1, **options))
    scores = X @ torch.randn(columns, **options) / columns**0.5
    return X, scores + torch.randn(rows, **options)


def per_epoch(X, y, **keywords):
    """Return what one more epoch costs, without the checks that a fit makes once."""
    few, many = (
        timed(lambda n=n: fastgd.fit(X, y, learning_rate=1e-3, tol=None, max_epochs=n, **keywords))
        for n in (2, 12)
    )
    return (many - few) / 10


def full_batch(rows, columns):
    """Huber, because squared loss reads the rows only once for all epochs."""
    X, y = table(rows, columns)
    w = torch.zeros(columns, device="cuda")
    read, theirs = timed(X.sum), timed(lambda: X.T @ (X @ w - y).clamp(-1, 1))
    ours = per_epoch(X, y, solver="batch", loss=fastgd.Huber(1.0))
    row(f"{rows}×{columns}", show(ours), f"{read / ours:.0%}", f"{read / theirs:.0%}")


def mini_batch(size):
    X, y = table(2**22, 38)
    w, chosen = torch.zeros(38, device="cuda"), torch.randperm(len(X), device="cuda")[: 100 * size]

    def hundred_steps():
        for batch in chosen.view(100, size):
            x = X[batch]
            w.addmv_(x.T, x @ w - y[batch], alpha=-1e-3 / size)

    eager, graph = timed(hundred_steps) / 100, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        hundred_steps()
    replayed = timed(graph.replay) / 100
    ours = per_epoch(X, y, solver="minibatch", batch_size=size) * size / len(X)
    row(str(size), f"{ours * 1e6:.1f} µs", f"{eager / ours:.1f}×", f"{replayed / ours:.1f}×")


def logistic():
    X, y = table(16_000_000, 128, correlation=2.0)
    y = (y > 0).float()
    best = fastgd.fit(X, y, loss="logistic", tol=1e-10).objective

    def lbfgs(iterations):
        w = torch.zeros(129, device="cuda", requires_grad=True)
        options = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
        optimiser = torch.optim.LBFGS([w], max_iter=iterations, **options)

        def objective():
            optimiser.zero_grad()
            scores = (X @ w[1:] + w[0]).double()
            value = torch.nn.functional.binary_cross_entropy_with_logits(scores, y.double())
            value.backward()
            return value

        optimiser.step(objective)
        return objective().item()

    needed = next((n for n in range(5, 300, 5) if lbfgs(n) <= best * (1 + 1e-6)), 0)
    ours, theirs = (
        timed(lambda: fastgd.fit(X, y, loss="logistic")),
        timed(lambda: lbfgs(needed or 300)),
    )
    row(
        "16M×128",
        show(ours),
        f"{theirs / ours:.1f}×, at {needed} iterations" if needed else "it never got there",
    )


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("There is no GPU.")
    tests = [sys.executable, "-m", "pytest", "-q", "-rs", "tests/test_gpu.py"]
    if subprocess.run(tests, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}).returncode:
        sys.exit("The tests failed or could not run, so nothing was timed.")
    print(torch.cuda.get_device_name())
    heading("full batch, float32", "an epoch", "of the read rate", "PyTorch's")
    for shape in ((40_000_000, 38), (16_000_000, 128), (4_000_000, 512)):
        full_batch(*shape)
    heading("mini-batch", "a step", "vs eager PyTorch", "vs a CUDA graph")
    for size in (256, 4096):
        mini_batch(size)
    heading("logistic to 1e-6", "fastgd", "vs PyTorch's L-BFGS")
    logistic()
