"""The features of any rows of a large table, as they were fitted to a sample of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from querypick.common.choices import ColumnType
from querypick.features.columns.cells import Origin, Strings, gather, level
from querypick.features.columns.reading import ColumnReader, Parsed, Spelling
from querypick.features.encoders.cache import Vectors
from querypick.features.layout import Layout, read_part
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Hashes


@dataclass(frozen=True)
class ReadRows:
    """Rows that are read and checked, which costs far less than their features."""

    count: int
    values: dict[str, Floats] = field(default_factory=dict)
    texts: dict[str, Strings] = field(default_factory=dict)

    def hashes(self) -> Hashes:
        """Equal for rows whose cells are read alike."""
        hashes, run = np.zeros(self.count, np.uint64), Run(threads=1)
        for values in self.values.values():
            numbers = np.nan_to_num(values.astype(np.float64), nan=np.inf) + 0.0
            hashes = run.lottery(hashes ^ numbers.view(np.uint64), "cell")
        for cells in self.texts.values():
            texts = np.array([*map(level, read_part(cells)), ""], object)
            hashes = run.lottery(hashes ^ pd.util.hash_array(texts, categorize=False)[cells.codes], "cell")
        return hashes


@dataclass(frozen=True)
class FittedFeatures:
    """A row's features depend on its own cells alone. This holds no model, and cloudpickle can send it."""

    columns: Mapping[str, tuple[ColumnType, Spelling]]  # those that give features
    layout: Layout

    @classmethod
    def of(cls, parsed: Mapping[str, Parsed], layout: Layout) -> "FittedFeatures":
        return cls(
            {name: (each.type, each.spelling) for name, each in parsed.items() if each.is_usable}, layout
        )

    def read(self, table: pd.DataFrame, run: Run) -> ReadRows:
        """Refuses a cell that does not fit its column, as `featurize` does."""
        rows = ReadRows(len(table))
        for name, (kind, spelling) in self.columns.items():
            origin = Origin(name, len(table))
            cells = ColumnReader(origin, run).read_like(gather([table[name]], origin), kind, spelling)
            if isinstance(cells, Strings):
                rows.texts[name] = cells
            else:
                rows.values[name] = cells
        return rows

    def transform(self, rows: ReadRows, run: Run) -> tuple[Vectors, Vectors | None]:
        """Their features and class similarity, as in `Featurized`."""
        return self.layout.features(rows.count, rows.values, rows.texts, run)
