"""Any number of tags for each row. `outputs` says what a model gives."""

from querypick.strategies.targets.tags.target import Tags

__all__ = ["Tags"]
