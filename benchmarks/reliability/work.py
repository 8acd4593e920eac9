"""Seeded requests, as arguments of `Client.select`."""

from typing import Any

import numpy as np
from scipy import sparse

Arguments = dict[str, Any]


def numbers(rows: int, columns: int, labeled: int, classes: int = 3, **options: Any) -> Arguments:
    rng = np.random.default_rng(0)
    labels = np.arange(labeled + rows) % classes
    features = rng.standard_normal((labeled + rows, columns), np.float32)
    features[:, 0] += labels
    return {
        "unlabeled": features[labeled:],
        "labeled": features[:labeled],
        "labels": labels[:labeled],
        **options,
    }


def counts(rows: int, columns: int, labeled: int, **options: Any) -> Arguments:
    dense = numbers(rows, columns, labeled, **options)
    return dense | {name: sparse.csr_array(dense[name].clip(1) - 1) for name in ("unlabeled", "labeled")}


def texts(rows: int, words: int, labeled: int, **options: Any) -> Arguments:
    """Made-up words, a few of them common and most of them rare."""
    rng = np.random.default_rng(0)
    vocabulary = np.array(["".join(word) for word in rng.choice(list("aeioubdfgklmnprst"), (20_000, 6))])
    lines = [" ".join(line) for line in vocabulary[rng.zipf(1.2, (labeled + rows, words)) % len(vocabulary)]]
    return {
        "unlabeled": lines[labeled:],
        "labeled": lines[:labeled],
        "labels": np.arange(labeled) % 2,
        **options,
    }


def probabilities(rows: int, classes: int, **options: Any) -> Arguments:
    return {"probabilities": np.random.default_rng(0).dirichlet(np.ones(classes), rows), **options}
