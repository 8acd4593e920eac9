"""Where each column's features stand and what they weigh, once that has been fitted to some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from querypick.features import limits
from querypick.features.columns.cells import MISSING, Strings
from querypick.features.encoders.cache import Vectors
from querypick.features.encoders.tabular import Block, Encode, Units
from querypick.features.encoders.text import EncodeTexts
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.numerics.blocks import spans
from querypick.strategies.space.far_values import soften


@dataclass(frozen=True)
class NumberLayout:
    names: Sequence[str]
    units: Sequence[tuple[slice, Units]]  # of some of the columns each
    reach: Floats  # for `soften`
    spreads: Floats

    def write(self, out: Vectors, values: Mapping[str, Floats]) -> None:
        for some, units in self.units:
            out[:, some] = units.standardise([values[name] for name in self.names[some]])
        self.rescale(out)

    def rescale(self, standardised: Vectors) -> None:
        for rows in spans(*standardised.shape):
            soften(standardised[rows], self.reach)
        standardised *= self.spreads.astype(np.float32)


@dataclass(frozen=True)
class TextLayout:
    name: str
    encode: EncodeTexts
    usual: Vectors | None  # the average text's similarity to each class


@dataclass(frozen=True)
class Layout:
    """The numbers come first, then the other values, then the texts."""

    numbers: NumberLayout | None
    encoders: Sequence[tuple[str, Encode]]
    texts: Sequence[TextLayout]
    weights: Sequence[float]  # of the blocks after the numbers
    width: int

    def features(
        self, rows: int, values: Mapping[str, Floats], texts: Mapping[str, Strings], run: Run
    ) -> tuple[Vectors, Vectors | None]:
        """The rows' features, and their similarity to each class."""
        features, count = np.zeros((rows, self.width), np.float32), 0
        if self.numbers:
            count = len(self.numbers.names)
            self.numbers.write(features[:, :count], values)
        blocks, similarities = [encode(values[name]) for name, encode in self.encoders], []
        for text in self.texts:
            encoded, codes = text.encode(read_part(texts[text.name]), run), texts[text.name].codes
            blocks += vector_blocks(encoded.parts, codes, marked=True)
            if encoded.similarity is not None and text.usual is not None:
                similarities.append(similarity_block(encoded.similarity - text.usual, codes))
        weighted = [replace(block, weight=weight) for block, weight in zip(blocks, self.weights, strict=True)]
        write_blocks(features[:, count:], weighted, run)
        return features, mean_similarity(similarities)


def read_part(cells: Strings) -> list[str]:
    return [text[: limits.TEXT_CHARACTERS_READ] for text in cells.values]


def vector_blocks(
    parts: Sequence[tuple[Vectors, float]], codes: NDArray[np.int32], marked: bool
) -> list[Block]:
    """If `marked`, empty cells get a feature. At the origin, one would look like the most typical cell."""
    blocks = []
    for vectors, weight in parts:
        if marked:
            vectors = np.pad(vectors, (0, 1))
            vectors[MISSING, -1] = 1
        blocks.append(Block(vectors, codes, weight))
    return blocks


def similarity_block(centred: Vectors, codes: NDArray[np.int32]) -> Block:
    return Block(np.pad(centred, ((0, 1), (0, 0))), codes)


def mean_similarity(columns: Sequence[Block]) -> Vectors | None:
    """Over each row's texts that are not empty."""
    if not columns:
        return None
    total = np.zeros((len(columns[0].codes), columns[0].width), np.float32)
    for block in columns:
        total += block.table[block.codes]
    total /= np.maximum(sum(block.codes != MISSING for block in columns), 1)[:, None]
    return total


def write_blocks(out: Vectors, blocks: Sequence[Block], run: Run) -> None:
    start = 0
    for block in blocks:
        step = max(1, limits.CELLS_AT_ONCE // block.width)
        for first in range(0, len(out), step):
            run.check()
            rows = slice(first, first + step)
            out[rows, start : start + block.width] = block.table[block.codes[rows]] * block.weight
        start += block.width
