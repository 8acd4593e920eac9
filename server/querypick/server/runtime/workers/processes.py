"""Starting a process of the server's. These calls block.

Linux forks it from the fork server. Windows cannot fork, and macOS's own libraries crash after a fork, so
there each process is a new interpreter.
"""

import atexit
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from querypick.server.runtime.workers import fork_server

FORKS = sys.platform == "linux"

_PRELOAD = "querypick.server.runtime.workers.worker:preload"
_NO_THREADS = {  # which these libraries would start as they are imported
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}


class Process(NamedTuple):
    pid: int
    kill: Callable[[], None]  # only before `wait`, until which the pid is not reused
    wait: Callable[[], int | None]  # gives the exit status, negative for a signal, if it is known


def start(target: str, sockets: Sequence[socket.socket], *arguments: object) -> Process:
    """Call `target`, a "module:function", with the sockets and arguments in a new process."""
    return (_fork if FORKS else _spawn)(target, sockets, arguments)


class _ForkServer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.settimeout(None)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", fork_server.__name__, _PRELOAD],
                stdin=theirs.fileno(),
                env=os.environ | _NO_THREADS | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,
            )
        atexit.register(self.close)

    def fork(self, target: str, sockets: Sequence[socket.socket], arguments: tuple[object, ...]) -> Process:
        pid = self._ask((target, arguments, dict(os.environ)), sockets)
        if isinstance(pid, OSError):
            raise pid
        return Process(pid, partial(_kill, pid), partial(self._wait, pid))

    def close(self) -> None:
        self._socket.close()
        self._process.wait()

    def _wait(self, pid: int) -> int | None:
        with suppress(OSError):
            return int(self._ask(pid))
        return None

    def _ask(self, request: object, sockets: Sequence[socket.socket] = ()) -> Any:
        with self._lock:
            socket.send_fds(self._socket, [pickle.dumps(request)], [each.fileno() for each in sockets])
            if not (answer := self._socket.recv(4096)):
                raise ConnectionError("the fork server has ended")
        return pickle.loads(answer)


_fork_servers: dict[str, _ForkServer] = {}  # by working folder; a program's servers share one
_forking = threading.Lock()


def _fork(target: str, sockets: Sequence[socket.socket], arguments: tuple[object, ...]) -> Process:
    folder = os.path.realpath(os.curdir)
    with _forking:
        if folder in _fork_servers:
            try:
                return _fork_servers[folder].fork(target, sockets, arguments)
            except ConnectionError:
                _fork_servers.pop(folder).close()
        _fork_servers[folder] = _ForkServer()
        return _fork_servers[folder].fork(target, sockets, arguments)


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def _spawn(target: str, sockets: Sequence[socket.socket], arguments: tuple[object, ...]) -> Process:
    process = multiprocessing.get_context("spawn").Process(
        target=fork_server.run, args=(target, list(sockets), arguments), daemon=True
    )
    process.start()

    def wait() -> int | None:
        process.join()
        return process.exitcode

    return Process(process.pid or 0, process.kill, wait)
