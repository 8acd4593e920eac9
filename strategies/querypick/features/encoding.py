"""Numbers, categories and dates as features.

Two rows picked at random differ by a squared distance of 2 in a standardised number, as they do in a category
whose levels differ. Dates and texts are weighted to match.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from querypick.features.cells import MISSING, Floats
from querypick.strategies.extremes import STANDARD_REACH, far_limits, soften, worth_setting_aside
from querypick.strategies.moments import centre_rows

_FARTHEST = 1e20  # times the largest near value; stays within float32 when given its unit back
_DAY = 86_400.0
_CYCLES = {"time of day": _DAY, "day of the week": 7 * _DAY, "season": 365.2425 * _DAY}


@dataclass(frozen=True)
class Block:
    """Features of one column: row r gets `table[codes[r]]`. Distinct values are stored once."""

    table: Floats
    codes: NDArray[np.int32] | NDArray[np.intp]

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def variance(self) -> float:
        """Summed over the features."""
        shares = np.bincount(self.codes % len(self.table), minlength=len(self.table)) / len(self.codes)
        mean = np.einsum("v,vf->f", shares, self.table)
        return max(float(np.einsum("v,vf,vf->", shares, self.table, self.table) - np.square(mean).sum()), 0.0)


class Standardised(NamedTuple):
    values: NDArray[np.float64]
    spreads: NDArray[np.float64]  # the standard deviation that each column had
    reach: NDArray[np.float64]  # for `soften`, if they are to stay standardised


def standardise(columns: Sequence[Floats]) -> Standardised:
    """The columns side by side, imputed and at unit variance, a few far values aside."""
    values = np.array(columns, np.float64).T
    exponents = _exponents(values)
    np.ldexp(values, -exponents, out=values)
    if np.isnan(values).any():
        imputer = SimpleImputer(strategy="median", keep_empty_features=True, copy=False)
        values = imputer.fit(np.sort(values, axis=0)).transform(values)
    ordered = np.sort(values, axis=0)
    varies, far = ordered[0] < ordered[-1], _far_values(ordered)
    if far.any():
        ordered[far] = np.nan  # which the scaler skips
        shifts = _exponents(ordered)
        bounds = np.ldexp(_FARTHEST, shifts)
        values, ordered = np.ldexp(values.clip(-bounds, bounds), -shifts), np.ldexp(ordered, -shifts)
        exponents += shifts
    scaler = StandardScaler(copy=False).fit(ordered)
    values = scaler.transform(values).clip(-_FARTHEST, _FARTHEST, out=values) * varies
    spreads = np.ldexp(np.sqrt(scaler.var_), exponents) * varies
    return Standardised(values, spreads, np.where(far.any(axis=0), STANDARD_REACH, np.inf))


def _exponents(values: Floats) -> NDArray[np.int32]:
    """Dividing by these powers of two is exact, and keeps the squares of extreme numbers in range."""
    return np.asarray(np.frexp(np.fmax.reduce(np.abs(values), axis=0, initial=0))[1])


def _far_values(ordered: Floats) -> NDArray[np.bool_]:
    """In columns that are each sorted."""
    median, stds = ordered[len(ordered) // 2], ordered.std(axis=0)
    limits = far_limits(ordered[centre_rows(len(ordered))], median, stds)
    if np.isinf(limits).all():
        return np.zeros(ordered.shape, bool)
    far = np.abs(ordered - median) > limits
    return np.asarray(far & worth_setting_aside(far.mean(axis=0), stds, ordered.std(axis=0, where=~far)))


def mark_missing(values: Floats) -> list[Block]:
    """A feature that tells an imputed cell from a real one, if the column has both."""
    missing = np.isnan(values)
    if missing.all() or not missing.any():
        return []
    return [Block(np.array([[0], [1]], np.float32), missing.astype(np.int32))]


def encode_category(ranks: Floats, most_levels: int) -> tuple[Block, str]:
    """One feature a level. Missing is a level too, and the rarest levels share one."""
    levels = np.nan_to_num(ranks, nan=MISSING).astype(np.int32).reshape(-1, 1)
    encoder = OneHotEncoder(max_categories=most_levels, dtype=np.float32)
    encoded = encoder.fit_transform(levels)
    count, width = len(encoder.categories_[0]), encoded.shape[1]
    note = f"{count:,} levels" + (
        f", of which the {count - width + 1:,} rarest share one" if count > width else ""
    )
    return Block(np.eye(width, dtype=np.float32), encoded.indices), note


def encode_date(seconds: Floats) -> tuple[Block, str]:
    """The instant, and its place in each cycle that the column spans twice. Cycles get half the weight."""
    instants, codes = np.unique(seconds, return_inverse=True)
    known = instants[~np.isnan(instants)]
    span = known[-1] - known[0] if len(known) else 0.0
    cycles = {
        name: period for name, period in _CYCLES.items() if span >= 2 * period and np.ptp(known % period) > 0
    }
    trend = np.empty((len(instants), 1))
    trend[codes], _, reach = standardise([seconds])
    soften(trend, reach)
    features = [trend * np.sqrt(0.5 if cycles else 1)]
    for period in cycles.values():
        angle = 2 * np.pi * (instants % period) / period
        features.append(
            np.nan_to_num(np.column_stack([np.cos(angle), np.sin(angle)])) / np.sqrt(2 * len(cycles))
        )
    return Block(np.hstack(features).astype(np.float32), codes), "read as " + ", ".join(["time", *cycles])
