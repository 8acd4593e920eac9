"""Expected error reduction (Roy and McCallum 2001)."""

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.linalg import helmert
from scipy.special import log_softmax, softmax

from querypick.strategies.base import DefersOutliers, Selection
from querypick.strategies.methods.shared.shortlist import Shortlist
from querypick.strategies.models.kernel import Downdates, Posterior
from querypick.strategies.models.linear import inverse_penalty
from querypick.strategies.numerics.arrays import Floats, Indices
from querypick.strategies.numerics.blocks import Points, inner, map_rows, row_width, stack
from querypick.strategies.numerics.greedy import Gains, Ranked, greedy, lazy_greedy, top
from querypick.strategies.numerics.measures import label_variance, top_two
from querypick.strategies.pool import Pool
from querypick.strategies.run import Run

RESCORED_PICKS = 16
LEAST_PROBABILITY = 1e-12
MOST_ROWS = 256  # for refits
MOST_WORK = 5e7  # multiplications in one Newton step of all refits
MOST_STEPS = 50
TOLERANCE = 1e-8
INTERCEPT_PENALTY = 1e-6  # all but free, and yet finite where every probability is 0 or 1


class ExpectedError(DefersOutliers):
    """Picks the row whose label is expected to lower the pool's error most, by the model's own estimate.

    The score is that fall, in the mean of 1 - max p over the pool, averaged over the row's possible labels.

    A small pool gets the paper's refit for every row and label (`Refits`). Its batch is chosen greedily, and
    then ordered and scored by what each label would bring alone.

    In a larger pool, the label y of x moves the logits of z by one Newton step of a logistic model,
    cov(z, x) (e_y - p_x) / (1 + w_x cov(x, x)), starting from the caller's probabilities or the classifier's;
    cov is the posterior covariance of the logits, and w is p (1 - p). With more classes, only the top two of
    each z trade probability. Pending and picked rows shrink cov. Past 16 picks, a row is scored again only if
    its last score could still win.
    Cost: shortlist^2 for each of up to 16 picks, whatever the number of classes.
    """

    name = "expected_error"
    summary = "Rows whose labels are expected to lower the error on the pool most"
    needs_single_model = True

    shortlist: int = Field(
        2048, ge=16, le=4096, description="Most candidates, and most rows on which the error is measured"
    )

    def select(self, pool: Pool, batch_size: int, run: Run) -> Selection:
        rescored = batch_size <= RESCORED_PICKS
        if pool.size <= self.shortlist and affordable(pool):
            rows = _pick(pool, pool.candidates, Refits(pool), batch_size, rescored).indices
            alone = Refits(pool)
            pool_scores = alone.evaluate(np.arange(pool.size)) if pool.score_all else None
            picks = top(pool, rows, alone.evaluate(rows), batch_size)
            return Selection(*picks, pool_scores=pool_scores, exact=rescored)
        updates = _LogitUpdates(pool, pool.sample(np.arange(pool.size), self.shortlist, "references"))

        def choose(rows: Indices, count: int) -> Ranked:
            return _pick(pool, rows, _Gains(updates, rows, count), count, rescored)

        shortlist = Shortlist(pool, batch_size, self.shortlist)
        return Selection(
            *shortlist.pick(choose),
            pool_scores=updates.pool_scores() if pool.score_all else None,
            exact=rescored and pool.size <= self.shortlist and updates.posterior.exact,
        )


def _pick(pool: Pool, rows: Indices, gains: Gains, count: int, rescored: bool) -> Ranked:
    if rescored:
        return greedy(pool, rows, gains, count)
    return lazy_greedy(pool, rows, gains.evaluate(rows), gains, count)


class _LogitUpdates:
    """How a label would move the log odds between the top two classes of each reference row."""

    def __init__(self, pool: Pool, references: Indices) -> None:
        self.pool = pool
        self.references = references
        # The prior variance of the log odds' weights; with more classes, those are a difference of two sets.
        self._strength = inverse_penalty(pool.features.shape[1]) * (2 if pool.class_count > 2 else 1)
        self.precisions = self._strength * pool.measure(label_variance)
        known = pool.labeled_probabilities if len(pool.labels) else None
        if known is None:
            labeled = np.full(len(pool.labels), self.precisions.mean())
        else:
            labeled = self._strength * label_variance(known)
        precisions = np.concatenate([labeled, self.precisions[pool.pending]])
        self.posterior = Posterior(pool.covered, precisions, "linear", pool.run)
        self.points = pool.points[references].gathered()
        self.explained = self.posterior.explained(self.points)

        probabilities = pool.probabilities[references]
        self._first, self._second = top_two(probabilities)
        first, second = (probabilities[np.arange(len(references)), k] for k in (self._first, self._second))
        self._half_odds = (np.log(first / np.maximum(second, LEAST_PROBABILITY)) / 2).astype(np.float32)
        self._leads = np.tanh(self._half_odds)
        self._shares = ((first + second) * ~pool.far[references] / len(references)).astype(np.float32)

    def covariances(self, points: Points, explained: Floats) -> Floats:
        """Of these points with the references."""

        def block(span: slice) -> Floats:
            shared = self.posterior.prior(points[span], self.points)
            shared -= explained[span] @ self.explained.T
            return shared

        return map_rows(block, len(points), len(self.references), self.pool.run)

    def gains(self, rows: Indices, covariances: Floats, variances: Floats) -> Floats:
        """To a reference row, a label is its top class, its second, or neither."""
        sizes = self._strength / 4 / (1 + self.precisions[rows] * variances)
        steps = covariances * sizes.astype(np.float32)[:, None]
        probabilities = self.pool.probabilities[rows].astype(np.float32)
        probabilities[probabilities < LEAST_PROBABILITY] = 0  # their products would be denormal, and slow
        first, second = probabilities.take(self._first, axis=1), probabilities.take(self._second, axis=1)
        neither = self._half_odds - steps * (first - second)
        rise = first * self._rise(neither + steps)
        rise += second * self._rise(neither - steps)
        if self.pool.class_count > 2:
            rise += (1 - first - second) * self._rise(neither)
        return np.asarray(rise @ self._shares / 2, np.float64)

    def _rise(self, half_odds: Floats) -> Floats:
        """In the lead of the likelier class, as a share of the two. Overwrites its input."""
        leads = np.abs(np.tanh(half_odds, out=half_odds), out=half_odds)
        leads -= self._leads
        return leads

    def pool_scores(self) -> Floats:
        def score(span: slice) -> Floats:
            points = self.pool.points[span]
            explained = self.posterior.explained(points)
            rows, variances = np.arange(span.start, span.stop), self.posterior.variances(points, explained)
            return self.gains(rows, self.covariances(points, explained), variances)

        width = max(len(self.references), row_width(self.pool.features))
        return map_rows(score, self.pool.size, width, self.pool.run)


class _Gains:
    def __init__(self, updates: _LogitUpdates, rows: Indices, capacity: int) -> None:
        self._updates = updates
        self._rows = rows
        self._points = updates.pool.points[rows].gathered()
        self._explained = updates.posterior.explained(self._points)
        self._shared = updates.covariances(self._points, self._explained)
        variances = updates.posterior.variances(self._points, self._explained)
        self._left = Downdates(np.concatenate([variances, np.zeros(len(updates.references))]), capacity)

    def evaluate(self, rows: Indices) -> Floats:
        positions = np.searchsorted(self._rows, rows)
        factors = self._left.factors.astype(np.float32)
        on_references = factors[:, len(self._rows) :]

        def score(span: slice) -> Floats:
            at = positions[span]
            covariances = self._shared[at] - factors[:, at].T @ on_references
            return self._updates.gains(rows[span], covariances, self._left.variances[at])

        return map_rows(score, len(rows), 4 * self._shared.shape[1], self._updates.pool.run)

    def commit(self, row: int) -> None:
        at = int(np.searchsorted(self._rows, row))
        prior = self._updates.posterior.prior(self._points[at : at + 1], self._points)[0]
        covariances = np.concatenate([prior - self._explained @ self._explained[at], self._shared[at]])
        self._left.observe(at, covariances, self._updates.precisions[row])


def affordable(pool: Pool) -> bool:
    rows = pool.size + len(pool.labels)
    weights = (min(pool.features.shape[1], rows) + 1) * (pool.class_count - 1)
    work = pool.size * pool.class_count * (weights**2 + 16 * pool.class_count) * (rows + weights)
    return pool.size <= MOST_ROWS and work <= MOST_WORK


class Refits:
    """The fall in the pool's mean of 1 - max p that a row's label brings, averaged over its labels.

    A logistic model is refitted for each row and label, all at once, by Newton's method. What is fitted is
    the change to the present logits, and labeled, pending and picked rows enter with the present model's
    probabilities as targets. If that model is the penalised logistic fit to the labels, this is the same
    objective as fitting from the start; any other model gets a linear correction.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._design = _design(pool)  # the pool's rows, and then the labeled ones
        self._logits = np.log(np.maximum(_probabilities(pool), LEAST_PROBABILITY, dtype=np.float64))
        self._chances = softmax(self._logits, axis=1)
        self._known = [*range(pool.size, len(self._design)), *pool.pending.tolist()]
        # Adding one number to all logits changes nothing, so weights are fitted for the other directions.
        self._contrasts = helmert(pool.class_count)
        strength = inverse_penalty(pool.features.shape[1]) / (2 if pool.class_count == 2 else 1)
        self._penalty = np.full(self._design.shape[1], 1 / strength)
        if len(pool.labeled_classes) >= 2:
            self._penalty[-1] = INTERCEPT_PENALTY

    def commit(self, row: int) -> None:
        self._known.append(row)

    def evaluate(self, rows: Indices) -> Floats:
        pool = self._pool
        design, logits = self._design[: pool.size], self._logits[: pool.size]
        before = self._chances[: pool.size].max(axis=1)
        shares = ~pool.far / pool.size

        def falls(span: slice) -> Floats:
            which, labels = np.divmod(np.arange(span.start, span.stop), pool.class_count)
            change = self._fit(rows[which], labels)
            after = softmax(logits + design @ change @ self._contrasts, axis=2).max(axis=2)
            return np.asarray(self._chances[rows[which], labels] * ((after - before) @ shares))

        width = len(self._design) * self._design.shape[1] * len(self._contrasts) ** 2
        each = map_rows(falls, len(rows) * pool.class_count, width, pool.run)
        return np.asarray(each.reshape(len(rows), -1).sum(axis=1))

    def _fit(self, rows: Indices, labels: Indices) -> Floats:
        """Refits x columns x contrasts: the change in the weights once each row has that label."""
        seen = np.column_stack([np.tile(np.array(self._known, np.intp), (len(rows), 1)), rows])
        design, logits, targets = self._design[seen], self._logits[seen], self._chances[seen]
        targets[:, -1] = labels[:, None] == np.arange(self._pool.class_count)

        def loss(change: Floats) -> tuple[Floats, Floats]:
            logs = log_softmax(logits + design @ change @ self._contrasts, axis=2)
            penalties = np.einsum("bdk,bdk,d->b", change, change, self._penalty) / 2
            return penalties - np.einsum("blc,blc->b", targets, logs), np.exp(logs)

        change = np.zeros((len(rows), design.shape[2], len(self._contrasts)))
        values, probabilities = loss(change)
        for _ in range(MOST_STEPS):
            self._pool.run.check()
            gradient = design.swapaxes(1, 2) @ (probabilities - targets) @ self._contrasts.T
            gradient += self._penalty[:, None] * change
            step = np.linalg.solve(self._hessian(design, probabilities), gradient.reshape(len(rows), -1, 1))
            step = step.reshape(change.shape)
            if np.einsum("bdk,bdk->b", gradient, step).max() < TOLERANCE:
                return change - step
            while (worse := (trial := loss(change - step))[0] > values + TOLERANCE).any():
                step[worse] /= 2
            change, (values, probabilities) = change - step, trial
        return change

    def _hessian(self, design: Floats, probabilities: Floats) -> Floats:
        count, rows, columns = design.shape
        contrasts, free = self._contrasts, len(self._contrasts)
        means = probabilities @ contrasts.T
        moments = probabilities @ np.einsum("kc,jc->ckj", contrasts, contrasts).reshape(-1, free**2)
        curvature = moments - (means[..., None] * means[..., None, :]).reshape(count, rows, -1)
        weighted = (design[..., None] * curvature[:, :, None]).reshape(count, rows, -1)
        blocks = (design.swapaxes(1, 2) @ weighted).reshape(count, columns, columns, free, free)
        hessian = blocks.swapaxes(2, 3).reshape(count, columns * free, -1)
        return np.asarray(hessian + np.diag(np.repeat(self._penalty, free)))


def _design(pool: Pool) -> Floats:
    """The rows and a column of ones. Wide rows are rotated into the few dimensions that they span."""
    rows = stack(pool.features, pool.labeled_features).astype(np.float64)
    if rows.shape[1] > rows.shape[0]:
        spectrum, vectors = np.linalg.eigh(inner(rows, rows))
        rows = vectors * np.sqrt(np.maximum(spectrum, 0))
    return np.column_stack([rows.toarray() if sparse.issparse(rows) else rows, np.ones(rows.shape[0])])


def _probabilities(pool: Pool) -> Floats:
    """Of the pool and the labeled rows. If the caller sent none for those, the classifier's stand in."""
    labeled = pool.labeled_probabilities if len(pool.labels) else None
    if labeled is None and len(pool.labeled_classes) >= 2:
        labeled = pool.model.probabilities(pool.labeled_features)
    if labeled is None:
        labeled = np.tile(pool.probabilities.mean(axis=0), (len(pool.labels), 1))
    return np.vstack([pool.probabilities, labeled])
