"""`querypick select DIR --scheduler ADDRESS`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from querypick.cli.cluster import describe_features, on_cluster
from querypick.cli.inputs import Sources
from querypick.cli.parsing import UserError
from querypick.cli.select.batch import Pick, describe_batch
from querypick.cli.select.options import Destinations
from querypick.cli.select.output import print_batch
from querypick.cli.terminal import Messages
from querypick.common.phrases import counted


def select_on_cluster(
    context: typer.Context,
    sources: Sources,
    arguments: Mapping[str, Any],
    to: Destinations,
    scheduler: str | None,
    scores: Path | None,
) -> None:
    if scheduler is None:
        raise UserError("--scores needs --scheduler; for one file, --ranked writes every row's score")
    messages, arguments = Messages(quiet=to.quiet), {**arguments, "scores": scores, "overwrite": to.overwrite}
    picks = on_cluster("select", context, sources, arguments, scheduler, messages)

    labeled = len(picks.labels)
    messages.note(f"{sources.file}: {counted(picks.pool_size + labeled, 'row')}, {labeled:,} labeled")
    for line in describe_features(picks):
        messages.note(line)
    found = zip(picks.indices.tolist(), picks.ids, picks.scores.tolist(), picks.places, strict=True)
    rows = (
        Pick(row=row, id=sources.id_column and str(name), score=score, preview=f"{partition}, row {place}")
        for row, name, score, (partition, place) in found
    )
    batch = describe_batch(
        picks,
        rows,
        has_probabilities=bool(sources.probabilities),
        warnings=picks.warnings,
        columns=picks.columns,
        encoder=picks.encoder,
        task=None if picks.task == "classification" else picks.task,
    )
    print_batch(batch, to.format, messages)
    if scores:
        messages.note(f"Wrote {scores}")
