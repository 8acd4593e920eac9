"""The kinds of label. Nothing outside this package branches on which one a request has.

A `Target` says how its labels are checked and encoded, which model fits them, what a row's doubt is, and what
counts as an error. `base` has that interface, and `inputs` what a caller sends.
"""

from typing import get_args

from querypick.common.choices import Task, kind_of
from querypick.common.errors import InvalidInput
from querypick.strategies.targets.base import Target
from querypick.strategies.targets.classes import Classes
from querypick.strategies.targets.inputs import Sent
from querypick.strategies.targets.items import Items
from querypick.strategies.targets.numbers import Numbers
from querypick.strategies.targets.tags import Tags

_ALL: tuple[Target, ...] = (
    Classes(),
    Numbers(),
    Tags(),
    Items(),
)
TARGETS = {target.name: target for target in _ALL}


def target_for(task: Task, has_items: bool = False) -> Target:
    if task not in get_args(Task):
        raise InvalidInput("task", f"must be one of {', '.join(get_args(Task))}")
    return TARGETS[kind_of(task, has_items)]


def target_of(sent: Sent) -> Target:
    return target_for(sent.task, sent.item_probabilities is not None or sent.item_counts is not None)
