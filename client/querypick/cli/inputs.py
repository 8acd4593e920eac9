"""A command's files, read and split into the labeled rows and the pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from querypick.cli.options import Model, Prediction, Samples, parse_classes, parse_column_types
from querypick.cli.parsing import UserError
from querypick.client import Complete, Find, QueryPickError
from querypick.common.errors import place_of
from querypick.common.label_cells import read_cell
from querypick.common.phrases import counted, listed, quoted
from querypick.files import Dataset, FileError, ReadOptions, read_dataset
from querypick.files.labels import KINDS, label_kind
from querypick.files.model_labels import ModelLabels, read_items, read_model_labels, read_numbers
from querypick.files.reading.arrays import Matrix, names_a_file, read_matrix, take_rows
from querypick.files.reading.folder import holds_images
from querypick.files.rounds.filled import Labeling, read_sheet, take_back
from querypick.files.rounds.folder import Folder, is_folder
from querypick.files.rounds.outputs import Output, Outputs
from querypick.files.table import Rows, Table, find_name

_OPTIONS = {
    "budget": "--budget",
    "classifier": "--classifier",
    "costs": "--cost",
    "item_probabilities": "--item-probabilities",
    "model_spread": "--model-spread",
    "model_values": "--model-value",
}
"""By the SDK's name for each."""


class Sources:
    """The files and columns that a command is told to read."""

    def __init__(
        self,
        samples: Samples,
        labels: Sequence[str],
        options: ReadOptions,
        *,
        label_is_new: bool = False,
        model: Model | None = None,
        filled: Sequence[Path] = (),
        votes: Sequence[str] | None = None,
        items: str | None = None,
    ) -> None:
        """With `votes`, even none, several labels for one row are votes and no conflict."""
        model = model or Model()
        self.kind = label_kind(labels, samples.task, has_items=items is not None)
        probabilities, self.model_columns = model.probabilities, model.columns
        self.votes = votes if self.kind.is_one_class else None
        self.items, self.cost = items, samples.cost
        regressor = {"model_values": model.model_value, "model_spread": model.model_spread}
        self.regressor = {field: name for field, name in regressor.items() if name is not None}
        self.file, self.filled, self.options = samples.file, filled, options
        self.label, self.label_is_new, self.classes = labels[0], label_is_new, parse_classes(samples.classes)
        self.id_column, self.ignore = samples.id_column, samples.ignore or ()
        self.column_types = parse_column_types(samples.column_type)
        self.embeddings, self.probabilities = samples.embeddings, probabilities
        self.arrays = [source for source in (self.embeddings, probabilities) if source is not None]
        self.refuse_foreign(
            {
                "--classes": self.classes,
                "--probabilities": probabilities,
                "--model-label": self.model_columns,
                "--vote": votes,
                **{_OPTIONS[field]: name for field, name in self.regressor.items()},
            }
        )
        if probabilities is not None and not self.kind.classes(self.classes):
            raise UserError("--probabilities needs --classes A,B,C to say which class each column stands for")

    @classmethod
    def of(cls, given: Prediction, items: str | None = None) -> "Sources":
        sources = cls(
            given.samples,
            given.labels.columns(default="label" if holds_images(given.samples.file) else ""),
            given.reading.read_options(),
            label_is_new=bool(given.labels.new_label),
            model=given.model,
            filled=given.filled or (),
            items=items,
        )
        sources.refuse_foreign({"--describe": given.fitting.describe})
        return sources

    def refuse_foreign(self, given: Mapping[str, object]) -> None:
        """Of these options with their values, any that is set must have a meaning for the kind of label."""
        for name in (name for name, value in given.items() if value and name not in self.kind.options):
            tasks = [task for task, kind in KINDS.items() if name in kind.options]
            serves = f"; it is for --task {' or '.join(tasks)}" * (self.kind.task not in tasks)
            goal = "; the goal for it is --max-error" * (
                name == "--find" and "--max-error" in self.kind.options
            )
            raise UserError(f"{name} has no meaning with {self.kind.subject}{goal or serves}")

    def check_goal(self, goal: Complete | Find | None) -> None:
        if not isinstance(goal, Complete):
            self.refuse_foreign({"--find": goal})
            return
        self.refuse_foreign({"--max-error": goal, "--tolerance": goal.tolerance})
        if goal.tolerance is None and "--tolerance" in self.kind.options:
            raise UserError(
                f"with {self.kind.subject}, --max-error needs --tolerance X: "
                "how far a value may be off and still count as right"
            )

    @cached_property
    def folders(self) -> list[Folder]:
        paths = [path for path in self.filled if is_folder(path)]
        return [Folder.read(path, self.kind, self.options, self.file) for path in paths]

    @cached_property
    def sheets(self) -> list[Path]:
        """In order, each once."""
        found = {folder.path: [sheet.path for sheet in folder.sheets] for folder in self.folders}
        paths = [sheet for path in self.filled for sheet in found.get(path, [path])]
        firsts: dict[Path, Path] = {}
        return [firsts.setdefault(path.resolve(), path) for path in paths if path.resolve() not in firsts]

    def read_sheets(self) -> list[Table]:
        read = {sheet.path: sheet for folder in self.folders for sheet in folder.sheets}
        return [
            read[path] if path in read else read_sheet(path, self.label, self.options) for path in self.sheets
        ]

    def require_folders(self) -> None:
        """Only `select` can start a job, so elsewhere an absent folder is a slip."""
        for folder in self.folders:
            if not folder.path.exists():
                raise UserError(f"{folder.path} (--filled) does not exist")

    def check_outputs(self, wanted: Sequence[Output], *, overwrite: bool) -> Outputs:
        """The run's outputs, once it is clear that none would replace these files or anyone's work."""
        outputs = Outputs(
            outputs=wanted,
            inputs=[self.file, *self.sheets, *map(Path, filter(names_a_file, self.arrays))],
            kind=self.kind,
            id_column=self.id_column,
            options=self.options,
            overwrite=overwrite,
            folder=self.folders[-1].path if self.folders else None,
        )
        outputs.check()
        return outputs


@dataclass(frozen=True, kw_only=True)
class Inputs:
    sources: Sources
    dataset: Dataset
    labeling: Labeling
    features: pd.DataFrame | Matrix | None
    """A row for each of the file's. None if there are only a model's predictions, or votes."""
    probabilities: Matrix | None
    model_labels: ModelLabels | None
    column_types: dict[str, str]

    @property
    def has_model(self) -> bool:
        """Whether the user's own model says what to predict."""
        given = self.probabilities is not None or self.model_labels is not None
        return given or "model_values" in self.sources.regressor

    def costs_of(self, rows: Rows) -> NDArray[np.float64] | None:
        name = self.sources.cost
        return None if name is None else read_numbers(self.dataset, name, "--cost", rows, signed=False)[rows]

    def regressor(self, rows: Rows) -> dict[str, NDArray[np.float64]]:
        """Its values and spread for every row, by the SDK's names. Only `rows` need to have them."""
        return {
            field: read_numbers(self.dataset, name, _OPTIONS[field], rows, signed=field == "model_values")
            for field, name in self.sources.regressor.items()
        }

    @property
    def warnings(self) -> list[str]:
        warnings = self.dataset.kind.warnings(self.labeling.labels, self.dataset.classes)
        warnings += self.unread_images(if_any_exist=True)
        for folder in self.sources.folders:
            warnings += folder.warnings(len(self.dataset.table), self.sources.sheets)
        if self.model_labels is not None:
            missing = self.model_labels.missing[Split.by(self.labeling.labels).pool].sum()
            if missing:
                warnings.append(
                    f"the model's label or confidence is missing in {counted(missing, 'unlabeled row')}, "
                    "so it counts as a guess with a confidence of 0"
                )
        return warnings

    def unread_images(self, *, if_any_exist: bool) -> list[str]:
        """Why columns of images' names are taken for mere names."""
        if not isinstance(self.features, pd.DataFrame):
            return []
        return [
            column.why_not(self.dataset.table)
            for name, column in self.dataset.images.items()
            if name in self.features and not column.is_feature and (column.present or not if_any_exist)
        ]

    @property
    def guess_columns(self) -> list[str]:
        """The file's columns that show what the user's model predicts."""
        names = [*self.sources.model_columns, *filter(None, [self.sources.probabilities])]
        return [own for name in names if (own := self.dataset.table.find(name)) is not None]

    def features_of(self, rows: Rows) -> pd.DataFrame | Matrix | None:
        if isinstance(self.features, pd.DataFrame):
            return self.features.iloc[rows]
        return None if self.features is None else take_rows(self.features, rows)


@dataclass(frozen=True)
class Split:
    """The file's rows that are sent as `unlabeled` and as `labeled`."""

    pool: Rows
    labeled: Rows
    labels: list[str]

    @classmethod
    def by(cls, labels: Sequence[str | None]) -> "Split":
        known = np.array([label is not None for label in labels])
        return cls(np.flatnonzero(~known), np.flatnonzero(known), [label for label in labels if label])


def read_inputs(sources: Sources) -> Inputs:
    dataset = _read_source(sources)
    features = _read_features(sources, dataset)
    votes = sources.votes and _vote_columns(dataset, sources.votes)
    labeling = take_back(dataset, sources.read_sheets(), votes)
    return Inputs(
        sources=sources,
        dataset=dataset,
        labeling=labeling,
        features=features,
        probabilities=_read_probabilities(sources, dataset),
        model_labels=_read_model_labels(sources, dataset, labeling),
        column_types=_match_column_types(sources, dataset, features),
    )


def data_arguments(inputs: Inputs, split: Split) -> dict[str, Any]:
    """What `Client.select` needs to know about the rows."""
    dataset, kind = inputs.dataset, inputs.dataset.kind
    arguments: dict[str, Any] = {
        "task": kind.task,
        "unlabeled": inputs.features_of(split.pool),
        "pending": np.flatnonzero(np.isin(split.pool, list(inputs.labeling.pending))).tolist(),
        "classes": list(dataset.classes) or None,
        "column_types": inputs.column_types or None,
    }
    if split.labels and inputs.features is not None:
        arguments |= {"labeled": inputs.features_of(split.labeled), "labels": kind.sent(split.labels)}
    if inputs.probabilities is not None:
        arguments["probabilities"] = take_rows(inputs.probabilities, split.pool)
        known = take_rows(inputs.probabilities, split.labeled)
        if "labels" in arguments and kind.are_probabilities(known).all():
            arguments["labeled_probabilities"] = known
    regressor = inputs.regressor(split.pool)
    arguments |= {field: numbers[split.pool] for field, numbers in regressor.items()}
    # Without a spread, the errors on the labeled rows are all that can size an interval.
    if "labels" in arguments and list(regressor) == ["model_values"]:
        known = regressor["model_values"][split.labeled]
        arguments["labeled_model_values"] = known if np.isfinite(known).all() else None
    if inputs.sources.items is not None:
        arguments["item_probabilities"] = read_items(dataset, inputs.sources.items, split.pool)
    return arguments


def job_arguments(inputs: Inputs, split: Split) -> dict[str, Any]:
    """What a goal, or `Client.predict`, needs besides `data_arguments`."""
    receipts = inputs.labeling.receipts
    arguments: dict[str, Any] = {
        "labels": inputs.dataset.kind.sent(split.labels) or None,
        "receipts": [receipts.get(row) for row in split.labeled.tolist()],
        "pending_receipts": [receipts.get(row) for row in sorted(inputs.labeling.pending)],
    }
    # With no features, a model's output is all that ties a receipt to its row.
    ties_rows = bool(split.labels) and inputs.features is None
    if (model := inputs.model_labels) is not None:
        for prefix, rows in [("", split.pool), *[("labeled_", split.labeled)] * ties_rows]:
            arguments[f"{prefix}model_labels"] = model.labels[rows].tolist()
            arguments[f"{prefix}model_confidence"] = model.confidence[rows]
    elif ties_rows and inputs.probabilities is not None:
        known = take_rows(inputs.probabilities, split.labeled)
        is_given = inputs.dataset.kind.are_probabilities(known)[:, None]
        arguments["labeled_probabilities"] = np.where(is_given, known, 1 / known.shape[1])
    elif ties_rows and inputs.has_model:
        regressor = inputs.regressor(split.labeled)
        arguments |= {f"labeled_{field}": numbers[split.labeled] for field, numbers in regressor.items()}
    return arguments


def in_file_terms(error: QueryPickError, inputs: Inputs, split: Split) -> UserError:
    """The service counts rows within the pool or the labeled set; the user needs the place in the file."""
    sources, text = inputs.sources, str(error)
    rows, array = {
        "unlabeled": (split.pool, sources.embeddings),
        "labeled": (split.labeled, sources.embeddings),
        "probabilities": (split.pool, sources.probabilities),
        "labeled_probabilities": (split.labeled, sources.probabilities),
    }.get(error.field or "", (None, None))
    if rows is None:
        if (name := _OPTIONS.get(error.field or "")) is None:
            return UserError(text)
        if error.row is not None and len(split.pool):
            text = error.restate(inputs.dataset.table.where(split.pool[error.row]))
        return UserError(f"{name}: {text.removeprefix(f'{error.field}: ')}")
    if error.row is not None:
        row = int(rows[error.row])
        where = inputs.dataset.table.where(row)
        parts = [f"{array} ({where})" if array else where, place_of(row if array else None, error.column)]
        text = error.restate(", ".join(filter(None, parts)))
    elif not array:
        text = "; ".join([text, *inputs.unread_images(if_any_exist=False)])
    return UserError(text if array else f"{text} (--column-type sets a column's type)")


def _read_source(sources: Sources) -> Dataset:
    classes = [read_cell(name) for name in sources.classes]
    if len(set(classes)) < len(classes):
        raise UserError(f"--classes names a class twice: {listed(classes)}")
    dataset = read_dataset(
        sources.file,
        label=sources.kind,
        # A sheet that has the column shows that the name is no slip; `take_back` checks that it does.
        label_may_be_absent=sources.label_is_new or bool(sources.sheets),
        id_column=sources.id_column,
        classes=classes,
        ignore=[*sources.ignore, *(source for source in sources.arrays if not names_a_file(source))],
        set_aside=dict(zip(sources.model_columns, ("--model-label", "--model-confidence"), strict=False))
        | dict.fromkeys(sources.votes or (), "--vote")
        | dict.fromkeys(filter(None, [sources.cost]), "--cost"),
        changing={name: _OPTIONS[field] for field, name in sources.regressor.items()}
        | dict.fromkeys(filter(None, [sources.items]), "--item-probabilities"),
        verbatim=[name for name, kind in sources.column_types.items() if kind != "number"],
        images=[name for name, kind in sources.column_types.items() if kind == "image"],
        options=sources.options,
    )
    for name in filter(None, [sources.cost, sources.items, *sources.regressor.values()]):
        if dataset.table.find(name) in dataset.kind.names:
            raise UserError(f"{quoted(name)} is the column of labels, and can be nothing else")
    if sources.label_is_new and any(dataset.labels):
        raise UserError(
            f"{sources.file} already has values in {quoted(dataset.label_column)}; "
            "pass --label if they are labels, or give --new-label another name"
        )
    return dataset


def _read_features(sources: Sources, dataset: Dataset) -> pd.DataFrame | Matrix | None:
    if sources.embeddings is not None:
        return read_matrix(sources.embeddings, dataset.table, "--embeddings")
    if len(dataset.features.columns):
        return dataset.features.assign(**_read_images(dataset))
    model = [sources.probabilities, sources.model_columns, sources.regressor, sources.items]
    if not any(model) and not _may_have_votes(sources):
        reasons = "".join(f"; {quoted(name)} is left out, as {why}" for name, why in dataset.omitted.items())
        fix = reasons or "; add some, or pass --embeddings"
        raise FileError(f"{sources.file} has no column that describes its samples{fix}")
    return None


def _read_images(dataset: Dataset) -> dict[str, pd.Series]:
    """The features that are images, as the bytes that are sent."""
    return {
        name: pd.Series(column.shrunk(dataset.table), dataset.features.index, dtype=object)
        for name, column in dataset.images.items()
        if column.is_feature and name in dataset.features
    }


def _may_have_votes(sources: Sources) -> bool:
    return sources.votes is not None and bool(sources.votes or sources.sheets)


def _vote_columns(dataset: Dataset, names: Sequence[str]) -> list[str]:
    columns = [dataset.table.require(name, "--vote") for name in names]
    if len({dataset.label_column, *columns}) <= len(columns):
        raise UserError("each --vote must name a column of its own, other than that of --label")
    return columns


def _read_model_labels(sources: Sources, dataset: Dataset, labeling: Labeling) -> ModelLabels | None:
    if not sources.model_columns:
        return None
    label, confidence = sources.model_columns
    return read_model_labels(dataset, label, confidence, labeling.labels, labeling.origins)


def _read_probabilities(sources: Sources, dataset: Dataset) -> Matrix | None:
    if sources.probabilities is None:
        return None
    matrix = read_matrix(sources.probabilities, dataset.table, "--probabilities")
    if matrix.shape[1] != len(dataset.classes):
        raise FileError(
            f"{sources.probabilities} has {counted(matrix.shape[1], 'column')}, "
            f"but --classes names {len(dataset.classes)}; it needs one for each class"
        )
    return matrix


def _match_column_types(sources: Sources, dataset: Dataset, features: object) -> dict[str, str]:
    """`--column-type` under the file's own spelling of each name."""
    if sources.column_types and not isinstance(features, pd.DataFrame):
        raise UserError("--column-type has no effect here, since no column is used as a feature")
    types = {}
    for name, kind in sources.column_types.items():
        own = find_name(sources.file, name, list(dataset.features.columns))
        if own is None:
            own = dataset.table.require(name, "--column-type")
            raise UserError(f"--column-type names {quoted(own)}, which is not used as a feature")
        types[own] = kind
    return types
