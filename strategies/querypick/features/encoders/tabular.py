"""Numbers, categories and dates as features.

Two rows picked at random differ by a squared distance of 2 in a standardised number, as they do in a category
whose levels differ. Dates and texts are weighted to match.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from querypick.features.columns.cells import MISSING
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.space.far_values import STANDARD_REACH, soften
from querypick.strategies.space.moments import Profile

_LARGEST = np.finfo(np.float64).max / 16  # leaves room for differences, and for small multiples of them
_FARTHEST = 1e20  # deviations; stays within float32 when given its unit back
_DAY = 86_400.0
_CYCLES = {"time of day": _DAY, "day of the week": 7 * _DAY, "season": 365.2425 * _DAY}


@dataclass(frozen=True)
class Block:
    """Features of one column: row r gets `weight * table[codes[r]]`. Distinct values are stored once."""

    table: Floats
    codes: NDArray[np.int32] | NDArray[np.intp]
    weight: float = 1.0

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def variance(self) -> float:
        """Summed over the features."""
        shares = np.bincount(self.codes % len(self.table), minlength=len(self.table)) / len(self.codes)
        mean = np.einsum("v,vf->f", shares, self.table)
        square = np.einsum("v,vf,vf->", shares, self.table, self.table)
        return self.weight**2 * max(float(square - np.square(mean).sum()), 0.0)


def standardise(columns: Sequence[Floats]) -> tuple[NDArray[np.float64], Profile]:
    """The columns side by side, imputed and at unit variance, a few far values aside; and what they were."""
    values = np.array(columns, np.float64).clip(-_LARGEST, _LARGEST)
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        missing = np.isnan(values[row])
        values[row, missing] = 0 if missing.all() else np.median(values[row, ~missing])
    profile = Profile.of_columns(np.sort(values).T, Run(threads=1))
    offsets = values.T
    offsets -= profile.centre
    offsets -= profile.means
    with np.errstate(over="ignore"):
        offsets /= np.where(profile.stds > 0, profile.stds, np.inf)
    return offsets.clip(-_FARTHEST, _FARTHEST, out=offsets), profile


def standard_reach(profile: Profile) -> Floats:
    """For `soften`, in columns that stay standardised."""
    return np.where(profile.far, STANDARD_REACH, np.inf)


def mark_missing(values: Floats) -> list[Block]:
    """A feature that tells an imputed cell from a real one, if the column has both."""
    missing = np.isnan(values)
    if missing.all() or not missing.any():
        return []
    return [Block(np.array([[0], [1]], np.float32), missing.astype(np.int32))]


def encode_category(ranks: Floats, most_levels: int) -> tuple[Block, str]:
    """One feature a level. Missing is a level too, and the rarest levels share one."""
    levels = (np.nan_to_num(ranks, nan=MISSING) - MISSING).astype(np.intp)
    counts = np.bincount(levels)
    count = int(np.count_nonzero(counts))
    width = min(count, most_levels)
    own = np.argsort(counts, kind="stable")[-min(count, most_levels - 1) :]
    features = np.full(len(counts), width - 1, np.int32)
    features[np.sort(own)] = np.arange(len(own))
    note = f"{count:,} levels" + (
        f", of which the {count - width + 1:,} rarest share one" if count > width else ""
    )
    return Block(np.eye(width, dtype=np.float32), features[levels]), note


def encode_date(seconds: Floats) -> tuple[Block, str]:
    """The instant, and its place in each cycle that the column spans twice. Cycles get half the weight."""
    instants, codes = np.unique(seconds, return_inverse=True)
    known = instants[~np.isnan(instants)]
    span = known[-1] - known[0] if len(known) else 0.0
    cycles = {
        name: period for name, period in _CYCLES.items() if span >= 2 * period and np.ptp(known % period) > 0
    }
    trend = np.empty((len(instants), 1))
    trend[codes], profile = standardise([seconds])
    soften(trend, standard_reach(profile))
    features = [trend * np.sqrt(0.5 if cycles else 1)]
    for period in cycles.values():
        angle = 2 * np.pi * (instants % period) / period
        features.append(
            np.nan_to_num(np.column_stack([np.cos(angle), np.sin(angle)])) / np.sqrt(2 * len(cycles))
        )
    return Block(np.hstack(features).astype(np.float32), codes), "read as " + ", ".join(["time", *cycles])
