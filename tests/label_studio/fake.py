"""An in-memory Label Studio with one project. Tests marked `on_both_servers` hold it to the real one."""

import itertools
import json
import random
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import httpx

PERSONAL_TOKEN = "personal.access.token"
LEGACY_TOKEN = "legacy-token-of-user-1"


class Refusal(Exception):
    pass


class FakeLabelStudio:
    def __init__(self):
        self.settings = {}
        self.tasks = {}
        self.locks = {}
        self.views = []
        self.live_models = []
        self.access_tokens = set()
        self.page_cap = 25
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self._ids = itertools.count(1)
        self._random = random.Random(0)
        self._routes = [
            ("POST", r"projects/", self._create),
            ("GET", r"projects/1/", self._project),
            ("PATCH", r"projects/1/", self._patch),
            ("POST", r"projects/1/import", self._import_tasks),
            ("POST", r"projects/1/import/predictions", self._import_predictions),
            ("GET", r"projects/1/model-versions/", self._versions),
            ("DELETE", r"projects/1/model-versions/", self._delete_version),
            ("GET", r"projects/1/next", self._next),
            ("GET", r"tasks/", self._list),
            ("DELETE", r"tasks/(\d+)/", self._delete_task),
            ("POST", r"tasks/(\d+)/annotations/", self._annotate),
            ("POST", r"tasks/(\d+)/drafts", self._draft),
            ("GET", r"tasks/(\d+)/drafts", lambda task: self.tasks[task]["drafts"]),
            ("POST", r"ml/", lambda: self.live_models.append(self.body["title"])),
            ("PATCH", r"annotations/(\d+)/", self._edit_annotation),
            ("DELETE", r"predictions/(\d+)/", self._delete_prediction),
            ("GET", r"dm/views/", lambda: self.views),
            ("POST", r"dm/views/", lambda: self.views.append(self.body)),
        ]

    def __call__(self, request):
        self.now += timedelta(milliseconds=1)
        self.body, self.params = json.loads(request.content or "null"), request.url.params
        if request.url.path == "/api/token/refresh/":
            return self._exchange()
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        legacy = re.fullmatch(r"legacy-token-of-user-(\d+)", token) if scheme == "Token" else None
        if not legacy and not (scheme == "Bearer" and token in self.access_tokens):
            return httpx.Response(401, json={"detail": f"bad token {token}"})
        self.user = int(legacy[1]) if legacy else 1
        for method, pattern, handler in self._routes:
            if method == request.method and (match := re.fullmatch(f"/api/{pattern}", request.url.path)):
                try:
                    reply = handler(*map(int, match.groups()))
                except Refusal as refusal:
                    return httpx.Response(refusal.args[0], json={"detail": self.body})
                return httpx.Response(204) if reply is None else httpx.Response(200, json=reply)
        return httpx.Response(404)

    def _exchange(self):
        if self.body["refresh"] != PERSONAL_TOKEN:
            return httpx.Response(401)
        self.access_tokens.add(token := f"access.{next(self._ids)}.token")
        return httpx.Response(200, json={"access": token})

    def _stamp(self):
        return self.now.isoformat(timespec="microseconds").replace("+00:00", "Z")

    def _all(self, part):
        return [item for task in self.tasks.values() for item in task[part]]

    def _finished(self, task):
        annotators = {a["completed_by"] for a in task["annotations"] if not a["was_cancelled"]}
        return len(annotators) >= self.settings["maximum_annotations"]

    def _create(self):
        defaults = {"model_version": "", "maximum_annotations": 1, "show_collab_predictions": True}
        self.settings = {"id": 1, "sampling": "Sequential sampling", **defaults, **self.body}
        return self.settings

    def _project(self):
        skips = sum(a["was_cancelled"] for a in self._all("annotations"))
        return self.settings | {
            "task_number": len(self.tasks),
            "finished_task_number": sum(map(self._finished, self.tasks.values())),
            "total_annotations_number": len(self._all("annotations")) - skips,
            "skipped_annotations_number": skips,
            "total_predictions_number": len(self._all("predictions")),
        }

    def _patch(self):
        known = {"", self.settings["model_version"], *self.live_models}
        if self.body.get("model_version", "") not in known | {
            p["model_version"] for p in self._all("predictions")
        }:
            raise Refusal(400)
        if self.body.get("show_collab_predictions") is False:
            self.settings["model_version"] = ""
        self.settings |= self.body
        return self.settings

    def _import_tasks(self):
        ids = [next(self._ids) for _ in self.body]
        for task, data in zip(ids, self.body, strict=True):
            empty = {"annotations": [], "predictions": [], "drafts": []}
            self.tasks[task] = {"id": task, "data": data, "updated_at": self._stamp(), **empty}
        return {"task_ids": ids}

    def _import_predictions(self):
        if any(row["task"] not in self.tasks for row in self.body):
            raise Refusal(400)
        valid = [row for row in self.body if 0 <= (row["score"] or 0) <= 1 and self._fits(row["result"])]
        for row in valid:
            stored = row | {"id": next(self._ids), "created_at": self._stamp()}
            self.tasks[row["task"]]["predictions"].append(stored)
        return {"created": len(valid)}

    def _fits(self, result):
        return all(self._allows(region["type"], region["value"].get(region["type"])) for region in result)

    def _allows(self, kind, value):
        config = self.settings["label_config"]
        if f"<{kind} " not in config.lower() or value is None:
            return False
        if kind == "rating":
            return value in range(int(next(iter(re.findall(r'maxRating="(\d+)"', config)), 5)) + 1)
        return kind == "number" or all(f'"{name}"' in config for name in value)  # only the editor has limits

    def _versions(self):
        times = {}
        for prediction in self._all("predictions"):
            times.setdefault(prediction["model_version"], []).append(prediction["created_at"])
        static = [{"model_version": name, "count": len(at), "latest": max(at)} for name, at in times.items()]
        return {
            "static": sorted(static, key=lambda version: version["latest"], reverse=True),
            "live": [{"title": title} for title in self.live_models],
        }

    def _delete_version(self):
        name = self.body["model_version"]
        if self.settings["model_version"] in (name, *self.live_models):
            self.settings["model_version"] = None
        self._drop_predictions("model_version", name)
        return {}

    def _delete_prediction(self, prediction):
        self._drop_predictions("id", prediction)

    def _drop_predictions(self, key, value):
        for task in self.tasks.values():
            task["predictions"] = [p for p in task["predictions"] if p[key] != value]

    def _delete_task(self, task):
        del self.tasks[task]

    def _list(self):
        query = json.loads(unquote(self.params.get("query", "{}")))
        tasks = [task | {"is_labeled": self._finished(task)} for task in self.tasks.values()]
        for item in query.get("filters", {}).get("items", []):
            tasks = [
                task for task in tasks if _FILTERS[item["filter"], item["operator"]](task, item["value"])
            ]
        if "selectedItems" in query:
            tasks = [task for task in tasks if task["id"] in query["selectedItems"]["included"]]
        if query.get("ordering") == ["-tasks:updated_at"]:
            tasks.sort(key=lambda task: task["updated_at"], reverse=True)
        size = int(self.params["page_size"])
        if self.settings.get("evaluate_predictions_automatically") and "review" not in self.params:
            self._retrieve_predictions(tasks[:size])
        tasks = [task | {"drafts": self._own_drafts(task)} for task in tasks]
        if "include" in self.params:
            size = min(size, self.page_cap)
            tasks = [{k: v for k, v in t.items() if k in self.params["include"].split(",")} for t in tasks]
        return {"total": len(tasks), "tasks": tasks[:size]}

    def _retrieve_predictions(self, tasks):
        for task in tasks:
            if self.live_models and not task["predictions"]:
                made = {"id": next(self._ids), "model_version": "retrieved", "score": 0.5, "result": []}
                task["predictions"].append(made | {"created_at": self._stamp()})

    def _draft(self, task):
        self.tasks[task]["drafts"].append(draft := self.body | {"user": self.user})
        return draft

    def _own_drafts(self, task):
        return [draft for draft in task["drafts"] if draft["user"] == self.user]

    def _current(self, task):
        return [p for p in task["predictions"] if p["model_version"] == self.settings["model_version"]]

    def _next(self):
        elsewhere = {task for user, task in self.locks.items() if user != self.user}
        free = [
            task
            for task in self.tasks.values()
            if not self._finished(task)
            and all(a["completed_by"] != self.user for a in task["annotations"])
            and (task["id"] not in elsewhere or self.settings["maximum_annotations"] > 1)
        ]
        if not free:
            raise Refusal(404)
        fresh = [task for task in free if not any(d["was_postponed"] for d in self._own_drafts(task))]
        task = self._choose(fresh or free)
        self.locks[self.user] = task["id"]
        shown = self._current(task) if self.settings["show_collab_predictions"] else []
        return task | {"predictions": shown}

    def _choose(self, free):
        locked = [task for task in free if task["id"] == self.locks.get(self.user)]
        begun = [task for task in free if task["annotations"] and self.settings["maximum_annotations"] > 1]
        if locked or begun:
            return self._random.choice(locked or begun)
        if self.settings["sampling"] == "Sequential sampling":
            return free[0]
        ranked = [task for task in free if self._current(task)]
        if ranked and self.settings["sampling"] == "Uncertainty sampling":
            return min(ranked, key=lambda task: self._current(task)[0]["score"])
        return self._random.choice(free)

    def _annotate(self, task):
        if self.body.get("parent_prediction") not in {None, *(p["id"] for p in self._all("predictions"))}:
            raise Refusal(400)
        defaults = {"was_cancelled": False, "ground_truth": False, "completed_by": self.user}
        annotation = defaults | self.body | {"id": next(self._ids), "task": task, "updated_at": self._stamp()}
        self.tasks[task]["annotations"].append(annotation)
        self.tasks[task]["updated_at"] = self._stamp()
        return annotation

    def _edit_annotation(self, annotation_id):
        annotation = next(a for a in self._all("annotations") if a["id"] == annotation_id)
        annotation |= self.body | {"updated_at": self._stamp()}
        self.tasks[annotation["task"]]["updated_at"] = self._stamp()
        return annotation


_FILTERS = {
    ("filter:tasks:id", "greater"): lambda task, value: task["id"] > value,
    ("filter:tasks:draft_exists", "equal"): lambda task, value: bool(task["drafts"]) == value,
    ("filter:tasks:updated_at", "greater_or_equal"): lambda task, value: task["updated_at"] >= value,
    ("filter:tasks:predictions_model_versions", "contains"): lambda task, values: any(
        value in prediction["model_version"] for value in values for prediction in task["predictions"]
    ),
}
