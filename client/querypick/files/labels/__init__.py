"""The kinds of label in a file. Nothing else in `files` or in the command asks which one a run has."""

from collections.abc import Sequence

from querypick.common.choices import Task
from querypick.files.errors import FileError
from querypick.files.labels.base import LabelKind
from querypick.files.labels.classes import ClassColumn, ItemColumn
from querypick.files.labels.tags import TagColumn, TagColumns
from querypick.files.labels.values import ValueColumn

KINDS: dict[str, type[LabelKind]] = {kind.task: kind for kind in (ClassColumn, ValueColumn, TagColumn)}


def label_kind(names: Sequence[str], task: Task = "classification", *, has_items: bool = False) -> LabelKind:
    """For labels that stand in the columns of these `names`."""
    if has_items and task != "classification":
        raise FileError("--item-probabilities needs no --task; leave it out")
    if len(names) == 1:
        return (ItemColumn if has_items else KINDS[task])(tuple(names))
    if task != TagColumns.task:
        raise FileError(
            f"--label or --new-label is given {len(names)} times; give it once, "
            "or pass --task multilabel if there is a column for each tag"
        )
    return TagColumns(tuple(names))


__all__ = ["KINDS", "LabelKind", "label_kind"]
