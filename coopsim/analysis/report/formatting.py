"""A table's cells as a reader sees them, on the page and in LaTeX."""

import numbers
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coopsim.analysis.report.page import Table

UNDEFINED = "n/a"
_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row it would be read as the line break's argument
    "]": "{]}",
    "*": "{*}",
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "°": r"$^\circ$",
}


class Column(NamedTuple):
    header: str
    numeric: bool
    values: list[str]
    intervals: list[str]


def number(value: Any) -> str:
    """Three decimals, or more where fewer would turn a small number into zero."""
    if pd.isna(value):
        return UNDEFINED
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, numbers.Real):
        return str(value)
    size = abs(float(value))
    if isinstance(value, numbers.Integral):
        text = str(value)
    elif size < 1e-12:
        text = "0.000"
    elif size < 1e-4:
        text = f"{value:.1e}"
    else:
        text = f"{value:.{1 if size >= 100 else 2 if size >= 10 else 3 if size >= 0.01 else 4}f}"
    return text.replace("-", "−")


def columns(table: Table, max_rows: int | None = None) -> list[Column]:
    frame = table.frame.iloc[:max_rows]
    bounded = [name for name in frame if f"{name}_low" in frame and f"{name}_high" in frame]
    bounds = {f"{name}_{end}" for name in bounded for end in ("low", "high")}
    shown = []
    for name in frame.columns:
        if name in bounds:
            continue
        intervals = [""] * len(frame)
        if name in bounded:
            intervals = [
                "" if pd.isna(low) else f"[{number(low)}, {number(high)}]"
                for low, high in zip(frame[f"{name}_low"], frame[f"{name}_high"], strict=True)
            ]
        header = table.headers.get(name, str(name).replace("_", " "))
        numeric = bool(pd.to_numeric(frame[name].dropna(), errors="coerce").notna().all())
        shown.append(Column(header, numeric, [number(value) for value in frame[name]], intervals))
    return shown


def latex(table: Table) -> str:
    """A floating table for a paper. It needs the booktabs package."""
    shown = columns(table)
    cells = [
        [f"{value} {interval}" for value, interval in zip(c.values, c.intervals, strict=True)]
        for c in shown
    ]
    header, *rows = (
        " & ".join(map(_escape, row)) + r" \\"
        for row in [[column.header for column in shown], *zip(*cells, strict=True)]
    )
    alignment = "".join("r" if column.numeric else "l" for column in shown)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape(table.caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in re.sub(r"[\s\0-\x1f]+", " ", text).strip())
