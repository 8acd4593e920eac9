"""Where output may go. Labels cost people time, so no input and no filled sheet is ever replaced."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from querypick.files.cells import as_text
from querypick.files.errors import FileError
from querypick.files.keys import KEY_COLUMN
from querypick.files.options import ReadOptions
from querypick.files.rounds import read_sheet


@dataclass(frozen=True)
class Output:
    option: str
    path: Path
    suffixes: Sequence[str]

    def __str__(self) -> str:
        return f"{self.option} {self.path}"


def check_outputs(
    outputs: Sequence[Output], inputs: Sequence[Path], *, label: str, options: ReadOptions, overwrite: bool
) -> None:
    """Refuse, before any work is done, whatever could not or should not be written."""
    for position, output in enumerate(outputs):
        path = output.path
        if path.suffix.lower() not in output.suffixes:
            raise FileError(f"{output}: the name must end in {' or '.join(output.suffixes)}")
        if not path.parent.is_dir():
            raise FileError(f"{output}: there is no folder {path.parent}")
        if any(_same(path, other) for other in inputs):
            raise FileError(
                f"{output} is also an input, and inputs are never overwritten; choose another name"
            )
        if any(_same(path, other.path) for other in outputs[:position]):
            raise FileError(f"{output} is also another output; give each its own name")
        if path.exists():
            _check_existing(output, label, options, overwrite)


def _same(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )


def _check_existing(output: Output, label: str, options: ReadOptions, overwrite: bool) -> None:
    if not output.path.is_file():
        raise FileError(f"{output} is not a plain file; choose another name")
    if output.path.suffix.lower() not in (".html", ".htm") and _may_hold_labels(output, label, options):
        raise FileError(
            f"{output} exists and may hold someone's labels, so it is never overwritten; choose another name"
        )
    if not overwrite:
        raise FileError(f"{output} exists; choose another name, or pass --overwrite")


def _may_hold_labels(output: Output, label: str, options: ReadOptions) -> bool:
    """Whether the file has labels or cannot be read. Only a merged file may replace an earlier one."""
    path = output.path
    try:
        table = read_sheet(path, label, options)
    except FileError:
        return path.stat().st_size > 0
    column, is_sheet = table.find(label), table.find(KEY_COLUMN) is not None
    if column is None:
        return is_sheet
    return (is_sheet or output.option != "--merged") and bool((as_text(table.cells[column]) != "").any())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path` that takes its place once written, so that a failure leaves no half file."""
    draft = path.with_name(f".querypick-{uuid.uuid4().hex}.part")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        raise FileError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
