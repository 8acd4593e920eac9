"""One `querypick review`: read, ask the service, and print the suspects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rich.table import Column

from querypick.cli.inputs import Inputs, Sources, Split, read_inputs
from querypick.cli.options import Format
from querypick.cli.parsing import UserError
from querypick.cli.summary import describe_inputs
from querypick.cli.suspects import Entry, Review, review_labels
from querypick.cli.terminal import Messages, print_csv, print_json, print_lines, print_table
from querypick.client import Client
from querypick.client.holding import holding
from querypick.common.phrases import counted, shortened
from querypick.files.rounds.exports import write_merged
from querypick.files.rounds.filled import Labeling
from querypick.files.rounds.outputs import Output
from querypick.files.writing.formats import TABLE_FORMATS

_PREVIEW_CHARACTERS = 100


def run_review(
    sources: Sources,
    settings: Mapping[str, Any],
    merged: Path | None,
    connect: Callable[[], Client],
    *,
    output_format: Format,
    overwrite: bool,
    quiet: bool,
) -> None:
    sources.require_folders()
    wanted = [Output("--merged", merged, TABLE_FORMATS, has_labels=True)] if merged else []
    outputs = sources.check_outputs(wanted, overwrite=overwrite)
    messages = Messages(quiet=quiet)
    with messages.working("reading"):
        inputs = read_inputs(sources)
    split = Split.by(inputs.labeling.labels)
    if not split.labels:
        raise UserError(f"{sources.file} has no label to review; pass the filled sheets with --filled")
    with connect() as client, holding(inputs.dataset.table.memory):
        review = review_labels(client, inputs, held_out=True, progress=messages.animated, **settings)
    if merged:
        agreed = _agreed(inputs, review)
        outputs.write(
            {"--merged": lambda path: write_merged(path, inputs.dataset, agreed)}, inputs.dataset.table
        )
    for note in describe_inputs(inputs, split):
        messages.note(note)
    warnings = [*inputs.warnings, *review.warnings]
    for warning in warnings:
        messages.warn(warning)
    if output_format == "json":
        print_json(_as_json(inputs, review) | {"warnings": warnings})
    elif output_format == "csv":
        print_csv(_csv_rows(review))
    else:
        _print_tables(review, settings["count"])
    if merged:
        messages.note(f"Wrote {merged}")


def _agreed(inputs: Inputs, review: Review) -> Labeling:
    """The copy holds only people's labels, so a consensus that nobody voted for yields to the majority."""
    labels, votes = list(inputs.labeling.labels), inputs.labeling.votes()
    for row, label in (review.consensus or {}).items():
        labels[row] = label if label in votes[row] else votes[row].most_common(1)[0][0]
    return replace(inputs.labeling, labels=labels)


def _as_json(inputs: Inputs, review: Review) -> dict[str, object]:
    suspects = [asdict(entry) for entry in review.suspects]
    for entry in suspects:
        entry["label"], entry["suggested"] = inputs.dataset.kind.sent([entry["label"], entry["suggested"]])
    listing: dict[str, object] = {"suspects": suspects}
    if review.consensus is None:
        return listing
    return listing | {
        "needs_vote": [asdict(entry) for entry in review.needing_votes],
        "consensus": [review.consensus.get(row) for row in range(len(inputs.dataset.table))],
    }


def _csv_rows(review: Review) -> Iterator[list[object]]:
    has_votes = review.consensus is not None
    yield [
        "row",
        "id",
        "label",
        "suggested",
        "score",
        *["consensus", "votes", "needs_vote"] * has_votes,
        "where",
        "preview",
    ]
    for entry in (*review.suspects, *(entry for entry in review.needing_votes if entry.score is None)):
        votes = [entry.consensus, _tally(entry), str(entry.needs_vote).lower()] * has_votes
        yield [
            entry.row,
            entry.id,
            entry.label,
            entry.suggested,
            entry.score,
            *votes,
            entry.where,
            entry.preview,
        ]


def _print_tables(review: Review, count: int) -> None:
    has_votes = review.consensus is not None
    named: dict[str, Callable[[Entry], str]] = {
        "row": lambda entry: str(entry.row),
        "id": lambda entry: entry.id or "",
        "label": lambda entry: entry.label,
    }
    verdict: dict[str, Callable[[Entry], str]] = {
        "suggested": lambda entry: entry.suggested or "",
        "score": lambda entry: f"{entry.score:.3f}",
    }
    rest: dict[str, Callable[[Entry], str]] = {
        **(
            {"consensus": lambda entry: entry.consensus or "", "votes": _tally}
            if has_votes
            else {"where": lambda entry: entry.where}
        ),
        "sample": lambda entry: shortened(entry.preview, _PREVIEW_CHARACTERS),
    }
    _print_table(named | verdict | rest, review.suspects)
    if has_votes:
        needing = review.needing_votes
        more = f" These are the first {count}; --format csv lists all." * (len(needing) > count)
        print_lines([f"Another vote would help on {counted(len(needing), 'row')}.{more}"])
        if needing:
            _print_table(named | rest, needing[:count])


def _print_table(columns: Mapping[str, Callable[[Entry], str]], entries: Sequence[Entry]) -> None:
    cells = {name: [show(entry) for entry in entries] for name, show in columns.items()}
    cells = {name: texts for name, texts in cells.items() if any(texts)}
    headings = [
        Column(name, justify="right" if name in ("row", "score") else "left", overflow="fold")
        for name in cells
    ]
    print_table(headings, zip(*cells.values(), strict=True))


def _tally(entry: Entry) -> str:
    return ", ".join(f"{label} x{count}" for label, count in entry.votes.items())
