"""How likely each row's class is to be wrong, given held-out models and people's votes."""

import numpy as np

from querypick.common.choices import ClassifierName
from querypick.common.errors import InvalidInput
from querypick.strategies.models.classifiers import Classifier
from querypick.strategies.models.discriminant import held_out_discriminant
from querypick.strategies.models.ensemble import Ensemble
from querypick.strategies.models.label_noise import log_table, true_classes
from querypick.strategies.models.member import Member, cross_fitted, one_hot
from querypick.strategies.numerics.arrays import Floats, Hashes, Indices, Mask, Matrix
from querypick.strategies.run import Run
from querypick.strategies.targets.base import Reviewing, Suspicion
from querypick.strategies.targets.inputs import Sent, checked_probabilities

FOLDS = 5
SETTLED = 0.95  # a consensus that is less likely deserves another vote
LEAST_TRUST = 0.3  # of a label that the second models learn from
MOST_VOTES = 1e9


def review(sent: Sent, reviewing: Reviewing) -> Suspicion:
    """With votes and no labels, a row's label is the class with the most votes."""
    votes, run = _checked_votes(sent), reviewing.run
    rows, classes = votes.shape
    given = checked_probabilities(sent.labeled_probabilities, "labeled_probabilities", rows, classes, run)
    tickets = reviewing.tickets(next(each for each in (sent.labeled, given, votes) if each is not None))
    if given is not None:
        posterior = true_classes(log_table(given)[None], votes, run, is_given=True)
    elif sent.labeled is not None:
        posterior = _from_features(votes, tickets, reviewing)
    elif sent.label_votes is not None:
        shares = log_table(np.broadcast_to(votes.sum(axis=0) / votes.sum(), votes.shape))
        posterior = true_classes(shares[None], votes, run, is_given=True)
    else:
        raise InvalidInput("labeled", "is missing; send the labeled rows, held-out probabilities, or votes")

    labels = _plurality(votes, posterior) if sent.labels is None else sent.labels
    consensus = needs_vote = None
    if sent.label_votes is not None:
        consensus, needs_vote = posterior.argmax(axis=1), posterior.max(axis=1) < SETTLED
    posterior[np.arange(rows), labels] = 0  # summing the rest keeps slight doubts apart
    scores = np.minimum(posterior.sum(axis=1), 1)
    posterior[np.arange(rows), labels] = -1
    return Suspicion(scores, posterior.argmax(axis=1), tickets, consensus, needs_vote)


def _checked_votes(sent: Sent) -> Floats:
    """Rows x classes. A label is a vote, unless the votes already have one for it."""
    labels, votes = sent.labels, sent.label_votes
    if labels is None and votes is None:
        raise InvalidInput("labels", "there are none to review")
    given = np.asarray(() if labels is None else labels, np.intp)
    widths = [each.shape[-1] for each in (sent.labeled_probabilities, votes) if each is not None]
    classes = sent.class_count or (widths[0] if widths else int(given.max(initial=0)) + 1)
    if classes < 2:
        raise InvalidInput("labels", "are all of one class, so there is no other to suggest")
    if votes is None:
        votes = np.zeros((len(given), classes), np.float32)
    if votes.shape[1:] != (classes,):
        raise InvalidInput("label_votes", f"must be rows x {classes} classes, but its shape is {votes.shape}")
    for row, column in np.argwhere(~((votes >= 0) & (votes <= MOST_VOTES)))[:1]:
        problem, value = "{place} is {value}, which is no count of votes", f"{votes[row, column]:g}"
        raise InvalidInput("label_votes", problem, row=row, column=column, value=value)
    field = "labels" if sent.label_votes is None else "label_votes"
    if sent.labeled is not None and sent.labeled.shape[0] != len(votes):
        raise InvalidInput(field, f"there are {len(votes)}, but `labeled` has {sent.labeled.shape[0]} rows")
    if labels is not None:
        if len(labels) != len(votes):
            raise InvalidInput("label_votes", f"has {len(votes)} rows for {len(labels)} labels")
        for row in np.flatnonzero((labels < 0) | (labels >= classes))[:1]:
            raise InvalidInput("labels", f"{{place}} is not one of the {classes} classes", row=row)
        votes = np.maximum(votes, one_hot(labels, classes))
    for row in np.flatnonzero(~votes.any(axis=1))[:1]:
        raise InvalidInput("label_votes", "{place} has no vote; send only rows that are labeled", row=row)
    return votes


def _plurality(votes: Floats, tie_break: Floats) -> Indices:
    return np.asarray(np.where(votes == votes.max(axis=1, keepdims=True), tie_break, -1).argmax(axis=1))


def _from_features(votes: Floats, tickets: Hashes, reviewing: Reviewing) -> Floats:
    """Each row's true class, judged by the server's own held-out models."""
    (features, column_groups, prior), run = reviewing.rows(), reviewing.run
    lots = run.lottery(np.add.outer(tickets, np.arange(votes.shape[1], dtype=np.uint64)), "plurality") / 2**64
    labels = _plurality(votes, lots)
    order = np.lexsort((labels, tickets))
    features, labels, votes = features[order], labels[order], votes[order]
    seen, codes = np.unique(labels, return_inverse=True)
    if len(seen) < 2:
        raise InvalidInput("labels", "are all of one class, so no model can be learned from them")

    def table(probabilities: Floats) -> Floats:
        widened = np.zeros(votes.shape, np.float32)
        widened[:, seen] = probabilities
        return log_table(widened)

    if reviewing.classifier == "auto":
        prior = None if prior is None else prior[order]
        model = Ensemble(features, labels, votes.shape[1], run, column_groups=column_groups, prior=prior)
        tables = [log_table(model.held_out())]
        # Models that learn only from the labels that passed are not misled by the others.
        trust = true_classes(np.array(tables), votes, run, is_given=False)[np.arange(len(codes)), labels]
        tables += [
            table(_held_out("logistic", features, codes, trust > LEAST_TRUST, run)),
            table(held_out_discriminant(features, codes, trust, run)),
        ]
    else:
        tables = [table(_held_out(reviewing.classifier, features, codes, np.ones(len(codes), bool), run))]
    return true_classes(np.array(tables), votes, run, is_given=False)[np.argsort(order)]


def _held_out(name: ClassifierName, features: Matrix, codes: Indices, trusted: Mask, run: Run) -> Floats:
    classes = int(codes.max()) + 1

    def fit(taught: Mask) -> Member:
        rows = taught & trusted
        if len(np.unique(codes[rows])) < 2:
            return Member(np.asarray, lambda rows: np.full((len(rows), classes), 1 / classes))
        model = Classifier(name, features[rows], codes[rows], classes, run)
        return Member(model.probabilities, lambda rows: model.probabilities(features[rows]))

    return cross_fitted(fit, codes, FOLDS).held_out(np.arange(len(codes)))
