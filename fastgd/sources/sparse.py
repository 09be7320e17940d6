"""Sparse rows in memory. They are never made dense."""

from typing import Any, Self

import numpy as np

from fastgd.arrays import Array, Floats, is_sparse
from fastgd.kernels import sparse_products
from fastgd.kernels.rows import Csr
from fastgd.sources.layout import read_only
from fastgd.sources.memory import Memory

_ENTRY_WORK = 8  # a non-zero costs as much as this many dense entries


class SparseMemory(Memory):
    """A canonical SciPy CSR array.

    A column with zeros has a mean of at most √rows standard deviations, which the metric's lazy
    centring handles without loss. So only a column without zeros can need centring here, and that
    leaves the pattern as it is.
    """

    is_sparse = True
    gram_kernel = staticmethod(sparse_products.gram)
    moments_kernel = staticmethod(sparse_products.moments)
    exact_kernel = staticmethod(sparse_products.exact_gradient)

    def _store(self, X: Any) -> tuple[Any, int, float]:
        indices = (
            X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices.astype(np.uint32)
        )
        parts = X.data, indices, X.indptr.astype(np.int64, copy=False)
        data, indices, indptr = (read_only(np.ascontiguousarray(part)) for part in parts)
        return Csr(data, indices, indptr, X.shape), 1, _ENTRY_WORK * X.nnz / X.shape[0] + 20

    def hessian_work(self, outputs: int) -> float:
        entries = self.row_work / _ENTRY_WORK
        return outputs * (outputs + 1) / 2 * (3 * entries**2 + 20)

    def centred(self, centre: Floats) -> Self:
        """Subtract ``centre``, which is 0 for columns with zeros, from a copy of the data."""
        if np.array_equal(centre, self.centre):
            return self
        data = self.stored.data - centre[self.stored.indices]
        other = super().centred(centre)._with(X=self.stored._replace(data=read_only(data)))
        X = self.matrix
        other.matrix = type(X)((data, X.indices, X.indptr), X.shape)
        return other

    def with_columns(self, chosen: Array) -> Self:
        X = self.matrix
        X = type(X)((self.stored.data, X.indices, X.indptr), X.shape)[:, chosen]
        narrow = type(self)(X, self.rows.targets, self.shares, self.intercept, self.threads)
        return narrow.centred(self.centre[chosen])

    def row_basis(self) -> tuple[Any, Any]:
        """The basis is an operator, made from the rows' inner products. No dense X appears."""
        from scipy.sparse.linalg import aslinearoperator

        rows = self.values(slice(None))
        values, vectors = np.linalg.eigh((rows @ rows.T).toarray())
        kept = values > 1e-13 * values[-1]
        sizes, vectors = np.sqrt(values[kept]), vectors[:, kept]
        basis = aslinearoperator(rows.T) @ aslinearoperator(vectors / sizes)
        shares = self._shares_at()
        narrow = np.ascontiguousarray(vectors * sizes)
        return basis, Memory(
            narrow, self._of(self.rows.targets), shares, self.intercept, self.threads
        )

    def values(self, positions: slice) -> Any:
        return self._of(self.matrix, positions).astype(np.float64)

    def typical_centre(self) -> Floats:
        centre, rows = np.zeros(self.columns), self.spread(15)
        full = np.flatnonzero(np.bincount(rows.indices, minlength=self.columns) == rows.shape[0])
        values = np.sort(rows[:, full].toarray(), axis=0)
        medians = values[len(values) // 2]
        offset = np.abs(medians) > 100 * np.median(np.abs(values - medians), axis=0)
        if offset.any():
            counts = np.diff(self.matrix[:, full[offset]].tocsc().indptr)
            centre[full[offset]] = medians[offset] * (counts == self.matrix.shape[0])
        return centre

    def ordinary_sizes(self) -> Floats:
        rows, sizes = self.spread(200), np.full(self.columns, np.inf)
        np.minimum.at(sizes, rows.indices, np.where(rows.data, np.abs(rows.data), np.inf))
        return np.where(sizes < np.inf, sizes, 0.0)


def in_memory(
    X: Any, targets: Floats, shares: Floats | None, intercept: bool, threads: int
) -> Memory:
    return (SparseMemory if is_sparse(X) else Memory)(X, targets, shares, intercept, threads)
