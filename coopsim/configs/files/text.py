"""Reading a user's file as text, however their editor saved it."""

import codecs
from pathlib import Path

from coopsim.errors import InputError

MEGABYTE = 1_000_000
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_text(path: Path, max_bytes: int = MEGABYTE) -> str:
    """The file's text with Unix line ends. Takes UTF-8, UTF-16 and Windows' Western encoding."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // MEGABYTE} MB")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path}: an Office or zip file; save it as CSV or plain text")
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    raise InputError(f"{path}: not text in a known encoding; save it as UTF-8")


def _likely_encodings(data: bytes) -> list[str]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return [encoding]
    if b"\0" in data[:2]:
        return ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    return ["utf-8", "cp1252"]


def user_path(written: str, folder: Path) -> Path:
    """A path as written in a file that lies in `folder`, with either kind of slash."""
    path = Path(written.replace("\\", "/"))
    if any(len(part.encode(errors="replace")) > 255 for part in path.parts):
        raise InputError(f"{written[:40]}…: too long to be a name or a path")
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)
