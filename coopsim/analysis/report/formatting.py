"""A table's cells as a reader sees them, on the page and in LaTeX."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coopsim.analysis.report.labels import Labels
from coopsim.analysis.report.page import Table

UNDEFINED = "n/a"
_P_VALUES = ("p", "p_holm")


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


def p_value(p: float) -> str:
    return UNDEFINED if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def p_in_a_sentence(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def columns(table: Table, labels: Labels, max_rows: int | None = None) -> list[Column]:
    frame = table.frame.iloc[:max_rows].drop(columns=list(table.only_saved))
    if "estimate" in frame:
        frame = frame.rename(columns={"low": "estimate_low", "high": "estimate_high"})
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
        header = labels.chosen(name, labels(table.headers.get(name, str(name).replace("_", " "))))
        numeric = bool(pd.to_numeric(frame[name].dropna(), errors="coerce").notna().all())
        write = p_value if name in _P_VALUES else number
        values = [
            labels(value) if isinstance(value, str) else write(value) for value in frame[name]
        ]
        shown.append(Column(header, numeric, values, intervals))
    return shown
