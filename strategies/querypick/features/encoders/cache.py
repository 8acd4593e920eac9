"""Arrays kept between calls, under a digest of all that they depend on.

A cache saves time and nothing else: an entry that is damaged, or a file that cannot be used, is a miss.
"""

import hashlib
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from querypick.features.encoders.hosting import Remote, hosted
from querypick.strategies.machine import memory_limit

Vectors = NDArray[np.float32]

MEMORY_BYTES = 128 * 2**20  # for each of the two caches
DISK_BYTES = 512 * 2**20

_KEYS_PER_MESSAGE = 1024

_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INTEGER, checksum INTEGER, value BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""
_BYTES_IN_USE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


def digest(parts: Iterable[str | bytes]) -> bytes:
    """A key. Different sequences give different keys, however their parts would join."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        state.update(len(data).to_bytes(8) + data)
    return state.digest()


class Cache:
    """The most recently used arrays that fit in `limit` bytes, in memory or in a file for its owner alone.

    Threads may share one, and processes its file.
    """

    def __init__(self, limit: int, path: Path | None = None) -> None:
        self.limit = limit
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, keys: Sequence[bytes]) -> list[Vectors | None]:
        """Each key's array, flat and read-only, or None."""
        found: list[Vectors | None] = [None] * len(keys)
        with suppress(sqlite3.Error, OSError), self._transaction() as database:
            for position, key in enumerate(keys):
                entry = database.execute(
                    "SELECT checksum, value FROM entries WHERE key = ?", [key]
                ).fetchone()
                if entry and isinstance(entry[1], bytes) and entry[0] == _checksum(key, entry[1]):
                    found[position] = np.frombuffer(entry[1], np.float32)
            hits = [(time.time_ns(), key) for key, hit in zip(keys, found, strict=True) if hit is not None]
            database.executemany("UPDATE entries SET used = ? WHERE key = ?", hits)
        return found

    def put(self, keys: Sequence[bytes], arrays: Iterable[Vectors]) -> None:
        """Keep the arrays, but for those that would take more than half of the room."""
        values = [
            (key, array.tobytes())
            for key, array in zip(keys, arrays, strict=True)
            if self._admits(array.nbytes)
        ]
        with suppress(sqlite3.Error, OSError), self._transaction() as database:
            self._make_room(database, sum(len(value) for _, value in values))
            entries = [(key, time.time_ns(), _checksum(key, value), value) for key, value in values]
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", entries)

    def _admits(self, size: int) -> bool:
        return 0 < size <= self.limit // 2

    def matrix(self, key: bytes, rows: int, compute: Callable[[], Vectors]) -> Vectors:
        """The matrix kept under `key`, which is computed if there is none. Do not write to it."""
        if (kept := self.get([key])[0]) is not None:
            return kept.reshape(rows, -1)
        computed = compute()
        self.put([key], [computed])
        return computed

    def stand_in(self, remote: Remote) -> "Cache":
        """This cache, for another process."""
        return _HostedCache(self.limit, remote)

    def _make_room(self, database: sqlite3.Connection, needed: int) -> None:
        excess = database.execute(_BYTES_IN_USE).fetchone()[0] + needed - self.limit
        evicted = []
        for key, size in database.execute("SELECT key, length(value) FROM entries ORDER BY used"):
            if excess <= 0:
                break
            evicted.append([key])
            excess -= size
        database.executemany("DELETE FROM entries WHERE key = ?", evicted)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                with self._connection:
                    yield self._connection
            except sqlite3.DatabaseError as error:
                if self._path:
                    self._connection = None  # one to a file that was deleted never writes again
                    if type(error) is sqlite3.DatabaseError:  # damaged, rather than busy or full
                        self._path.unlink()
                raise

    def _connect(self) -> sqlite3.Connection:
        if self._path:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
            # Whoever can write to the folder may have put a file or a link there first.
            if os.name == "posix" and self._path.lstat().st_uid != os.geteuid():
                raise PermissionError(self._path)
            self._path.chmod(0o600)
        connection = sqlite3.connect(self._path or ":memory:", check_same_thread=False)
        connection.executescript(_SCHEMA)
        return connection


class _HostedCache(Cache):
    """A cache in another process's memory."""

    def __init__(self, limit: int, remote: Remote) -> None:
        self.limit, self._remote = limit, remote

    def get(self, keys: Sequence[bytes]) -> list[Vectors | None]:
        found: list[Vectors | None] = []
        with suppress(OSError):
            for start in range(0, len(keys), _KEYS_PER_MESSAGE):
                found += self._remote("get", keys[start : start + _KEYS_PER_MESSAGE])
        return found + [None] * (len(keys) - len(found))

    def put(self, keys: Sequence[bytes], arrays: Iterable[Vectors]) -> None:
        admitted = {key: array for key, array in zip(keys, arrays, strict=True) if self._admits(array.nbytes)}
        with suppress(OSError):
            self._remote("put", list(admitted), list(admitted.values()))


@dataclass(frozen=True)
class Caches:
    """Two, so that a large matrix never evicts what is far slower to make."""

    items: Cache  # a model's vector for each text or image
    columns: Cache  # what was fitted to a whole column


@cache
def shared_caches(folder: str | None) -> Caches:
    """This process's caches in `folder`, or in memory if that is empty or "none"."""
    if not folder or folder.lower() == "none":
        return Caches(_in_memory("items"), _in_memory("columns"))
    path = Path(folder).expanduser().absolute()
    return Caches(Cache(DISK_BYTES, path / "items.sqlite"), Cache(DISK_BYTES, path / "columns.sqlite"))


@hosted
def _in_memory(_name: str) -> Cache:
    return Cache(min(MEMORY_BYTES, memory_limit() // 20))  # within what a server's budget leaves free


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))
