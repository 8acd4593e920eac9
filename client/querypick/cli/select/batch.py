"""A batch of picks as it is shown, whether they come from a file or from a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from querypick.cli.summary import amount
from querypick.common.phrases import counted

if TYPE_CHECKING:
    from querypick import distributed
    from querypick.client import Accuracy, Column, GoalStatus, Picks

_CLOSE_SECOND, _CLOSE_SECOND_SCALED = 0.5, 0.1
"""A row is near the boundary when its second class has at least this share of the first's mass."""


@dataclass(frozen=True)
class Belief:
    classes: Mapping[str, float]
    empty: float
    ignorance: float

    @property
    def top_two(self) -> list[tuple[str, float]]:
        """The two likeliest classes, with their masses."""
        return sorted(self.classes.items(), key=lambda item: -item[1])[:2]

    def explain(self, *, has_model: bool, scaled: bool) -> str:
        """What these masses say of a row, in words.

        Only masses that are `scaled` to the data, as `auto`'s are, tell an outlier or an unexplored row from
        an ordinary one. `usbf` gives most rows in many dimensions little mass on the classes.
        """
        masses = [mass for _, mass in self.top_two]
        unexplored = sum(self.classes.values()) < 0.5
        if scaled and unexplored:
            return "unlike any other row" if self.empty > 0.5 else "unexplored"
        close = _CLOSE_SECOND_SCALED if scaled else _CLOSE_SECOND
        if has_model and len(masses) == 2 and masses[1] >= close * masses[0] > 0:
            return "near the boundary, unexplored" if unexplored else "near the boundary"
        return "unexplored" if unexplored else "close to labeled rows"

    def __str__(self) -> str:
        # In quotes, since a class may be called 2, or empty.
        classes = [(f"'{name}'", mass) for name, mass in self.top_two if mass > 0]
        masses = [*classes, ("ignorance", self.ignorance), ("empty", self.empty)]
        return ", ".join(f"{name}: {format_mass(mass)}" for name, mass in masses)


def format_mass(mass: float) -> str:
    """Two significant digits, since many classes share little mass."""
    return f"{mass:#.2g}" if 0 < mass < 0.1 else f"{mass:.2f}"


@dataclass(frozen=True, kw_only=True)
class Pick:
    row: int
    """Counts the data rows from 0."""
    score: float
    id: str | None = None
    position: int | None = None
    """The row's line in a text file, or its row in a spreadsheet."""
    preview: str = ""
    cost: float | None = None
    belief: Belief | None = None
    why: str = ""
    receipt: str | None = None


@dataclass(frozen=True, kw_only=True)
class Batch:
    picks: Sequence[Pick]
    unit: str = "row"
    """What `Pick.position` counts. If it is "row", it says nothing that `Pick.row` does not."""
    strategy: str | None = None
    params: Mapping[str, object] = field(default_factory=dict)
    classes: Sequence[str] = ()
    exact: bool = True
    fell_back: bool = False
    scaling: str | None = None
    warnings: Sequence[str] = ()
    columns: Sequence[Column] = ()
    encoder: str | None = None
    signals: Mapping[str, float] = field(default_factory=dict)
    distance_before: float | None = None
    distance_after: float | None = None
    task: str | None = None
    cost: float | None = None
    budget: float | None = None
    sheet: str | None = None
    """Where the picks were written."""
    done: bool | None = None
    goal: GoalStatus | None = None
    accuracy: Accuracy | None = None

    @property
    def settings(self) -> str:
        used = {
            name: value for name, value in self.params.items() if value is not None and value is not False
        }
        values = ", ".join(
            f"{name}={value:{'.3g' if isinstance(value, float) else ''}}" for name, value in used.items()
        )
        return f"{self.strategy} ({values})" if values else str(self.strategy)

    def remarks(self) -> Iterator[str]:
        if self.cost is not None:
            budget = "" if self.budget is None else f", of a budget of {amount(self.budget)}"
            yield f"This batch of {counted(len(self.picks), 'row')} costs {amount(self.cost)}{budget}."
        if not self.exact:
            yield "Picked by an approximation, such as a shortlist of a large pool."
        if self.distance_before is not None and self.distance_after is not None:
            yield (
                f"Distance between the labeled rows and the pool: {self.distance_before:.4g} now, "
                f"{self.distance_after:.4g} with this batch."
            )
        if "ambiguity" in self.signals:
            yield f"Mean ambiguity: {self.signals['ambiguity']:.3f}. It falls as the model grows sure."
        if "unexplored" in self.signals:
            yield f"Unexplored: {self.signals['unexplored']:.0%} of the pool has no labeled row nearby."
        if "kappa" in self.signals:
            yield (
                f"Agreement with the round before (kappa): {self.signals['kappa']:.2f}. "
                "Near 1, new labels no longer change the predictions."
            )


def describe_batch(
    picks: Picks | distributed.PartitionedPicks,
    rows: Iterable[Pick],
    *,
    has_probabilities: bool,
    **details: Any,
) -> Batch:
    """`rows` says where each pick lies, and `details` are the fields of `Batch` beyond the reply."""
    classes, listing = [str(name) for name in picks.classes], list(rows)
    has_model = has_probabilities or picks.classifier is not None
    # In a job, masses would show the model's guess to the people whose labels are to test it.
    if (masses := picks.masses) is not None and details.get("goal") is None:
        for at, pick in enumerate(listing):
            by_class = dict(zip(classes, masses.classes[at].tolist(), strict=False))
            belief = Belief(by_class, float(masses.empty[at]), float(masses.ignorance[at]))
            why = belief.explain(has_model=has_model, scaled=picks.strategy == "auto")
            listing[at] = replace(pick, belief=belief, why=why)
    return Batch(
        picks=listing,
        strategy=picks.strategy,
        params=dict(picks.params),
        classes=classes,
        exact=picks.exact,
        fell_back=picks.fell_back,
        scaling=picks.scaling,
        distance_before=picks.distance_before,
        distance_after=picks.distance_after,
        **details,
    )
