"""What the runs share: comparing replies, and the verdict."""

import hashlib
import os
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np

from benchmarks.markdown import print_table
from querypick.client import Picks


@dataclass(frozen=True)
class Finding:
    what: str
    figure: object
    holds: bool | None = None  # None for a figure that is only reported


def fingerprint(picks: Picks) -> str:
    """Equal for replies that agree in every field, to the last bit."""
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return hashlib.sha256(repr(asdict(picks)).encode()).hexdigest()


def conclude(title: str, findings: Iterable[Finding]) -> None:
    findings = [*findings, Finding("Load average", f"{os.getloadavg()[0]:.1f}")]
    verdicts = {None: "", True: "ok", False: "FAILED"}
    rows = [(finding.what, finding.figure, verdicts[finding.holds]) for finding in findings]
    print_table(title, ["", "Measured", "Check"], rows)
    sys.exit(any(verdict == "FAILED" for *_, verdict in rows))
