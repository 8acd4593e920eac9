"""Learning curves with confidence bands, and jobs' bounds as they close."""

import io
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, product
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from querypick.simulation.comparison import BASELINE, Comparison
from querypick.simulation.statistics import confidence_margin
from querypick.strategies.numerics.arrays import Floats

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BASELINE_STYLE = ("#6b7280", "--")


def line_styles(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """A colour and a dash pattern for each name."""
    styles = cycle((colour, dashes) for dashes, colour in product(("-", ":", "-."), COLOURS))
    return {name: BASELINE_STYLE if name == BASELINE else next(styles) for name in names}


def draw_curves(
    axes: Axes, labels: Sequence[float], curves: Mapping[str, Floats], scale: float = 100
) -> None:
    """Draw each seeds x points array's mean, by default in percent, inside its 95% band."""
    for name, (colour, dashes) in line_styles(list(curves)).items():
        mean, margin = scale * curves[name].mean(axis=0), scale * confidence_margin(curves[name])
        axes.fill_between(labels, mean - margin, mean + margin, color=colour, alpha=0.14, linewidth=0)
        axes.plot(labels, mean, color=colour, linestyle=dashes, linewidth=1.8, label=name)
    axes.set_xlabel("Labels")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.margins(x=0)
    _plain_frame(axes)


def _plain_frame(axes: Axes) -> None:
    axes.grid(color="#e5e7eb", linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def accuracy_chart(comparison: Comparison) -> str:
    measure = comparison.measure
    title = f"Test {measure.name}{measure.axis_unit}"
    return _chart(comparison, comparison.accuracy, measure.scale, title, height=4.2)


def gain_chart(comparison: Comparison) -> str:
    measure, baseline = comparison.measure, comparison.accuracy[BASELINE]
    gains = {name: measure.gains(scores, baseline) for name, scores in comparison.accuracy.items()}
    return _chart(comparison, gains, 100, f"{measure.gain_unit.capitalize()} over random", height=3.2)


def closing_chart(jobs: Sequence[Floats], measure: str, target: float) -> str:
    """Each job has a row for each round: the share labeled, the truth and the bound, or NaN if unknown."""

    def draw(axes: Axes) -> None:
        line: dict[str, Any] = {"linewidth": 1.3, "alpha": max(0.15, len(jobs) ** -0.3)}
        for at, job in enumerate(jobs):
            share, truth, bound = 100 * job.T
            hidden = "_" * bool(at)  # from the legend
            axes.plot(share, bound, ".-", color=COLOURS[1], label=f"{hidden}proved bound", **line)
            axes.plot(share, truth, color=COLOURS[0], label=f"{hidden}true {measure}", **line)
            axes.plot(share[-1], truth[-1], "o", color=COLOURS[0], markersize=5, clip_on=False)
        axes.axhline(100 * target, color=BASELINE_STYLE[0], linestyle=BASELINE_STYLE[1], label="goal")
        axes.set_xlabel("Rows labeled by people (%)")
        axes.set_xlim(left=0)
        worst = max(job[-1, 1] for job in jobs)
        axes.set_ylim(0, min(max(500 * target, 110 * worst), 101))
        _plain_frame(axes)

    return _svg(draw, f"{measure.capitalize()} (%)", height=4.2)


def _chart(
    comparison: Comparison, curves: Mapping[str, Floats], scale: float, title: str, height: float
) -> str:
    def draw(axes: Axes) -> None:
        draw_curves(axes, comparison.labels, curves, scale)
        if comparison.budgeted:
            axes.set_xlabel("Cost")
            axes.xaxis.set_major_locator(MaxNLocator(6))

    return _svg(draw, title, height)


def _svg(draw: Callable[[Axes], None], title: str, height: float) -> str:
    """The chart as SVG text, the same for the same curves."""
    with rc_context({"svg.hashsalt": title, "text.parse_math": False}):
        figure = Figure(figsize=(9, height), layout="constrained")
        axes = figure.subplots()
        draw(axes)
        axes.set_ylabel(title)
        figure.legend(loc="outside right upper", frameon=False)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()
