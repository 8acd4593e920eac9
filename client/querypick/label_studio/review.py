"""List the tasks whose labels are likeliest to be wrong. Changes nothing."""

from dataclasses import dataclass

from querypick.client import Client, QueryPickError
from querypick.label_studio.api import ProjectApi
from querypick.label_studio.config import parse_config
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.inputs import choose_inputs
from querypick.label_studio.kinds import no_meaning
from querypick.label_studio.mirror import Mirror
from querypick.label_studio.planning import Options, explain
from querypick.label_studio.sources import TaskData


@dataclass(frozen=True)
class Suspect:
    """Labels are as people read them."""

    task: int
    label: str | None  # None for a tie
    votes: list[str]
    suggested: str
    score: float
    needs_vote: bool  # whether another annotator should look at it


def review(api: ProjectApi, client: Client, options: Options, count: int) -> tuple[list[Suspect], list[str]]:
    """The suspects, worst first, and warnings. Every annotator's vote counts, on tied tasks too."""
    project = api.project()
    config = parse_config(project.label_config, options.control)
    kind = config.kind
    if not kind.is_learned:
        raise no_meaning("`review`")
    inputs = choose_inputs(
        config, options.fields, options.embedding_field, options.column_types, api.download
    )
    mirror = Mirror(api, kind, TaskData(inputs, config, options.column_types))
    mirror.refresh(project.counts)
    tasks = [task for task in mirror.usable() if mirror.tasks[task].verdict.votes]
    if not tasks:
        raise LabelStudioError(f"no task has both a label and {inputs.description}")
    verdicts = [mirror.tasks[task].verdict for task in tasks]
    try:
        suspects = client.review(
            inputs.stack([mirror.tasks[task].row for task in tasks]),
            **kind.review_arguments([v.label for v in verdicts], [v.votes for v in verdicts]),
            count=min(count, len(tasks)),
            classifier=options.classifier,
            column_types=options.column_types or None,
            seed=options.seed,
            timeout=options.timeout,
        )
    except QueryPickError as error:
        raise explain(error, {"labeled": tasks}) from None
    needs_vote = [False] * len(tasks) if suspects.needs_vote is None else suspects.needs_vote.tolist()
    found = zip(suspects.indices.tolist(), suspects.suggested.tolist(), suspects.scores.tolist(), strict=True)
    kind, listed = kind.fitted([verdict.label for verdict in verdicts]), []
    for row, suggested, score in found:
        label, votes = verdicts[row]
        cells = None if label is None else kind.cell(label), list(map(kind.cell, votes))
        listed.append(Suspect(tasks[row], *cells, kind.cell(kind.written(suggested)), score, needs_vote[row]))
    return listed, suspects.warnings
