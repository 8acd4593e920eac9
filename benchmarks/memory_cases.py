"""The inputs of `benchmarks.memory`. A new kind of input, model or encoder gets a line in CASES."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from querypick.client import Complete, Find
from querypick.common.images import Shrunk
from querypick.strategies import STRATEGIES

Rng = np.random.Generator

LATIN = "etaoinshrdlucmfwypvbgk"
CYRILLIC = "".join(map(chr, range(0x430, 0x450)))
DEVANAGARI = "".join(map(chr, range(0x915, 0x93A)))
HAN = "".join(map(chr, range(0x4E00, 0x5A00)))


@dataclass(frozen=True)
class Case:
    """A call on `rows` unlabeled rows. With a `suffix`, it is the command on a file of that kind."""

    rows: int
    features: Callable[[int, Rng], Any] | None
    options: dict[str, Any] = field(default_factory=dict)
    labeled: int = 200
    classes: int = 5
    members: int | None = None  # 0 sends one model's outputs
    suffix: str = ""
    reviews: bool = False  # all rows are labeled, and the call is `review`
    items: int = 0  # the mean number in a row
    has_costs: bool = False

    def arguments(self, rows: int) -> dict[str, Any]:
        if self.reviews:
            sent = replace(self, reviews=False, labeled=rows).arguments(rows)
            sent.pop("unlabeled", None)
            return sent | {"labels": self._labels(rows)}
        rng, labeled = np.random.default_rng(0), min(self.labeled, rows)
        arguments = dict(self.options)
        if not self._has_values:
            arguments["classes"] = [f"class {code}" for code in range(self.classes)]
        if self.features:
            both = self.features(rows + labeled, rng)
            arguments |= {"unlabeled": both[:rows], "labeled": both[rows:], "labels": self._labels(labeled)}
        if self.has_costs:
            arguments["costs"] = rng.integers(1, 20, rows)
        return arguments | self._model(rows, rng)

    @property
    def _has_values(self) -> bool:
        return self.options.get("task") == "regression"

    def _model(self, rows: int, rng: Rng) -> dict[str, Any]:
        """The caller's."""

        def shares(*shape: int) -> Any:
            drawn = rng.random((*shape, self.classes), np.float32)
            return drawn / drawn.sum(axis=-1, keepdims=True)

        if self.items:
            ends = rng.poisson(self.items, rows).cumsum()
            return {"item_probabilities": np.split(shares(ends[-1]), ends[:-1])}
        if self.members is None:
            return {}
        if self._has_values and self.members:
            return {"member_values": rng.random((rows, self.members), np.float32)}
        if self._has_values:
            return {"model_values": rng.random(rows), "model_spread": rng.random(rows)}
        if self.members:
            return {"member_probabilities": shares(rows, self.members)}
        return {"probabilities": shares(rows)}

    def _labels(self, rows: int) -> list[Any]:
        if self._has_values:
            return np.random.default_rng(1).lognormal(size=rows).tolist()
        names = [f"class {row % self.classes}" for row in range(rows + 1)]
        if self.options.get("task") == "multilabel":
            return [names[row : row + row % 3] for row in range(rows)]
        return names[:rows]

    def save(self, arguments: dict[str, Any], path: Path) -> None:
        table = pd.concat([arguments["labeled"].assign(label=arguments["labels"]), arguments["unlabeled"]])
        if self.suffix == ".parquet":
            table.to_parquet(path, compression="zstd", index=False)
        elif self.suffix == ".xlsx":
            table.to_excel(path, index=False, engine="xlsxwriter")
        else:
            table.to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 1})


def dense(rows: int, rng: Rng, columns: int = 64, dtype: type = np.float32) -> Any:
    return rng.standard_normal((rows, columns), np.float32).astype(dtype, copy=False)


def hashed(rows: int, rng: Rng, columns: int = 2**20, stored: int = 40) -> Any:
    """Counts of words whose frequencies fall as real ones do."""
    words = (float(columns) ** rng.random(rows * stored)).astype(np.int64) * 7919 % columns
    cells = (np.repeat(np.arange(rows), stored), words)
    return sparse.csr_array((np.ones(len(words), np.float32), cells), (rows, columns))


def numbers(rows: int, rng: Rng, columns: int = 30) -> pd.DataFrame:
    table = pd.DataFrame(rng.lognormal(size=(rows, columns))).add_prefix("x")
    return table.mask(rng.random(table.shape) < 0.02)


def categories(rows: int, rng: Rng, levels: tuple[int, ...] = (3, 8), columns: int = 8) -> pd.DataFrame:
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    for column, count in enumerate(levels):
        names = np.array([f"level{level}" for level in range(count)], object)
        table[f"kind{column}"] = names[rng.integers(count, size=rows)]
    return table


def dates(rows: int, rng: Rng) -> pd.DataFrame:
    seen = pd.to_datetime(rng.integers(16 * 10**8, 17 * 10**8, rows), unit="s")
    compact = seen.year * 10_000 + seen.month * 100 + seen.day
    return pd.DataFrame({"seen": seen, "day": seen.normalize(), "compact": compact})


def identified(rows: int, rng: Rng) -> pd.DataFrame:
    prices = [f"${price:,.2f}" for price in rng.lognormal(6, size=rows)]
    return categories(rows, rng, columns=2).assign(id=[f"row-{row}" for row in range(rows)], price=prices)


def texts(
    rows: int, rng: Rng, words: int = 10, letters: str = LATIN, distinct: int | None = None, end: str = ""
) -> pd.DataFrame:
    gap, lengths = ("", (1, 4)) if letters == HAN else (" ", (2, 9))
    spelled = rng.choice(list(letters), (20_000, 8)).view("U8").ravel().tolist()
    vocabulary = np.array(
        [word[:n] for word, n in zip(spelled, rng.integers(*lengths, 20_000), strict=True)], object
    )
    count = min(distinct or rows, rows)
    drawn = vocabulary[(20_000 ** rng.random((count, words))).astype(int) - 1]
    written = np.array([gap.join(text) + end for text in drawn], object)
    return pd.DataFrame({"text": pd.Series(written[np.arange(rows) % count], dtype=object)})


def tickets(rows: int, rng: Rng) -> pd.DataFrame:
    notes = texts(rows, rng, 4)["text"].mask(rng.random(rows) < 0.3)
    return categories(rows, rng).assign(subject=texts(rows, rng, 5)["text"], note=notes)


def images(rows: int, rng: Rng, size: tuple[int, int] = (224, 224), mode: str = "RGB") -> np.ndarray:
    """Files that are sent as they are, as a client in another language may send them."""

    def file() -> Shrunk:
        blotches = Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8))
        saved = io.BytesIO()
        blotches.convert(mode).resize(size).save(saved, "JPEG" if mode == "RGB" else "PNG", compress_level=1)
        return Shrunk(saved.getvalue())

    return np.fromiter((file() for _ in range(rows)), object)


def with_photos(rows: int, rng: Rng) -> np.ndarray:
    """One row in 25 is a large image with transparency, the costliest kind to decode."""
    files = images(rows, rng, (32, 32))
    files[::25] = images(len(files[::25]), rng, (3_000, 2_000), "LA")
    return files


VALUES = {"task": "regression"}
passages = partial(texts, words=800, distinct=100)

CASES = {
    "float32": Case(20_000, partial(dense, columns=384)),
    "float64": Case(20_000, partial(dense, columns=128, dtype=np.float64)),
    "float16": Case(20_000, partial(dense, columns=128, dtype=np.float16)),
    "narrow": Case(100_000, partial(dense, columns=8)),
    "wide": Case(500, partial(dense, columns=4096)),
    "many-labels": Case(10_000, dense, labeled=10_000),
    "many-classes": Case(10_000, dense, labeled=1_000, classes=200),
    "large-batch": Case(10_000, dense, {"batch_size": 1_000}),
    "pool-scores": Case(2_000, dense, {"score_pool": True, "signals": True}),
    "no-labels": Case(10_000, dense, {"strategy": "margin"}, labeled=0),
    "auto-few-rows": Case(300, dense, {"strategy": "margin"}, labeled=100),
    "auto-2048-labels": Case(5_000, dense, {"strategy": "margin"}, labeled=2_048),
    "auto-1000-classes": Case(5_000, dense, {"strategy": "margin"}, labeled=5_000, classes=1_000),
    "goal": Case(20_000, partial(dense, columns=384), {"goal": Complete()}),
    "goal-probabilities": Case(200_000, None, {"goal": Complete()}, classes=10, members=0),
    "logistic": Case(20_000, dense, {"classifier": "logistic"}),
    "svm": Case(20_000, dense, {"classifier": "svm"}),
    "forest": Case(10_000, dense, {"classifier": "forest"}, labeled=1_000, classes=20),
    "probabilities": Case(200_000, None, {"strategy": "margin"}, classes=10, members=0),
    "probabilities-2": Case(500_000, None, {"strategy": "entropy"}, classes=2, members=0),
    "probabilities-1000": Case(5_000, None, {"strategy": "margin"}, classes=1_000, members=0),
    "members": Case(20_000, None, {"strategy": "bald"}, classes=10, members=20),
    "sparse": Case(10_000, hashed, labeled=500),
    "sparse-margin": Case(20_000, hashed, {"strategy": "margin"}, members=0),
    "sparse-filled": Case(10_000, partial(hashed, columns=100, stored=60)),
    "table-numbers": Case(20_000, numbers),
    "table-wide": Case(1_000, partial(numbers, columns=1_000)),
    "table-categories": Case(25_000, categories),
    "table-many-levels": Case(10_000, partial(categories, levels=(20, 50, 200, 1_000) * 2)),
    "table-dates": Case(10_000, dates),
    "table-identifiers": Case(20_000, identified),
    "table-texts": Case(1_000, tickets),
    "text-short": Case(3_000, texts),
    "text-cyrillic": Case(500, partial(texts, words=30, letters=CYRILLIC)),
    "text-devanagari": Case(500, partial(texts, words=30, letters=DEVANAGARI)),
    "text-han": Case(1_000, partial(texts, words=50, letters=HAN)),
    "text-long": Case(100, partial(texts, words=800), labeled=20),
    "text-long-emoji": Case(100, partial(texts, words=8_000, end="\N{GRINNING FACE}\n"), labeled=20),
    "text-repeated": Case(3_000, passages, labeled=20),
    "images": Case(100, images, labeled=20),
    "images-large": Case(50, with_photos, labeled=20),
    "find": Case(20_000, dense, {"goal": Find("class 0"), "classifier": "logistic"}, labeled=1_500),
    "find-texts": Case(1_000, partial(texts, words=200, distinct=300), {"goal": Find("class 0")}),
    "tags": Case(20_000, dense, {"task": "multilabel"}, classes=28),
    "tags-many": Case(10_000, dense, {"task": "multilabel"}, labeled=1000, classes=1000),
    "tags-probabilities": Case(20_000, None, {"task": "multilabel"}, classes=300, members=0),
    "tags-review": Case(3_000, dense, {"task": "multilabel"}, classes=200, reviews=True),
    "tags-goal": Case(20_000, dense, {"task": "multilabel", "goal": Complete()}, classes=100),
    "tags-members": Case(10_000, None, {"task": "multilabel", "strategy": "bald"}, classes=30, members=10),
    "values": Case(20_000, dense, VALUES),
    "values-many-labels": Case(5_000, dense, VALUES, labeled=3_000),
    "values-sparse": Case(10_000, hashed, VALUES, labeled=500),
    "values-goal": Case(20_000, dense, VALUES | {"goal": Complete(tolerance=1)}),
    "values-spread": Case(200_000, None, VALUES, members=0),
    "values-spread-features": Case(20_000, dense, VALUES, members=0),
    "values-members": Case(50_000, None, VALUES | {"strategy": "committee"}, members=50),
    "values-review": Case(1_500, dense, VALUES, reviews=True),
    "items": Case(20_000, None, classes=9, items=20),
    "items-wide": Case(2_000, None, {"strategy": "entropy"}, classes=200, items=10),
    "items-features": Case(20_000, dense, classes=2, items=10),
    "budget": Case(20_000, dense, {"budget": 300}, has_costs=True),
    "budget-probabilities": Case(200_000, None, {"budget": 3_000}, members=0, has_costs=True),
    "budget-items": Case(20_000, None, {"budget": 3_000}, classes=9, items=20, has_costs=True),
    "review": Case(5_000, dense, reviews=True),
    "review-sparse": Case(2_000, hashed, reviews=True),
    "review-probabilities": Case(10_000, None, classes=100, members=0, reviews=True),
    "file-parquet": Case(20_000, categories, suffix=".parquet"),
    "file-parquet-repeated": Case(3_000, passages, labeled=20, suffix=".parquet"),
    "file-xlsx-repeated": Case(1_000, passages, labeled=20, suffix=".xlsx"),
    "file-parquet-emoji": Case(
        500, partial(passages, end="\N{GRINNING FACE}"), labeled=20, suffix=".parquet"
    ),
    "file-csv-gz": Case(10_000, categories, suffix=".csv.gz"),
    **{f"strategy-{name}": Case(3_000, dense, {"strategy": name}) for name in STRATEGIES},
}
