"""`--report`: one self-contained HTML page, whose size does not grow with the pool."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from querypick.cli.inputs import Inputs, Split
from querypick.cli.pages import picture_sources, render_report
from querypick.cli.select.batch import Batch, format_mass
from querypick.cli.select.pool_map import draw_map, sample
from querypick.cli.summary import previews
from querypick.client import Picks
from querypick.files.table import Rows

_MOST_PICKS, _MOST_POOL, _MOST_LABELED, _MOST_OUTLIERS, _MOST_COLUMNS = 200, 1200, 400, 150, 100
_WIDTH, _HEIGHT, _MARGIN = 1000, 600, 24
_TOOLTIP_CHARACTERS = 100
_COLOURS = ("#2563eb", "#e8710a", "#0f9d58", "#9333ea", "#db2777", "#0891b2", "#a16207", "#65a30d")
_OTHER_COLOUR = "#64748b"


@dataclass(frozen=True)
class _Dot:
    x: float
    y: float
    tooltip: str
    colour: str


def write_report(path: Path, inputs: Inputs, split: Split, picks: Picks, batch: Batch) -> None:
    kind = inputs.dataset.kind
    counts = kind.tally(split.labels)
    groups = list(batch.classes if kind.is_one_class else counts)
    # The commonest classes get the colours, in the order of their names so that colours seldom change.
    coloured = kind.in_order(sorted(groups, key=lambda name: -counts[name])[: len(_COLOURS)])
    colours = dict(zip(coloured, _COLOURS, strict=False))
    outliers = split.pool[:0] if picks.pool_outliers is None else split.pool[picks.pool_outliers]
    layers = _choose_rows(split, outliers, batch)
    # A row with several tags takes the colour of its rarest.
    by_row = {
        row: colours[min(shown, key=counts.__getitem__)]
        for row, names in zip(split.labeled.tolist(), kind.groups(split.labels), strict=True)
        if (shown := [name for name in names if name in colours])
    }
    dots, caption = _place(inputs, layers, batch, by_row)
    page = render_report(
        __package__,
        mass=format_mass,
        pictures=partial(picture_sources, inputs.dataset),
        title=inputs.sources.file.name,
        batch=batch,
        picks=batch.picks[:_MOST_PICKS],
        columns=batch.columns[:_MOST_COLUMNS],
        totals={
            "rows": len(inputs.dataset.table),
            "labeled": len(split.labeled),
            "pool": len(split.pool),
            "outliers": len(outliers),
        },
        counts=counts,
        plural=kind.plural,
        others=len(groups) - len(colours),
        colours=colours,
        other_colour=_OTHER_COLOUR,
        dots=dots,
        drawn=sum(map(len, layers.values())),
        caption=caption,
        width=_WIDTH,
        height=_HEIGHT,
    )
    path.write_text(page, encoding="utf-8")


def _choose_rows(split: Split, outliers: Rows, batch: Batch) -> dict[str, Rows]:
    """The rows of each layer of the map. No row is in two."""
    picked = np.array([pick.row for pick in batch.picks[:_MOST_PICKS]], np.intp)
    ordinary = np.setdiff1d(split.pool, np.concatenate([outliers, picked]))
    outliers = np.setdiff1d(outliers, picked)
    # Outliers are thinned like the rest, or a large pool would seem full of them.
    share = min(1.0, _MOST_POOL / max(len(ordinary), 1))
    return {
        "pool": sample(ordinary, _MOST_POOL),
        "outliers": sample(outliers, min(_MOST_OUTLIERS, max(20, round(share * len(outliers))))),
        "labeled": sample(split.labeled, _MOST_LABELED),
        "picks": picked,
    }


def _place(
    inputs: Inputs, layers: Mapping[str, Rows], batch: Batch, colours: Mapping[int, str]
) -> tuple[dict[str, list[_Dot]], str]:
    rows = np.sort(np.concatenate(list(layers.values())))
    drawing = draw_map(inputs, rows, batch)
    pixels = (_MARGIN + drawing.points * (np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN)).round(1).tolist()
    dots = {}
    for row, (x, y), preview in zip(rows, pixels, previews(inputs, rows, batch.columns), strict=True):
        label = inputs.labeling.labels[row]
        name = inputs.dataset.table.place(row) + (f", labeled {label}" if label else "")
        tooltip = f"{name}: {preview}"[:_TOOLTIP_CHARACTERS].removesuffix(": ")
        dots[row] = _Dot(x, y, tooltip, colours.get(row, _OTHER_COLOUR))
    return {name: [dots[row] for row in members] for name, members in layers.items()}, drawing.caption
