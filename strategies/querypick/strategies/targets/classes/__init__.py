"""One class for each row. The outputs are the classes' probabilities."""

from querypick.strategies.targets.classes.target import Classes

__all__ = ["Classes"]
