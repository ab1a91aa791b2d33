"""The journal: each request and its reply, written down before the reply is used."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import zstandard

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError, RunStopped, one_line
from coopsim.llm.backend import Message, Reply, Request
from coopsim.llm.pricing import cost

POLICY_ROLE = "policy"  # a Python policy's decision: journalled, but not a call to a model

# A request is JSON, compressed by Zstandard with an earlier request as its raw dictionary.
_TABLES = """
CREATE TABLE IF NOT EXISTS calls (
    step INTEGER, agent_id INTEGER, role TEXT, attempt INTEGER,
    reply TEXT, model TEXT, finish TEXT, input_tokens INTEGER, output_tokens INTEGER,
    thinking_tokens INTEGER, cached_tokens INTEGER, logprobs TEXT, merged_turns INTEGER,
    usd REAL, estimated_usage INTEGER, seconds REAL, time REAL, dictionary INTEGER, request BLOB,
    UNIQUE (step, agent_id, role, attempt)
);
CREATE TABLE IF NOT EXISTS readings (
    step INTEGER, agent_id INTEGER, role TEXT, attempt INTEGER, reading TEXT,
    PRIMARY KEY (step, agent_id, role, attempt)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS dictionaries (id INTEGER PRIMARY KEY, content BLOB);
CREATE TABLE IF NOT EXISTS failures (
    step INTEGER, agent_id INTEGER, role TEXT, attempt INTEGER, time REAL, error TEXT
);
"""
_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR")
_WHOSE = "step = ? AND agent_id = ? AND role = ? AND attempt = ?"
_TOKENS = ("input_tokens", "output_tokens", "thinking_tokens", "cached_tokens")
_REQUEST_FIELDS = ("temperature", "max_tokens", "seed", "schema", "choices", "exact", "chat_format")
# Fields that came later are left out while they hold their default, so old requests still match.
_LATER_FIELDS = {"thinking": None}
_SHORT_TEXT = 20
CALL_COLUMNS = (
    *("step", "agent_id", "role", "attempt", "prompt", "reply", "model", "finish", *_TOKENS),
    *("usd", "estimated_usage", "merged_turns", "logprobs", "seconds", "time", "messages"),
    *(*_REQUEST_FIELDS, "reading"),
)
# What was made of a reply, as numbers, truths and texts by name. Empty if it was unreadable.
Reading = dict[str, Any]


class CallKey(NamedTuple):
    step: int
    agent_id: int
    role: str
    attempt: int = 1

    def __str__(self) -> str:
        return f"step {self.step}, agent {self.agent_id} ({self.role}, attempt {self.attempt})"


class Diverged(InputError):
    """The run asks for something other than what its journal holds."""


@contextmanager
def database_faults(path: Path | None, kind: str) -> Iterator[None]:
    """A full disk is a stop; anything else is a damaged file."""
    try:
        yield
    except (sqlite3.DatabaseError, zstandard.ZstdError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DISK_FAULTS):
            raise RunStopped(f"cannot write {path}: {error}; free space") from None
        raise InputError(f"{path}: cannot be read as {kind}: {error}") from None


def show_messages(messages: Any) -> str:
    return "\n\n".join(f"[{role}]\n{content}" for role, content in messages)


def _encode(request: Request) -> bytes:
    fields = {name: getattr(request, name) for name in _REQUEST_FIELDS}
    later = {name: getattr(request, name) for name in _LATER_FIELDS}
    fields |= {name: value for name, value in later.items() if value != _LATER_FIELDS[name]}
    return json.dumps({"messages": request.messages, **fields}, separators=(",", ":")).encode()


def _first_difference(recorded: dict[str, Any], asked: dict[str, Any]) -> str:
    name = next(name for name in asked | recorded if recorded.get(name) != asked.get(name))
    if name != "messages":
        return f"{name} was {one_line(recorded.get(name), 80)}, now {one_line(asked.get(name), 80)}"
    old, new = show_messages(recorded[name]), show_messages(asked[name])
    same = next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
    start = max(0, min(same, len(new)) - 30)
    return f"the prompt had {old[start : start + 70]!r}, now {new[start : start + 70]!r}"


def _pack_reading(reading: Reading, reply: str) -> str:
    """A long text that stands in the reply is kept as its place there, [start, end]."""
    packed = dict(reading)
    for name, value in reading.items():
        if isinstance(value, str) and len(value) > _SHORT_TEXT and value in reply:
            packed[name] = [reply.index(value), reply.index(value) + len(value)]
    return json.dumps(packed, separators=(",", ":"))


def _unpack_reading(packed: str, reply: str) -> Reading:
    fields = json.loads(packed).items()
    return {name: reply[slice(*v)] if isinstance(v, list) else v for name, v in fields}


class Journal:
    """One writer, on any number of threads. Without a path it lives in memory."""

    def __init__(self, path: Path | None = None, *, read_only: bool = False) -> None:
        self.path, self._read_only = path, read_only
        self._lock = threading.RLock()
        self._compressors: dict[str, tuple[int, zstandard.ZstdCompressor]] = {}
        self._decompressors: dict[int, zstandard.ZstdDecompressor] = {}
        with self._access():
            self._db = _open_for_reading(path) if path and read_only else _open_for_writing(path)

    @contextmanager
    def _access(self) -> Iterator[None]:
        with self._lock, database_faults(self.path, "a journal"):
            yield

    def lookup(self, key: CallKey, request: Request) -> Reply | None:
        """The recorded reply, if there is one. It must have answered this very request."""
        with self._access():
            row = self._db.execute(f"SELECT * FROM calls WHERE {_WHOSE}", key).fetchone()
            if row is None:
                return None
            recorded = self._decompress(*row[-2:])
        asked = _encode(request)
        if recorded != asked and (old := json.loads(recorded)) != (new := json.loads(asked)):
            raise Diverged(f"the journal diverges at {key}: {_first_difference(old, new)}")
        logprobs = row[11] and tuple((token, value) for token, value in json.loads(row[11]))
        return Reply(*row[4:11], logprobs, bool(row[12]))  # type: ignore[call-arg]

    def record(
        self,
        key: CallKey,
        request: Request,
        reply: Reply,
        usd: float | None = None,
        estimated_usage: bool = False,
        seconds: float | None = None,
    ) -> None:
        encoded = _encode(request)
        logprobs = None if reply.logprobs is None else json.dumps(reply.logprobs)
        tokens = (getattr(reply, name) for name in _TOKENS)
        row = (*key, reply.text, reply.model, reply.finish, *tokens, logprobs, reply.merged_turns)
        with self._access():
            dictionary, compressor = self._compressor(key.role, encoded)
            row += (usd, estimated_usage, seconds, time.time(), dictionary)
            self._db.execute(
                f"INSERT INTO calls VALUES ({','.join('?' * 19)})",
                (*row, compressor.compress(encoded)),
            )

    def reading(self, key: CallKey, reply: Reply) -> Reading | None:
        with self._access():
            row = self._db.execute(f"SELECT reading FROM readings WHERE {_WHOSE}", key).fetchone()
        return _unpack_reading(row[0], reply.text) if row else None

    def record_readings(self, readings: Sequence[tuple[CallKey, Reply, Reading]]) -> None:
        rows = [(*key, _pack_reading(reading, reply.text)) for key, reply, reading in readings]
        with self._access(), self._db:
            self._db.execute("BEGIN")
            self._db.executemany("INSERT OR IGNORE INTO readings VALUES (?,?,?,?,?)", rows)

    def record_failure(self, key: CallKey, error: str) -> None:
        with self._access():
            row = (*key, time.time(), error)
            self._db.execute("INSERT INTO failures VALUES (?,?,?,?,?,?)", row)

    def _compressor(self, role: str, sample: bytes) -> tuple[int, zstandard.ZstdCompressor]:
        if role not in self._compressors:
            added = self._db.execute("INSERT INTO dictionaries (content) VALUES (?)", (sample,))
            compressor = zstandard.ZstdCompressor(level=3, dict_data=_dictionary(sample))
            self._compressors[role] = (added.lastrowid or 0, compressor)
        return self._compressors[role]

    def _decompress(self, dictionary: int, packed: bytes) -> bytes:
        if dictionary not in self._decompressors:
            found = self._db.execute("SELECT content FROM dictionaries WHERE id = ?", (dictionary,))
            content = _dictionary(found.fetchone()[0])
            self._decompressors[dictionary] = zstandard.ZstdDecompressor(dict_data=content)
        return self._decompressors[dictionary].decompress(packed)

    def read(self, *, step: int | None = None, agent_id: int | None = None) -> pd.DataFrame:
        """A row per call, by step and agent, and then in the order asked."""
        wanted = {k: int(v) for k, v in (("step", step), ("agent_id", agent_id)) if v is not None}
        condition = " AND ".join(f"{name} = :{name}" for name in wanted) or "1"
        with self._access():
            joined = "NATURAL LEFT JOIN readings" if self._has_table("readings") else ""
            query = f"SELECT * FROM calls {joined} WHERE {condition} ORDER BY 1, 2, calls.rowid"
            cursor = self._db.execute(query, wanted)
            names = [column[0] for column in cursor.description]
            rows = [self._expand(dict(zip(names, row, strict=True))) for row in cursor]
        calls = pd.DataFrame(rows, columns=list(CALL_COLUMNS))
        flags = dict.fromkeys(("estimated_usage", "merged_turns", "exact"), bool)
        calls["time"] = pd.to_datetime(calls["time"].astype(float), unit="s", utc=True)
        return calls.astype({**flags, **dict.fromkeys(_TOKENS, "Int64"), "usd": float})

    def _has_table(self, name: str) -> bool:
        """An earlier release's journal lacks the later tables until it is written to."""
        found = self._db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,))
        return found.fetchone() is not None

    def _expand(self, row: dict[str, Any]) -> dict[str, Any]:
        row |= json.loads(self._decompress(row.pop("dictionary"), row.pop("request")))
        row["messages"] = tuple(Message(*turn) for turn in row["messages"])
        row["prompt"] = show_messages(row["messages"])
        row["logprobs"] = row["logprobs"] and json.loads(row["logprobs"])
        row["reading"] = row.get("reading") and _unpack_reading(row["reading"], row["reply"])
        return row

    def usage(self) -> dict[str, Any]:
        """Totals over the calls to models. `usd` is None if any of them has no price."""
        sums = {name: name for name in (*_TOKENS, "merged_turns", "estimated_usage")}
        sums |= {"cut_off": "finish = 'length' AND logprobs IS NULL"}
        sums |= {"blocked": "finish = 'blocked'", "unpriced": "usd IS NULL"}
        totals = ", ".join(f"TOTAL({term})" for term in ("usd", "1", *sums.values()))
        with self._access():
            found = self._db.execute(f"SELECT {totals} FROM calls WHERE role != ?", (POLICY_ROLE,))
            usd, *counts = found.fetchone()
            (failed,) = self._db.execute("SELECT COUNT(*) FROM failures").fetchone()
        usage = dict(zip(("calls", *sums), map(int, counts), strict=True))
        unpriced = usage.pop("unpriced")
        return {**usage, "usd": None if unpriced else usd, "failed_tries": failed}

    def spent(self, roles: Mapping[str, LlmConfig]) -> tuple[int, float]:
        """Calls to models, and dollars. Calls that had no price take the one that is known now."""
        query = """
            SELECT role, usd IS NULL, COUNT(*), TOTAL(usd), SUM(input_tokens),
                SUM(output_tokens + thinking_tokens), SUM(cached_tokens)
            FROM calls WHERE role != ? GROUP BY 1, 2"""
        with self._access():
            groups = self._db.execute(query, (POLICY_ROLE,)).fetchall()
        calls, usd = 0, 0.0
        for role, unpriced, count, paid, *tokens in groups:
            calls += count
            usd += (cost(roles[role], *tokens) or 0.0) if unpriced and role in roles else paid
        return calls, usd

    def models_answered(self) -> dict[str, dict[str, int]]:
        answered: dict[str, dict[str, int]] = {}
        query = "SELECT role, model, COUNT(*) FROM calls GROUP BY role, model"
        with self._access():
            for role, model, count in self._db.execute(query):
                answered.setdefault(role, {})[model] = count
        return answered

    def copy_to(self, path: Path) -> None:
        with self._access():
            copy = Journal(path)
            self._db.backup(copy._db)
            copy.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy lives in memory, so that two models never write to one file."""
        copy = Journal()
        with self._access():
            self._db.backup(copy._db)
        return _journal_from, (copy._db.serialize(),)

    def close(self) -> None:
        with self._lock:
            if self.path and not self._read_only:
                # One plain file opens anywhere, read-only media too. A reader may prevent this.
                with suppress(sqlite3.DatabaseError):
                    self._db.executescript("PRAGMA busy_timeout=2000; PRAGMA journal_mode=DELETE;")
            self._db.close()


def _journal_from(content: bytes) -> Journal:
    journal = Journal()
    # Bytes 18 and 19 may still say "write-ahead log", which no database in memory can have.
    journal._db.deserialize(content[:18] + b"\1\1" + content[20:])
    return journal


def _dictionary(content: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(content, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def _connect(path: Path | None, mode: str) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
    return sqlite3.connect(
        address, uri=True, timeout=30, isolation_level=None, check_same_thread=False
    )


def _open_for_writing(path: Path | None) -> sqlite3.Connection:
    db = _connect(path, "rwc")
    db.executescript(
        f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; BEGIN; {_TABLES} COMMIT;"
    )
    return db


def _open_for_reading(path: Path) -> sqlite3.Connection:
    """A run that was killed at its very start has no file or no tables yet, and so no calls."""
    if path.exists():
        db, tables = _connect(path, "ro"), "SELECT 1 FROM sqlite_master"
        try:
            started = db.execute(tables).fetchone()
        except sqlite3.OperationalError:  # a killed writer's work needs rolling back first
            db = _connect(path, "rw")
            started = db.execute(tables).fetchone()
        if started:
            return db
    return _open_for_writing(None)
