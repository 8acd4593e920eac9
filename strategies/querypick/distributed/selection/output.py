"""A folder in which the workers write a Parquet file for each partition. It appears only when whole."""

import errno
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from querypick.common.drafts import drafts
from querypick.common.errors import InvalidInput
from querypick.common.label_cells import fold
from querypick.distributed.cluster import Cluster
from querypick.distributed.partitions.blocks import Block

# From a partition's blocks to Arrow tables, whose first column is the row's number.
Tables: TypeAlias = Callable[[Iterator[Block]], Iterator[Any]]


@dataclass(frozen=True)
class Output:
    field: str  # the argument that names the folder
    content: str  # what the files hold, and how their names start
    columns: Sequence[str]  # all that they may have

    @contextmanager
    def drafting(self, folder: Path, source: Path | None, overwrite: bool) -> Iterator[Path]:
        """A folder beside `folder` that takes its place when all is written, so a failure leaves no half."""
        target = folder.resolve()
        if source is not None and (
            target.is_relative_to(source.resolve()) or source.resolve().is_relative_to(target)
        ):
            raise self._error(f"{folder} overlaps the input {source}; choose a folder beside it")
        if not target.parent.is_dir():
            raise self._error(f"there is no folder {folder.parent}")
        self._check_replaceable(folder, overwrite)
        with drafts() as pending:
            draft = pending.folder(target)
            yield draft
            for leftover in draft.glob(".*"):  # of tasks whose worker died
                leftover.unlink()
            pending.commit(lambda: self._check_replaceable(folder, overwrite))

    def write(self, cluster: Cluster, tables: Tables, draft: Path) -> None:
        cluster.stream(
            f"writing {self.content}", partial(self._write, tables, draft), lambda files: sum(files)
        )

    def _error(self, problem: str) -> InvalidInput:
        return InvalidInput(self.field, problem)

    def _check_replaceable(self, folder: Path, overwrite: bool) -> None:
        if not folder.exists():
            return
        own_file = re.compile(self.content + r"-[0-9]{13}\.parquet")
        if not folder.is_dir() or not all(own_file.fullmatch(path.name) for path in folder.iterdir()):
            raise self._error(f"{folder} holds other data, which is never replaced; choose another name")
        files = list(folder.iterdir())
        if files and not overwrite:
            raise self._error(
                f"{folder} holds earlier {self.content}; choose another name, or overwrite them"
            )
        for path in files:
            if added := self._added_columns(path):
                lost = f"the column {added[0]!r}, which would be lost"
                raise self._error(f"{path} has gained {lost}; choose another name")

    def _added_columns(self, path: Path) -> list[str]:
        own = set(map(fold, self.columns))
        try:
            return [name for name in pq.read_schema(path).names if fold(name) not in own]
        except pa.ArrowInvalid:  # a damaged file is best replaced
            return []

    def _write(self, tables_of: Tables, folder: Path, blocks: Iterator[Block]) -> int:
        """Writes one partition's file, and returns how many files that is."""
        tables = tables_of(blocks)
        if (first := next(tables, None)) is None:
            return 0
        if not folder.is_dir():
            raise self._error(f"a worker cannot see {folder.parent.parent}; choose a folder that all share")
        draft = folder / f".{uuid.uuid4().hex}"
        try:
            with pq.ParquetWriter(draft, first.schema) as writer:
                for table in chain([first], tables):
                    writer.write_table(table)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # others come of reading
                raise
            raise self._error(f"the disk of {folder.parent.parent} is full") from error
        draft.replace(folder / f"{self.content}-{first[0][0].as_py():013d}.parquet")
        return 1
