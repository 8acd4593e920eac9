"""Printing a batch of picks as a table, CSV or JSON."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.table import Table
from rich.text import Text

from querypick.cli.options import Format
from querypick.cli.select.batch import Batch, Pick
from querypick.cli.summary import amount
from querypick.cli.terminal import Messages, encodable, print_csv, print_json, print_lines, results_console


def print_batch(
    batch: Batch, output_format: Format, messages: Messages, standing: Sequence[str] = ()
) -> None:
    """`standing` says where a job is. Beside a sheet, that is all that a person needs to see."""
    for warning in batch.warnings:
        messages.warn(warning)
    if output_format == "json":
        print_json(_as_json(batch))
    elif output_format == "csv":
        print_csv(_csv_rows(batch))
    elif batch.picks and not (standing and batch.sheet):
        _print_table(batch)
    if output_format == "table":
        print_lines(standing)
    sys.stdout.flush()
    for line in standing if output_format != "table" else ():
        messages.note(line)
    if batch.picks:
        for line in (*[f"Strategy: {batch.settings}"] * (not standing), *batch.remarks()):
            messages.note(line)


def _as_json(batch: Batch) -> dict[str, object]:
    picks = []
    for pick in batch.picks:
        entry: dict[str, object] = {"row": pick.row, "id": pick.id, "score": pick.score}
        if batch.unit != "row":
            entry[batch.unit.replace(" ", "_")] = pick.position
        if pick.cost is not None:
            entry["cost"] = pick.cost
        if pick.receipt is not None:
            entry["receipt"] = pick.receipt
        if pick.belief is not None:
            entry |= {"masses": asdict(pick.belief), "why": pick.why}
        picks.append(entry)
    details = {
        name: value
        for name, value in asdict(replace(batch, picks=())).items()
        if name != "unit" and value is not None
    }
    return details | {"picks": picks}


def _csv_rows(batch: Batch) -> Iterator[list[object]]:
    first = batch.picks[0].belief if batch.picks else None
    masses = (
        [] if first is None else ["why", "empty", "ignorance", *(f"mass_{name}" for name in first.classes)]
    )
    has_costs = any(pick.cost is not None for pick in batch.picks)
    yield ["row", "id", "score", *["cost"] * has_costs, *masses, "preview"]
    for pick in batch.picks:
        belief = pick.belief
        values = (
            [] if belief is None else [pick.why, belief.empty, belief.ignorance, *belief.classes.values()]
        )
        yield [pick.row, pick.id, pick.score, *[pick.cost] * has_costs, *values, pick.preview]


def _print_table(batch: Batch) -> None:
    console = results_console()
    columns = {
        "row": [str(pick.row) for pick in batch.picks],
        batch.unit: [str(pick.row if batch.unit == "row" else pick.position) for pick in batch.picks],
        "id": [encodable(pick.id) for pick in batch.picks],
        "score": [f"{pick.score:.4g}" for pick in batch.picks],
        "cost": ["" if pick.cost is None else amount(pick.cost) for pick in batch.picks],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        table.add_column(name, justify="left" if name == "id" else "right", overflow="fold", max_width=40)
    has_masses = batch.picks[0].belief is not None
    table.add_column("sample, why and masses" if has_masses else "sample", overflow="fold")
    # Previews are cut to one line, so that a batch can be taken in at a glance.
    room = max(
        30, console.width - sum(max(map(cell_len, [name, *cells])) + 3 for name, cells in columns.items())
    )
    for pick, *cells in zip(batch.picks, *columns.values(), strict=True):
        # As Text, so that square brackets in a user's cells are not taken for markup.
        table.add_row(*map(Text, cells), _describe(pick, room))
    console.print(table)


def _describe(pick: Pick, room: int) -> Text:
    preview = encodable(pick.preview)
    lines = [Text(preview if cell_len(preview) <= room else set_cell_size(preview, room - 3) + "...")]
    if pick.belief is not None:
        lines.append(Text.assemble((pick.why, "cyan"), (f" ({encodable(pick.belief)})", "dim")))
    return Text("\n").join(line for line in lines if line)
