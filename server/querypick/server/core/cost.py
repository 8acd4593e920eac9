"""What a call will cost, judged before the memory is taken, and whether it counts as small.

    the upload (inputs.py) + its features (features/limits.py) + the selection (strategies/memory.py)

`python -m benchmarks.memory` checks the sum against measured peaks.
"""

from collections.abc import Collection

from querypick import features
from querypick.common.choices import DEFAULT_BATCH_SIZE, ClassifierName
from querypick.engine import Query
from querypick.engine.goals.find import Find
from querypick.engine.memory import estimate_bytes, find_bytes, review_bytes
from querypick.features.columns.reading import Parsed
from querypick.features.encoders.words import word_bytes
from querypick.features.limits import Footprint
from querypick.server.core.capacity import Capacity, Claim
from querypick.server.core.inputs import DenseInput, SparseInput, TableInput
from querypick.server.core.upload import Upload
from querypick.strategies.methods.auto import Auto
from querypick.strategies.targets.inputs import Work
from querypick.v1 import sizes

# A call is small if it is under all of these.
_SMALL_CELLS = 1_000_000
_SMALL_ROW_PAIRS = 5_000_000
_SMALL_TABLE_BYTES = sizes.MIB
_SMALL_EMBEDDED_BYTES = 2**15  # of distinct strings, which a sentence model reads in a second or two
_SMALL_IMAGES = 16

_MESSAGE_BYTES = 4 * sizes.CHUNK_BYTES  # a chunk as it came, parsed and copied, and the one before
_MOST_IN_TRANSIT = 16 * sizes.MIB  # what a long upload's buffers grow by
_USUAL_TAGS = 4  # of one prediction
_BYTES_PER_COST = 150  # to rank every row by its worth, and to solve the knapsack over them all
_GOAL_BYTES_PER_ROW = 120
_BYTES_PER_RECEIPT = 1_000  # while it is decoded or encoded
_ENGINE_BYTES_PER_STORED = 72  # the engine's cleaned, stacked and scaled copies of a sparse matrix


def most_picks(upload: Upload, query: Query) -> int:
    """The bound on the batch. One that a budget alone sets is not known until the work starts."""
    return min(upload.affordable or query.batch_size or DEFAULT_BATCH_SIZE, upload.rows_to_score)


def reply_bytes(upload: Upload, query: Query) -> int:
    """About how large a unary reply would be."""
    masses = upload.class_count + 2 if query.strategy.gives_masses or _falls_back(upload, query) else 0
    label_bytes = sizes.label_bytes(upload.kind, min(upload.class_count, _USUAL_TAGS))
    shape = sizes.ReplyShape(masses, label_bytes, _predicts(upload, query))
    return shape.reply_bytes(query, upload.rows_to_score, most_picks(upload, query), upload.longest_id)


def estimate(
    upload: Upload,
    query: Query,
    capacity: Capacity,
    embedding_width: int,
    columns: Collection[Parsed],
    reply_copies: int,
) -> Claim:
    """The claim for the data so far.

    `embedding_width` is 0 without a sentence model. A table's `columns` are empty until it has been read.
    """
    rows, batch_size = upload.rows + upload.labeled_rows, most_picks(upload, query)
    prepared, fitted = (
        _preparation(upload, embedding_width, columns, capacity.threads),
        _fitted(upload, query),
    )
    work = Work(
        task=upload.kind,
        items=upload.item_count,
        rows=upload.rows,
        labeled_rows=upload.labeled_rows,
        row_width=prepared.width,
        fitted_columns=_fitted_columns(upload, prepared.width),
        classes=upload.class_count,
        members=upload.member_count,
        batch_size=batch_size,
        classifier=fitted if upload.labeled_rows else None,
        whole_pool=query.score_pool or query.signals,
        threads=capacity.threads,
    )
    strategy = Auto() if _falls_back(upload, query) else query.strategy
    workspace = max(prepared.workspace, estimate_bytes(strategy, work))
    if upload.class_count > 1 and any(column.texts for column in columns):  # class names may give a model
        workspace = max(workspace, estimate_bytes(query.strategy, work))
    memory = _MESSAGE_BYTES + upload.memory + prepared.held + workspace
    memory += reply_copies * reply_bytes(upload, query)
    memory += min(upload.memory // 8, _MOST_IN_TRANSIT)
    if query.budget is not None or upload.length("costs"):
        memory += _BYTES_PER_COST * upload.rows
    if _predicts(upload, query):
        memory += _goal_bytes(upload, batch_size)
    if upload.call == "review":
        memory += review_bytes(work)
    elif isinstance(query.goal, Find) and upload.labeled_rows:
        memory += find_bytes(work) + word_bytes(rows, columns, capacity.threads)
    widest, slow_to_prepare = _table_bounds(upload, embedding_width)
    large = (
        slow_to_prepare
        or memory > capacity.reserve
        or rows * max(widest, prepared.width, upload.class_count) > _SMALL_CELLS
        or upload.item_count * upload.class_count > _SMALL_CELLS
        or rows * (upload.labeled_rows + min(query.most_picks(rows), upload.rows_to_score)) > _SMALL_ROW_PAIRS
    )
    return Claim(memory, large, query.strategy.name)


def _predicts(upload: Upload, query: Query) -> bool:
    return query.goal is not None or upload.call != "select"


def _goal_bytes(upload: Upload, batch_size: int) -> int:
    """Hashes, chances and receipts, and the copy of the rows that a frozen model is fitted on."""
    copied = sum(upload.inputs[name].memory for name in ("unlabeled", "labeled") if name in upload.inputs)
    receipts = upload.labeled_rows + upload.length("pending_receipts") + batch_size
    return copied + _GOAL_BYTES_PER_ROW * upload.rows + _BYTES_PER_RECEIPT * receipts


def _falls_back(upload: Upload, query: Query) -> bool:
    """Whether `auto`, which gives masses, would stand in for want of a model."""
    return query.strategy.needs_model and not upload.has_model


def _fitted(upload: Upload, query: Query) -> ClassifierName | None:
    """The classifier that the call may fit."""
    if _predicts(upload, query):  # even beside the caller's probabilities, if those keep changing
        return query.classifier if upload.inputs.keys() & {"unlabeled", "labeled"} else None
    has_probabilities = bool(upload.inputs.keys() & {"probabilities", "item_probabilities"})
    if query.signals and not has_probabilities:  # they read a model, whether or not the strategy does
        return query.strategy.fits(query.classifier, False) or query.strategy.classifier(query.classifier)
    return query.strategy.fits(query.classifier, has_probabilities)


def _fitted_columns(upload: Upload, width: int) -> int:
    """A sparse row costs what it stores, but a classifier has a weight for each column in use."""
    pool, labeled = upload.inputs.get("unlabeled"), upload.inputs.get("labeled")
    if not isinstance(pool, SparseInput):
        return width
    return min(pool.shape[1], labeled.stored) if isinstance(labeled, SparseInput) else pool.shape[1]


def _preparation(
    upload: Upload, embedding_width: int, columns: Collection[Parsed], threads: int
) -> Footprint:
    """What it takes to bring the pool to scaled float32. A sparse pool's width is a row's, as if dense."""
    pool = upload.inputs.get("labeled" if upload.call == "review" else "unlabeled")
    if isinstance(pool, TableInput):
        sizes = [table.size for table in upload.inputs_of(TableInput)]
        rows = upload.rows + upload.labeled_rows
        return features.estimate_bytes(rows, sizes, columns, embedding_width, upload.class_count, threads)
    if isinstance(pool, SparseInput):
        stored = sum(matrix.stored for matrix in upload.inputs_of(SparseInput))
        return Footprint(2 * pool.stored // max(pool.shape[0], 1) + 1, _ENGINE_BYTES_PER_STORED * stored, 0)
    if isinstance(pool, DenseInput):  # float32 is rescaled in place
        return Footprint(pool.shape[1], pool.memory // 2 if pool.is_float64 else 0, 0)
    return Footprint(0, 0, 0)


def _table_bounds(upload: Upload, embedding_width: int) -> tuple[int, bool]:
    """The most features that a table can give, and whether it is slow. These choose its lane, unread."""
    tables = upload.inputs_of(TableInput)
    if not tables:
        return 0, False
    columns = max(table.shape[1] for table in tables)
    worded = min(max(table.worded_columns for table in tables) + len(upload.column_types), columns)
    slow = sum(table.wire_bytes for table in tables) > _SMALL_TABLE_BYTES
    slow |= bool(embedding_width) and sum(table.size.string_bytes for table in tables) > _SMALL_EMBEDDED_BYTES
    slow |= sum(table.size.images for table in tables) > _SMALL_IMAGES
    return features.estimate_width(columns, worded, embedding_width), slow
