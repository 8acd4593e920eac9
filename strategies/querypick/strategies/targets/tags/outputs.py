"""A model's outputs, and the checks of tags and of the caller's probabilities.

The outputs are each tag's chance, and two more columns: the least chance at which a tag is predicted for the
row, and the chance that the predicted set is right.
"""

import numpy as np

from querypick.common.errors import InvalidInput, LimitExceeded
from querypick.strategies.models.tag_odds import set_chances
from querypick.strategies.numerics.arrays import Floats, Hashes, Mask
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.run import Run
from querypick.strategies.space.moments import shown
from querypick.strategies.targets.inputs import LOWEST_PROBABILITY, Sent, check_layout

MAX_TAGS = 4096
CHANCES, CUT, CONFIDENCE = np.s_[:, :-2], np.s_[:, -2:-1], np.s_[:, -1]
OVER_HALF = np.nextafter(np.float32(0.5), np.float32(1))  # a tied vote is no, as in scikit-learn


def checked_tags(sent: Sent) -> Mask:
    """Labeled rows x tags."""
    labels = np.asarray(() if sent.labels is None else sent.labels)
    tables = (sent.probabilities, sent.member_probabilities, sent.labeled_probabilities)
    widths = [each.shape[-1] for each in (labels, *tables) if each is not None and each.ndim > 1]
    tags = sent.class_count or max(widths, default=0)
    if tags > MAX_TAGS:
        raise LimitExceeded("classes", f"there are {tags:,} tags, and the limit is {MAX_TAGS:,}")
    if not labels.size:
        return np.zeros((len(labels), tags), bool)
    if labels.shape[1:] != (tags,):
        raise InvalidInput("labels", f"must be rows x {tags} tags, but its shape is {labels.shape}")
    if labels.dtype != bool:
        for row, column in np.argwhere((labels != 0) & (labels != 1))[:1]:
            problem, value = "{place} is {value}, but must be 0 or 1", shown(labels[row, column])
            raise InvalidInput("labels", problem, row=row, column=column, value=value)
    return labels.astype(bool, copy=False)


def checked_outputs(
    given: Floats | None, field: str, rows: int, tags: int, run: Run, ndim: int = 2
) -> Floats | None:
    """From the caller's probabilities, whose tags are taken to be independent. Members give their mean."""
    if given is None:
        return None
    check_layout(given, field, rows, "tags", ndim)
    if given.shape[-1] != tags:
        raise InvalidInput(field, f"has {given.shape[-1]} columns for {tags} tags; name them in `classes`")

    def outputs(span: slice) -> Floats:
        block = given[span]
        for place in np.argwhere(~((block >= LOWEST_PROBABILITY) & (block <= 1 - LOWEST_PROBABILITY)))[:1]:
            where = "{place}" + "".join(f", member {member}" for member in place[1:-1])
            problem = where + " is {value}; send probabilities from 0 to 1, not logits or scores"
            value = shown(block[tuple(place)])
            raise InvalidInput(field, problem, row=span.start + place[0], column=place[-1], value=value)
        chances = np.clip(block if ndim == 2 else block.mean(axis=1), 0, 1).astype(np.float32)
        cuts = np.full(len(chances), OVER_HALF)
        return np.column_stack([chances, cuts, set_chances(chances, OVER_HALF).astype(np.float32)])

    return map_rows(outputs, rows, int(np.prod(given.shape[1:])), run)


def set_sums(labels: Mask, numbers: Hashes) -> Hashes:
    """For each row, the sum of its tags' numbers, wrapping round."""
    return np.asarray(np.einsum("ij,j->i", labels, numbers))


def set_keys(labels: Mask) -> Hashes:
    """Tell sets apart by how common their tags are, which does not depend on the order of the tags."""
    return set_sums(labels, Run().lottery(labels.sum(axis=0), "tags"))
