"""The memory that tags take."""

from querypick.strategies.numerics.blocks import BLOCK_CELLS
from querypick.strategies.targets.classes.memory import classifier_bytes, ensemble_block_bytes
from querypick.strategies.targets.inputs import Work

GUIDE_ROWS = 4096  # as `auto`'s shortlist


def row_bytes(work: Work) -> int:
    """The outputs, twice while they are put in order, the labels, and the guide's tables of rows x tags."""
    guide = 24 * (min(work.rows, GUIDE_ROWS) + work.labeled_rows) if work.row_width else 0
    return (work.classes + 2) * (10 * (work.rows + work.labeled_rows) + guide)


def tagger_bytes(work: Work) -> int:
    """Its members are among the default classifier's, but they hold their targets."""
    return classifier_bytes(work) + 24 * work.labeled_rows * work.classes


def block_bytes(work: Work) -> int:
    tables = min(80 * (work.rows + work.labeled_rows) * work.classes, 12 * work.threads * BLOCK_CELLS)
    return ensemble_block_bytes(work) + tables


def review_bytes(work: Work) -> int:
    return (12 * work.row_width + 16 * (work.classes + 2)) * work.labeled_rows
