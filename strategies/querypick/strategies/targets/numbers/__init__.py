"""One number for each row. The outputs are a spread, a value and its interval; see `models.regressor`."""

from querypick.strategies.targets.numbers.target import Numbers

__all__ = ["Numbers"]
