"""Opening SQLite files on any disk, and putting SQLite's faults in one line."""

import sqlite3
import threading
from contextlib import suppress
from pathlib import Path, PurePath

import zstandard

from coopsim.errors import InputError, RunStopped

_NO_SHARED_MEMORY = "SQLITE_IOERR_SHM"
_ANY_TABLE = "SELECT 1 FROM sqlite_master"


class DamagedDatabase(InputError):
    """As a copy that broke off leaves it."""


class DatabaseAccess:
    """Around each use of a database: one thread at a time, and any fault in one line."""

    def __init__(self, path: Path | None, kind: str) -> None:
        self._path, self._kind, self.lock = path, kind, threading.RLock()

    def __enter__(self) -> None:
        self.lock.acquire()

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        """A full disk or a busy file is a stop; anything else is a damaged file."""
        self.lock.release()
        if not isinstance(error, sqlite3.DatabaseError | zstandard.ZstdError):
            return
        path, name = self._path, getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise RunStopped(f"cannot write {path}: {error}; free space on that disk") from None
        if name.startswith("SQLITE_BUSY"):
            raise RunStopped(f"another program keeps {path} locked; close it") from None
        raise DamagedDatabase(f"{path}: cannot be read as {self._kind}: {error}") from None


def file_address(path: PurePath) -> str:
    """SQLite takes no host in an address, so that of a UNC path goes into the path."""
    address = path.as_uri()
    return address if address.startswith("file:///") else address.replace("//", "////", 1)


def _connect(path: Path | None, mode: str) -> sqlite3.Connection:
    address = f"{file_address(path.absolute())}?mode={mode}" if path else ":memory:"
    return sqlite3.connect(
        address, uri=True, timeout=30, isolation_level=None, check_same_thread=False
    )


def open_for_writing(path: Path | None, tables: str) -> sqlite3.Connection:
    """With a write-ahead log, which is fastest, wherever the disk can share memory."""
    db, set_up = _connect(path, "rwc"), f"PRAGMA synchronous=NORMAL; BEGIN; {tables} COMMIT;"
    try:
        db.executescript(f"PRAGMA journal_mode=WAL; {set_up}")
    except sqlite3.OperationalError as error:
        db.close()
        if not error.sqlite_errorname.startswith(_NO_SHARED_MEMORY):
            raise
        # A lone connection needs no shared memory, so it can fold in the log and give it up.
        db = _connect(path, "rwc")
        db.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=DELETE;")
        with suppress(OSError):
            Path(f"{path}-shm").unlink()
        db.executescript(f"PRAGMA locking_mode=NORMAL; {set_up}")
    return db


def open_for_reading(path: Path, tables: str) -> sqlite3.Connection:
    """Those of the tables that the file lacks, or all of them if there is no file, are empty."""
    if not path.exists():
        return open_for_writing(None, tables)
    db = _first_that_reads(path)
    db.execute("PRAGMA temp_store=MEMORY")
    db.executescript(tables.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    for (name,) in db.execute("SELECT name FROM main.sqlite_master WHERE type='table'").fetchall():
        db.execute('DROP TABLE IF EXISTS temp."{}"'.format(name.replace('"', '""')))
    return db


def _first_that_reads(path: Path) -> sqlite3.Connection:
    # The second keeps the log's index in private memory. The last rolls back a killed writer.
    for mode in ("ro", "ro&readonly_shm=1", "rw"):
        db = _connect(path, mode)
        try:
            db.execute(_ANY_TABLE).fetchall()
            break
        except sqlite3.OperationalError as error:
            db.close()
            if mode == "rw" or error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
    return db


def close_as_one_file(db: sqlite3.Connection) -> None:
    """One plain file opens anywhere, read-only media too. A reader may prevent this."""
    with suppress(sqlite3.DatabaseError):
        db.executescript("PRAGMA busy_timeout=2000; PRAGMA journal_mode=DELETE;")
    db.close()
