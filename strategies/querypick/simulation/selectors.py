"""Selectors backed by querypick's strategies, and the baseline they are measured against."""

from dataclasses import asdict, dataclass

import numpy as np

from querypick.common.choices import ClassifierName, Scaling
from querypick.common.errors import InvalidInput
from querypick.engine import Answer, Query, select
from querypick.simulation.replay import Choice, Round
from querypick.simulation.splits import affordable
from querypick.strategies import Run, Strategy, make_strategy


def parse_strategy(text: str) -> Strategy:
    """Read `NAME` or `NAME:PARAM=VALUE,PARAM=VALUE`."""
    name, _, pairs = text.partition(":")
    params: dict[str, str] = {}
    for pair in pairs.split(",") if pairs else ():
        key, _, value = pair.partition("=")
        if not key or not value or key in params:
            raise InvalidInput(
                "strategy", f"{text!r:.80} must read NAME:PARAM=VALUE,... with each PARAM once"
            )
        params[key] = value
    return make_strategy(name, params)


def pick_at_random(state: Round) -> Choice:
    """Labeling with no selector at all. Unlike the `random` strategy, it does not avoid copies."""
    rng = np.random.default_rng(state.seed)
    rows = rng.choice(len(state.probabilities), state.batch_size, replace=False)
    if state.costs is not None and state.budget is not None:
        rows = rows[: affordable(state.costs[rows], state.budget)]
    return Choice(rows)


@dataclass(frozen=True)
class StrategySelector:
    """Asks the engine what a client would ask the service.

    For classes it sends the learner's probabilities. For values and tags the engine fits its own model.
    """

    strategy: Strategy
    scaling: Scaling = "auto"
    classifier: ClassifierName = "auto"
    signals: bool = False

    def __call__(self, state: Round) -> Choice:
        result = self.ask(state)
        return Choice(result.indices, asdict(result.signals) if result.signals else {})

    def ask(self, state: Round, *, score_pool: bool = False) -> Answer:
        sends = state.kind == "classification"
        query = Query(
            task=state.kind,
            unlabeled=state.unlabeled,
            labeled=state.labeled,
            labels=state.labels,
            probabilities=state.probabilities if sends else None,
            labeled_probabilities=state.labeled_probabilities if sends else None,
            previous_predictions=state.previous_predictions if self.signals else None,
            strategy=self.strategy,
            batch_size=state.batch_size if state.budget is None else None,
            costs=state.costs,
            budget=state.budget,
            scaling=self.scaling,
            classifier=self.classifier,
            signals=self.signals,
            score_pool=score_pool,
        )
        return select(query, Run(state.seed, threads=1))
