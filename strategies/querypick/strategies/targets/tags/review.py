"""How likely each row's tags are to be wrong, given a model that has not seen them."""

import numpy as np

from querypick.common.errors import InvalidInput
from querypick.strategies.models.tagger import Tagger
from querypick.strategies.numerics.arrays import Floats, Mask
from querypick.strategies.numerics.blocks import map_rows
from querypick.strategies.targets.base import Reviewing, Suspicion
from querypick.strategies.targets.inputs import Sent
from querypick.strategies.targets.tags.outputs import CHANCES, checked_outputs, checked_tags, set_keys

MISSED = 0.05  # the share of true tags that people leave out; they add as many wrong ones
LEAST_CHANCE = 1e-4  # no model is so sure that a person cannot be right
FIRM = 0.75  # a chance at which the suggestion follows the model


def review(sent: Sent, reviewing: Reviewing) -> Suspicion:
    """The suggestion changes the most doubtful tag, and any other that the model firmly disputes."""
    labels, run = checked_tags(sent), reviewing.run
    if not labels.size:
        problem = "name no tag, so there is none to suggest" if len(labels) else "there are none to review"
        raise InvalidInput("labels", problem)
    if sent.labeled is not None and sent.labeled.shape[0] != len(labels):
        raise InvalidInput(
            "labels", f"there are {len(labels)}, but `labeled` has {sent.labeled.shape[0]} rows"
        )
    rows, tags = labels.shape
    given = checked_outputs(sent.labeled_probabilities, "labeled_probabilities", rows, tags, run)
    if given is not None:
        tickets = reviewing.tickets(np.sort(given) if sent.labeled is None else sent.labeled)
        chances = given[CHANCES]
    elif sent.labeled is not None:
        if (labels == labels[0]).all():
            raise InvalidInput("labels", "are all the same, so no model can be learned from them")
        tickets, (features, _, prior) = reviewing.tickets(sent.labeled), reviewing.rows()
        order = np.lexsort((set_keys(labels), tickets))
        model = Tagger(features[order], labels[order], run, prior=None if prior is None else prior[order])
        chances = model.held_out()[np.argsort(order)]
    else:
        raise InvalidInput("labeled", "is missing; send the labeled rows, or held-out probabilities")

    given_tags, suggested = int(labels.sum()), labels.copy()
    added = min(MISSED * (given_tags + 1) / (labels.size - given_tags + 1), MISSED)

    def judge(span: slice) -> Floats:
        wrong = wrong_chances(chances[span], labels[span], added)
        disputed = np.abs(chances[span] - labels[span]) > FIRM
        suggested[span] ^= disputed | (wrong == wrong.max(axis=1, keepdims=True))
        return np.asarray(-np.expm1(np.log1p(-np.sort(wrong)).sum(axis=1)))

    return Suspicion(map_rows(judge, rows, tags, run), suggested, tickets)


def wrong_chances(chances: Floats, labels: Mask, added: float) -> Floats:
    """Bayes' rule for each tag, if people add a tag that a row lacks with the chance `added`."""
    chances = np.clip(chances.astype(np.float64), LEAST_CHANCE, 1 - LEAST_CHANCE)
    present = chances * np.where(labels, 1 - MISSED, MISSED)
    absent = (1 - chances) * np.where(labels, added, 1 - added)
    return np.asarray(np.where(labels, absent, present) / (present + absent))
