"""`passes.sqlite`: each forward pass's result, written as it finishes, so that a study resumes."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from coopsim.errors import InputError, RunStopped

_SET_UP = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
CREATE TABLE IF NOT EXISTS passes (key TEXT PRIMARY KEY, result TEXT);
"""


class PassLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._access():
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.executescript(_SET_UP)

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise RunStopped(f"cannot write {self._path}: {error}; free space") from None
            raise InputError(f"{self._path}: cannot be read: {error}") from None

    def get(self, key: str) -> Any:
        with self._access():
            row = self._db.execute("SELECT result FROM passes WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def put(self, key: str, result: Any) -> None:
        with self._access():
            self._db.execute("INSERT INTO passes VALUES (?, ?)", (key, json.dumps(result)))

    def close(self) -> None:
        with suppress(sqlite3.DatabaseError):  # a reader may keep it from becoming one file
            self._db.execute("PRAGMA journal_mode=DELETE")
        self._db.close()
