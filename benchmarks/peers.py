"""scikit-activeml's strategies as selectors. Those that use a model get the learner's probabilities."""

from unittest.mock import patch

import numpy as np
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import Badge, Falcun, MaxHerding, TypiClust

from querypick.simulation import Choice, Round, Selector

LARGEST_GRADIENT_ARRAY = 10_000_000


class Fitted(SkactivemlClassifier):
    """Answers with predictions that the simulation has already made for the unlabeled rows."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def fit(self, X, y, sample_weight=None):
        return self

    def predict_proba(self, X):
        return self.answer


def _query(strategy, state: Round, **arguments) -> Choice:
    rows = np.vstack([state.unlabeled, state.labeled])
    labels = np.concatenate([np.full(len(state.unlabeled), np.nan), state.labels])
    return Choice(np.asarray(strategy.query(rows, labels, batch_size=state.batch_size, **arguments)))


def badge(state: Round) -> Choice:
    if state.unlabeled.size * state.probabilities.shape[1] > LARGEST_GRADIENT_ARRAY:
        return factorised_badge(state)
    return _query(Badge(random_state=state.seed), state, clf=Fitted(state.probabilities), fit_clf=False)


def factorised_badge(state: Round) -> Choice:
    """The same picks without the rows x classes x columns array, which is 700 MB on the text set."""
    rows, errors = state.unlabeled.astype(float), state.probabilities.copy()
    errors[np.arange(len(errors)), errors.argmax(axis=1)] -= 1
    norms = (errors**2).sum(axis=1) * (rows**2).sum(axis=1)

    def squared_distances(_gradients, picked, nearest=None):
        if not picked:
            return norms
        (last,) = picked
        distances = norms + norms[last] - 2 * (errors @ errors[last]) * (rows @ rows[last])
        distances[last] = 0
        return np.minimum(nearest, distances.clip(0))

    model = Fitted((state.probabilities, rows[:, :1]))
    with patch("skactiveml.pool._badge._d_2", squared_distances):
        return _query(Badge(random_state=state.seed), state, clf=model, fit_clf=False)


def falcun(state: Round) -> Choice:
    return _query(Falcun(random_state=state.seed), state, clf=Fitted(state.probabilities), fit_clf=False)


def max_herding(state: Round) -> Choice:
    return _query(MaxHerding(random_state=state.seed), state)


def max_herding_scaled(state: Round) -> Choice:
    """MaxHerding on the rows as they are, with a kernel as wide as the data, in place of its defaults."""
    kernel = {"gamma": 1 / float(state.unlabeled.var(axis=0).sum())}
    return _query(MaxHerding(normalize_samples=False, metric_dict=kernel, random_state=state.seed), state)


def typi_clust(state: Round) -> Choice:
    return _query(TypiClust(random_state=state.seed), state)


PEERS: dict[str, Selector] = {
    "Badge": badge,
    "Falcun": falcun,
    "MaxHerding": max_herding,
    "MaxHerding-scaled": max_herding_scaled,
    "TypiClust": typi_clust,
}
