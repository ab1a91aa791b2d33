"""Writing a page: self-contained HTML, with its tables and figures as files beside it."""

import base64
import io
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from coopsim.analysis.report.formatting import columns, latex
from coopsim.analysis.report.page import Caution, Content, Figure, Page, Table, explain
from coopsim.analysis.report.style import render
from coopsim.configs.files.tables import write_csv
from coopsim.errors import InputError

MAX_ROWS_SHOWN = 80
# The names of the files that the last report wrote here: the only ones that we may replace.
LEDGER = ".report-files"
_OUR_FILE = re.compile(r"[\w-]+\.(html|csv|tex|svg|png)")
_Files = dict[str, bytes | Table]


def write_page(page: Page, out: Path) -> Path:
    """Write `out/report.html` and its files, in place of an earlier report's and nothing else."""
    contents: _Files = {}
    sections = [
        (section.title, [_prepare(block, contents) for block in section.blocks])
        for section in page.sections
        if section.blocks
    ]
    html = _template().render(page=page, sections=sections)
    contents["report.html"] = html.encode(errors="replace")
    try:
        _replace_report(out, contents)
    except OSError as error:
        raise InputError(f"{out}: cannot write the report: {error.strerror}") from error
    return out / "report.html"


def _prepare(block: Content, contents: _Files) -> dict[str, Any]:
    """What the template needs to show a block. Its files are added to `contents`."""
    if isinstance(block, str):
        return {"kind": "text", "text": block}
    if isinstance(block, Caution):
        return {"kind": "caution", "text": block.text}
    if isinstance(block, Figure):
        try:
            svg, png = io.BytesIO(), io.BytesIO()
            render(block.draw, svg, png)
        except Exception as error:
            return _prepare(explain(f"Figure {block.name}", error), contents)
        saved: _Files = {"svg": svg.getvalue(), "png": png.getvalue()}
        view: dict[str, Any] = {"kind": "figure", "svg": base64.b64encode(svg.getvalue()).decode()}
    elif block.shown:
        saved = {"csv": block, "tex": latex(block).encode(errors="replace")}
        view = {
            "kind": "table",
            "columns": columns(block, MAX_ROWS_SHOWN),
            "rows": min(len(block.frame), MAX_ROWS_SHOWN),
            "all_rows": len(block.frame),
        }
    else:
        saved, view = {"csv": block}, {"kind": "link"}
    stem = name = re.sub(r"[^A-Za-z0-9_]+", "-", block.name).strip("-").lower()[:80] or "untitled"
    copies = 1
    while any(f"{name}.{suffix}" in contents for suffix in saved):
        copies += 1
        name = f"{stem}-{copies}"
    contents.update({f"{name}.{suffix}": content for suffix, content in saved.items()})
    return view | {"caption": block.caption, "files": [f"{name}.{suffix}" for suffix in saved]}


def _replace_report(out: Path, contents: _Files) -> None:
    out.mkdir(parents=True, exist_ok=True)
    ledger = out / LEDGER
    listed = ledger.read_text(errors="replace").split() if ledger.is_file() else []
    ours = set(filter(_OUR_FILE.fullmatch, listed))
    for name in sorted(contents.keys() - ours):
        if (out / name).exists() or (out / name).is_symlink():
            raise InputError(
                f"{out / name}: not written by a report; move it, or choose another --out"
            )
    # Listed before they are written, so that an interrupted report can be written again.
    ledger.unlink(missing_ok=True)
    ledger.write_text("\n".join(sorted(ours | contents.keys())))
    for name in ours:
        (out / name).unlink(missing_ok=True)
    for name, content in contents.items():
        if isinstance(content, Table):
            frame = content.frame
            write_csv(out / name, list(frame.columns), frame.itertuples(index=False, name=None))
        else:
            (out / name).write_bytes(content)
    ledger.write_text("\n".join(sorted(contents)))


@cache
def _template() -> jinja2.Template:
    source = files("coopsim.analysis.report").joinpath("page.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source)
