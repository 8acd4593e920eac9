"""Receipts: what the server must remember about a pick, kept by the caller as one opaque string.

A round's receipts are equally long and look like noise, so a sheet does not show which rows are the audit.
The checksum finds damage, and is no signature: whoever would forge a receipt could as well forge its label.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, fields
from enum import IntEnum
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from querypick.strategies.numerics.arrays import Indices, Mask
from querypick.strategies.run import Run

# The format's version. A letter comes first, so that no spreadsheet takes a receipt for a number.
PREFIX = "q1"
LONG_PREFIX = "q2"  # the same with a few more fields, for a round that has a tolerance or a carried draw
PLAIN_PREFIX = "q0"  # of a pick without a goal
LATE_BITS = 128

Records: TypeAlias = NDArray[np.void]
Bytes: TypeAlias = NDArray[np.uint8]


class Source(IntEnum):
    """Whose predictions a round used."""

    NONE = 0
    SERVER = 1
    CALLER = 2


def _stored(form: str, default: Any = 0) -> Any:
    return field(default=default, metadata={"form": form})


@dataclass(frozen=True, kw_only=True)
class State:
    """Where a job stands after a round. Every receipt of that round holds a copy.

    A job is a series of periods, each one teaching round or one whole audit.
    """

    goal: int = _stored("<u4")  # a hash of the goal's kind, and of the class that it wants
    seed: int = _stored("<u8")
    bound: float = _stored("<f4")  # the error bound or recall
    confidence: float = _stored("<f4")
    parent: int = _stored("<u4")  # the `id` of the round before
    issued: int = _stored("<u4")  # picks are numbered through the job, from 0
    audits: int = _stored("<u2")  # how many were begun; each has its own share of the risk
    auditing: bool = _stored("?", False)
    refits: bool = _stored("?", False)  # the caller's predictions were last seen to change
    source: int = _stored("<u2")
    start: int = _stored("<u4")  # the number of the period's first pick
    late: tuple[int, ...] = _stored(f"{LATE_BITS // 8}u1", (0,) * (LATE_BITS // 8))  # see `Ledger.begin`
    late_step: int = _stored("<u4", 1)
    rows: int = _stored("<u4")  # a digest of the rows that were open when the period began
    predictions: int = _stored("<u4")  # and of their predictions
    earlier: int = _stored(
        "<u4"
    )  # and of the earlier picks that were pending, or 0; an audit leaves them out
    expected: int = _stored("<u4")  # the labels that the audit was then planned to take
    stake: float = _stored("<f4")  # the sum of its bets
    largest: float = _stored("<f4")  # the largest fraction that any row had
    sums: tuple[float, ...] = _stored("4<f8", (0.0,) * 4)  # the `terms` of all its draws, as if errors
    # Only a long receipt holds the rest.
    tolerance: float = _stored("<f8")  # within which a predicted value is right; 0 for other labels
    carried_row: int = _stored("<u4")  # a hash of the row that was drawn when the budget had run out
    carried_fraction: float = _stored("<f4")  # of that draw; 0 if there is none
    carried_stake: float = _stored("<f4")  # and what it adds to the stake

    @classmethod
    def read(cls, record: np.void) -> "State":
        values: Iterator[Any] = (
            tuple(value.tolist()) if isinstance(value, np.ndarray) else value for value in record.item()
        )
        return cls(**dict(zip(_STATE.names or (), values, strict=True)))

    @property
    def record(self) -> Records:
        return np.array(astuple(self), _STATE)

    @property
    def id(self) -> int:
        return crc32(self.record.tobytes()[: None if self.is_long else _SHORT_STATE])

    @property
    def is_long(self) -> bool:
        return bool(self.tolerance or self.carried_fraction)


_STATE = np.dtype([(entry.name, entry.metadata["form"]) for entry in fields(State)])
_SHORT_STATE = _STATE.fields["tolerance"][1] if _STATE.fields else 0
RECEIPT = np.dtype(
    [
        ("checksum", "<u4"),
        ("round", "<u4"),  # the state's `id`
        ("number", "<u4"),
        ("row", "<u4"),  # a hash of the row as it was sent
        ("prediction", "<u4"),  # a hash of the predicted label
        ("doubt", "<f2"),  # the model's own chance that the row is an error
        ("fraction", "<f4"),  # of the wealth, bet against that; 0 for a pick that was not drawn at random
        ("stake", "<f4"),  # the audit's stake when the row was picked
        ("state", _STATE),
        ("value", "<f8"),  # the prediction itself, if it is judged with a tolerance
        ("unused", "<u2"),
    ]
)
# The leading bytes that each format holds: multiples of 3, so that base64 needs no padding.
_SIZES = {PREFIX: 144, LONG_PREFIX: RECEIPT.itemsize}
LENGTH, LONG_LENGTH = (len(prefix) + size * 4 // 3 for prefix, size in _SIZES.items())
_PLAIN = re.compile(f"{PLAIN_PREFIX}[0-9a-f]{{16}}")


def encode(state: State, **picks: NDArray[Any]) -> list[str]:
    """A receipt for each of the round's picks, which are the last that `state` counts."""
    count = len(picks["row"])
    records = np.zeros(count, RECEIPT)
    for name, values in picks.items():
        records[name] = values
    records["round"], records["state"] = state.id, state.record
    records["number"] = np.arange(state.issued - count, state.issued)
    prefix = LONG_PREFIX if state.is_long else PREFIX
    rows = _bytes(records)[:, : _SIZES[prefix]]
    records["checksum"] = _checksums(rows)
    text = urlsafe_b64encode(_scrambled(rows).tobytes()).decode()
    step = _SIZES[prefix] * 4 // 3
    return [prefix + text[start : start + step] for start in range(0, len(text), step)]


def decode(texts: Sequence[str]) -> tuple[Records, Indices, Mask]:
    """The whole receipts, their places among `texts`, and which texts claim to be of a job."""
    texts = [text.strip() for text in texts]
    records, whole = np.zeros(len(texts), RECEIPT), np.zeros(len(texts), bool)
    for prefix, size in _SIZES.items():
        well_formed = re.compile(f"{prefix}[A-Za-z0-9_-]{{{size * 4 // 3}}}")
        places = np.flatnonzero([bool(well_formed.fullmatch(text)) for text in texts])
        raw = urlsafe_b64decode("".join(texts[place][len(prefix) :] for place in places.tolist()))
        rows = _scrambled(np.frombuffer(raw, np.uint8).reshape(-1, size))
        _bytes(records)[places, :size] = rows
        whole[places] = records["checksum"][places] == _checksums(rows)
    claims = np.array([bool(text) and not _PLAIN.fullmatch(text) for text in texts], bool)
    return records[whole], np.flatnonzero(whole), claims


def plain_receipts(indices: Indices, labels: int, run: Run) -> list[str]:
    """For picks without a goal. They are never evidence."""
    return [f"{PLAIN_PREFIX}{ticket:016x}" for ticket in run.lottery(indices, f"receipts {labels}").tolist()]


def _bytes(records: Records) -> Bytes:
    return records.view(np.uint8).reshape(len(records), RECEIPT.itemsize)


def _checksums(rows: Bytes) -> NDArray[np.uint32]:
    return np.array([crc32(body) for body in rows[:, 4:]], np.uint32)


def _scrambled(rows: Bytes) -> Bytes:
    """Its own inverse: all but the checksum is mixed with noise that follows from the checksum."""
    checksums, size = np.ascontiguousarray(rows[:, :4]).view("<u4").astype(np.uint64), rows.shape[1]
    noise = Run().lottery((checksums << np.uint64(8)) + np.arange(-(-size // 8), dtype=np.uint64), "receipt")
    mixed = rows.copy()
    mixed[:, 4:] ^= noise.astype("<u8").view(np.uint8)[:, 4:size]
    return mixed
