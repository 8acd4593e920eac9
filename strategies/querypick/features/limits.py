"""How large a table may be, and how large its features can become."""

from querypick.strategies import LimitExceeded

MAX_COLUMNS = 10_000
MAX_TEXT_COLUMNS = 32
MAX_CELL_CHARACTERS = 1_000_000

TEXT_CHARACTERS_READ = 5_000
TEXT_DIMENSIONS = 256
DIMENSIONS_FOR_ALL_TEXTS = 1_024
MOST_LEVELS = 64
FEWEST_LEVELS = 8
LEVELS_FOR_ALL_CATEGORIES = 1_024

_BYTES_PER_WIRE_BYTE = 6  # a short string takes several times its length as a Python object
_TEXT_MODEL_BYTES = 300 * 2**20


def check_width(columns: int) -> None:
    """Refuse a table with too many columns. Cheap enough to call before decoding one."""
    if columns > MAX_COLUMNS:
        raise LimitExceeded(
            "table_columns",
            f"the table has {columns:,} columns and the limit is {MAX_COLUMNS:,}; send it as a matrix",
        )


def levels_per_category(categories: int) -> int:
    """Category columns share a budget of features, so that many of them cannot blow up the matrix."""
    return max(FEWEST_LEVELS, min(MOST_LEVELS, LEVELS_FOR_ALL_CATEGORIES // max(categories, 1)))


def dimensions_per_text(texts: int) -> int:
    """Text columns share a budget of TF-IDF features likewise."""
    return min(TEXT_DIMENSIONS, DIMENSIONS_FOR_ALL_TEXTS // max(texts, 1))


def estimate_width(columns: int, string_columns: int) -> int:
    """The features to plan for, knowing only how many columns hold strings (or may not be numbers)."""
    categories = string_columns * levels_per_category(string_columns)
    texts = min(string_columns * TEXT_DIMENSIONS, DIMENSIONS_FOR_ALL_TEXTS)
    return columns + categories + texts


def estimate_bytes(rows: int, columns: int, wire_bytes: int, string_columns: int | None = None) -> int:
    """Peak memory of decoding and featurizing a table. By default any column may hold strings."""
    strings = columns if string_columns is None else string_columns
    features = 2 * 4 * rows * estimate_width(columns, strings)
    if not strings:
        return features + 3 * wire_bytes
    text_model = min(_TEXT_MODEL_BYTES, 1_000 * wire_bytes)
    return features + 32 * rows * columns + _BYTES_PER_WIRE_BYTE * wire_bytes + text_model
