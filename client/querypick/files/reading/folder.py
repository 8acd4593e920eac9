"""A folder of images as a table, with a row for each image."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from querypick.common.images import IMAGE_COLUMN, is_image_name
from querypick.common.label_cells import fold
from querypick.common.phrases import counted, listed
from querypick.files.errors import FileError
from querypick.files.strings import TEXT
from querypick.files.table import Table

FOLDER_COLUMN = "folder"
_UNLABELED = ("unlabeled", "unlabelled")


def holds_images(path: Path) -> bool:
    return any(is_image_name(name) for _, _, names in os.walk(path) for name in names)


def read_folder(folder: Path, label: str | None) -> Table:
    """Subfolders give the column `folder`. Where one is named "unlabeled", they give the labels."""
    files = sorted(_files(folder))
    names = [name for name in files if is_image_name(name)]
    if not names:
        raise FileError(
            f"{folder} is a folder with no image in it; name one file, or a Dask cluster with --scheduler"
        )
    if odd := next((name for name in names if _is_undecodable(name)), None):
        raise FileError(f"{folder}: the name {odd!a} is not valid Unicode; rename the file")
    subfolders = [name.partition("/")[0] if "/" in name else "" for name in names]
    groups = ["" if fold(name) in _UNLABELED else name for name in subfolders]
    is_evident = groups != subfolders or not any(subfolders)
    column = label if label and is_evident and fold(label) != IMAGE_COLUMN else FOLDER_COLUMN
    others = [name for name in files if not is_image_name(name)]
    return Table(
        path=folder,
        cells=pd.DataFrame({IMAGE_COLUMN: names, column: groups}, dtype=TEXT),
        positions=np.arange(1, len(names) + 1),
        unit="image",
        notes=(f"left out {counted(len(others), 'other file')}: {listed(others, 3)}",) * bool(others),
        details=frozenset([column]),
    )


def _files(folder: Path) -> Iterator[str]:
    """Paths within the folder, without hidden files and those that archivers add."""

    def refuse(error: OSError) -> None:
        raise FileError(f"{error.filename} cannot be read: {error.strerror}")

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link may lead back up
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        within = PurePosixPath(*Path(parent).relative_to(folder).parts)
        yield from (str(within / name) for name in files if not name.startswith("."))


def _is_undecodable(name: str) -> bool:
    return any("\ud800" <= character <= "\udfff" for character in name)
