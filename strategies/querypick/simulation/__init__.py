"""Replays labeling on fully labeled data, to measure how many labels a strategy saves.

A `Trial` is a task, a plan, a selector, a learner and a seed, and `replay` turns it into a learning curve.
The split and first labels depend on the seed alone, so two selectors are always compared in pairs.
"""

from querypick.simulation.learners import Logistic, fit_estimator
from querypick.simulation.replay import (
    Choice,
    Curve,
    Learner,
    Model,
    Round,
    Selector,
    Trial,
    replay,
    replay_all,
)
from querypick.simulation.splits import Plan, Split, Task, make_split
from querypick.simulation.statistics import Estimate, areas, estimate, gains, labels_to_match

__all__ = [
    "Choice",
    "Curve",
    "Estimate",
    "Learner",
    "Logistic",
    "Model",
    "Plan",
    "Round",
    "Selector",
    "Split",
    "Task",
    "Trial",
    "areas",
    "estimate",
    "fit_estimator",
    "gains",
    "labels_to_match",
    "make_split",
    "replay",
    "replay_all",
]
