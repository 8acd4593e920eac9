"""A column of images as vectors of a self-supervised model, with a cache by content."""

import io
import os
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from querypick.common.images import NEEDS_EXTRA, BadImage
from querypick.features.columns.images import Images, refusal
from querypick.features.encoders.cache import Vectors, shared_caches
from querypick.features.encoders.dinov2 import FILES, Dinov2
from querypick.features.encoders.embedder import Embedder, narrowed, version_of
from querypick.features.encoders.hosting import hosted
from querypick.features.encoders.hub import ModelError, OnFirstUse, PinnedModel, model_folder
from querypick.features.limits import IMAGE_DIMENSIONS
from querypick.strategies import Run

DEFAULT_MODEL = PinnedModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", FILES)

_MODULES = ("PIL", "onnx", "onnxruntime", "safetensors")


class ImageModel:
    """The choice that a server or a command makes: a hub name, a folder, or None for the default.

    It is loaded when the first image comes, once in a process.
    """

    def __init__(self, model: str | None = None, cache_dir: str | None = None) -> None:
        self._model = model or DEFAULT_MODEL.name
        self._cache = shared_caches(cache_dir).items
        self.name = Path(self._model).name

    @classmethod
    def from_environment(cls, cache_dir: str | None) -> "ImageModel":
        """The model that a server started here would have."""
        return cls(os.environ.get("QUERYPICK_IMAGE_MODEL"), cache_dir)

    def embed(self, images: Images, run: Run) -> Vectors:
        """A unit vector for each distinct file. Raises `ModelError` if there is no model."""
        if not has_extra():
            raise ModelError(NEEDS_EXTRA)
        embedder = _on_first_use(self._model).get(run)
        try:
            return narrowed(embedder.embed(images.files, run, self._cache), IMAGE_DIMENSIONS)
        except _Undecodable as failure:
            file, error = failure.args
            row = int(np.argmax(images.codes == images.files.index(file)))
            raise refusal(error, images.origin, row) from None


def has_extra() -> bool:
    return all(map(find_spec, _MODULES))


class _Undecodable(Exception):
    """A file whose header was sound, and its `BadImage`."""


@cache
def _on_first_use(model: str) -> OnFirstUse[Embedder[bytes]]:
    return OnFirstUse(partial(_load, model))


@hosted
def _load(model: str) -> Embedder[bytes]:
    try:
        is_default = model == DEFAULT_MODEL.name and not Path(model).is_dir()
        folder = DEFAULT_MODEL.folder() if is_default else model_folder(model, FILES)
        embed = partial(_embed, Dinov2(folder))
        return Embedder(Path(model).name, embed, version_of(folder, FILES), _probe(), "embedding images")
    except Exception as error:  # the libraries' errors share no narrower base class
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot load the image model {model!r} ({cause}); set QUERYPICK_IMAGE_MODEL to a folder "
            f"with the {' and '.join(FILES)} of {DEFAULT_MODEL.name}"
        ) from error


def _embed(model: Callable[[bytes], Vectors], file: bytes) -> Vectors:
    try:
        return model(file)
    except BadImage as error:
        raise _Undecodable(file, error) from None


def _probe() -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.radial_gradient("L").save(file, "JPEG")
    return file.getvalue()
