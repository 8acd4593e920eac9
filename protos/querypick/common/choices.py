"""The values that a caller chooses among. The command lists them without importing the engine."""

from typing import Literal, TypeAlias, get_args

from querypick.common.errors import InvalidInput

Task: TypeAlias = Literal["classification", "regression", "multilabel"]
Kind: TypeAlias = Task | Literal["items"]
ClassifierName: TypeAlias = Literal["auto", "logistic", "svm", "forest"]
Scaling: TypeAlias = Literal["auto", "standard", "none"]
ColumnType: TypeAlias = Literal["number", "category", "text", "date", "image", "ignored"]

DEFAULT_BATCH_SIZE = 10

DATE_ORDERS = {"date_dmy": "day", "date_mdy": "month"}
"""The column types that say what comes first in a date."""
COLUMN_TYPES: tuple[str, ...] = (*get_args(ColumnType), *DATE_ORDERS)
"""What a caller may set."""


def kind_of(task: Task, has_items: bool) -> Kind:
    """What a call is about. Items need no task."""
    if has_items and task != "classification":
        raise InvalidInput("task", "has no meaning with item_probabilities; leave it out")
    return "items" if has_items else task
