"""Users' delimited tables, read however a spreadsheet saved them, and CSV that is safe to open."""

import csv
import io
import math
import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from coopsim.configs.block import plain_key
from coopsim.configs.files.text import MEGABYTE, read_text
from coopsim.errors import InputError, one_line

MAX_BYTES = 20 * MEGABYTE
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"})
_NUMBER = re.compile(r"[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?(?:\s?%)?")
# 1,234 and 1.234: a fraction in one country and a thousand in another.
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SUMMARY_ROW = re.compile(r"(grand |sub)?totals?:?|(sum|mean|average):?", re.IGNORECASE)
_SPREADSHEET_HINT = re.compile(r"sep=(.)\n", re.IGNORECASE)


class TableCell(NamedTuple):
    text: str
    line: int

    @property
    def missing(self) -> bool:
        return self.text.lower() in MISSING

    @property
    def numeric(self) -> bool:
        return _NUMBER.fullmatch(self.text) is not None


Row = list[TableCell]


@dataclass(frozen=True)
class DelimitedFile:
    """A file's rows that are not empty, each without its trailing empty cells."""

    path: Path
    rows: list[Row]
    delimiter: str

    def error(self, cell: TableCell, problem: str) -> InputError:
        return InputError(f"{self.path}, line {cell.line}: {one_line(cell.text, 60)!r} {problem}")

    def number(self, cell: TableCell) -> float:
        """The cell's value. Takes decimal commas and percent signs (45% is 0.45)."""
        if not cell.numeric:
            raise self.error(cell, "is not a number")
        if _MAYBE_THOUSANDS.fullmatch(cell.text):
            marks = self._decimal_marks or {"."}
            if marks != {"," if "," in cell.text else "."}:
                raise self.error(
                    cell, "could be a fraction or thousands; use one decimal mark and no grouping"
                )
        value = float(cell.text.replace("−", "-").replace(",", ".").rstrip("%"))
        if not math.isfinite(value):
            raise self.error(cell, "is too large")
        return value / 100 if cell.text.endswith("%") else value

    def records(self, is_header: Callable[[Row], bool] | None = None) -> list[dict[str, TableCell]]:
        """The rows below the header, by column name as `plain_key` spells it.

        Rows above the header are titles. By default the header is the first row with no number
        that is as wide as the data. A first column with no name is a row index, and is dropped.
        """
        is_header = is_header or self._names_every_column
        start = next((i for i, row in enumerate(self.rows[:50]) if is_header(row)), None)
        if start is None:
            raise InputError(f"{self.path}: no row names the columns; add a header row")
        header = self.rows[start]
        names = [plain_key(cell.text) for cell in header]
        for position, name in enumerate(names):
            if name and name in names[:position]:
                raise self.error(header[position], "names two columns")
        records = []
        for row in self.rows[start + 1 :]:
            if [plain_key(cell.text) for cell in row] == names:
                continue  # the header again, where two files were pasted together
            if _SUMMARY_ROW.fullmatch(row[0].text):
                raise self.error(row[0], "starts a summary row, which is not data; delete the row")
            for position, cell in enumerate(row[1:], start=1):
                if cell.text and not (position < len(names) and names[position]):
                    raise self.error(
                        cell, "is in a column with no name; name it, or quote text with commas"
                    )
            padded = row + [TableCell("", row[0].line)] * (len(names) - len(row))
            records.append({name: cell for name, cell in zip(names, padded, strict=True) if name})
        if not records:
            raise InputError(f"{self.path}: no rows below the header on line {header[0].line}")
        return records

    def _names_every_column(self, row: Row) -> bool:
        return len(row) >= self._usual_width and not any(cell.numeric for cell in row)

    @cached_property
    def _usual_width(self) -> int:
        """The median width of the rows with numbers, so that one long row hides no header."""
        data = [row for row in self.rows if any(cell.numeric for cell in row)]
        if not data:
            return max(map(len, self.rows))
        return sorted(map(len, data))[len(data) // 2]

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that the file's unambiguous numbers use."""
        return {
            mark
            for row in self.rows
            for cell in row
            if cell.numeric and not _MAYBE_THOUSANDS.fullmatch(cell.text)
            for mark in ".,"
            if mark in cell.text
        }


def read_delimited(
    path: Path, *, max_bytes: int = MAX_BYTES, spaces: bool = False
) -> DelimitedFile:
    """Read a table separated by commas, semicolons or tabs, or with `spaces` also by spaces."""
    text = read_text(path, max_bytes)
    if hint := _SPREADSHEET_HINT.match(text):
        text, delimiter = text[hint.end() - 1 :], hint[1]
    else:
        delimiter = max("\t;, " if spaces else "\t;,", key=lambda mark: _evidence(text, mark))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for fields in reader:
            row = [TableCell(field.strip(), line) for field in fields]
            while row and not row[-1].text:
                row.pop()
            if row and not (len(row) == 1 and row[0].text.startswith("```")):  # a code fence
                rows.append(row)
            if any("\n" in field for field in fields):
                _check_quotes(text, delimiter, line, reader.line_num)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quotation mark unmatched?") from None
    if not rows:
        raise InputError(f"{path}: is empty")
    margin = min(next(i for i, cell in enumerate(row) if cell.text) for row in rows)
    return DelimitedFile(path, [row[margin:] for row in rows], delimiter)


def _check_quotes(text: str, delimiter: str, first: int, last: int) -> None:
    """An unclosed quotation mark would swallow the rows below it without a word."""
    lines = islice(io.StringIO(text), first - 1, last)
    next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def _evidence(text: str, delimiter: str) -> tuple[int, int]:
    """How many numbers, and how many rows of several cells, a delimiter finds near the top."""
    reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
    rows = [[field.strip() for field in row] for row in islice(reader, 200)]
    if delimiter == ",":
        split = [row for row in rows if len(row) > 1]
        if all(len(row) == 2 and _NUMBER.fullmatch(",".join(row)) for row in split):
            return 0, 0  # one column with decimal commas
    if delimiter == " " and any(
        field[-1:] in (",", ";") and _NUMBER.fullmatch(field[:-1]) for row in rows for field in row
    ):
        return 0, 0  # spaces after another delimiter
    numbers = sum(_NUMBER.fullmatch(field) is not None for row in rows for field in row)
    return numbers, sum(len(row) > 1 for row in rows)


def write_csv(path: Path, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 CSV a row at a time, replacing the file only when it is whole.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(_field, header))
            writer.writerows(map(_field, row) for row in rows)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _field(value: object) -> str:
    text = "" if value is None else str(value)
    if not isinstance(value, str) and text in ("nan", "<NA>", "NaT"):
        return ""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text
