"""Numbers, categories and dates as features.

Two rows picked at random differ by a squared distance of 2 in a standardised number, as they do in a category
whose levels differ. Dates and texts are weighted to match.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from querypick.features.columns.cells import MISSING
from querypick.strategies import Run
from querypick.strategies.numerics.arrays import Floats
from querypick.strategies.space.far_values import STANDARD_REACH, soften
from querypick.strategies.space.moments import Profile

_LARGEST = np.finfo(np.float64).max / 16  # leaves room for differences, and for small multiples of them
_FARTHEST = 1e20  # deviations; stays within float32 when given its unit back
_LEAST_PEAK = 10.0  # deviations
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


Encode: TypeAlias = Callable[[Floats], Block]  # fitted to a column, and applied to any of its rows


@dataclass(frozen=True)
class Units:
    """How some columns were imputed and standardised."""

    medians: Floats
    profile: Profile
    peaks: Floats  # the farthest of the standardised values

    def standardise(self, columns: Sequence[Floats]) -> NDArray[np.float64]:
        """Other rows of the columns. A value far beyond all that were fitted is drawn in."""
        values = _stacked(columns)
        offsets = _deviations(np.where(np.isnan(values), self.medians[:, None], values), self.profile)
        soften(offsets, np.maximum(self.peaks, _LEAST_PEAK))
        return offsets


def standardise(columns: Sequence[Floats]) -> tuple[NDArray[np.float64], Units]:
    """The columns side by side, imputed and at unit variance, a few far values aside; and what they were."""
    values = _stacked(columns)
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        missing = np.isnan(values[row])
        values[row, missing] = 0 if missing.all() else np.median(values[row, ~missing])
    ordered = np.sort(values)
    profile = Profile.of_columns(ordered.T, Run(threads=1))
    medians = ordered[:, [(ordered.shape[1] - 1) // 2, ordered.shape[1] // 2]].mean(axis=1)
    peaks = np.abs(_deviations(ordered[:, [0, -1]], profile)).max(axis=0)
    return _deviations(values, profile), Units(medians, profile, peaks)


def _stacked(columns: Sequence[Floats]) -> NDArray[np.float64]:
    return np.array(columns, np.float64).clip(-_LARGEST, _LARGEST)


def _deviations(values: NDArray[np.float64], profile: Profile) -> NDArray[np.float64]:
    """In place, from columns x rows to rows x columns."""
    offsets = values.T
    offsets -= profile.centre
    offsets -= profile.means
    with np.errstate(over="ignore"):
        offsets /= np.where(profile.stds > 0, profile.stds, np.inf)
    return offsets.clip(-_FARTHEST, _FARTHEST, out=offsets)


def standard_reach(profile: Profile) -> Floats:
    """For `soften`, in columns that stay standardised."""
    return np.where(profile.far, STANDARD_REACH, np.inf)


def mark_missing(values: Floats) -> Block:
    """A feature that tells an imputed cell from a real one."""
    return Block(np.array([[0], [1]], np.float32), np.isnan(values).astype(np.int32))


def fit_category(ranks: Floats, most_levels: int) -> tuple[Encode, str]:
    """One feature a level. Missing is a level too, and the rarest levels share one.

    A level that is not among these joins the rarest. If none share a feature, it has none.
    """
    counts = np.bincount(_levels(ranks))
    count = int(np.count_nonzero(counts))
    width = min(count, most_levels)
    own = np.argsort(counts, kind="stable")[-min(count, most_levels - 1) :]
    features = np.full(len(counts) + 1, len(own), np.int32)
    features[np.sort(own)] = np.arange(len(own))
    table = np.eye(len(own) + 1, width, dtype=np.float32)
    note = f"{count:,} levels" + (
        f", of which the {count - width + 1:,} rarest share one" if count > width else ""
    )
    return lambda some: Block(table, features.take(_levels(some), mode="clip")), note


def _levels(ranks: Floats) -> NDArray[np.intp]:
    return (np.nan_to_num(ranks, nan=MISSING) - MISSING).astype(np.intp)


def fit_date(seconds: Floats) -> tuple[Encode, str]:
    """The instant, and its place in each cycle that the column spans twice. Cycles get half the weight."""
    known = seconds[~np.isnan(seconds)]
    span = np.ptp(known) if len(known) else 0.0
    cycles = {
        name: period for name, period in _CYCLES.items() if span >= 2 * period and np.ptp(known % period) > 0
    }
    units = standardise([seconds])[1]

    def encode(some: Floats) -> Block:
        instants, codes = np.unique(some, return_inverse=True)
        trend = units.standardise([instants])
        soften(trend, standard_reach(units.profile))
        features = [trend * np.sqrt(0.5 if cycles else 1)]
        for period in cycles.values():
            angle = 2 * np.pi * (instants % period) / period
            features.append(
                np.nan_to_num(np.column_stack([np.cos(angle), np.sin(angle)])) / np.sqrt(2 * len(cycles))
            )
        return Block(np.hstack(features).astype(np.float32), codes)

    return encode, "read as " + ", ".join(["time", *cycles])
