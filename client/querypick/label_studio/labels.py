"""A job's result: the model's labels, stored as predictions, and every task's label with its source."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from querypick.label_studio.api import ProjectApi
from querypick.label_studio.config import parse_config
from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.kinds import Kind, no_meaning
from querypick.label_studio.mirror import tally
from querypick.label_studio.rankings import LABELS
from querypick.label_studio.records import ModelLabel


class Labeled(NamedTuple):
    task: int
    label: str | None
    source: Literal["person", "model"] | None
    confidence: float | None


def write_labels(api: ProjectApi, kind: Kind, labels: Mapping[int, ModelLabel]) -> None:
    """Safe to repeat, and to cut off. Labels of an earlier proof are replaced as a whole, never mixed in."""
    stored = {
        task.id: kind.read(task.predicted_by(LABELS)[-1].result) for task in api.tasks_predicted_by(LABELS)
    }
    if any(task in labels and labels[task].label != label for task, label in stored.items()):
        api.delete_version(LABELS, len(stored))
        stored = {}
    rows = [
        (task, score and min(max(score, 0), 1), [kind.region(label)])
        for task, (label, score) in labels.items()
        if task not in stored
    ]
    if api.add_predictions(LABELS, rows) < len(rows):
        raise LabelStudioError("Label Studio dropped some of the model's labels; run the command again")


def read_labels(api: ProjectApi, control: str | None = None) -> Iterator[Labeled]:
    """Every task, in order. A person's label stands above the model's."""
    kind = parse_config(api.project().label_config, control).kind
    if not kind.is_learned:
        raise no_meaning("`export`")
    for task in api.tasks(predictions=True):
        latest = task.predicted_by(LABELS)[-1:]
        if (label := tally(task.annotations, kind).label) is not None:
            yield Labeled(task.id, kind.cell(label), "person", None)
        elif latest and (label := kind.read(latest[0].result)) is not None:
            yield Labeled(task.id, kind.cell(label), "model", latest[0].score)
        else:
            yield Labeled(task.id, None, None, None)
