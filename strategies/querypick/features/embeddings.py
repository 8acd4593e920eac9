"""Sentence embeddings through ONNX Runtime, with a cache by content.

Each text goes through the model alone. In a batch, padding and the batch's shape can change the last bits of
a vector, so a result would depend on what the cache already held. Threads take different texts instead.
"""

from __future__ import annotations

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from querypick.strategies import Run

Vector = NDArray[np.float32]

CACHE_BYTES = 256 * 2**20
MAX_TOKENS = 256
_ENTRY_OVERHEAD_BYTES = 250
_TEXTS_PER_BATCH = 32
_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_POOLING_FILE = "1_Pooling/config.json"


class EmbedderError(Exception):
    """The embedding model could not be loaded."""


class Embedder:
    """Embeds texts with `model`, and remembers the most recently used vectors. Threads may share one."""

    def __init__(self, name: str, model: Callable[[str], Vector], cache_bytes: int = CACHE_BYTES) -> None:
        self.name = name
        self._model = model
        probe = model("width")
        self.dimensions = len(probe)
        self._capacity = cache_bytes // (probe.nbytes + _ENTRY_OVERHEAD_BYTES)
        self._cache: OrderedDict[bytes, Vector] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str], run: Run) -> Vector:
        """One row a text."""
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        keys = [hashlib.sha256(text.encode()).digest() for text in texts]
        # Recalling everything first keeps a pool larger than the cache from evicting its own entries unused.
        unknown = [row for row, key in enumerate(keys) if not self._recall(key, vectors[row])]
        with ThreadPoolExecutor(run.threads) as threads:
            for start in range(0, len(unknown), _TEXTS_PER_BATCH):
                run.check()
                rows = unknown[start : start + _TEXTS_PER_BATCH]
                for row, vector in zip(rows, threads.map(self._model, [texts[r] for r in rows]), strict=True):
                    vectors[row] = vector
                    self._remember(keys[row], vector)
                run.report("embedding texts", start + len(rows), len(unknown))
        return vectors

    def _recall(self, key: bytes, out: Vector) -> bool:
        with self._lock:
            if key not in self._cache:
                return False
            self._cache.move_to_end(key)
            out[:] = self._cache[key]
            return True

    def _remember(self, key: bytes, vector: Vector) -> None:
        with self._lock:
            self._cache[key] = vector
            if len(self._cache) > self._capacity:
                self._cache.popitem(last=False)


def load_embedder(model: str, cache_bytes: int = CACHE_BYTES) -> Embedder:
    """Load a folder or a Hugging Face model that has tokenizer.json and model.onnx (or onnx/model.onnx)."""
    try:
        return Embedder(Path(model).name, _OnnxModel(_folder_of(model)), cache_bytes)
    except ImportError as error:
        raise EmbedderError(
            f"sentence embeddings need {error.name}; install querypick with its extra: querypick[embeddings]"
        ) from error
    except Exception as error:  # the three libraries' errors share no narrower base class
        cause = str(error).strip().partition("\n")[0]
        raise EmbedderError(f"cannot load the embedding model {model!r}: {cause}") from error


def _folder_of(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    if Path(model).is_absolute() or model.startswith("."):
        raise FileNotFoundError("there is no such folder")
    from huggingface_hub import snapshot_download

    files = [*_MODEL_FILES, *(f"{name}_data" for name in _MODEL_FILES), "tokenizer.json", _POOLING_FILE]
    return Path(snapshot_download(model, allow_patterns=files))


class _OnnxModel:
    """Text to unit vector: the mean of its tokens' vectors, or the first if the model asks for it."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        import tokenizers

        weights = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)
        if weights is None or not (folder / "tokenizer.json").is_file():
            raise FileNotFoundError("it needs tokenizer.json, and model.onnx or onnx/model.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        outputs = [entry.name for entry in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()
        self._truncation = tokenizers.Truncation(MAX_TOKENS)
        pooling = (
            json.loads((folder / _POOLING_FILE).read_bytes()) if (folder / _POOLING_FILE).is_file() else {}
        )
        self._pooled_tokens = slice(1 if pooling.get("pooling_mode_cls_token") else None)

    def __call__(self, text: str) -> Vector:
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        inputs = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        feed = {name: np.array([inputs[name]], np.int64) for name in self._inputs}
        output = self._session.run([self._output], feed)[0][0].astype(np.float32)
        vector: Vector = output[self._pooled_tokens].mean(axis=0) if output.ndim == 2 else output
        return vector / (np.linalg.norm(vector) or np.float32(1))
