"""A folder of Parquet files as partitions. The caller reads the footers, and the workers the rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from querypick.common.errors import InvalidInput
from querypick.distributed.partitions.blocks import (
    BLOCK_CELLS,
    BadPartition,
    Block,
    Partition,
    Place,
    Source,
    Tally,
    block_rows,
)
from querypick.distributed.partitions.columns import Columns, Kind, kind_of
from querypick.strategies import Run

SUFFIXES = (".parquet", ".parq", ".pq")
PARTITION_BLOCKS = 16  # a larger file is shared among tasks, as far as its row groups allow
READ_BUFFER = 1 << 20
READS_PER_BLOCK = 8  # decoding takes several times the memory of what it yields
TABLE_READ_ROWS = 256  # a footer does not tell how long texts are once they are decoded

_Header: TypeAlias = tuple[Path, Columns, dict[str, Kind]]
_TABLE_LOGS = {"a Delta": "_delta_log", "a Hudi": ".hoodie", "an Iceberg": "metadata/*.metadata.json"}


@dataclass(frozen=True)
class _RowGroups(Partition):
    start: Place
    path: Path
    columns: Columns
    groups: range
    rows: int
    step: int

    def known_tally(self) -> Tally | None:
        return Tally(self.rows, self.rows) if self.columns.label is None else None

    def tally(self, data: None) -> Tally:
        batches = self._batches([str(self.columns.label)], block_rows(1))
        return reduce(Tally.plus, (self.columns.tally(*batch) for batch in batches), Tally())

    def blocks(self, data: None) -> Iterator[Block]:
        return starmap(
            self.columns.block, self._batches(self.columns.names, self.step, bool(self.columns.is_table))
        )

    def _batches(
        self, names: Sequence[str], step: int, has_texts: bool = False
    ) -> Iterator[tuple[Any, Place]]:
        place, size = self.start, min(max(1, step // READS_PER_BLOCK), TABLE_READ_ROWS if has_texts else step)
        with _opened(self.path, place.partition) as file:
            reads = filter(len, file.iter_batches(size, self.groups, names, use_threads=False))
            while pieces := _one_block(reads, step - size):
                yield pa.Table.from_batches(pieces), place
                place = place.plus(sum(map(len, pieces)))
                pieces.clear()
        # Dask would count what Arrow keeps for later as in use, and could pause the worker for good.
        pa.default_memory_pool().release_unused()


def _one_block(reads: Iterator[Any], most_rows: int) -> list[Any]:
    """The next reads, up to the first that passes `most_rows` or a block of float64."""
    pieces, rows, size = [], 0, 0
    for piece in reads:
        pieces.append(piece)
        rows, size = rows + len(piece), size + piece.get_total_buffer_size()
        if rows > most_rows or size > 8 * BLOCK_CELLS:
            break
    return pieces


def from_parquet(folder: Path, wanted: Columns, run: Run) -> Source:
    files = list_files(folder)
    partitions: list[Partition] = []
    first: _Header | None = None
    for done, path in enumerate(files, 1):
        run.report("opening files", done, len(files))
        with _opened(path, str(path)) as file:
            if not file.metadata.num_rows:  # writers give an empty file any schema
                continue
            kinds = _kinds(file.schema_arrow, wanted, path)
            columns = wanted.resolve(kinds, str(path))
            first = first or (path, columns, kinds)
            wanted = replace(wanted, is_table=columns.is_table)
            _check_alike(str(path), columns, kinds, first)
            partitions += _split(path, file.metadata, first[1], kinds)
    if first is None:
        raise InvalidInput("pool", f"the Parquet files in {folder} have no rows")
    _, columns, kinds = first
    return columns.source(partitions, [None] * len(partitions), kinds, wanted.features is None)


def list_files(folder: Path) -> list[Path]:
    """In natural order, so that part-2 comes before part-10. Names that start with . or _ are not data."""
    if folder.is_file():
        return [folder]
    if not folder.is_dir():
        raise InvalidInput("pool", f"there is no folder {folder}")
    for parent in folder.resolve().parents:  # a part of a table is as stale as the whole
        _refuse_table_format(parent)
    files = list(_walk(folder, set()))
    if not files:
        raise InvalidInput("pool", f"{folder} holds no file whose name ends in {' or '.join(SUFFIXES)}")
    return files


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, and enters each folder once however many lead to it."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    _refuse_table_format(folder)
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith((".", "_"))]
    except OSError as error:
        raise BadPartition(str(folder), f"cannot be listed: {error.strerror}") from None
    for path in sorted(paths, key=_natural):
        if path.is_dir():
            yield from _walk(path, seen)
        elif not path.exists():
            raise BadPartition(str(path), "is a link to nothing")
        elif path.suffix.lower() in SUFFIXES:
            yield path


def _refuse_table_format(folder: Path) -> None:
    for name, log in _TABLE_LOGS.items():
        if any(folder.glob(log)):
            raise InvalidInput(
                "pool",
                f"{folder} is {name} table, whose files include superseded rows; export its current rows "
                "to a folder of Parquet files, or pass them as a Dask data frame",
            )


def _natural(path: Path) -> tuple[list[int | str], str]:
    runs = re.split(r"([0-9]+)", path.name)
    return [int(run) if at % 2 else run for at, run in enumerate(runs)], path.name


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Any]:
    try:
        # Read through a small buffer, so that a huge row group is never in memory at once.
        with pq.ParquetFile(
            path, buffer_size=READ_BUFFER, pre_buffer=False, page_checksum_verification=True
        ) as file:
            yield file
    except FileNotFoundError:
        raise BadPartition(name, f"not found; every worker must see the file as {path.absolute()}") from None
    except (pa.ArrowException, OSError) as error:
        raise BadPartition(name, f"cannot be read as Parquet: {' '.join(str(error).split())}") from None


def _kinds(schema: Any, wanted: Columns, path: Path) -> dict[str, Kind]:
    """Each column's kind. A pandas index is left out unless it is asked for."""
    if len(set(schema.names)) < len(schema.names):
        raise BadPartition(str(path), "has two columns of one name")
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    return {
        column.name: kind_of(column.type)
        for column in schema
        if column.name not in index or column.name in [*wanted.names, *wanted.ignore]
    }


def _check_alike(path: str, columns: Columns, kinds: dict[str, Kind], first: _Header) -> None:
    """Labels and a table's cells may differ in type, since a column of empty cells is written with any."""
    first_path, first_columns, first_kinds = first
    any_type = [first_columns.label, *((first_columns.features or ()) if first_columns.is_table else ())]
    for name in first_columns.names:
        if name not in kinds:
            raise BadPartition(path, f"has no {{place}}, which {first_path} has", column=name)
        if kinds[name] != first_kinds[name] and name not in any_type:
            raise BadPartition(path, f"{{place}} has another type than in {first_path}", column=name)
    for name in sorted(set(columns.names) - set(first_columns.names))[:1]:
        raise BadPartition(path, f"has a {{place}}, which {first_path} lacks or has as text", column=name)


def _split(path: Path, footer: Any, columns: Columns, kinds: dict[str, Kind]) -> Iterator[Partition]:
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    lists = tuple(f"{name}." for name in columns.names if kinds[name] == "list")
    largest = footer.row_group(sizes.index(max(sizes)))
    texts = largest.total_byte_size // (4 * largest.num_rows) if columns.is_table else 0
    step = block_rows(len(columns.names) + _list_cells(largest, lists) + texts)
    start = first_row = rows = 0
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= PARTITION_BLOCKS * step or (rows and group == len(sizes)):
            yield _RowGroups(
                Place(str(path), first_row), path.absolute(), columns, range(start, group), rows, step
            )
            start, first_row, rows = group, first_row + rows, 0


def _list_cells(group: Any, prefixes: tuple[str, ...]) -> int:
    """How many numbers the columns of lists hold in an average row."""
    chunks = map(group.column, range(group.num_columns if prefixes else 0))
    return int(
        sum(each.num_values for each in chunks if each.path_in_schema.startswith(prefixes)) // group.num_rows
    )
