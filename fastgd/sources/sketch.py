"""Least squares in one pass: any number of rows, reduced to a few with the same objective."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastgd.arrays import Floats

_NOISE = 1e-13  # of a column's size: what rounding in thousands of blocks can add up to


class Sketch(NamedTuple):
    """The triangle of a QR factorisation of the weighted rows ``[1, columns - shift]``.

    Unlike a Gram matrix, it does not square the condition number. The target is one of the columns.
    """

    shift: Floats  # a value of each column, so that large offsets cost no digits
    triangle: Floats

    @classmethod
    def empty(cls) -> "Sketch":
        return cls(np.empty(0), np.zeros((1, 1)))

    def widened(self, shift: Floats) -> "Sketch":
        """Add columns, in which every row so far has the values ``shift``."""
        return Sketch(np.append(self.shift, shift), np.pad(self.triangle, (0, len(shift))))

    def plus(self, parts: list[Floats], shares: Floats | None) -> "Sketch":
        """Add rows, whose columns are those of ``parts`` side by side."""
        size = len(self.triangle)
        step = max(2**16 // size, 256)  # within the cache
        for start in range(0, len(parts[0]), step):
            rows = slice(start, start + step)
            block = np.ones((len(parts[0][rows]), size), order="F")
            np.concatenate([part[rows] for part in parts], axis=1, out=block[:, 1:])
            block[:, 1:] -= self.shift
            if shares is not None:
                block *= np.sqrt(shares[rows, None])
            self = self.plus_root(block)
        return self

    def plus_root(self, rows: Floats) -> "Sketch":
        """Add rows that are already weighted and shifted, and have their first column."""
        size = len(self.triangle)
        panel = min(8 + size // 32, size)
        return self._replace(triangle=lapack.dtpqrt(0, panel, self.triangle, rows, False, True)[0])

    def centred(self) -> "Sketch":
        """Return the same sketch with the means as its shift, which then gives no row away."""
        shift, triangle = (
            self.shift + self.triangle[0, 1:] / self.triangle[0, 0],
            self.triangle.copy(),
        )
        triangle[0, 1:] -= (shift - self.shift) * triangle[0, 0]
        return Sketch(shift, triangle)

    def rows(
        self, features: Floats | None = None, offset: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """Return an X and a y with the means and covariances of all the rows so far.

        The target is the first column. The features are the other columns, or else
        ``(columns - shift) @ features + offset``.
        """
        scaled = (
            self.triangle[:, 1:] / self.triangle[0, 0]
        )  # the means, then a root of the covariance
        if features is None:
            X, offset = scaled[:, 1:].copy(), self.shift[1:]
        else:
            X = scaled @ features
        # Make nearly exact relations between columns exact, or the solver would fit the rounding.
        sizes = np.linalg.norm(X, axis=0) + 1e-300
        _, values, vectors = np.linalg.svd(X[1:] / sizes, full_matrices=False)
        flat = vectors[values < _NOISE]
        X[1:] -= (X[1:] / sizes) @ flat.T @ flat * sizes
        table = np.column_stack([X, scaled[:, 0]])
        mean, spread = (
            table[0] + np.append(offset, self.shift[0]),
            table[1:] * np.sqrt(len(table) - 1),
        )
        both = np.vstack([mean + spread, mean - spread])
        return both[:, :-1].copy(), both[:, -1].copy()
