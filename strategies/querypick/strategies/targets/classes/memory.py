"""The memory that the classifiers take. benchmarks/memory.py checks every term."""

from querypick.strategies.models import graph
from querypick.strategies.models.discriminant import MAX_COLUMNS
from querypick.strategies.models.extra_trees import TREES, tree_rows
from querypick.strategies.models.forest import forest_bytes
from querypick.strategies.models.linear import SPAN_ROWS
from querypick.strategies.models.ridge import MAX_CENTRES
from querypick.strategies.numerics.blocks import BLOCK_CELLS
from querypick.strategies.targets.inputs import Work


def classifier_bytes(work: Work) -> int:
    if work.classifier == "forest":
        return forest_bytes(work.labeled_rows, work.classes)
    is_sparse = work.fitted_columns > work.row_width
    gram = 40 * work.labeled_rows**2 if is_sparse and work.labeled_rows <= SPAN_ROWS else 0
    linear = gram + 240 * work.fitted_columns * work.classes  # L-BFGS keeps about 25 copies of the weights
    return linear + (_ensemble_bytes(work) if work.classifier == "auto" else 0)


def _ensemble_bytes(work: Work) -> int:
    """Copies of the landmarks and labeled rows, the graph, kernel systems, trees and stacking."""
    rows, labels, classes = work.rows + work.labeled_rows, work.labeled_rows, work.classes
    nodes, centres = min(rows, graph.MAX_LANDMARKS), min(labels, MAX_CENTRES)
    copies = 16 * work.row_width * (nodes + labels)
    is_sparse = work.fitted_columns > work.row_width
    axes = (
        8
        * graph.COMPONENTS
        * (min(work.row_width * nodes // 2, graph.MAX_SPARSE_COLUMNS) if is_sparse else 2 * work.row_width)
    )
    places = (16 * graph.DIMENSIONS + 8 * classes) * nodes + 8 * graph.DIMENSIONS * labels
    systems = (36 if labels == centres else 44 + 24 * work.threads) * centres**2 + 80 * centres * classes
    trees = 2 * TREES * tree_rows(labels, classes) * (64 + 8 * classes)
    stacking = 48 * min(labels * classes, BLOCK_CELLS)
    return copies + axes + places + systems + trees + stacking


def ensemble_block_bytes(work: Work) -> int:
    rows = (work.rows + work.labeled_rows) * (work.classifier == "auto")
    return min(6 * rows * min(rows, graph.MAX_LANDMARKS), 16 * work.threads << 20)


def review_bytes(work: Work) -> int:
    """Tables of rows x classes, the sample that weighs them, and with features the folds and components."""
    cells, components = work.labeled_rows * work.classes, min(work.fitted_columns, MAX_COLUMNS)
    noise = 32 * cells + 80 * min(cells, BLOCK_CELLS + 1024 * work.classes)
    if not work.row_width:
        return noise
    per_row = 12 * work.row_width + 32 * components + 40 * work.classes
    return noise + per_row * work.labeled_rows + 16 * components * work.fitted_columns
