"""Encode the columns once they are read, and weigh them against each other in one matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from querypick.common.errors import InvalidInput
from querypick.features import limits
from querypick.features.columns.cells import MISSING, Strings
from querypick.features.columns.reading import Parsed
from querypick.features.encoders.cache import Vectors
from querypick.features.encoders.tabular import (
    Block,
    Encode,
    Units,
    fit_category,
    fit_date,
    mark_missing,
    standard_reach,
    standardise,
)
from querypick.features.encoders.text import TextEncoder, TextModel
from querypick.features.layout import (
    Layout,
    NumberLayout,
    TextLayout,
    mean_similarity,
    read_part,
    similarity_block,
    vector_blocks,
    write_blocks,
)
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import spans
from querypick.strategies.space.moments import Profile
from querypick.strategies.space.units import choose_units

_WIDEST_SPREAD = 1e15  # squared distances must fit in float32

_Owned = tuple[tuple[str, int], Block]  # under its column's name, and which of the column's parts it is


class Assembly:
    """One table's features: its numbers first, then its other columns, then its texts and images.

    If the table `is_sample`, the `layout` gives the same features to any other rows.
    """

    def __init__(
        self,
        columns: Mapping[str, Parsed],
        rows: int,
        model: TextModel | None,
        classes: Sequence[str],
        run: Run,
        is_sample: bool = False,
    ) -> None:
        self.warnings: list[str] = []
        self.encoder = ""  # its name, if there are texts or images
        self._rows, self._classes, self._run = rows, classes, run
        self._notes = {name: [column.reason] for name, column in columns.items()}
        self._numbers: dict[str, Floats] = {}
        self._blocks: list[_Owned] = []
        self._embedded: list[list[_Owned]] = []
        self._similarities: list[Block] = []
        self._is_sample = is_sample
        self._number_layout: NumberLayout | None = None
        self._encoders: list[tuple[str, Encode]] = []  # one for each of `_blocks`
        self._texts: list[TextLayout] = []
        self._weights: list[float] = []
        kinds = [column.type for column in columns.values()]
        self._levels = limits.levels_per_category(kinds.count("category"))
        self._text_columns = kinds.count("text")
        encoder = TextEncoder()
        if any(column.texts and column.texts.values for column in columns.values()):
            encoder = model.encoder(run) if model else encoder
            self.encoder = encoder.name
            self.warnings += [encoder.warning] if encoder.warning else []
        for name, column in columns.items():
            run.check()
            if column.texts and column.texts.values:
                self._add_texts(name, column.texts, encoder)
            elif column.texts:
                self._notes[name].append("empty")
            elif column.values is not None:
                self._add_values(name, column.type, column.values)

    def add_images(self, name: str, vectors: Vectors, codes: NDArray[np.int32], model: str) -> None:
        """A column of images weighs as much as one of texts."""
        self._notes[name].append(f"embedded with {model}, {vectors.shape[1]} dimensions")
        self._add_vectors(name, [(vectors, 1.0)], codes)
        if not self.encoder.endswith(model):
            self.encoder = "+".join(filter(None, [self.encoder, model]))

    def note(self, name: str) -> str:
        return "; ".join(self._notes[name])

    def build(
        self, scaling: str, labels: Indices | None = None
    ) -> tuple[NDArray[np.float32], Literal["standard", "none"]]:
        """The matrix, and the scaling that its numbers got. `labels` are those of the last rows."""
        count = len(self._numbers)
        width = count + sum(block.width for parts in (self._blocks, *self._embedded) for _, block in parts)
        if not width:
            self.warnings.append(
                "no column can act as a feature (all are identifiers, constant or empty), so all rows look "
                "alike; set a column's type to use it anyway"
            )
            return np.zeros((self._rows, 1), np.float32), "none"
        features = np.empty((self._rows, width), np.float32)
        variance, standard = 0.0, scaling == "standard"
        if count:
            variance, standard = self._scale_numbers(features[:, :count], scaling, labels)
        self._write_blocks(features[:, count:], variance)
        return features, "standard" if standard else "none"

    def groups(self) -> Indices:
        """For each feature, a number that it shares with the others of its column. A text's parts differ."""
        blocks = [*self._blocks, *(part for text in self._embedded for part in text)]
        owners = [(name, 0) for name in self._numbers] + [owner for owner, _ in blocks]
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
        widths = [1] * len(self._numbers) + [block.width for _, block in blocks]
        return np.repeat([numbers[owner] for owner in owners], widths) if owners else np.zeros(1, np.intp)

    def class_similarity(self) -> NDArray[np.float32] | None:
        """Rows x classes: how much nearer to a class's name the row's texts are than the average text is."""
        return mean_similarity(self._similarities)

    def layout(self) -> Layout:
        """Of a sample, once it is built."""
        return Layout(self._number_layout, self._encoders, self._texts, self._weights, len(self.groups()))

    def _add_values(self, name: str, kind: str, values: Floats) -> None:
        if kind == "number":
            self._numbers[name] = values
        else:
            encode, note = fit_category(values, self._levels) if kind == "category" else fit_date(values)
            self._add_block(name, encode, values)
            self._notes[name].append(note)
        if missing := int(np.isnan(values).sum()):
            treatment = "as a level of their own" if kind == "category" else "given the median and marked"
            self._notes[name].append(f"{missing:,} missing, {treatment}")
            if kind != "category" and missing < len(values):
                self._add_block(name, mark_missing, values)

    def _add_block(self, name: str, encode: Encode, values: Floats) -> None:
        self._blocks.append(((name, 0), encode(values)))
        self._encoders.append((name, encode))

    def _add_texts(self, name: str, cells: Strings, encoder: TextEncoder) -> None:
        given = read_part(cells), self._text_columns, self._classes, self._run
        encode, encoded, note = encoder.fit(*given) if self._is_sample else (None, *encoder.encode(*given))
        self._notes[name].append(note)
        if cut := int(cells.counts[[len(text) > limits.TEXT_CHARACTERS_READ for text in cells.values]].sum()):
            self._notes[name].append(f"{cut:,} cut to {limits.TEXT_CHARACTERS_READ:,} characters")
        self._add_vectors(name, encoded.parts, cells.codes)
        usual = None
        if encoded.similarity is not None:
            usual = encoded.similarity.mean(axis=0)
            self._similarities.append(similarity_block(encoded.similarity - usual, cells.codes))
        if encode:
            self._texts.append(TextLayout(name, encode, usual))

    def _add_vectors(
        self, name: str, parts: Sequence[tuple[Vectors, float]], codes: NDArray[np.int32]
    ) -> None:
        if empty := int((codes == MISSING).sum()):
            self._notes[name].append(f"{empty:,} empty")
        blocks = vector_blocks(parts, codes, marked=bool(empty) or self._is_sample)
        self._embedded.append([((name, part), block) for part, block in enumerate(blocks)])

    def _scale_numbers(
        self, out: NDArray[np.float32], scaling: str, labels: Indices | None
    ) -> tuple[float, bool]:
        """Write the numbers. Return their summed variance, and whether their units were changed."""
        fitted = self._write_standardised(out)
        profile = Profile.side_by_side([part.profile for _, part in fitted])
        spreads = profile.stds
        units = spreads if scaling == "standard" else None
        if scaling == "auto":
            labeled = out[self._rows - (0 if labels is None else len(labels)) :]
            scale = np.sqrt(np.count_nonzero(spreads))
            units = choose_units(profile, labeled, labels, lambda rows: rows / scale, self._run)
        reach = np.full(len(spreads), np.inf)
        if units is not None:
            spreads = spreads / np.where(spreads > 0, units, 1)
            reach = standard_reach(profile)
        elif spreads.any():
            spreads = self._kept_spreads(spreads, as_given=scaling == "none")
        self._number_layout = NumberLayout(list(self._numbers), fitted, reach, spreads)
        self._number_layout.rescale(out)
        return float(np.square(spreads).sum()), units is not None

    def _write_standardised(self, out: NDArray[np.float32]) -> list[tuple[slice, Units]]:
        columns, fitted = list(self._numbers.values()), []
        for some in spans(len(columns), self._rows, limits.CELLS_AT_ONCE):
            self._run.check()
            out[:, some], units = standardise(columns[some])
            fitted.append((some, units))
        return fitted

    def _kept_spreads(self, spreads: Floats, as_given: bool) -> Floats:
        """Spreads in proportion to the numbers' own, with a mean variance of 1 where their unit is no use."""
        widest = float(spreads.max())
        if as_given and widest > _WIDEST_SPREAD:
            name = list(self._numbers)[int(spreads.argmax())]
            raise InvalidInput("scaling", '{place} is too large to leave unscaled; use "auto"', column=name)
        if as_given or (
            not self._blocks and not self._embedded and 1 / _WIDEST_SPREAD < widest < _WIDEST_SPREAD
        ):
            return spreads
        relative = spreads / widest
        return relative / float(np.sqrt(np.square(relative).mean()))

    def _write_blocks(self, out: NDArray[np.float32], number_variance: float) -> None:
        """All texts and images together get as much variance as all other columns together."""
        blocks = [block for _, block in self._blocks]
        others = number_variance + sum(block.variance() for block in blocks) if self._embedded else 0.0
        for parts in self._embedded:
            variance = sum(block.variance() for _, block in parts)
            factor = ((others or 1.0) / len(self._embedded) / variance) ** 0.5 if variance > 1e-6 else 1.0
            blocks += [replace(block, weight=block.weight * factor) for _, block in parts]
        self._weights = [block.weight for block in blocks]
        write_blocks(out, blocks, self._run)
