"""What every registered strategy promises, for every task that it serves.

A new one gets these tests by being registered. They are written for classes, and `as_task` restates them.
"""

import threading
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from querypick.common.errors import Cancelled, InvalidInput
from querypick.engine import Query, select
from querypick.strategies import STRATEGIES, Run, make_strategy
from querypick.strategies.targets import TARGETS
from tests.engine.tasks import as_task
from tests.strategies import helpers
from tests.strategies.helpers import problem
from tests.strategies.orders import ORDER_PROBLEMS, contents, shuffled

SERVED = [(task, name) for name, kind in STRATEGIES.items() for task in kind().tasks]
MODEL_BASED = [(task, name) for task, name in SERVED if STRATEGIES[name].needs_model]
SMALL_SAMPLES = {"shortlist": 64, "references": 32, "members": 3}
TWO_LABELS = {"labeled": [[0, 0], [1, 1]], "labels": [0, 1]}


def pytest_generate_tests(metafunc):
    """A test that takes a `task` runs for every pair, and any other that takes a `name` for classes."""
    if any("name" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")):
        return
    if "task" in metafunc.fixturenames:
        metafunc.parametrize(("task", "name"), SERVED)
    elif "name" in metafunc.fixturenames:
        metafunc.parametrize("name", STRATEGIES)


@pytest.fixture
def pick(task):
    def pick(name, unlabeled, **fields):
        return helpers.pick(
            name, **as_task(task, STRATEGIES[name].reads_members, unlabeled=unlabeled, **fields)
        )

    return pick


def assert_valid(result, count, rows):
    assert len(result.indices) == len(set(result.indices)) == len(result.scores) == count
    assert all(0 <= index < rows for index in result.indices)
    assert np.isfinite(result.scores).all()
    assert (np.diff(result.scores) <= 0).all()
    assert result.masses is None or result.strategy.gives_masses
    for masses, length in ((result.masses, count), (result.pool_masses, rows)):
        if masses is not None:
            assert min(part.min(initial=0) for part in vars(masses).values()) >= 0
            total = masses.classes.sum(axis=1) + masses.empty + masses.ignorance
            np.testing.assert_allclose(total, np.ones(length), atol=1e-5)
    if result.pool_scores is not None:
        assert result.pool_scores.shape == (rows,)
        assert np.isfinite(result.pool_scores).all()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("own_model", [True, False])
def test_batch_is_valid_and_scoring_the_pool_leaves_it_alone(pick, task, name, classes, own_model):
    data = problem(classes=classes)
    if not own_model:
        del data["probabilities"]
    plain, scored = (pick(name, **data, batch_size=7, score_pool=flag) for flag in (False, True))
    assert_valid(plain, 7, 60)
    assert_valid(scored, 7, 60)
    assert plain.pool_scores is None
    assert scored.pool_scores is not None
    has_masses = scored.strategy.gives_masses and task == "classification"
    assert [each is not None for each in (plain.masses, scored.pool_masses, scored.pool_outliers)] == [
        has_masses
    ] * 3
    assert list(plain.indices) == list(scored.indices)
    lacks_members = STRATEGIES[name].reads_members and task != "classification" and not own_model
    assert not plain.fell_back or (lacks_members and "member_" in plain.warnings[0])


@pytest.mark.parametrize(
    ("task", "name", "classifier"),
    [
        (task, name, classifier)
        for task, name in SERVED
        for classifier in (["svm", "forest"] if task == "classification" else TARGETS[task].classifiers)
    ],
)
def test_the_seed_reaches_every_inner_model(pick, name, classifier):
    data = problem(rows=25, labeled=6, classes=2) | {"probabilities": None, "classifier": classifier}
    first, second = (pick(name, **data, batch_size=3, seed=5, threads=threads) for threads in (1, 2))
    assert_valid(first, 3, 25)
    assert list(first.indices) == list(second.indices)
    assert list(first.scores) == list(second.scores)


def test_echoed_parameters_give_the_same_batch(pick, name):
    first = pick(name, **problem())
    echoed = first.strategy.model_dump()
    # The released client fails on a choice that it lacks, so bald leaves its default batch unnamed.
    assert [key for key, value in echoed.items() if value is None] == ["batch"] * (name == "bald")
    assert list(pick(name, **problem(), params=echoed).indices) == list(first.indices)


def test_a_batch_larger_than_the_pool_returns_all_with_a_warning(pick, name):
    result = pick(name, [[3, 3], [0, 2]], **TWO_LABELS, batch_size=5)
    assert_valid(result, 2, 2)
    assert any("only 2" in warning for warning in result.warnings)


@pytest.mark.parametrize("rows", [1, 3])
def test_tiny_pool(pick, name, rows):
    assert_valid(
        pick(name, **problem(rows, labeled=2, classes=2), batch_size=rows, score_pool=True), rows, rows
    )


def test_excluded_and_pending_rows_are_never_returned(pick, name):
    best = pick(name, **problem(20), batch_size=6).indices
    result = pick(name, **problem(20), exclude=best[:3], pending=best[3:], batch_size=20)
    assert_valid(result, 14, 20)
    assert not set(result.indices) & set(best)


def test_nothing_eligible_gives_an_empty_batch(pick, name):
    result = pick(name, **problem(4), exclude=[0, 1], pending=[2, 3], score_pool=True)
    assert_valid(result, 0, 4)
    assert result.warnings


def test_copies_fill_a_batch_only_after_the_distinct_rows(pick, name):
    result = pick(name, [[3, 3]] * 5 + [[7, 7]] * 5, **TWO_LABELS, batch_size=6)
    assert_valid(result, 6, 10)
    assert {index // 5 for index in result.indices[:2]} == {0, 1}
    assert any("copies" in warning for warning in result.warnings)


def test_no_sample_is_bought_twice(pick, name):
    data = problem()
    data |= {key: np.repeat(data[key], 5, axis=0) for key in ("unlabeled", "probabilities")}
    assert len(set(pick(name, **data).indices // 5)) == 10


def test_copies_of_labeled_and_pending_rows_come_last(pick, name):
    rows = [[0, 0], [0.5, 0.4], [0.5, 0.4], [5, 6], [-0.0, 0], [-3, 1]]
    result = pick(name, rows, **TWO_LABELS, pending=[1], batch_size=5)
    assert_valid(result, 5, 6)
    assert set(result.indices[:2]) == {3, 5}


def test_all_rows_equal(pick, name):
    result = pick(
        name, np.ones((8, 3)), labeled=np.ones((2, 3)), labels=[0, 1], batch_size=4, score_pool=True
    )
    assert_valid(result, 4, 8)


def test_constant_column_and_repeated_labeled_rows(pick, name):
    data = problem()
    data["unlabeled"][:, 0] = data["labeled"][:, 0] = 7
    data["labeled"][3:9] = data["labeled"][0]
    assert_valid(pick(name, **data, scaling="standard", score_pool=True), 10, 60)


def test_certain_probabilities(pick, name):
    data = problem(12, classes=2)
    data["probabilities"] = np.array([[1, 0], [0.5, 0.5], [0, 1]] * 4)
    assert_valid(pick(name, **data, score_pool=True), 10, 12)


def test_a_class_without_labels_keeps_its_column(pick, name):
    data = problem() | {"probabilities": None, "labels": np.arange(12) % 2 * 2}
    result = pick(name, **data, class_count=3, score_pool=True)
    assert_valid(result, 10, 60)
    if result.pool_masses is not None:
        assert list(result.pool_masses.classes.sum(axis=0) > 0) == [True, False, True]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("labeled", [{}, {"labeled": [[4.9], [5], [5.1]], "labels": [0, 0, 0]}])
@pytest.mark.parametrize(("task", "name"), [pair for pair in MODEL_BASED if pair[0] != "items"])
def test_without_a_model_the_batch_is_spread_and_says_so(pick, name, labeled, seed):
    result = pick(name, [[0], [0.1], [10], [10.1]], **labeled, batch_size=2, seed=seed, score_pool=True)
    assert_valid(result, 2, 4)
    assert {index // 2 for index in result.indices} == {0, 1}
    assert result.fell_back
    assert any("fell back" in warning for warning in result.warnings)


def test_cold_start(pick, name):
    assert_valid(pick(name, problem()["unlabeled"], score_pool=True), 10, 60)


@pytest.mark.parametrize("labeled", [0, 1, 12])
@pytest.mark.parametrize(("task", "name"), MODEL_BASED)
def test_the_callers_probabilities_are_never_ignored_in_silence(pick, name, labeled):
    data = problem(labeled=labeled, classes=2)
    results = []
    for unsure in (slice(0, 30), slice(30, 60)):
        data["probabilities"] = np.tile([0.99, 0.01], (60, 1))
        data["probabilities"][unsure] = [0.55, 0.45]
        results.append(pick(name, **data))
        assert_valid(results[-1], 10, 60)
    says_so = any("probabilities" in warning or "predictions" in warning for warning in results[0].warnings)
    assert list(results[0].indices) != list(results[1].indices) or says_so


@pytest.mark.parametrize(("task", "name"), MODEL_BASED)
def test_equal_probabilities_get_a_warning(pick, name):
    data = problem(4, classes=2) | {"probabilities": np.full((4, 2), 0.5)}
    assert any("no signal" in warning for warning in pick(name, **data, batch_size=2).warnings)


def test_ties_break_by_the_seed(pick, name):
    data = {"unlabeled": [[2, 0]] * 6, "probabilities": [[0.5, 0.5]] * 6, **TWO_LABELS}
    assert len({pick(name, **data, batch_size=1, seed=seed).indices[0] for seed in range(8)}) > 2


@pytest.mark.parametrize("kind", ORDER_PROBLEMS)
def test_the_order_of_rows_does_not_matter(pick, task, name, kind):
    data = ORDER_PROBLEMS[kind]()
    if data["unlabeled"] is None and STRATEGIES[name].needs_features:
        name = "auto"
    params = {key: value for key, value in SMALL_SAMPLES.items() if key in STRATEGIES[name].model_fields}
    other = shuffled(data)
    first, second = (pick(name, **given, params=params, seed=3) for given in (data, other))
    if task != "items" or data["unlabeled"] is not None:  # else a row is no more than its items' doubts
        assert contents(other, second.indices) == contents(data, first.indices)
    np.testing.assert_allclose(second.scores, first.scores, rtol=1e-4, atol=1e-7)


def test_the_copies_that_fill_a_batch_are_spread_over_their_rows(pick, name):
    data = problem(4)
    data |= {key: np.repeat(data[key], 50, axis=0) for key in ("unlabeled", "probabilities")}
    assert list(np.bincount(pick(name, **data, batch_size=12).indices // 50)) == [3, 3, 3, 3]


@pytest.mark.parametrize(("factor", "offset"), [(4096, 0), (1e-30, 0), (1, 1e6), (1e30, -1e33)])
def test_units_and_offsets_do_not_matter(pick, name, factor, offset):
    data = problem() | {"probabilities": None}
    moved = data | {key: data[key] * factor + offset for key in ("unlabeled", "labeled")}
    expected, result = (pick(name, **given, scaling="none", batch_size=5) for given in (data, moved))
    assert len(set(result.indices) & set(expected.indices)) >= 4


def test_large_offset_in_float32(pick, name):
    data = problem()
    data |= {key: (data[key] + 1e6).astype(np.float32) for key in ("unlabeled", "labeled")}
    shifted_back = data | {key: data[key] - np.float32(1e6) for key in ("unlabeled", "labeled")}
    assert list(pick(name, **data).indices) == list(pick(name, **shifted_back).indices)


def test_the_callers_arrays_are_untouched(pick, name):
    data = {key: value.astype(np.float32) if value.ndim == 2 else value for key, value in problem().items()}
    for array in data.values():
        array.flags.writeable = False
    assert_valid(pick(name, **data, score_pool=True), 10, 60)


def test_sparse_input_is_not_made_dense(pick, name):
    rng = np.random.default_rng(0)
    rows = sparse.random_array((1020, 1_000_000), density=5e-6, format="csr", rng=rng)
    tracemalloc.start()
    try:
        result = pick(name, rows[20:], labeled=rows[:20], labels=np.arange(20) % 3, score_pool=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_valid(result, 10, 1000)
    assert peak < 200e6


def test_small_sparse_input_gives_the_dense_batch(pick, name):
    data = problem()
    as_sparse = data | {key: sparse.csr_array(data[key]) for key in ("unlabeled", "labeled")}
    assert list(pick(name, **as_sparse, scaling="none").indices) == list(
        pick(name, **data, scaling="none").indices
    )


def test_progress_is_shown_and_a_cancel_stops_the_work(task, name):
    cancel = threading.Event()
    run = Run(cancel=cancel, on_progress=lambda *_: cancel.set())
    with pytest.raises(Cancelled):
        select(Query(strategy=make_strategy(name), **as_task(task, **problem())), run)


@pytest.mark.parametrize("batch_size", [None, 3])
def test_a_batch_never_costs_more_than_the_budget(pick, name, batch_size):
    costs = np.random.default_rng(0).uniform(1, 9, 24)
    result = pick(name, **problem(24), costs=costs, budget=20.0, batch_size=batch_size)
    assert_valid(result, len(result.indices), 24)
    assert 0 < len(result.indices) <= (batch_size or 24)
    assert result.cost == pytest.approx(costs[result.indices].sum())
    assert result.cost <= 20


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in TARGETS for name in STRATEGIES if (task, name) not in SERVED]
)
def test_a_strategy_without_a_meaning_is_refused_with_those_that_have_one(pick, task, name):
    with pytest.raises(InvalidInput, match=f"{name} has no meaning for {task}") as refusal:
        pick(name, **problem())
    assert str(refusal.value).endswith(", ".join(other for served, other in SERVED if served == task))


def test_an_unknown_parameter_is_named(name):
    with pytest.raises(InvalidInput, match=rf"strategy\.{name}\.alhpa"):
        make_strategy(name, {"alhpa": 1})


def test_every_parameter_is_described(name):
    kind = STRATEGIES[name]
    assert kind.summary
    assert kind.__doc__
    assert all(field.description for field in kind.model_fields.values())
