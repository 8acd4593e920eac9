"""Sentence embeddings: the default model, or one that the user names."""

from pathlib import Path

from querypick.features.encoders.embedder import Embedder, version_of
from querypick.features.encoders.hosting import hosted
from querypick.features.encoders.hub import ModelError, PinnedModel, model_folder
from querypick.features.encoders.sentence_model import FILE_PATTERNS, SentenceModel

# Full precision: the quantized weights are twice as fast, but their vectors vary with the processor.
DEFAULT_MODEL = PinnedModel(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("onnx/model.onnx", "tokenizer.json", "config.json", "tokenizer_config.json"),
)
DEFAULT_DIMENSIONS = 384


@hosted
def load_embedder(model: str = DEFAULT_MODEL.name) -> Embedder[str]:
    """Load a folder or a Hugging Face model that has tokenizer.json and model.onnx (or onnx/model.onnx)."""
    try:
        is_default = model == DEFAULT_MODEL.name and not Path(model).is_dir()
        folder = DEFAULT_MODEL.folder() if is_default else model_folder(model, FILE_PATTERNS)
        return Embedder(Path(model).name, SentenceModel(folder), version_of(folder, FILE_PATTERNS))
    except Exception as error:  # the three libraries' errors share no narrower base class
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"cannot load the embedding model {model!r}: {cause}") from error
