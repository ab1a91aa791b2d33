from xml.etree import ElementTree

import pandas as pd
import pytest

from coopsim.analysis import rule_matrix
from coopsim.analysis.dyadic.figures import matrices_figure
from coopsim.analysis.report.formatting import number
from coopsim.analysis.report.page import AnalysisFailed, Figure, NotApplicable, Page, Table, section
from coopsim.analysis.report.writing import write_page
from coopsim.errors import InputError

NAME = r"=<b>$\x_1$ 5%"


def page(*blocks):
    return Page(NAME, [section(NAME, blocks)])


def table(name):
    return Table(
        name, NAME, pd.DataFrame({"who": [NAME], "r": -0.5, "r_low": -0.75, "r_high": 0.0})
    )


def test_text_stays_text_everywhere(tmp_path):
    figure = Figure("../f", NAME, lambda: matrices_figure({NAME + "\x07": rule_matrix("nash")}))
    html = write_page(page(NAME, table("t"), figure), tmp_path).read_text(encoding="utf-8")
    assert "<b>" not in html
    assert "−0.500 <small>[−0.750, 0.000]" in html
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == f"'{NAME},-0.5,-0.75,0.0"
    escaped = r"=\textless{}b\textgreater{}\$\textbackslash{}x\_1\$ 5\% & $-$0.500"
    assert escaped in (tmp_path / "t.tex").read_text()
    assert NAME in "".join(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_replaces_its_own_files_and_no_others(tmp_path):
    (tmp_path / "mine.csv").write_text("precious")
    write_page(page(table("old"), table("old")), tmp_path)
    assert (tmp_path / "old-2.csv").exists()
    write_page(page(table("new")), tmp_path)
    with pytest.raises(InputError, match=r"mine\.csv: not written by a report"):
        write_page(page(table("mine")), tmp_path)
    assert {path.name for path in tmp_path.glob("*.csv")} == {"mine.csv", "new.csv"}
    assert (tmp_path / "mine.csv").read_text() == "precious"


def test_an_analysis_that_stops_says_why_and_the_rest_go_on(tmp_path):
    def stops(error):
        yield "so far"
        raise error

    with pytest.warns(AnalysisFailed) as warned:
        parts = (
            stops(NotApplicable("no traits.")),
            stops(KeyError("x")),
            [Figure("f", "", lambda: 1 / 0), "the end"],
        )
        html = write_page(Page("", [section("S", *parts)]), tmp_path).read_text(encoding="utf-8")
    assert len(warned) == 2
    for text in ("so far", "Not shown: no traits.", "KeyError", "ZeroDivisionError", "the end"):
        assert text in html


def test_a_small_or_missing_number_is_never_shown_as_zero():
    assert [number(x) for x in (float("nan"), 2e-6, 0.0004, 3)] == ["n/a", "2.0e−06", "0.0004", "3"]
