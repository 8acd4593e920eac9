"""What a project's owner and annotators do, over the REST API of the fake or of the real Label Studio."""

import random

import httpx
import pytest

from querypick.label_studio.api import ProjectApi
from querypick.label_studio.connector import Connector
from querypick.label_studio.planning import Options
from querypick.label_studio.session import Session

on_both_servers = pytest.mark.parametrize(
    "studio", ["fake", pytest.param("real", marks=pytest.mark.external)], indirect=True
)

WORDS = {
    "sport": "goal match team coach league striker season referee",
    "money": "bank loan shares profit market budget interest invoice",
    "food": "soup oven garlic recipe pasta butter dinner spice",
}


def label_config(shown='<Text name="item" value="$text"/>', choices="", classes=WORDS):
    options = "".join(f'<Choice value="{name}"/>' for name in classes)
    return f'<View>{shown}<Choices name="topic" toName="item" {choices}>{options}</Choices></View>'


def make_items(count, seed=0):
    """Texts on three topics. `answer` is a field that annotators do not see."""
    rng = random.Random(seed)
    topics = [list(WORDS)[row % 3] for row in range(count)]
    return [{"text": " ".join(rng.choices(WORDS[topic].split(), k=7)), "answer": topic} for topic in topics]


def region(kind, value):
    return [{"from_name": "topic", "to_name": "item", "type": kind, "value": {kind: value}}]


def result(*choices):
    return region("choices", list(choices))


class Wire(httpx.BaseTransport):
    """Records the connector's requests, and lets a test act just before or after each."""

    def __init__(self, inner):
        self.inner, self.requests = inner, []
        self.before = self.after = lambda request: None

    def handle_request(self, request):
        self.requests.append(request)
        self.before(request)
        response = self.inner.handle_request(request)
        self.after(request)
        return response

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and "/token/" not in r.url.path]


class Killed(BaseException):
    pass


def at_request(project, step, side, action):
    """Run `action` once, before or after the request with this number."""

    def hook(_):
        if len(project.wire.requests) == step:
            setattr(project.wire, side, lambda _: None)
            action()

    setattr(project.wire, side, hook)


def fail(error):
    def action():
        raise error

    return action


class Project:
    def __init__(self, studio, client, items, config, settings):
        self.studio, self.client = studio, client
        self.wire = Wire(studio.transport)
        self._http = httpx.Client(base_url=f"{studio.url}/api/", transport=studio.transport, timeout=120)
        self.id = self.call("POST", "projects/", {"title": "Topics", "label_config": config, **settings})[
            "id"
        ]
        self.items = {}
        if items:
            self.add(items)

    def call(self, method, path, body=None, user=0):
        headers = {"Authorization": f"Token {self.studio.legacy_token(user)}"}
        response = self._http.request(method, path, json=body, headers=headers).raise_for_status()
        return response.json() if response.content else None

    def api(self, token=None):
        session = Session(self.studio.url, token or self.studio.legacy_token(0), transport=self.wire)
        return ProjectApi(session, self.id)

    def connector(self, token=None, **options):
        return Connector(self.api(token), self.client, Options(**{"queue_size": 8} | options))

    def sync(self, **options):
        return self.connector(**options).sync()

    def add(self, items):
        ids = self.call("POST", f"projects/{self.id}/import?return_task_ids=true", items)["task_ids"]
        self.items |= dict(zip(ids, items, strict=True))
        return ids

    def delete(self, task):
        self.call("DELETE", f"tasks/{task}/")

    def change(self, **settings):
        self.call("PATCH", f"projects/{self.id}/", settings)

    def predict(self, version, choices):
        """Import the owner's own predictions, from {task: choice}, and show them."""
        self.predict_results(version, {task: result(choice) for task, choice in choices.items()})

    def predict_results(self, version, results, score=0.9):
        rows = [
            {"task": t, "score": score, "model_version": version, "result": r} for t, r in results.items()
        ]
        assert self.call("POST", f"projects/{self.id}/import/predictions", rows)["created"] == len(rows)
        self.change(model_version=version)

    def delete_version(self, version):
        self.call("DELETE", f"projects/{self.id}/model-versions/", {"model_version": version})

    def open_next(self, user=0):
        return self.call("GET", f"projects/{self.id}/next", user=user)

    def annotate(self, task, choice=None, user=0, **more):
        item = self.items[task]
        body = {"result": item.get("result", result(choice or item.get("answer"))), **more}
        return self.call("POST", f"tasks/{task}/annotations/", body, user)

    def draft(self, task, *, postponed, user=0):
        self.call("POST", f"tasks/{task}/drafts", {"result": [], "was_postponed": postponed}, user)

    def submit(self, opened, user=0):
        """As the editor does, name the prediction that the task was opened with."""
        parent = opened["predictions"][0]["id"] if opened["predictions"] else None
        self.annotate(opened["id"], user=user, parent_prediction=parent)
        return opened["id"]

    def label_next(self, count, user=0):
        return [self.submit(self.open_next(user), user) for _ in range(count)]

    def settings(self):
        project = self.call("GET", f"projects/{self.id}/")
        return project["sampling"], project["model_version"]

    def tasks(self):
        return self.call("GET", f"tasks/?project={self.id}&fields=all&page_size=1000")["tasks"]

    def versions(self):
        return {p["model_version"] for task in self.tasks() for p in task["predictions"]}

    def ranked(self):
        """The unannotated tasks of the project's model version, by score."""
        version = self.settings()[1]
        scores = {
            task["id"]: p["score"]
            for task in self.tasks()
            for p in task["predictions"]
            if p["model_version"] == version and not task["annotations"]
        }
        return sorted(scores, key=scores.get)

    def belongings(self):
        """Everything that the connector must leave alone."""
        return {
            task["id"]: (
                task["data"],
                [(a["id"], a["result"], a["was_cancelled"], a["updated_at"]) for a in task["annotations"]],
                sorted(
                    (p["id"], p["model_version"], p["score"], p["result"], p["created_at"])
                    for p in task["predictions"]
                    if not p["model_version"].startswith("querypick:")
                ),
            )
            for task in self.tasks()
        }


def shown(opened):
    """The labels that an annotator finds ticked on opening a task."""
    return [c for p in opened["predictions"] for region in p["result"] for c in region["value"]["choices"]]
