"""What the service does, apart from any transport. A server's workers and `Client.local()` both call this."""

import copy
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

from querypick import features
from querypick.common.errors import Cancelled, LimitExceeded, Refusal
from querypick.server.core.capacity import Capacity
from querypick.server.core.job import Job
from querypick.server.core.reply import Reply
from querypick.server.settings import ServerSettings, SettingsError
from querypick.strategies import STRATEGIES, Run, Strategy
from querypick.v1 import service_pb2 as pb
from querypick.v1.fields import Call

_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


class Handler:
    """Holds the limits and the models. No reply depends on an earlier call."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.capacity = Capacity.of(settings)
        self._image_model = features.ImageModel(settings.image_model, settings.cache_dir)
        try:
            self._text_model = features.TextModel(settings.embedding_model, settings.cache_dir)
        except features.ModelError as error:
            raise SettingsError(str(error)) from None

    @cached_property
    def strategies(self) -> pb.ListStrategiesResponse:
        """The reply to ListStrategies."""
        return pb.ListStrategiesResponse(strategies=map(_describe, STRATEGIES.values()))

    def open(
        self, request: pb.SelectQueriesRequest, held: int = 0, call: Call = "select", reply_copies: int = 2
    ) -> Job:
        """Check what a request declares, without yet taking its data. A local caller holds `held` bytes."""
        models = self._text_model, self._image_model
        return Job(request, self.settings, self.capacity, *models, held, call, reply_copies)

    def run(
        self,
        job: Job,
        cancel: threading.Event,
        on_progress: Callable[[str, int, int], Any] | None,
        make_room: Callable[[], None] | None = None,
        threads: int | None = None,
    ) -> Reply:
        """Do a job whose upload is whole, until it is done or `cancel` is set."""
        run = Run(job.seed, cancel=cancel, on_progress=on_progress, threads=threads or self.capacity.threads)
        try:
            run.check()
            return job.run(run, make_room)
        except (Refusal, Cancelled) as error:
            failure = copy.copy(error)
        except MemoryError:
            failure = LimitExceeded("max_memory_mb", "the server ran out of memory during this call")
        raise failure  # outside the handlers, so that it keeps none of the engine's frames and arrays alive


def _describe(strategy: type[Strategy]) -> pb.StrategyInfo:
    properties = strategy.model_json_schema().get("properties", {})
    return pb.StrategyInfo(
        name=strategy.name,
        summary=strategy.summary,
        needs_features=strategy.needs_features,
        needs_model=strategy.needs_model,
        tasks=strategy().tasks,
        parameters=[_describe_parameter(name, schema) for name, schema in properties.items()],
    )


def _describe_parameter(name: str, schema: dict[str, Any]) -> pb.ParameterInfo:
    schema = {**schema.get("anyOf", [{}])[0], **schema}  # `X | None` has X first
    default = schema.get("default")
    return pb.ParameterInfo(
        name=name,
        type="choice" if "enum" in schema else schema["type"],
        description=schema.get("description", ""),
        default_value="" if default is None else str(default).lower(),
        bounds=", ".join(f"{sign} {schema[key]:.10g}" for key, sign in _BOUNDS.items() if key in schema),
        choices=schema.get("enum", ()),
    )
