"""Images as a person sees them, whatever their file stores. Pillow is imported on first use."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

Source: TypeAlias = "Path | bytes | Image"
Size: TypeAlias = tuple[int, int]

IMAGE_COLUMN = "image"
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 80_000_000
MAX_SIDE = 65_535
THUMBNAIL_SIDE = 200
NEEDS_EXTRA = (
    "images need the images extra; in a clone of querypick: pip install '.[images]' "
    "(with the SDK alone: pip install pillow)"
)

# Stored receipts hash what `shrink` gives, so its bytes must not change.
_SENT_SIDE, _QUALITY = 224, 90
_REMEMBERED_FILES = 8_192
_MOST_THREADS = 8
_ORIENTATION_TAG = 0x0112
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_LIMIT = f"the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} a side"


class BadImage(Exception):
    """Why an image cannot be used, to follow its name. `shrink_all` sets its position as `row`."""

    row = 0


class ImageTooLarge(BadImage):
    """An image is past the limit on pixels."""


class Shrunk(bytes):
    """An image file as it is sent."""


def is_image_name(name: str | PurePath) -> bool:
    """Whether this could be an image file's path."""
    return str(name).lower().endswith(SUFFIXES) and "://" not in str(name)


def is_file(path: str | PurePath) -> bool:
    """Unlike `Path.is_file`, false for a name that is too long or may not be looked at."""
    return os.path.isfile(path)  # noqa: PTH113


def count_pixels(data: bytes) -> int:
    """By the header alone."""
    with _opened(data) as image:
        return image.width * image.height


def decode(source: Source, size_for: Callable[[int, int], Size]) -> Image:
    """The image in RGB, resized as `size_for` says of its stored width and height, and then set upright."""
    with _opened(source) as image:
        from PIL.Image import Resampling, Transpose

        size = size_for(*image.size)
        # A caller's own image may be loaded by the next round, so it is never decoded at a smaller scale.
        if isinstance(source, Path | bytes):
            image.draft(None, size)
        image.load()
        turn = _TURNS.get(image.getexif().get(_ORIENTATION_TAG, 1))
        small = _as_rgb(image).resize(size, Resampling.BICUBIC, reducing_gap=3)
        small.info = {}
        return small.transpose(Transpose[turn]) if turn else small


def shrink(source: Source) -> Shrunk:
    """A small JPEG without metadata. The model reads a square, so each side is capped by itself."""
    if isinstance(source, Shrunk):
        return source
    if isinstance(source, Path) and is_file(source):
        status = source.stat()
        return _shrink_file(source.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _shrink(source)


def shrink_all(sources: Sequence[Source | None]) -> list[Shrunk | None]:
    """On several threads. One image may stand in many rows."""
    first_rows: dict[int, int] = {}
    for row, source in enumerate(sources):
        first_rows.setdefault(id(source), row)

    def shrink_row(row: int) -> Shrunk | None:
        try:
            return None if (source := sources[row]) is None else shrink(source)
        except BadImage as error:
            error.row = row
            raise

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        shrunk = dict(zip(first_rows, threads.map(shrink_row, first_rows.values()), strict=True))
    return [shrunk[id(source)] for source in sources]


def thumbnail(source: Source) -> bytes:
    """A JPEG for a person to look at, `THUMBNAIL_SIDE` pixels on its longer side."""

    def fitted(width: int, height: int) -> Size:
        scale = THUMBNAIL_SIDE / max(width, height)
        return max(round(scale * width), 1), max(round(scale * height), 1)

    return _jpeg(decode(source, fitted))


@lru_cache(_REMEMBERED_FILES)
def _shrink_file(path: Path, *_version: int) -> Shrunk:
    return _shrink(path)


def _shrink(source: Source) -> Shrunk:
    return Shrunk(
        _jpeg(decode(source, lambda width, height: (min(width, _SENT_SIDE), min(height, _SENT_SIDE))))
    )


def _jpeg(image: Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=_QUALITY, subsampling="4:4:4")
    return file.getvalue()


@contextmanager
def _opened(source: Source) -> Iterator[Image]:
    """The image, checked and not yet decoded. Whatever fails while it is open becomes `BadImage`."""
    try:
        from PIL import Image, UnidentifiedImageError
    except ImportError:
        raise BadImage(f"cannot be read: {NEEDS_EXTRA}") from None
    try:
        with _open(source) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise ImageTooLarge(f"has {image.width:,} x {image.height:,} pixels; {_LIMIT}")
            yield image
    except (BadImage, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ImageTooLarge(f"has too many pixels; {_LIMIT}") from None
    except UnidentifiedImageError:
        raise BadImage("is not a JPEG, PNG, WebP, GIF, BMP or TIFF image") from None
    except Exception as error:  # Pillow's decoders share no narrower base class
        cause = getattr(error, "strerror", None)
        raise BadImage(f"cannot be read: {cause}" if cause else "is damaged or cut short") from None


@contextmanager
def _open(source: Source) -> Iterator[Image]:
    from PIL import Image

    if isinstance(source, Path | bytes):
        if isinstance(source, Path) and not is_file(source):
            raise BadImage("is not a plain file" if source.exists() else "does not exist")
        with Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=FORMATS) as image:
            yield image
    elif getattr(source, "tile", None) and is_file(name := getattr(source, "filename", "")):
        # Opened and not yet loaded. Loading the caller's own would leave every photo in memory.
        with Image.open(name, formats=[source.format or ""]) as image:
            is_same = (image.size, image.mode, 0) == (source.size, source.mode, source.tell())
            yield image if is_same else source
    else:
        yield source


def _as_rgb(image: Image) -> Image:
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_as_eight_bits(np.array(image, np.float32), is_float=image.mode == "F"))
    if image.has_transparency_data:
        layer, white = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        white.paste(layer, mask=layer)
        return white
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_eight_bits(levels: np.ndarray, *, is_float: bool) -> np.ndarray:
    """Pillow would clip at 255. Scanners and microscopes often fill only 10, 12 or 14 of 16 bits."""
    np.nan_to_num(levels, copy=False, posinf=0, neginf=0)
    levels -= min(levels.min(), 0)
    top = float(levels.max())
    whites = [2**bits - 1 for bits in ([1] * is_float + [8, 10, 12, 14, 16])]
    levels *= 255 / next((white for white in whites if top <= white), top)
    return np.asarray(np.rint(levels, out=levels), np.uint8)
