"""The parent of the workers on Linux. It imports the engine once, and has no threads and no caller's data.

So a fork of it is safe, is ready in milliseconds, and shares its pages. The standard library's fork server
would run the user's `__main__` again in each child, and needs a folder to write to.
"""

import gc
import os
import pickle
import pkgutil
import signal
import socket
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

_MOST_REQUEST_BYTES = 2**20
_MOST_SOCKETS = 8


def run(target: str, sockets: list[socket.socket], arguments: tuple[Any, ...]) -> NoReturn:
    """The life of a child, however it was started. Its end is for the front to decide, after any drain."""
    _ignore_requests_to_end()
    status = 1
    try:
        pkgutil.resolve_name(target)(*sockets, *arguments)
        status = 0
    finally:
        os._exit(status)  # with no traceback, which may quote a caller's data


def main() -> None:
    """Answer the front on standard input. Once it has gone, even by SIGKILL, take every child along."""
    _ignore_requests_to_end()
    front = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    warnings.showwarning = lambda *_, **__: None  # the log is JSON; joblib would warn of a missing /dev/shm
    pkgutil.resolve_name(sys.argv[1])()
    gc.freeze()  # else a child's collector would write to every object, and so copy its page
    with suppress(ConnectionError):
        while (request := socket.recv_fds(front, _MOST_REQUEST_BYTES, _MOST_SOCKETS))[0]:
            asked, descriptors = pickle.loads(request[0]), request[1]
            answer = _reap(asked) if isinstance(asked, int) else _fork(front, descriptors, *asked)
            front.send(pickle.dumps(answer))
    os.killpg(os.getpid(), signal.SIGKILL)  # it leads a process group of its own


def _reap(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _fork(
    front: socket.socket,
    descriptors: list[int],
    target: str,
    arguments: tuple[Any, ...],
    environment: dict[str, str],
) -> int | OSError:
    sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
    try:
        if pid := os.fork():
            return pid
        front.close()
        os.environ.clear()
        os.environ.update(environment)
        with suppress(OSError):  # if memory runs out, the kernel should end a worker and not the front
            Path("/proc/self/oom_score_adj").write_text("1000")
        run(target, sockets, arguments)
    except OSError as error:
        return error
    finally:
        for inherited in sockets:
            inherited.close()


def _ignore_requests_to_end() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # a terminal and systemd send these to every process
        signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    main()
