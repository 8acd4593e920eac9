"""How large a file may be. Each limit is checked before the table is built."""

import zipfile
from pathlib import Path

import pyarrow.parquet as pq

from querypick.files.errors import FileError

MAX_BYTES = 2 * 2**30
MAX_COLUMNS = 10_000
MAX_INFLATION = 100
"""How far a workbook may unpack beyond its size, and a table's grid exceed the cells that the file holds."""
_ANY_INFLATION_BYTES = 64 * 2**20
_ANY_INFLATION_CELLS = 5_000_000


def check_bytes(path: Path, size: int, verb: str = "holds") -> None:
    if size > MAX_BYTES:
        raise FileError(
            f"{path} {verb} {size >> 20:,} MiB and the limit is {MAX_BYTES >> 20:,} MiB; split it, "
            "or keep its vectors in a .npy file and pass --embeddings"
        )


def check_columns(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise FileError(
            f"{path} has {columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "keep vectors in a .npy file and pass --embeddings"
        )


def check_grid(path: Path, rows: int, columns: int, cells: int, fix: str) -> None:
    """Refuse a few cells that span a vast grid, which takes as much memory as a full one."""
    if rows * columns > max(_ANY_INFLATION_CELLS, MAX_INFLATION * cells):
        raise FileError(
            f"{path} spans {rows:,} rows of {columns:,} columns, "
            f"but fills under 1 in {MAX_INFLATION} of those cells; {fix}"
        )
    check_columns(path, columns)


def check_parquet(path: Path) -> None:
    metadata = pq.read_metadata(path)
    check_columns(path, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    # A run of equal values is stored once, but takes at least 4 bytes a value when read.
    size = sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
    check_bytes(path, size, "unpacks to")


def check_workbook(path: Path) -> int:
    """Returns the most cells that the workbook can hold."""
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
    check_bytes(path, size, "unpacks to")
    if size > max(_ANY_INFLATION_BYTES, MAX_INFLATION * path.stat().st_size):
        raise FileError(
            f"{path} unpacks to {size >> 20:,} MiB, over {MAX_INFLATION} times its size; save it as .csv"
        )
    return size // len("<c><v>1</v></c>")
