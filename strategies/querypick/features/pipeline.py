"""From two data frames to two feature matrices."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.common.choices import COLUMN_TYPES, Scaling
from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.common.phrases import listed, quoted
from querypick.common.results import Column
from querypick.features.assembly import Assembly
from querypick.features.columns.cells import Origin, gather
from querypick.features.columns.images import Images, holds_images
from querypick.features.columns.reading import ColumnReader, Parsed
from querypick.features.encoders.cache import Vectors
from querypick.features.encoders.class_names import class_texts
from querypick.features.encoders.hub import ModelError
from querypick.features.encoders.images import ImageModel
from querypick.features.encoders.text import TextModel
from querypick.features.encoders.words import word_features
from querypick.features.fitted import FittedFeatures
from querypick.features.limits import MAX_TEXT_COLUMNS, check_width
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Indices, Matrix
from querypick.strategies.run import single_threaded_blas


@dataclass(frozen=True)
class Featurized:
    """Features that are already scaled: hand them to the engine with `scaling="none"`."""

    unlabeled: NDArray[np.float32]
    labeled: NDArray[np.float32] | None
    columns: list[Column]
    scaling: Literal["standard", "none"]
    warnings: list[str]
    encoder: str  # what read the texts and images; empty if there are none
    column_groups: Indices  # for each feature, which column, or part of a text, it comes from
    class_similarity: NDArray[np.float32] | None  # unlabeled and then labeled rows x classes; 0 is average
    words: Callable[[Run], Matrix] | None  # makes sparse word features of those rows, if there are texts
    fitted: FittedFeatures | None = None  # for the other rows, if these are a sample


def featurize(
    unlabeled: pd.DataFrame,
    labeled: pd.DataFrame | None = None,
    *,
    overrides: Mapping[str, str] | None = None,
    text_model: TextModel | None = None,
    image_model: ImageModel | None = None,
    classes: Sequence[str] = (),
    descriptions: Mapping[str, str] | None = None,
    scaling: str = "auto",
    labels: Indices | None = None,
    required: bool = True,
    on_read: Callable[[Collection[Parsed]], None] | None = None,
    sample_of: int | None = None,
    run: Run | None = None,
) -> Featurized:
    """Read, impute, encode and scale a table.

    `overrides` maps column names to types. `scaling` applies to the number columns, and `labels`, one for
    each labeled row, help `auto` to choose. Texts are read by `text_model`, or by TF-IDF if there is none,
    and compared with the `descriptions` of the `classes`, or with their names. A table with no usable column
    is an error, unless features are not `required`, as when the caller's probabilities tell the rows apart.
    `on_read` sees the columns once they are read, before their features take memory. `sample_of` is the
    number of rows of a larger table, without images, from which these were drawn.
    """
    run, overrides = run or Run(), overrides or {}
    if scaling not in get_args(Scaling):
        raise InvalidInput("scaling", f"must be auto, standard or none, not {quoted(scaling)}")
    if not len(unlabeled):
        raise InvalidInput("unlabeled", "the table has no rows")
    columns = _pair_columns(unlabeled, labeled)
    _check_overrides(overrides, columns)
    rows = len(unlabeled) + (0 if labeled is None else len(labeled))
    parsed = _read_columns(columns, overrides, rows / (sample_of or rows), run)
    if on_read:
        on_read(parsed.values())
    if required and len(unlabeled) > 1:
        _check_usable(parsed)
    if labels is not None and len(labels) != rows - len(unlabeled):
        labels = None  # the engine reports it
    with single_threaded_blas():
        image_model = image_model or ImageModel()
        pictured, warnings = _embed_images(parsed, image_model, required, run)
        ordered = {name: parsed[name] for name in sorted(parsed, key=_natural)}
        named = class_texts(classes, descriptions or {})
        assembly = Assembly(ordered, rows, text_model, named, run, is_sample=bool(sample_of))
        for name, column in ordered.items():
            if column.images:
                assembly.add_images(name, pictured.pop(name), column.images.codes, image_model.name)
        features, applied = assembly.build(scaling, labels)
    texts = [column.texts for column in ordered.values() if column.texts and column.texts.values]
    return Featurized(
        unlabeled=features[: len(unlabeled)],
        labeled=None if labeled is None else features[len(unlabeled) :],
        columns=[Column(name, column.type, assembly.note(name)) for name, column in parsed.items()],
        scaling=applied,
        warnings=warnings + assembly.warnings,
        encoder=assembly.encoder,
        column_groups=assembly.groups(),
        class_similarity=assembly.class_similarity(),
        words=partial(word_features, texts) if texts else None,
        fitted=FittedFeatures.of(ordered, assembly.layout()) if sample_of else None,
    )


def _natural(name: str) -> tuple[str, str]:
    """An order that ignores the table's own, and keeps pc2 before pc10, so that components fall in size."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(6), name), name


def _by_name(frame: pd.DataFrame, field: str) -> dict[str, pd.Series]:
    check_width(frame.shape[1])
    if not frame.shape[1]:
        raise InvalidInput(field, "the table has no columns")
    name, count = Counter(map(str, frame.columns)).most_common(1)[0]
    if count > 1:
        raise InvalidInput(field, f"{count} columns are named {quoted(name)}; give each its own name")
    return {str(name): cells for name, cells in frame.items()}


def _pair_columns(unlabeled: pd.DataFrame, labeled: pd.DataFrame | None) -> dict[str, list[pd.Series]]:
    pool = _by_name(unlabeled, "unlabeled")
    if labeled is None or not len(labeled):
        return {name: [cells] for name, cells in pool.items()}
    known = _by_name(labeled, "labeled")
    differences = [
        f"{listed(sorted(names), 3)} only in {field}"
        for field, names in (("unlabeled", pool.keys() - known), ("labeled", known.keys() - pool))
        if names
    ]
    if differences:
        raise InvalidInput("labeled", f"both tables need the same columns; found {' and '.join(differences)}")
    return {name: [cells, known[name]] for name, cells in pool.items()}


def _check_overrides(overrides: Mapping[str, str], columns: Mapping[str, object]) -> None:
    for name, kind in overrides.items():
        if name not in columns:
            raise InvalidInput("column_types", "the table has no {place}", column=name)
        if kind not in COLUMN_TYPES:
            choices = ", ".join(COLUMN_TYPES)
            raise InvalidInput("column_types", f"{quoted(kind)} is not one of {choices}", column=name)


def _check_usable(parsed: Mapping[str, Parsed]) -> None:
    if any(column.is_usable for column in parsed.values()):
        return
    reasons = [f"{quoted(name)} ({column.reason})" for name, column in parsed.items()]
    raise InvalidInput(
        "unlabeled",
        f"no column can act as a feature: {listed(reasons, 5, str)}; "
        "add one that describes the rows, pass embeddings, or set the column's type",
    )


def _embed_images(
    parsed: dict[str, Parsed], model: ImageModel, required: bool, run: Run
) -> tuple[dict[str, Vectors], list[str]]:
    """Each column's vectors, and warnings. Without a model, images that the call can spare are ignored."""
    columns = {name: column.images for name, column in parsed.items() if column.images}
    try:
        return {name: model.embed(images, run) for name, images in columns.items()}, []
    except ModelError as error:
        parsed |= dict.fromkeys(columns, Parsed("ignored", "images, with no model to read them"))
        can_spare = not required or any(column.is_usable for column in parsed.values())
        if not can_spare or any(images.is_declared for images in columns.values()):
            raise InvalidInput("image_model", str(error)) from None
        return {}, [f"the images in {listed(list(columns))} were left out: {error}"]


def _read_columns(
    columns: Mapping[str, list[pd.Series]], overrides: Mapping[str, str], share: float, run: Run
) -> dict[str, Parsed]:
    alone = sum(overrides.get(name) != "ignored" for name in columns) == 1
    parsed = {}
    for done, (name, parts) in enumerate(columns.items(), start=1):
        run.check()
        origin = Origin(name, unlabeled_rows=len(parts[0]))
        reader = ColumnReader(origin, run, any(part.dtype.name == "category" for part in parts), alone, share)
        if overrides.get(name) == "image" or (name not in overrides and any(map(holds_images, parts))):
            parsed[name] = reader.read_images(Images.gather(parts, origin, name in overrides, run))
        elif name not in overrides:
            parsed[name] = reader.infer(gather(parts, origin))
        elif overrides[name] == "ignored":
            parsed[name] = Parsed("ignored", "set by the caller")
        else:
            parsed[name] = reader.read_as(gather(parts, origin), overrides[name])
        if done % 100 == 0 or done == len(columns):
            run.report("reading columns", done, len(columns))
    if all(column.type == "ignored" for column in parsed.values()):
        reason = "no other column describes the rows"
        parsed |= {name: Parsed("text", reason, texts=old.spare) for name, old in parsed.items() if old.spare}
    texts = sum(column.type == "text" for column in parsed.values())
    if texts > MAX_TEXT_COLUMNS:
        problem = f"{texts:,} columns hold text and the limit is {MAX_TEXT_COLUMNS}; join or ignore some"
        raise LimitExceeded("text_columns", problem)
    return parsed
