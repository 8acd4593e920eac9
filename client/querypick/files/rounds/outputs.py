"""Where output may go. Labels cost people time, so no input is replaced, and nothing that would be lost."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from querypick.common.drafts import drafts
from querypick.files.errors import FileError
from querypick.files.labels import LabelKind
from querypick.files.rounds.losses import Losses
from querypick.files.table import ReadOptions, Table

PAGE_FORMATS = (".html", ".htm")
Writer = Callable[[Path], object]
"""Writes an output to the path that it is given, in the format that the path's name says."""


@dataclass(frozen=True)
class Output:
    option: str
    path: Path
    suffixes: Sequence[str]
    has_labels: bool = False
    result_columns: Sequence[str] = ()
    """For a table of results, its columns. An earlier table with just these holds nobody's work."""
    is_new: bool = False
    """Whether its name was chosen because no file had it. It then replaces nothing."""

    def __str__(self) -> str:
        return f"{self.option} {self.path}"


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """All that one run writes."""

    outputs: Sequence[Output]
    inputs: Sequence[Path]
    kind: LabelKind
    id_column: str | None
    options: ReadOptions
    overwrite: bool
    folder: Path | None = None
    """One that is made if an output lies in it."""

    def check(self) -> None:
        """Refuse, before any work is done, what can already be seen to be wrong."""
        self._check({}, None)

    def write(self, writers: Mapping[str, Writer], source: Table) -> None:
        """Write the outputs whose options have a writer: all of them or, with a `FileError`, none."""
        chosen = [output for output in self.outputs if output.option in writers]
        with drafts() as pending:
            written = {}
            for output in chosen:
                with _naming(output.path):
                    if self._is_in_folder(output):
                        output.path.parent.mkdir(parents=True, exist_ok=True)
                    written[output.option] = pending.file(output.path)
                    writers[output.option](written[output.option])
            try:
                # Judged anew, since someone may have saved labels there while we worked.
                pending.commit(lambda: self._check(written, source))
            except OSError as error:
                failed = error.filename2 or error.filename or " and ".join(str(one.path) for one in chosen)
                raise FileError(f"{failed} cannot be written: {_cause(error)}") from error

    def _is_in_folder(self, output: Output) -> bool:
        return self.folder is not None and _same(output.path.parent, self.folder)

    def _check(self, written: Mapping[str, Path], source: Table | None) -> None:
        for position, output in enumerate(self.outputs):
            path = output.path
            if path.suffix.lower() not in output.suffixes:
                raise FileError(f"{output}: the name must end in {' or '.join(output.suffixes)}")
            if not path.parent.is_dir() and not self._is_in_folder(output):
                raise FileError(f"{output}: there is no folder {path.parent}")
            if any(_same(path, other) for other in self.inputs):
                raise FileError(
                    f"{output} is also an input, and inputs are never overwritten; choose another name"
                )
            if any(_same(path, other.path) for other in self.outputs[:position]):
                raise FileError(f"{output} is also another output; give each its own name")
            if path.exists():
                self._check_existing(output, written.get(output.option), source)

    def _check_existing(self, output: Output, draft: Path | None, source: Table | None) -> None:
        path = output.path
        if output.is_new:
            raise FileError(f"{path} has just been made by another program; run the command again")
        if not path.is_file():
            raise FileError(f"{output} is not a plain file; choose another name")
        if path.stat().st_size and path.resolve().suffix.lower() not in PAGE_FORMATS:
            losses = Losses(self.kind, self.id_column, self.options, output.result_columns, source)
            can_tell = draft is not None or not output.has_labels
            if can_tell and (loss := losses.of_replacing(path, draft)):
                raise FileError(f"{output} is not replaced, as it {loss}")
        if not self.overwrite:
            raise FileError(f"{output} exists; choose another name, or pass --overwrite")


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"{path} cannot be written: {_cause(error)}") from error
    except FileError as error:
        raise FileError(f"{path} cannot be written: {error}") from error


def _cause(error: OSError) -> str:
    return error.strerror or str(error)
