import numpy as np
import pandas as pd


def make_orders():
    """Forty orders, of which every fifth is labeled: 1 if it is small, 2 if it is large."""
    rng = np.random.default_rng(7)
    amounts = rng.uniform(5, 9000, 40).round(2)
    words = ["café table", "red lamp", "oak shelf", "wool rug", "desk, small", "wall clock"]
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in range(7, 47)],
            "amount": amounts,
            "items": rng.integers(1, 9, 40),
            "region": rng.choice(["north", "south", "west"], 40),
            "gift": rng.choice([True, False], 40),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 40), "D"),
            "note": [" and ".join(rng.choice(words, 3)) for _ in range(40)],
            "label": pd.array([None if row % 5 else 1 + (amounts[row] > 4500) for row in range(40)], "Int64"),
        }
    )
