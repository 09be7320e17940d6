"""Generated tables, for trying fastgd without a file."""

import numpy as np

from fastgd.arrays import Floats


def steam_like(rows: int = 2888, seed: int = 0) -> tuple[Floats, Floats]:
    """Return 38 correlated sensor readings and a noisy linear target, like the steam-volume table.

    Every seed samples the same plant, so one can train and another test.
    """
    plant, noise = np.random.default_rng(2888), np.random.default_rng(seed)
    mixing = plant.normal(size=(38, 38)) * np.geomspace(1.0, 0.15, 38)[:, None]
    mixing *= 0.85 / np.linalg.norm(mixing, axis=0)
    X = noise.normal(size=(rows, 38)) @ mixing + plant.normal(scale=0.2, size=38)
    return X, X @ plant.normal(scale=0.17, size=38) + noise.normal(scale=0.33, size=rows)


def line(seed: int = 0) -> tuple[Floats, Floats]:
    """Return x = 0..9 as a column, and y = 0.5 x + 1 plus uniform noise from 0 to 1."""
    x = np.arange(10.0)
    return x[:, None], 0.5 * x + 1 + np.random.default_rng(seed).random(10)
