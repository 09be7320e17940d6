"""A robust loss of your own, which is not convex, fitted from several starts.

    python examples/robust.py

Two thirds of the points lie on y = 2x and the rest on y = -3x. Cauchy's loss ignores whichever
group is far away, so it has a local minimum at each line, and no fit can claim the lowest.
"""

import math
import warnings

import numpy as np

import fastgd

CAUCHY = fastgd.Loss(
    value=lambda prediction, target: math.log1p((prediction - target) ** 2),
    derivative=lambda prediction, target: (
        2 * (prediction - target) / (1 + (prediction - target) ** 2)
    ),
)


def main():
    random = np.random.default_rng(0)
    X = random.uniform(-10, 10, (300, 1))
    y = np.where(np.arange(300) % 3, 2, -3) * X[:, 0] + 0.3 * random.normal(size=300)
    print(f"Least squares finds the slope {fastgd.fit(X, y).coef[0]:.2f}.\n")
    print("start   slope    loss  status")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fastgd.ConvergenceWarning)
        for start in (-3.2, -2.8, 0.0, 5.0):
            model = fastgd.fit(X, y, loss=CAUCHY, init=[start])
            print(f"{start:5}{model.coef[0]:8.2f}{model.objective:8.3f}  {model.status}")
    print(f"\n{caught[-1].message}")


if __name__ == "__main__":
    main()
