"""`querypick predict DIR --scheduler ADDRESS --out DIR`."""

from collections.abc import Mapping
from typing import Any

import typer

from querypick.cli.cluster import describe_features, on_cluster
from querypick.cli.inputs import Sources
from querypick.cli.options import Format
from querypick.cli.predict.run import describe_shares
from querypick.cli.terminal import Messages, print_csv, print_json, print_lines


def predict_on_cluster(
    context: typer.Context,
    sources: Sources,
    arguments: Mapping[str, Any],
    scheduler: str,
    output_format: Format,
    *,
    quiet: bool,
) -> None:
    messages = Messages(quiet=quiet)
    result = on_cluster("predict", context, sources, arguments, scheduler, messages)
    for line in describe_features(result):
        messages.note(line)
    for warning in result.warnings:
        messages.warn(warning)
    counts = {"by_people": result.by_people, "by_model": result.by_model}
    if output_format == "json":
        print_json(counts | {"warnings": result.warnings})
    elif output_format == "csv":
        print_csv(zip(*counts.items(), strict=True))
    else:
        print_lines([describe_shares(**counts), "Nothing is proved about these labels."])
    messages.note(f"Wrote {result.folder}")
