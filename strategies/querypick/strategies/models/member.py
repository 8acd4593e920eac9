"""What the ensemble asks of a member, and how one gets held-out scores when it has no closed form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from querypick.strategies.numerics.arrays import Floats, Indices, Labels, Mask, Matrix


@dataclass(frozen=True)
class Member:
    """Scores estimate `responses`. For classes they lie near 1 for a row's own, and near 0 for the rest."""

    scores: Callable[[Matrix], Floats]
    held_out: Callable[[Indices], Floats]  # of these labeled rows, each scored without its own label


def cross_fitted(fit: Callable[[Mask], Member], labels: Labels, count: int) -> Member:
    """The mean of `count` members. Each learns from all folds but one, and answers for that one."""
    count, columns = min(count, len(labels)), response_count(labels)
    folds = np.empty(len(labels), np.intp)
    folds[np.argsort(labels if labels.ndim == 1 else labels[:, 0], kind="stable")] = (
        np.arange(len(labels)) % count
    )
    members = [fit(folds != fold) for fold in range(count)]

    def scores(rows: Matrix) -> Floats:
        return np.asarray(sum(member.scores(rows) for member in members) / np.float32(count))

    def held_out(rows: Indices) -> Floats:
        output = np.empty((len(rows), columns), np.float32)
        for fold in np.unique(folds[rows]):
            own = folds[rows] == fold
            output[own] = members[fold].held_out(rows[own])
        return output

    return Member(scores, held_out)


def response_count(labels: Labels) -> int:
    return int(labels.max()) + 1 if labels.ndim == 1 else int(labels.shape[1])


def responses(labels: Labels, count: int) -> Floats:
    """What is fitted: classes numbered from 0 are one-hot encoded, and rows of numbers stay as they are."""
    return one_hot(labels, count) if labels.ndim == 1 else labels.astype(np.float32)


def one_hot(codes: Indices, classes: int) -> Floats:
    return np.asarray(codes[:, None] == np.arange(classes), np.float32)
