"""A folder of sheets: which of its files are sheets, their order, and the name of the next."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from querypick.common.phrases import counted
from querypick.files.dataset import count_labels
from querypick.files.errors import FileError
from querypick.files.labels import LabelKind
from querypick.files.reading.formats import FORMATS, WORKBOOKS
from querypick.files.reading.text import format_of
from querypick.files.rounds.filled import RANK_COLUMN, ROUND_COLUMN, read_sheet
from querypick.files.rounds.keys import KEY_COLUMN
from querypick.files.table import ReadOptions, Table
from querypick.files.writing.formats import DELIMITED, SHEET_FORMATS

_ROUND = re.compile(r"round([0-9]+)", re.IGNORECASE)
_LOCKS_AND_HIDDEN = ("~", ".")


def is_folder(path: Path) -> bool:
    """A path that does not exist yet is a folder unless it is named like a table."""
    return path.is_dir() if path.exists() else format_of(path) not in FORMATS


@dataclass
class Folder:
    path: Path
    sheets: list[Table] = field(default_factory=list)
    """In the order of their names, in which round10 follows round9."""
    others: list[tuple[Path, int, int]] = field(default_factory=list)
    """Tables that have labels and are no sheets, with their numbers of labels and of rows."""
    unreadable: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, kind: LabelKind, options: ReadOptions, source: Path) -> "Folder":
        folder = cls(path)
        for file in _tables(path):
            if not (source.exists() and file.samefile(source)):
                folder._add(file, kind, options)
        return folder

    def next_sheet(self, suffix: str | None) -> Path:
        """A new name, by default in the format of the last sheet."""
        numbers = [int(match[1]) for file in _tables(self.path) if (match := _ROUND.match(file.name))]
        used = [own for sheet in self.sheets if (own := format_of(sheet.path)) in SHEET_FORMATS]
        return self.path / f"round{max(numbers, default=0) + 1}{suffix or [SHEET_FORMATS[0], *used][-1]}"

    def warnings(self, source_rows: int, read: Sequence[Path]) -> list[str]:
        """A table as long as the source is taken for a copy of it, such as `--merged` writes."""
        return self.unreadable + [
            f"{path} has {counted(labels, 'label')} but no column {KEY_COLUMN}, so it is not read as a "
            f"sheet; to use them, pass --filled {path} with --id"
            for path, labels, rows in self.others
            if rows < source_rows and path.resolve() not in map(Path.resolve, read)
        ]

    def _add(self, path: Path, kind: LabelKind, options: ReadOptions) -> None:
        try:
            table = read_sheet(path, kind.names[0], options)
            labels = count_labels(table, kind, options)
        except FileError as error:
            # A sheet that is passed over gets labeled twice. Empty files come from a shell's redirection.
            if _ROUND.match(path.name) or (
                format_of(path) in (*WORKBOOKS, *DELIMITED) and path.stat().st_size
            ):
                raise FileError(f"{error}; if it is no sheet, move it out of {self.path}") from error
            if path.stat().st_size and format_of(path) != ".json":
                self.unreadable.append(f"{path} is not read as a sheet: {error}")
            return
        if table.find(KEY_COLUMN) or table.find(ROUND_COLUMN):
            if labels or not table.find(RANK_COLUMN):
                self.sheets.append(table)
        elif labels:
            self.others.append((path, labels, len(table)))


def _tables(folder: Path) -> list[Path]:
    found = folder.iterdir() if folder.exists() else ()
    files = (path for path in found if path.is_file() and not path.name.startswith(_LOCKS_AND_HIDDEN))
    return sorted((path for path in files if format_of(path) in FORMATS), key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", path.name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path.name
