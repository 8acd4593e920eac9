"""What a strategy is, and what it returns."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from querypick.common.choices import ClassifierName
from querypick.common.results import Masses
from querypick.strategies.models.classifiers import single_model
from querypick.strategies.numerics.arrays import Floats, Indices, Mask
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run
from querypick.strategies.targets import TARGETS
from querypick.strategies.targets.base import Offer, Target


@dataclass(frozen=True)
class Selection:
    """A strategy's answer. The `pool_` fields are due when `pool.score_all` is set."""

    indices: Indices
    scores: Floats
    pool_scores: Floats | None = None
    ranks: Floats | None = None  # the pool's scores with their ties broken, if the model can break them
    masses: Masses | None = None
    pool_masses: Masses | None = None
    pool_outliers: Mask | None = None
    exact: bool = True
    # The values taken for parameters that were left to follow the data.
    resolved: Mapping[str, object] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    distance_before: float | None = None
    distance_after: float | None = None
    classifier: ClassifierName | None = None  # if the strategy fitted one itself, and not through the pool

    def part(self, positions: Indices) -> Self:
        """Only the picks at these positions."""
        masses = self.masses and Masses(*(mass[positions] for mass in astuple(self.masses)))
        return replace(self, indices=self.indices[positions], scores=self.scores[positions], masses=masses)

    def then(self, later: "Selection") -> Self:
        """These picks, followed by those that were made to fill up the batch."""
        masses = None
        if self.masses and later.masses:
            masses = Masses(
                *map(np.concatenate, zip(astuple(self.masses), astuple(later.masses), strict=True))
            )
        return replace(
            self,
            indices=np.concatenate([self.indices, later.indices]),
            scores=np.concatenate([self.scores, later.scores]),
            masses=masses,
            exact=self.exact and later.exact,
            distance_after=later.distance_after,
        )


class Strategy(BaseModel):
    """A way to choose rows. Its fields are its parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    summary: ClassVar[str]
    needs_features: ClassVar[bool] = True
    needs_model: ClassVar[bool] = True
    gives_masses: ClassVar[bool] = False
    reads_members: ClassVar[bool] = False
    needs_single_model: ClassVar[bool] = False  # it bags its model, or its rule takes it for a linear one

    @property
    def needs(self) -> Offer | None:
        """What the kind of label must offer. None if features and the rows' doubts are enough."""
        return "class_probabilities" if self.needs_model else None

    def serves(self, target: Target) -> bool:
        return self.needs is None or self.needs in target.offers

    @property
    def tasks(self) -> list[str]:
        return [name for name, target in TARGETS.items() if self.serves(target)]

    def can_run(self, pool: Pool) -> bool:
        """Whether the pool has the model or labels that this needs. If not, `engine.fallback` steps in."""
        return pool.has_model or not self.needs_model

    def is_per_row(self, pool: Pool) -> bool:
        """Whether the batch is just the highest `pool_scores`, which `select` then always gives."""
        return False

    def classifier(self, asked_for: ClassifierName) -> ClassifierName:
        """The classifier that this works with."""
        return single_model(asked_for) if self.needs_single_model else asked_for

    def fits(self, asked_for: ClassifierName, has_probabilities: bool) -> ClassifierName | None:
        """The classifier that a request may make this fit, so that its memory can be planned."""
        return None if has_probabilities or not self.needs_model else self.classifier(asked_for)

    def unused_probabilities(self, pool: Pool) -> tuple[str, ...]:
        """The warning that is due from a strategy that reads no probabilities, if some were sent."""
        if pool.given_outputs is None:
            return ()
        return (f"{self.name} did not use the {pool.target.outputs_name} that were sent",)

    @abstractmethod
    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        """Chooses exactly `batch_size` of `pool.candidates`, best first. There are always enough."""


class DefersOutliers(Strategy):
    """A strategy whose rule is drawn to far-out noise. The engine offers it those rows after the others."""

    keep_outliers: bool = Field(
        False, description="Let far-out, isolated rows compete as the paper does, instead of coming last"
    )
