"""The blocking client."""

from collections.abc import Callable
from typing import Self

from querypick.client.attempts import Watch
from querypick.client.base import BaseClient
from querypick.client.results import Picks, StrategyInfo


class Client(BaseClient[Picks]):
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

    def _run(self, work: Callable[[Watch], Picks], timeout: float | None) -> Picks:
        return work(Watch(timeout))
