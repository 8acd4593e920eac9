"""The values that a caller chooses among. The command lists them without importing the engine."""

from typing import Literal, TypeAlias, get_args

Task: TypeAlias = Literal["classification", "regression", "multilabel"]
ClassifierName: TypeAlias = Literal["auto", "logistic", "svm", "forest"]
Scaling: TypeAlias = Literal["auto", "standard", "none"]
ColumnType: TypeAlias = Literal["number", "category", "text", "date", "image", "ignored"]

DEFAULT_BATCH_SIZE = 10

DATE_ORDERS = {"date_dmy": "day", "date_mdy": "month"}
"""The column types that say what comes first in a date."""
COLUMN_TYPES: tuple[str, ...] = (*get_args(ColumnType), *DATE_ORDERS)
"""What a caller may set."""
