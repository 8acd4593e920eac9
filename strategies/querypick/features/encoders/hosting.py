"""Models and caches that one process holds for several, as for a server's workers.

Without a host, which is the default, each process holds its own.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Protocol, TypeVar, cast

Remote = Callable[..., Any]  # takes a method's name and arguments, and calls it on the host's object


class Host(Protocol):
    def __call__(
        self, load: Callable[..., Any], key: tuple[Any, ...], method: str, arguments: tuple[Any, ...], /
    ) -> Any:
        """Call a method of what `load(*key)` gives, which the host loads once and keeps."""


class Hostable(Protocol):
    def stand_in(self, remote: Remote) -> "Hostable":
        """A light copy for another process, which does its work through `remote`."""


Load = TypeVar("Load", bound=Callable[..., Hostable])

_host: Host | None = None


def use(host: Host) -> None:
    """From now on, this process leaves all that is `hosted` to `host`."""
    global _host
    _host = host


def hosted(load: Load) -> Load:
    """Where there is a host, `load` runs there, and gives a stand-in here."""

    @wraps(load)
    def load_once(*key: Any) -> Hostable:
        if _host is None:
            return load(*key)
        remote = partial(_call, load_once, key)
        return cast(Hostable, remote("stand_in", remote))

    return cast(Load, load_once)


def _call(load: Callable[..., Any], key: tuple[Any, ...], method: str, *arguments: Any) -> Any:
    assert _host is not None
    return _host(load, key, method, arguments)
