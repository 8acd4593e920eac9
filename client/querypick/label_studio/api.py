"""The calls that the connector makes on one project. None of them can write to a task or an annotation."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from querypick.label_studio.records import Created, Draft, Project, Result, Task, TaskPage, Versions, View
from querypick.label_studio.session import Session

_PAGE_SIZE = 1000
_IDS_PER_CALL = 100  # they travel in the URL, which proxies cap at about 4 kB
_PER_IMPORT = 5000
_LARGEST_DELETION = 2000  # predictions; one request for more could outlast its time limit
_CLOUD_SCHEMES = ("s3://", "gs://", "azure-blob://")
_ALWAYS = "id,is_labeled,updated_at"
_ANNOTATIONS = "annotations,result,was_cancelled,ground_truth,completed_by"

_Filter = dict[str, object]


class ProjectApi:
    def __init__(self, session: Session, project_id: int) -> None:
        self.id = project_id
        self._session = session
        self._path = f"/api/projects/{project_id}/"

    def project(self) -> Project:
        return self._session.call("GET", self._path, Project)

    def versions(self) -> Versions:
        params = {"extended": "true", "include_live_models": "true"}
        return self._session.call("GET", f"{self._path}model-versions/", Versions, params=params)

    def download(self, link: str, seconds: float) -> AbstractContextManager[httpx.Response]:
        """Start to GET a task's file. Label Studio resolves links into the project's cloud storage."""
        if link.startswith(_CLOUD_SCHEMES):
            link = f"/projects/{self.id}/resolve/?fileuri={quote(urlsafe_b64encode(link.encode()))}"
        return self._session.download(link, seconds)

    def views(self) -> list[View]:
        return self._session.call("GET", "/api/dm/views/", list[View], params={"project": self.id})

    def last_change(self) -> datetime | None:
        """When a task was last added, edited or annotated, by the server's clock."""
        page = self._page({"ordering": ["-tasks:updated_at"]}, "", size=1)
        return page.tasks[0].updated_at if page.tasks else None

    def tasks(
        self, changed_since: datetime | None = None, *, data: bool = False, predictions: bool = False
    ) -> Iterator[Task]:
        """Tasks with their annotations."""
        filters = []
        if changed_since:
            filters.append(_where("updated_at", "greater_or_equal", "Datetime", _timestamp(changed_since)))
        return self._walk("data," * data + "predictions," * predictions + _ANNOTATIONS, filters)

    def tasks_predicted_by(self, version: str) -> list[Task]:
        """Tasks that have a prediction of this version, with their annotations and predictions."""
        filters = [_where("predictions_model_versions", "contains", "List", [version])]
        tasks = self._walk(f"predictions,{_ANNOTATIONS}", filters)
        return [task for task in tasks if task.predicted_by(version)]  # the filter matches substrings

    def predictions_of(self, ids: Sequence[int]) -> Iterator[Task]:
        """Those of the tasks that still exist, with their predictions."""
        for start in range(0, len(ids), _IDS_PER_CALL):
            selected = {"all": False, "included": ids[start : start + _IDS_PER_CALL]}
            yield from self._walk("predictions", [], selectedItems=selected)

    def draft_count(self) -> int:
        """How many tasks have a draft. A draft changes neither the project's counts nor its task's time."""
        return self._page({"filters": {"conjunction": "and", "items": [_has_draft()]}}, "", size=1).total

    def tasks_with_drafts(self) -> set[int]:
        return {task.id for task in self._walk("", [_has_draft()])}

    def is_postponed(self, task: int) -> bool:
        """Whether anyone has postponed the task. The list of tasks shows only the caller's own drafts."""
        drafts = self._session.call("GET", f"/api/tasks/{task}/drafts", list[Draft])
        return any(draft.was_postponed for draft in drafts)

    def add_predictions(self, version: str, rows: Iterable[tuple[int, float | None, Result]]) -> int:
        """Store (task, score, result) rows. Returns how many were kept: invalid ones are dropped silently."""
        body = [
            {"task": task, "score": score, "result": result, "model_version": version}
            for task, score, result in rows
        ]
        parts = (body[start : start + _PER_IMPORT] for start in range(0, len(body), _PER_IMPORT))
        path = f"{self._path}import/predictions"
        return sum(self._session.call("POST", path, Created, body=part).created for part in parts)

    def configure(self, *, sampling: str, model_version: str) -> None:
        body = {"sampling": sampling, "model_version": model_version}
        self._session.call("PATCH", self._path, dict[str, Any], body=body)

    def delete_version(self, version: str, count: int = 0, *, one_by_one: bool = False) -> None:
        """`count` is how many predictions it has."""
        if one_by_one or count > _LARGEST_DELETION:
            for task in self.tasks_predicted_by(version):
                for prediction in task.predicted_by(version):
                    self._session.call("DELETE", f"/api/predictions/{prediction.id}/", type(None))
        else:
            body = {"model_version": version}
            self._session.call("DELETE", f"{self._path}model-versions/", dict[str, Any], body=body)

    def _walk(self, parts: str, filters: list[_Filter], **query: object) -> Iterator[Task]:
        # Numbered pages would skip tasks when an earlier one is deleted, so each page starts after an id.
        last = 0
        while True:
            items = [*filters, _where("id", "greater", "Number", last)]
            page = self._page({**query, "filters": {"conjunction": "and", "items": items}}, parts, _PAGE_SIZE)
            yield from page.tasks
            if not page.tasks or len(page.tasks) >= page.total:
                return
            last = page.tasks[-1].id

    def _page(self, query: dict[str, object], parts: str, size: int) -> TaskPage:
        params: dict[str, str | int] = {
            "project": self.id,
            "page_size": size,
            "fields": "all",
            "include": f"{_ALWAYS},{parts}".rstrip(","),
            "resolve_uri": "false",
            # Otherwise a project that retrieves predictions on load would run its model, and store them.
            "review": "true",
            # The server unquotes this value a second time.
            "query": quote(json.dumps(query, separators=(",", ":")), safe='{}[]":,'),
        }
        return self._session.call("GET", "/api/tasks/", TaskPage, params=params)


def _where(column: str, operator: str, kind: str, value: object) -> _Filter:
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def _has_draft() -> _Filter:
    return _where("draft_exists", "equal", "Boolean", True)


def _timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
