from unittest.mock import Mock

import pytest

from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.planning import Options
from querypick.label_studio.review import review
from tests.label_studio.people import make_items


@pytest.fixture
def labeled(new_project):
    project = new_project(make_items(45))
    for task in project.items:
        project.annotate(task)
    return project


def sports(project):
    return [task for task, item in project.items.items() if item["answer"] == "sport"]


def test_a_slip_comes_first_and_nothing_is_written(labeled, client):
    labeled.annotate(slip := sports(labeled)[3], "food")
    suspects, _ = review(labeled.api(), client, Options(), count=5)
    assert (len(suspects), labeled.wire.writes) == (5, [])
    assert (suspects[0].task, suspects[0].label, suspects[0].suggested) == (slip, "food", "sport")


def test_every_annotators_vote_counts_and_a_skip_is_none(labeled, client):
    tied, outvoted, skipped = sports(labeled)[:3]
    labeled.annotate(tied, "food", user=1)
    for user in (1, 2):
        labeled.annotate(outvoted, "money", user=user)
    labeled.annotate(skipped, "food", user=1, was_cancelled=True)
    spy = Mock(wraps=client)
    suspects, _ = review(labeled.api(), spy, Options(), count=2)
    sent = spy.review.call_args.kwargs
    votes = dict(zip(labeled.items, sent["votes"], strict=True))
    assert sent["classes"] == ["food", "money", "sport"]
    assert [votes[task] for task in (tied, outvoted, skipped)] == [[1, 0, 1], [0, 2, 1], [0, 0, 1]]
    assert (suspects[0].task, suspects[0].label, suspects[0].suggested) == (
        outvoted,
        "money",
        "sport",
    )


def test_a_project_without_labels_has_nothing_to_review(project, client):
    with pytest.raises(LabelStudioError, match="no task has both a label"):
        review(project.api(), client, Options(), count=5)
