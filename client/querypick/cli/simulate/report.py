"""A comparison as CSV, as table cells and as one self-contained HTML page."""

import io
import math
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence

from querypick.cli.pages import render_report
from querypick.cli.summary import amount
from querypick.files.writing.formats import write_csv
from querypick.simulation.charts import accuracy_chart, gain_chart, line_styles
from querypick.simulation.comparison import BASELINE, Comparison, Summary
from querypick.simulation.measures import Measure


def headings(comparison: Comparison) -> tuple[str, ...]:
    return (
        "Strategy",
        "Area",
        "Gain",
        "Verdict",
        "Final",
        "Cost" if comparison.budgeted else "Labels",
        "Saved",
    )


def csv_columns(measure: Measure, *, has_costs: bool) -> tuple[str, ...]:
    return "strategy", "seed", "round", "labels", *["cost"] * has_costs, measure.column


def cells(summary: Summary, comparison: Comparison) -> tuple[str, ...]:
    """A row under `headings`."""
    is_baseline, needed = summary.gain is None, "never"
    if summary.labels_needed is not None:
        cost = amount(float(f"{summary.labels_needed:.3g}"))
        needed = cost if comparison.budgeted else str(math.ceil(summary.labels_needed))
    return (
        summary.name,
        comparison.measure.show(summary.area),
        "" if is_baseline else f"{summary.gain:+.1f}",
        summary.verdict,
        comparison.measure.show(summary.final),
        needed,
        "" if is_baseline or summary.saved is None else f"{summary.saved:.0%}",
    )


def conclusion(comparison: Comparison) -> str:
    summaries, measure = comparison.summaries(), comparison.measure
    best = next((summary for summary in summaries if summary.verdict == "better"), None)
    if best is None:
        if any(summary.verdict == "unclear" for summary in summaries):
            return "No strategy is clearly better than random labeling here. More seeds narrow the intervals."
        return "No strategy is better than random labeling here."
    sentence = f"{best.name} is ahead of random labeling by {best.gain:.1f} {measure.gain_unit} on average"
    if best.saved is None or best.saved <= 0:
        return f"{sentence}."
    target = measure.show_score(comparison.accuracy[BASELINE][:, -1].mean())
    less = "at {:.0%} less cost" if comparison.budgeted else "with {:.0%} fewer labels"
    return f"{sentence}, and reaches random's final {target} {less.format(best.saved)}."


def render_csv(comparison: Comparison) -> str:
    columns = csv_columns(comparison.measure, has_costs=bool(comparison.budgeted))
    write_csv(text := io.StringIO(), [columns, *_csv_rows(comparison)])
    return text.getvalue()


def _csv_rows(comparison: Comparison) -> Iterator[tuple[object, ...]]:
    """One per strategy, seed and round."""
    for name, curves in comparison.accuracy.items():
        for seed, scores in enumerate(curves):
            bought: list[Sequence[float]] = [comparison.labels]
            if comparison.budgeted:
                bought = [comparison.budgeted[name][seed].labels, comparison.budgeted[name][seed].spent]
            for step, (score, *paid) in enumerate(zip(scores, *bought, strict=True)):
                yield name, seed, step, *paid, f"{score:#.6g}"


def render_html(
    comparison: Comparison, *, title: str, settings: Mapping[str, str], warnings: Sequence[str] = ()
) -> str:
    styles = line_styles(list(comparison.accuracy))
    return render_report(
        __package__,
        title=title,
        conclusion=conclusion(comparison),
        headings=headings(comparison),
        measure=comparison.measure,
        has_costs=bool(comparison.budgeted),
        rows=[(styles[one.name][0], one.verdict, cells(one, comparison)) for one in comparison.summaries()],
        accuracy_chart=b64encode(accuracy_chart(comparison).encode()).decode(),
        gain_chart=b64encode(gain_chart(comparison).encode()).decode(),
        settings=settings,
        warnings=warnings,
    )
