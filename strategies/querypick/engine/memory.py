"""How much memory a selection needs, judged from its shapes. benchmarks/memory.py checks every term."""

from querypick.strategies.base import Strategy
from querypick.strategies.methods.herding import HERDING_ROWS
from querypick.strategies.methods.shared.neighbourhood import EXACT_ROWS, SAMPLED_TARGETS
from querypick.strategies.methods.shared.shortlist import PART
from querypick.strategies.methods.variance_reduction import REFERENCES, WIDEST
from querypick.strategies.models.kernel import BASIS_ROWS
from querypick.strategies.models.retrieval import MAX_LABELS
from querypick.strategies.numerics.screening import screening_bytes
from querypick.strategies.targets import TARGETS
from querypick.strategies.targets.inputs import Work

_SAMPLED_ROWS = 1024  # what scaling and any strategy may copy, in float64 too
# A strategy in neither set is taken to compare the pool's rows with each other.
_POINTWISE = {"random", "least_confidence", "margin", "entropy"}
_AGAINST_LABELS = {
    "badge",
    "bald",
    "committee",
    "diversity",
    "lal",
    "max_model_change",
    "quire",
    "variance_reduction",
}


def estimate_bytes(strategy: Strategy, work: Work) -> int:
    """What `select` needs beyond its inputs and one float32 pool."""
    target = TARGETS[work.task]
    # Each row's score and ticket, and with features its norm, fingerprint and distances.
    rows = (150 if work.row_width else 60) * (work.rows + work.labeled_rows) + target.row_bytes(work)
    model = 0 if work.classifier is None else target.model_bytes(work)
    blocks = max(target.block_bytes(work), _block_bytes(strategy, work))  # never held at the same time
    return rows + model + _strategy_bytes(strategy, work) + blocks


def find_bytes(work: Work) -> int:
    """What the ranking adds for a classifier other than `auto`, whose own kernel systems are larger."""
    return 0 if work.classifier == "auto" else 48 * min(work.labeled_rows, MAX_LABELS) ** 2


def review_bytes(work: Work) -> int:
    return TARGETS[work.task].review_bytes(work)


def _strategy_bytes(strategy: Strategy, work: Work) -> int:
    """The rows that it copies out of the pool, and its own matrices."""
    rows = work.rows + work.labeled_rows
    stated = getattr(strategy, "shortlist", HERDING_ROWS if strategy.name == "herding" else 0)
    shortlist = min(work.batch_size + stated, work.rows)
    gathered = 16 * work.row_width * (work.labeled_rows + shortlist + min(rows, _SAMPLED_ROWS))
    if work.whole_pool and strategy.name not in _POINTWISE:  # every row's nearest neighbour is searched for
        gathered += 8 * work.row_width * min(work.rows, SAMPLED_TARGETS)
    if strategy.name == "usbf":
        screened = work.rows if getattr(strategy, "exact", False) else EXACT_ROWS + SAMPLED_TARGETS
        gathered += screening_bytes(min(work.rows, screened), work.row_width)
    return gathered + 8 * _matrix_cells(strategy.name, shortlist, work)


def _block_bytes(strategy: Strategy, work: Work) -> int:
    """Blocks grow with the rows, and with what each row is compared to, until every thread has a full one."""
    rows = work.rows + work.labeled_rows
    row_cells = work.row_width + work.classes * (work.members or getattr(strategy, "members", 1))
    if strategy.name in _POINTWISE:
        return min(10 * rows * row_cells, 6 * work.threads << 20)
    compared = work.labeled_rows + work.batch_size if strategy.name in _AGAINST_LABELS else rows
    return min(10 * rows * (row_cells + compared), (20 if work.whole_pool else 16) * work.threads << 20)


def _matrix_cells(strategy: str, shortlist: int, work: Work) -> int:
    """In the float64 matrices that a strategy keeps over its shortlist."""
    basis, picks = min(work.labeled_rows, BASIS_ROWS), min(work.batch_size, PART)
    posterior = 5 * basis**2 + shortlist * (basis + 2 * picks)
    match strategy:
        case "quire" | "bmdr" | "spal":
            return posterior
        case "expected_error":
            return posterior + shortlist**2 // 2
        case "variance_reduction":
            directions = min(max(work.row_width, work.fitted_columns), REFERENCES)
            return 8 * min(directions, WIDEST) ** 2 + shortlist * (directions + 2 * picks)
    return 0
