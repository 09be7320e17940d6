"""A small mixed table, and its fit by other means."""

import numpy as np
import pandas as pd


def houses(rows=80, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"H{i:05}" for i in range(rows)],
            "area": random.uniform(30, 3000, rows).round(1),
            "rooms": np.where(random.random(rows) < 0.1, np.nan, random.integers(1, 7, rows)),
            "city": random.choice(["Lyon", "New York", "Köln"], rows),
            "garden": random.random(rows) < 0.5,
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 900, rows), "D"),
        }
    )
    worth = 30 * frame.area + 4000 * (frame.city == "Lyon") - 50_000
    return frame.assign(price=(worth + 20_000 * random.normal(size=rows)).round(2))


def design(frame, fitted=None):
    """Encode ``frame`` with the means and levels of ``fitted``, in fastgd's order."""
    fitted = frame if fitted is None else fitted
    cities = [frame.city == city for city in sorted(set(fitted.city))]
    days = (frame.sold - pd.Timestamp("1970-01-01")).dt.days
    columns = [frame.area, frame.rooms.fillna(fitted.rooms.mean()), *cities, frame.garden, days]
    return np.column_stack(columns).astype(float)


def least_squares(frame, new=None):
    """Return NumPy's predictions for ``new``. The indicators stand in for an intercept."""
    weights = np.linalg.lstsq(design(frame), frame.price)[0]
    return design(frame if new is None else new, frame) @ weights
