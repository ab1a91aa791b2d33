"""`passes.sqlite`: each forward pass's result, written as it finishes, so that a study resumes."""

import json
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from coopsim.llm.journal import database_faults

_SET_UP = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
CREATE TABLE IF NOT EXISTS passes (key TEXT PRIMARY KEY, result TEXT);
"""


class PassLog:
    def __init__(self, path: Path) -> None:
        self._access = partial(database_faults, path, "a log of passes")
        with self._access():
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.executescript(_SET_UP)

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
