"""How large a table may be, and how large its features can become."""

from querypick.strategies import LimitExceeded

MAX_COLUMNS = 10_000
MAX_TEXT_COLUMNS = 32
MAX_CELL_CHARACTERS = 1_000_000

TEXT_CHARACTERS_READ = 5_000
TEXT_DIMENSIONS = 256
DIMENSIONS_FOR_ALL_TEXTS = 512
MOST_LEVELS = 64
FEWEST_LEVELS = 8
LEVELS_FOR_ALL_CATEGORIES = 1_024

_BYTES_PER_WIRE_BYTE = 3
_BYTES_PER_STRING = 100
_WORKSPACE_BYTES = 250 * 2**20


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


def estimate_width(columns: int, string_columns: int, embedding_width: int = 0) -> int:
    """The features to plan for, knowing only how many columns may be something other than numbers."""
    categories = string_columns * levels_per_category(string_columns)
    texts = min(string_columns, MAX_TEXT_COLUMNS)
    return columns + categories + texts * (embedding_width or dimensions_per_text(texts))


def estimate_bytes(
    rows: int, columns: int, wire_bytes: int, string_columns: int | None = None, embedding_width: int = 0
) -> int:
    """Peak memory of decoding and featurizing a table. By default any column may hold strings."""
    strings = columns if string_columns is None else string_columns
    # All but categories count twice: a text's vector is copied to its rows, and a number may need a mark.
    width = estimate_width(columns, strings, embedding_width)
    features = 4 * rows * (2 * width - strings * levels_per_category(strings))
    cells = _BYTES_PER_WIRE_BYTE * wire_bytes + _BYTES_PER_STRING * rows * strings
    return features + cells + min(_WORKSPACE_BYTES, (1_000 if strings else 10) * wire_bytes)
