"""What a call will cost, judged from its shapes before the work: memory, and whether it counts as small."""

from querypick import features
from querypick.server.admission import Claim
from querypick.server.inputs import DenseInput, SparseInput, TableInput
from querypick.server.options import Options
from querypick.server.upload import Upload
from querypick.strategies import estimate_bytes, forest_bytes
from querypick.v1 import sizes

# A call is small if it is under all of these.
_SMALL_CELLS = 1_000_000
_SMALL_ROW_PAIRS = 5_000_000
_SMALL_TABLE_BYTES = sizes.MIB

_ENGINE_BYTES_PER_STORED = 64  # the engine's cleaned, stacked and scaled copies of a sparse matrix


def reply_bytes(upload: Upload, options: Options) -> int:
    """About how large a unary reply would be."""
    falls_back = options.strategy.needs_model and not upload.has_model  # to `auto`, which gives masses
    masses = upload.class_count + 2 if options.strategy.gives_masses or falls_back else 0
    pick = sizes.pick_bytes(masses) + upload.longest_id
    pool_row = sizes.pool_row_bytes(masses, score_pool=options.score_pool, signals=options.signals)
    return min(options.batch_size, upload.rows) * pick + upload.rows * pool_row


def estimate(upload: Upload, options: Options, embedding_width: int, most_small_memory: int) -> Claim:
    """The claim for the data so far. `embedding_width` is 0 without a sentence model."""
    rows, batch_size = upload.rows + upload.labeled_rows, min(options.batch_size, upload.rows)
    columns, preparation, slow_to_prepare = _preparation(upload, options, embedding_width)
    selection = estimate_bytes(
        options.strategy, upload.rows, upload.labeled_rows, columns, upload.class_count, batch_size
    )
    if _fitted(upload, options) == "forest":
        selection += forest_bytes(upload.labeled_rows, upload.class_count)
    memory = upload.memory + preparation + selection + 2 * reply_bytes(upload, options)
    large = (
        slow_to_prepare
        or memory > most_small_memory
        or rows * max(columns, upload.class_count) > _SMALL_CELLS
        or rows * (upload.labeled_rows + batch_size) > _SMALL_ROW_PAIRS
    )
    return Claim(memory, large, options.strategy.name)


def _fitted(upload: Upload, options: Options) -> str | None:
    """The classifier that the call may fit."""
    return options.strategy.fits(options.classifier, "probabilities" in upload.inputs)


def _preparation(upload: Upload, options: Options, embedding_width: int) -> tuple[int, int, bool]:
    """The pool's width as if dense, the bytes needed to bring it to float32, and whether that is slow."""
    pool = upload.inputs.get("unlabeled")
    if isinstance(pool, TableInput):
        wire_bytes = sum(table.wire_bytes for table in upload.inputs_of(TableInput))
        columns = pool.shape[1]
        worded = min(
            max(t.worded_columns for t in upload.inputs_of(TableInput)) + len(options.column_types), columns
        )
        rows = upload.rows + upload.labeled_rows
        return (
            features.estimate_width(columns, worded, embedding_width),
            features.estimate_bytes(rows, columns, wire_bytes, worded, embedding_width),
            wire_bytes > _SMALL_TABLE_BYTES or bool(embedding_width and worded),
        )
    if isinstance(pool, SparseInput):
        stored = sum(matrix.stored for matrix in upload.inputs_of(SparseInput))
        # Rows cost what they store, but a fitted classifier has a weight for each column in use.
        weights = min(pool.shape[1], stored) if _fitted(upload, options) else 0
        classifier = estimate_bytes(options.strategy, 0, 0, weights, upload.class_count, 0)
        return (
            2 * pool.stored // max(upload.rows, 1) + 1,
            _ENGINE_BYTES_PER_STORED * stored + classifier,
            False,
        )
    if isinstance(pool, DenseInput):  # float32 is rescaled in place
        return pool.shape[1], pool.memory // 2 if pool.is_float64 else 0, False
    return 0, 0, False
