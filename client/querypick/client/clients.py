"""The blocking and the asyncio client, and what they share: how they are made, and their calls' arguments."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from querypick.client.attempts import Endpoint, Watch
from querypick.client.connection import (
    DEFAULT_ADDRESS,
    FilePath,
    Tls,
    call_metadata,
    open_channel,
    plaintext_allowed,
)
from querypick.client.goals import Complete, Find
from querypick.client.installs import naming_installs
from querypick.client.progress import OnProgress, progress_reporter
from querypick.client.remote import Remote
from querypick.client.request import Request
from querypick.client.results import Picks, Predictions, StrategyInfo, Suspects
from querypick.common.errors import Refusal
from querypick.v1.errors import QueryPickError
from querypick.v1.fields import Call
from querypick.v1.parameters import DEFAULT_STRATEGY

if TYPE_CHECKING:
    from querypick.client.local import Local

Picked = TypeVar("Picked")
Predicted = TypeVar("Predicted")
Reviewed = TypeVar("Reviewed")
T = TypeVar("T")

_REVIEW_FIELDS = {
    "probabilities": "labeled_probabilities",
    "count": "batch_size",
    "votes": "label_votes",
    "model_values": "labeled_model_values",
    "model_spread": "labeled_model_spread",
}

# Not the loop's default pool, which a few long calls would fill. Threads start only when needed.
_threads = ThreadPoolExecutor(256, thread_name_prefix="querypick-call")


class BaseClient(ABC, Generic[Picked, Predicted, Reviewed]):
    """The type variables are what its calls return: their results, or coroutines that give them."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        token: str | None = None,
        *,
        token_file: FilePath | None = None,
        tls: bool | Tls = False,
        allow_plaintext_token: bool | None = None,
        retry_for: float = 120.0,
    ) -> None:
        """Prepare to call the server at `address`. The connection is made on first use.

        Args:
            address: HOST:PORT, or any gRPC target. Calls take turns among a target's addresses.
            token: The bearer token. Default: the first line of `token_file`, or else QUERYPICK_TOKEN.
            tls: True for a server with a public certificate, or a `Tls` that names PEM files.
            allow_plaintext_token: Send the token to another machine without TLS, which is otherwise refused.
                Default: QUERYPICK_ALLOW_PLAINTEXT_TOKEN.
            retry_for: Seconds for which to repeat a call that a busy server refuses; 0 turns retries off.
        """
        endpoint, metadata = Endpoint(address, retry_for), call_metadata(token, token_file)
        confidential = not plaintext_allowed(allow_plaintext_token) and bool(metadata)
        channel = open_channel(address, tls, confidential=confidential)
        self._transport: Remote | Local = Remote(channel, endpoint, metadata)

    @classmethod
    def local(cls, embedding_model: str | None = None, *, cache_dir: str | None = None) -> Self:
        """A client that needs no server: it runs the server's code in this process, with the same replies.

        Args:
            embedding_model: A sentence model for texts, as a hub name or a folder, or "tfidf" for none.
                Default: QUERYPICK_EMBEDDING_MODEL, or else all-MiniLM-L6-v2.
            cache_dir: A folder that keeps vectors between runs. Default: QUERYPICK_CACHE_DIR, or else memory.
        """
        with naming_installs():
            from querypick.client.local import Local

        client = cls.__new__(cls)
        client._transport = Local(embedding_model, cache_dir)
        return client

    def select(
        self,
        unlabeled: Any = None,
        labeled: Any = None,
        labels: Any = None,
        probabilities: Any = None,
        classes: Any = None,
        strategy: str = DEFAULT_STRATEGY,
        params: Mapping[str, object] | None = None,
        batch_size: int | None = None,
        ids: Iterable[Any] | None = None,
        exclude: Iterable[Any] | None = (),
        pending: Iterable[Any] | None = (),
        classifier: str = "auto",
        scaling: str = "auto",
        score_pool: bool = False,
        seed: int = 0,
        timeout: float | None = None,
        *,
        task: str = "classification",
        goal: Complete | Find | None = None,
        costs: Any = None,
        budget: float | None = None,
        receipts: Iterable[str | None] | None = None,
        pending_receipts: Iterable[str | None] | None = None,
        model_labels: Any = None,
        model_confidence: Any = None,
        labeled_model_labels: Any = None,
        labeled_model_confidence: Any = None,
        labeled_probabilities: Any = None,
        member_probabilities: Any = None,
        model_values: Any = None,
        model_spread: Any = None,
        labeled_model_values: Any = None,
        labeled_model_spread: Any = None,
        member_values: Any = None,
        item_probabilities: Any = None,
        omit_pool_masses: bool = False,
        signals: bool = False,
        previous_predictions: Any = None,
        column_types: Mapping[str, str] | None = None,
        descriptions: Mapping[Any, str] | None = None,
        progress: bool | OnProgress = False,
    ) -> Picked:
        """Pick the rows of `unlabeled` to label next. Any fault raises `QueryPickError`.

        Args:
            unlabeled: The pool: an array (memory-mapped or not), a tensor, a scipy sparse matrix, a list of
                texts, or a table or column of pandas, polars, Arrow or Hugging Face.
                May be None if the strategy needs only `probabilities`.
            labeled: The rows labeled so far, in the same form.
            labels: Their classes: strings, ints or bools. For regression, numbers. For multilabel, a list
                of tags for each row, or a 0/1 matrix or frame with a column for each tag.
            probabilities: Your model's predictions for the pool, rows x classes. Default: fit `classifier`.
            classes: Every class, in the order of those columns. Default: the names of a frame's columns,
                or else the labels, sorted as numbers if all are integers and as text otherwise; with no
                labels, the column numbers.
            strategy: One of the names from `strategies()`.
            params: The strategy's parameters, such as {"eta": 0.3}.
            batch_size: How many rows to pick. Default: 10. With a `budget` it is an upper bound, and by
                default there is none.
            ids: Your name for each unlabeled row, of any type. They stay in this process.
            exclude: Rows never to pick, as positions or as a boolean mask.
            pending: Rows now out for labeling: never picked, and counted as covered.
            classifier: "auto", which also learns from the unlabeled rows, or "logistic", "svm" or "forest".
            scaling: "auto", "standard" or "none".
            score_pool: Also return each unlabeled row's score, masses and outlier flag.
            seed: Decides every random choice, ties included.
            timeout: Seconds for the whole call, retries included. The server then stops working on it.
            task: The kind of label: "classification", "regression" or "multilabel".
            goal: `Complete(max_error)` to label every row, or `Find(wanted)`. None improves the model.
            costs: What each unlabeled row costs to label, at least 0. Rows are then ranked by worth for
                each unit of cost. Default: 1 each.
            budget: The most that the batch may cost.
            receipts: The receipt of each labeled row; None for a row that querypick did not pick.
            pending_receipts: The same for each of `pending`, so that unanswered picks are accounted for.
            model_labels: A model's or an LLM's label for each unlabeled row, in place of `probabilities`.
            model_confidence: Its confidence in each, from 0 to 1.
            labeled_model_labels: Its label for each labeled row. Without features, it ties receipts to rows.
            labeled_model_confidence: Its confidence in each of those.
            labeled_probabilities: Your model's predictions for the labeled rows.
            member_probabilities: An ensemble's predictions, rows x members x classes.
            model_values: For regression: your model's prediction for each unlabeled row.
            model_spread: The standard deviation of each. Alone, it is enough for picking.
            labeled_model_values: Its prediction for each labeled row.
            labeled_model_spread: The standard deviation of each of those.
            member_values: For regression: an ensemble's predictions, rows x members.
            item_probabilities: For each unlabeled row, your model's predictions for its tokens, spans or
                boxes: an array of items x classes, or `[]`. `labels` are then not read.
            omit_pool_masses: With `score_pool`: leave out the masses, which can cost far more than the rest.
            signals: Also return `signals` and `predictions`, which help to decide when to stop.
            previous_predictions: Last round's predicted class for each unlabeled row; None where unknown.
                It turns on `signals`.
            column_types: For a table, by column name: "number", "category", "text", "image", "date",
                "date_dmy", "date_mdy" or "ignored".
                "date_dmy" and "date_mdy" are dates with the day or the month first.
            descriptions: For texts: what classes mean, such as {"fees": "a question about charges"}. It gives
                a first guess before any label. Default: each class's name.
            progress: True for a bar on standard error, or a function of (stage, done, total).
        """
        arguments = dict(locals())  # each goes into the request's field of the same name
        return self._call("select", arguments)  # type: ignore[no-any-return]

    def predict(
        self,
        unlabeled: Any = None,
        labeled: Any = None,
        labels: Any = None,
        probabilities: Any = None,
        classes: Any = None,
        *,
        task: str = "classification",
        receipts: Iterable[str | None] | None = None,
        pending: Iterable[Any] | None = (),
        pending_receipts: Iterable[str | None] | None = None,
        model_labels: Any = None,
        model_confidence: Any = None,
        labeled_model_labels: Any = None,
        labeled_model_confidence: Any = None,
        labeled_probabilities: Any = None,
        member_probabilities: Any = None,
        model_values: Any = None,
        model_spread: Any = None,
        labeled_model_values: Any = None,
        labeled_model_spread: Any = None,
        member_values: Any = None,
        previous_predictions: Any = None,
        descriptions: Mapping[Any, str] | None = None,
        classifier: str = "auto",
        scaling: str = "auto",
        column_types: Mapping[str, str] | None = None,
        seed: int = 0,
        timeout: float | None = None,
        progress: bool | OnProgress = False,
    ) -> Predicted:
        """Label every row of `unlabeled`. The arguments are those of `select`.

        With a `Complete` job's receipts, these are the labels that its audit is about, with their accuracy.
        """
        return self._call("predict", dict(locals()))  # type: ignore[no-any-return]

    def review(
        self,
        labeled: Any = None,
        labels: Any = None,
        probabilities: Any = None,
        classes: Any = None,
        *,
        task: str = "classification",
        count: int = 20,
        votes: Any = None,
        model_values: Any = None,
        model_spread: Any = None,
        descriptions: Mapping[Any, str] | None = None,
        classifier: str = "auto",
        scaling: str = "auto",
        column_types: Mapping[str, str] | None = None,
        seed: int = 0,
        timeout: float | None = None,
        progress: bool | OnProgress = False,
    ) -> Reviewed:
        """Find the labeled rows whose labels are likeliest to be wrong. Other arguments are as in `select`.

        Args:
            probabilities: For the labeled rows, from models that did not see their labels.
            count: How many rows to return, however slight the doubt.
            votes: How many people chose each class, labeled rows x classes.
            model_values: For regression: predictions for the labeled rows, on the terms of `probabilities`.
            model_spread: The standard deviation of each.
        """
        arguments = dict(locals())
        for name, field in _REVIEW_FIELDS.items():
            arguments[field] = arguments.pop(name)
        return self._call("review", arguments)  # type: ignore[no-any-return]

    def _call(self, call: Call, arguments: Mapping[str, Any]) -> Any:
        def work(watch: Watch) -> Any:
            try:
                with naming_installs():
                    request = Request.gather(arguments, call)
                    with progress_reporter(arguments["progress"]) as on_progress:
                        return self._transport.call(request, watch, on_progress)
            except Refusal as refusal:
                raise QueryPickError.of(refusal) from None

        return self._run(work, arguments["timeout"])

    @abstractmethod
    def _run(self, work: Callable[[Watch], Any], timeout: float | None) -> Any:
        """Do blocking work, now or once it is awaited."""


class Client(BaseClient[Picks, Predictions, Suspects]):
    """Calls a querypick server, or with `Client.local()` does the work here. Threads may share one."""

    def strategies(self, *, timeout: float | None = None) -> list[StrategyInfo]:
        """The strategies that the server knows, with their parameters."""
        return self._transport.strategies(Watch(timeout))

    def close(self) -> None:
        """Close the connection, and end any calls that use it."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, work: Callable[[Watch], T], timeout: float | None) -> T:
        return work(Watch(timeout))


class AsyncClient(
    BaseClient[Coroutine[Any, Any, Picks], Coroutine[Any, Any, Predictions], Coroutine[Any, Any, Suspects]]
):
    """As `Client`, with calls to await. Cancelling a call stops its work.

    Each call runs in a thread of its own. Encoding data and reading memory maps would block the loop anyway,
    and grpc.aio loses the server's status when an upload is refused early.
    """

    async def strategies(self, *, timeout: float | None = None) -> list[StrategyInfo]:
        """The strategies that the server knows, with their parameters."""
        return await self._run(self._transport.strategies, timeout)

    async def close(self) -> None:
        """Close the connection, and end any calls that use it."""
        await asyncio.to_thread(self._transport.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, work: Callable[[Watch], T], timeout: float | None) -> T:
        watch = Watch(timeout, cancellable=True)
        try:
            return await asyncio.get_running_loop().run_in_executor(_threads, work, watch)
        except asyncio.CancelledError:
            watch.cancel()
            raise
