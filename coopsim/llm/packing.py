"""The small forms in which the journal keeps requests and readings."""

import json
import sqlite3
import zlib
from typing import Any

import zstandard

from coopsim.llm.backend import Request

REQUEST_FIELDS = ("temperature", "max_tokens", "seed", "schema", "choices", "exact", "chat_format")
# Fields that came later are left out while they hold their default, so old requests still match.
_LATER_FIELDS = {"thinking": None}
_SHORT_TEXT = 20
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode_request(request: Request) -> bytes:
    fields = {name: getattr(request, name) for name in REQUEST_FIELDS}
    later = {name: getattr(request, name) for name in _LATER_FIELDS}
    fields |= {name: value for name, value in later.items() if value != _LATER_FIELDS[name]}
    return _compact({"messages": request.messages, **fields}).encode()


def pack_reading(reading: dict[str, Any], reply: str) -> str:
    """A long text that stands in the reply is kept as its place there, [start, end]."""
    packed = reading | {"crc": _checksum(reply)}
    for name, value in reading.items():
        if isinstance(value, str) and len(value) > _SHORT_TEXT and value in reply:
            packed[name] = [reply.index(value), reply.index(value) + len(value)]
    return _compact(packed)


def _checksum(reply: str) -> int:
    return zlib.crc32(reply.encode(errors="replace"))


def unpack_reading(packed: str, reply: str) -> dict[str, Any] | None:
    """None if the reply is no longer the one that was read, so that a replay notices an edit."""
    fields = json.loads(packed)
    if fields.pop("crc", _checksum(reply)) != _checksum(reply):
        return None
    return {name: reply[slice(*v)] if isinstance(v, list) else v for name, v in fields.items()}


class RequestCompressor:
    """Zstandard, with an earlier request of the same role as its raw dictionary."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._compressors: dict[str, tuple[int, zstandard.ZstdCompressor]] = {}
        self._decompressors: dict[int, zstandard.ZstdDecompressor] = {}

    def compress(self, role: str, encoded: bytes) -> tuple[int, bytes]:
        """The dictionary's id, and the request. Call it outside any transaction."""
        if role not in self._compressors:
            added = self._db.execute("INSERT INTO dictionaries (content) VALUES (?)", (encoded,))
            compressor = zstandard.ZstdCompressor(level=3, dict_data=_dictionary(encoded))
            self._compressors[role] = (added.lastrowid or 0, compressor)
        dictionary, compressor = self._compressors[role]
        return dictionary, compressor.compress(encoded)

    def decompress(self, dictionary: int, packed: bytes) -> bytes:
        if dictionary not in self._decompressors:
            found = self._db.execute("SELECT content FROM dictionaries WHERE id = ?", (dictionary,))
            content = _dictionary(found.fetchone()[0])
            self._decompressors[dictionary] = zstandard.ZstdDecompressor(dict_data=content)
        return self._decompressors[dictionary].decompress(packed)


def _dictionary(content: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(content, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
