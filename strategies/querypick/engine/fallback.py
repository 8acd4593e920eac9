"""Decides what runs when a request lacks what its strategy needs. Nothing else does."""

from typing import NamedTuple

from querypick.common.errors import InvalidInput
from querypick.strategies.base import Strategy
from querypick.strategies.methods.auto import Auto
from querypick.strategies.methods.uncertainty import Entropy, Margin
from querypick.strategies.pool import Pool
from querypick.strategies.registry import STRATEGIES
from querypick.strategies.targets import TARGETS
from querypick.strategies.targets.base import Target


class Choice(NamedTuple):
    strategy: Strategy  # the one to run
    fallback: str | None = None  # why it is not what was asked for


def check_task(asked: Strategy, target: Target) -> None:
    if not asked.serves(target):
        serving = [name for name, kind in STRATEGIES.items() if kind().serves(target)]
        what = f"{asked.name} with these parameters" if asked.name in serving else asked.name
        raise InvalidInput(
            "strategy", f"{what} has no meaning for {target.name}; choose from {', '.join(serving)}"
        )


def check_features(asked: Strategy, field: str, target: Target = TARGETS["classification"]) -> None:
    """Refuses a model's outputs alone, unless the strategy or its fallback can do with them."""
    if asked.needs_features and not isinstance(asked, Auto):
        others = " or ".join(name for name in ("margin", "entropy") if name in target.offers) or "auto"
        raise InvalidInput(
            field, f"{asked.name} needs features; with {target.outputs_name} alone, use {others}"
        )


def plan(asked: Strategy, pool: Pool) -> Choice:
    target = pool.target
    has_classes = "class_probabilities" in target.offers
    if not asked.can_run(pool):
        if pool.features is None:
            raise InvalidInput("unlabeled", f"{asked.name} needs features for this request")
        if pool.has_model:
            lacking = "labels of two classes or more" if has_classes else target.members_field
            return Choice(Auto(), f"{asked.name} needs {lacking}, so it fell back to auto")
        return Choice(
            asked if isinstance(asked, Auto) else Auto(),
            f"{asked.name} has no model yet ({target.without_model}), so it fell back to a well-spread batch",
        )
    if pool.features is None and isinstance(asked, Auto) and has_classes:
        return Choice(Margin(), "auto was sent no features, so it fell back to margin")
    if pool.features is None and asked.reads_members and not target.has_members(pool):
        if not has_classes:
            return Choice(Auto(), f"{asked.name} needs {target.members_field}, so it fell back to auto")
        return Choice(
            Entropy(),
            f"{asked.name} needs member_probabilities, or features and labels to bag, "
            "so it fell back to the entropy of the probabilities",
        )
    if dict(asked).get("model") == "kernel_least_squares" and len(pool.labeled_classes) < 2:
        return Choice(
            asked.model_copy(update={"model": "probabilities"}),
            "kernel_least_squares needs labels of two classes, so it fell back to the probabilities",
        )
    return Choice(asked)
