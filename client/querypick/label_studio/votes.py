"""Reduce a task's annotations to one label."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from querypick.label_studio.config import LabelConfig
from querypick.label_studio.records import Annotation


class Verdict(NamedTuple):
    label: str | None
    tied: bool = False


def tally(annotations: Sequence[Annotation], config: LabelConfig) -> Verdict:
    """Ground truth decides; otherwise each annotator's latest choice is a vote, and a tie gives no label.

    A skip is no vote, even though it keeps whatever was ticked when the annotator skipped.
    """
    cast = [
        (annotation, choice)
        for annotation in sorted(annotations, key=lambda annotation: annotation.updated_at)
        if not annotation.was_cancelled and (choice := _choice(annotation, config))
    ]
    deciding = [(annotation, choice) for annotation, choice in cast if annotation.ground_truth] or cast
    # Annotations whose author was deleted cannot be told apart, so each of them counts.
    votes = {annotation.completed_by or object(): choice for annotation, choice in deciding}
    match Counter(votes.values()).most_common(2):
        case []:
            return Verdict(None)
        case [(_, most), (_, next_most)] if most == next_most:
            return Verdict(None, tied=True)
        case leaders:
            return Verdict(leaders[0][0])


def _choice(annotation: Annotation, config: LabelConfig) -> str | None:
    for region in annotation.result if isinstance(annotation.result, list) else ():
        match region:
            case {"from_name": config.control, "value": {"choices": [str(choice)]}}:
                return choice if choice in config.classes else None
    return None
