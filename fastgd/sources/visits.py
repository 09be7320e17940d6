"""Epochs of steps: the one thing that is not a sum over blocks."""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from fastgd.arrays import Floats, Indices, stacked
from fastgd.kernels import duals, reduced, shuffling
from fastgd.losses import AnyLoss, RoundedKink
from fastgd.sources import threads
from fastgd.sources.layout import aligned, blocked, new_state, new_tile
from fastgd.sources.memory import Memory
from fastgd.sources.parts import Local, Parts
from fastgd.sources.source import Source
from fastgd.sources.views import NO_INDICES
from fastgd.updates import Pulled

_STEP_OVERHEAD = 150  # in matrix entries read, like all work here


class Visits:
    """Visits the rows of a source in batches, in turn or in a fresh random order each epoch."""

    def __init__(self, source: Source, batch: int, seed: int | None) -> None:
        self.source, self.batch = source, min(batch, source.count)
        self.seed = None if self.batch == source.count else seed
        self.steps = -(-source.count // self.batch)
        self.is_on_device = hasattr(source, "take_steps")
        self._blocked: tuple[Any, Floats] = None, np.empty(0)
        self._ahead: tuple[int, Future[Indices]] | None = None

    def work(self, outputs: int) -> float:
        """Return the cost of an epoch."""
        source = self.source
        return 2 * outputs * (source.count * source.row_work + self.steps * _STEP_OVERHEAD)

    def batches(self, epoch: int) -> Iterator[Source]:
        """Yield each batch as a source: for batches so large that threads should share them."""
        if self.steps == 1:
            yield self.source
            return
        for run in self.runs(epoch):
            for start in range(0, run.count, self.batch):
                yield run.stretch(start, min(start + self.batch, run.count))

    def reduced(
        self,
        epoch: int,
        loss: AnyLoss,
        l2: Floats,
        anchor: Floats,
        pull: Floats,
        centre: Floats,
        scale: Floats,
        matrices: list[Floats],
    ) -> Floats:
        """Return how far an epoch with reduced variance moves, in columns minus ``centre``."""
        outputs, width = anchor.shape
        state = new_state(self.source, np.zeros_like(anchor), l2, 0.0)
        state.anchor[:, :width], state.first[:, :width], state.second[:, :width] = (
            anchor,
            pull,
            scale,
        )
        if self.is_on_device:
            self.on_device(epoch).centred(centre).take_steps(
                loss, Pulled(), state, self.batch, 1.0, matrices
            )
            return state.weights[:, :width]
        if self._blocked[0] is not matrices:
            self._blocked = matrices, blocked(matrices, outputs, width) if matrices else np.empty(0)
        stack = self._blocked[1]
        steps: reduced.Scaled | reduced.Preconditioned = reduced.Scaled(self.batch)
        if stack.size:
            steps = reduced.Preconditioned(self.batch, stack, aligned(*state.weights.shape))
        for run in self.runs(epoch):
            rows = run.centred(centre).rows
            tile = new_tile(rows, outputs)
            for start, stop in self.stretches(run, self.work(outputs) + self.steps * stack.size):
                reduced.walk(rows, steps, start, stop, loss, state, tile)
        return state.weights[:, :width]

    def ascend(self, epoch: int, kink: RoundedKink, state: duals.Duals) -> None:
        """Run an epoch of dual coordinate ascent."""
        for run in self.runs(epoch):
            for start, stop in self.stretches(run, self.work(2)):
                duals.ascend(run.rows, start, stop, kink, state, new_tile(run.rows, 1))

    def on_device(self, epoch: int) -> Any:
        """Return a GPU's rows in this epoch's order."""
        source: Any = self.source
        if (seed := self.seed) is None:
            return source
        return source.shuffled(seed, epoch, lambda: _order(source.count, NO_INDICES, seed, epoch))

    def stretches(self, run: Memory, work: float) -> Iterator[tuple[int, int]]:
        """Split a run at batch boundaries, into calls short enough for Ctrl-C."""
        length = self.batch * max(1, int(self.steps * 4 * threads.CALL / work))
        return ((start, min(start + length, run.count)) for start in range(0, run.count, length))

    def runs(self, epoch: int) -> Iterator[Memory]:
        """Yield the rows in this epoch's order. Only the last run may end in a short batch."""
        source = self.source
        if isinstance(source, Parts):
            yield from self._runs_of_parts(source, epoch)
            return
        assert isinstance(source, Memory)
        if self.seed is None:
            yield source
            return
        rows = source.count, source.rows.order
        ready = self._ahead is not None and self._ahead[0] == epoch
        order = (
            self._ahead[1].result() if self._ahead and ready else _order(*rows, self.seed, epoch)
        )
        if source.threads > 1 and 2**16 < len(order) < 2**26:  # another thread prepares the next
            coming = threads.pool(source.threads).submit(_order, *rows, self.seed, epoch + 1)
            self._ahead = epoch + 1, coming
        yield source.in_order(order)

    def _runs_of_parts(self, source: Parts, epoch: int) -> Iterator[Memory]:
        """Shuffle the parts, and then the rows of as many at a time as fit in memory.

        So each run has rows from all over a sorted file (CorgiPile: Xu and others, 2022).
        """
        keeper, view = source.keeper, source.viewer(source.threads)
        assert isinstance(keeper, Local)
        turns, seed = np.arange(len(keeper.loaders)), self.seed
        if seed is not None:
            turns = np.random.default_rng([seed, epoch]).permutation(turns)
        groups = np.array_split(turns, -(-len(turns) // keeper.at_once))
        left: list[Any] = []
        for number, group in enumerate(groups):
            blocks = left + [block for turn in group if (block := keeper.loaders[turn]())]
            if not blocks:
                continue
            block = tuple(
                None if each[0] is None else stacked([*each]) for each in zip(*blocks, strict=True)
            )
            run = view(block)
            assert run
            del blocks
            order = _order(
                run.count,
                run.rows.order,
                None if seed is None else seed + number & 2**63 - 1,
                epoch,
            )
            whole = len(order) - (len(order) % self.batch if number < len(groups) - 1 else 0)
            left = [tuple(None if each is None else each[order[whole:]] for each in block)]
            left *= whole < len(order)
            if whole:
                yield run.in_order(order[:whole])


def _order(count: int, members: Indices, seed: int | None, epoch: int) -> Indices:
    if seed is None:
        return members if len(members) else np.arange(count, dtype=np.uint32)
    order = np.empty(count, np.uint32)
    for start in range(0, len(order), 2**22):
        shuffling.shuffle(order, members, seed, epoch, start, min(start + 2**22, len(order)))
    return order
