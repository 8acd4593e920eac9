from itertools import islice
from unittest.mock import Mock

import httpx
import pytest

from querypick.client import Client
from querypick.label_studio.connector import Round
from querypick.label_studio.errors import AccessDenied, LabelStudioError, Unavailable
from querypick.label_studio.polling import Poller, Setback
from tests.label_studio.people import label_config, make_items
from tests.label_studio.real import free_port


def settled(project, rerank_every=3, **options):
    poller = Poller(project.connector(**{"strategy": "random"} | options), rerank_every)
    assert poller.poll()
    assert poller.poll() is None
    return poller


def test_an_idle_poll_is_two_requests(project):
    poller = settled(project)
    project.wire.requests.clear()
    assert [poller.poll() for _ in range(5)] == [None] * 5
    assert [request.url.path for request in project.wire.requests] == ["/api/projects/1/", "/api/tasks/"] * 5


def test_a_round_is_due_after_enough_annotations_and_skips(project):
    poller = settled(project)
    project.label_next(2)
    assert poller.poll() is None
    project.annotate(project.open_next()["id"], was_cancelled=True)
    assert poller.poll().labels == 2


def test_postponing_alone_does_not_drain_the_queue(project):
    poller = settled(project)
    for _ in range(20):
        opened = project.open_next(user=1)["id"]
        assert opened in project.ranked()
        project.draft(opened, postponed=True, user=1)
        poller.poll()


def test_the_queue_is_refilled_before_it_drains_until_every_task_is_labeled(project):
    poller = settled(project, rerank_every=1000)
    for left in range(30, 0, -1):
        queue = project.ranked()
        assert len(queue) >= min(left, 5)
        assert project.label_next(1) == queue[:1]
        poller.poll()


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p.add(make_items(2, seed=1)),
        lambda p: p.delete(p.ranked()[0]),
        lambda p: p.change(sampling="Uniform sampling"),
        lambda p: p.change(show_collab_predictions=False),
        lambda p: p.change(label_config=label_config(classes=["sport", "money", "food", "other"])),
        lambda p: p.predict("theirs", {min(p.items): "food"}),
        lambda p: p.delete_version(p.settings()[1]),
    ],
)
def test_other_changes_start_a_round_at_once(project, change):
    poller = settled(project)
    change(project)
    assert poller.poll().queue == project.ranked()
    assert poller.poll() is None


def test_two_pollers_that_disagree_do_not_overrule_each_other_for_ever(project):
    pollers = [settled(project, seed=seed) for seed in (1, 2)]
    project.wire.requests.clear()
    assert [poller.poll() for poller in pollers * 3] == [None] * 6
    assert project.wire.writes == []


def test_an_outage_of_label_studio_is_waited_out_with_growing_pauses(project):
    project.wire.before = Mock(side_effect=httpx.ConnectError("refused"))
    pauses = []
    events = Poller(project.connector(), 3).run(5, pauses.append)
    assert all(isinstance(event.error, Unavailable) for event in islice(events, 5))
    project.wire.before = lambda _: None
    assert next(events).queue == project.ranked()
    project.label_next(3)
    assert next(events).labels == 3
    assert pauses == [10, 20, 40, 60, 60, 5]


def test_an_outage_of_the_service_leaves_the_queue_and_the_round_stays_due(project, client):
    project.client = Mock(wraps=client)
    events = Poller(project.connector(), 3).run(1, lambda _: None)
    queue = next(events).queue
    project.label_next(3)
    with Client(f"127.0.0.1:{free_port()}") as nobody:
        project.client.select.side_effect = lambda *args, **kw: nobody.select(*args, **kw | {"timeout": 0.2})
        assert isinstance(next(events).error, Unavailable)
    assert project.ranked() == queue[3:]
    project.client.select = client.select
    assert next(events).labels == 3


def test_a_mistake_ends_the_first_round_but_is_waited_out_later(project):
    with pytest.raises(LabelStudioError, match="nonesuch"):
        next(Poller(project.connector(strategy="nonesuch"), 3).run(1))
    events = Poller(project.connector(), 3).run(1, lambda _: None)
    next(events)
    project.change(label_config=label_config(choices='allowNested="true"'))
    assert isinstance(next(events), Setback)
    project.change(label_config=label_config())
    assert isinstance(next(events), Round)


def test_a_revoked_token_ends_the_polling(project, studio):
    events = Poller(project.connector(studio.personal_token), 3).run(1, lambda _: None)
    next(events)
    project.wire.inner = httpx.MockTransport(lambda _: httpx.Response(401))
    with pytest.raises(AccessDenied, match="expired or was revoked"):
        next(events)
