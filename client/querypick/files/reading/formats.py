"""The reader for each format."""

from pathlib import Path

from querypick.files.errors import FileError
from querypick.files.limits import check_bytes
from querypick.files.reading.delimited import read_delimited
from querypick.files.reading.records import (
    is_ris,
    read_json,
    read_json_lines,
    read_ris,
    with_citation_details,
)
from querypick.files.reading.text import format_of, is_gzipped, read_text
from querypick.files.table import ReadOptions, Table

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".data")
_RECORDS = {".json": read_json, ".jsonl": read_json_lines, ".ndjson": read_json_lines, ".ris": read_ris}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TEXTS = (*_DELIMITED, *_RECORDS)
_BINARIES = (".parquet", *WORKBOOKS)
FORMATS = (*_TEXTS, *_BINARIES)


def read_table(path: Path, anchor: str | None, options: ReadOptions) -> Table:
    """Read a file by its extension. `anchor` is a column that helps to find the header, if it is there."""
    return with_citation_details(_read(path, anchor, options))


def _read(path: Path, anchor: str | None, options: ReadOptions) -> Table:
    if not path.is_file():
        raise FileError(f"{path} {'is not a plain file' if path.exists() else 'does not exist'}")
    kind = format_of(path)
    if kind not in _TEXTS and (kind not in _BINARIES or is_gzipped(path)):
        raise FileError(
            f"{path}: the file's name must end in one of {', '.join(_TEXTS)} (each also with .gz), "
            f"{', '.join(_BINARIES)}"
        )
    if path.stat().st_size == 0:
        raise FileError(f"{path} is empty")
    check_bytes(path, path.stat().st_size)
    if kind == ".parquet":
        from querypick.files.reading.parquet import read_parquet  # only these files pay for their libraries

        return read_parquet(path)
    if kind in WORKBOOKS:
        from querypick.files.reading.workbook import read_workbook

        return read_workbook(path, anchor, options)
    text = read_text(path, options.encoding)
    if kind in _RECORDS:
        return _RECORDS[kind](path, text)
    return read_ris(path, text) if is_ris(text) else read_delimited(path, text, anchor, options)
