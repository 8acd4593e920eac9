"""Message sizes that the server and the SDK agree on."""

from dataclasses import dataclass
from typing import Any

MIB = 1 << 20
CHUNK_BYTES = MIB
UNARY_REPLY_BYTES = 4 * MIB  # what gRPC clients accept unless told otherwise


@dataclass(frozen=True)
class ReplyShape:
    """What a reply may say about one row."""

    masses: int
    label_bytes: int
    predicts: bool  # with a goal, and from Predict and Review

    def pick_bytes(self) -> int:
        """At most how many bytes a pick takes, apart from its id."""
        return 40 + (268 + self.label_bytes if self.predicts else 20) + 8 * self.masses

    def pool_row_bytes(self, *, score_pool: bool, signals: bool) -> int:
        """At most how many bytes one row adds to `PoolScores`."""
        outlier_flag = min(self.masses, 1)
        prediction = 9 + self.label_bytes if self.predicts else self.label_bytes * signals
        return (8 + 8 * self.masses + outlier_flag) * score_pool + prediction

    def reply_bytes(self, asked: Any, rows: int, picks: int, longest_id: int = 0) -> int:
        """About how large a unary reply would be. `asked` has the request's options."""
        pool_row = self.pool_row_bytes(score_pool=asked.score_pool, signals=asked.signals)
        return int(min(picks, rows) * (self.pick_bytes() + longest_id) + rows * pool_row)


def label_bytes(kind: str, tags: int) -> int:
    """What one prediction takes: a value and its interval, so many tags and their count, or a class."""
    return {"regression": 24, "multilabel": 4 + 4 * tags}.get(kind, 4)
