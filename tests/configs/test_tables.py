import csv

import numpy as np
import pandas as pd
import pytest

from coopsim.configs.files.tables import read_delimited, write_csv
from coopsim.errors import InputError


def table(tmp_path, text, encoding="utf-8", **options):
    path = tmp_path / "mes données.csv"
    path.write_bytes(text.encode(encoding))
    return read_delimited(path, **options)


def people(found):
    return [(r["name"].text, found.number(r["open_mind"])) for r in found.records()]


@pytest.mark.parametrize(
    "text",
    [
        "name,open_mind\nAna,0.5\nZoë,0.25\n",
        "Name;Open Mind\r\nAna;0,5\r\nZoë;0,25\r\n",
        "name\topen-mind\nAna\t50%\nZoë\t2.5e-1",
        'name, open_mind\nAna, "0,5"\nZoë, "0,25"\n',
        "Wave 1, spring;\n;\n\nname;open_mind\n\nAna;0,5\n;\nZoë;0,250\n",
        "```csv\nname,open_mind\nAna,0.5\nZoë,0.25\n```\n",
        "sep=;\nname;open_mind\nAna;.5\nZoë;.25\n",
        ",name,open_mind,\n0,Ana,0.5,\n1,Zoë,0.25,\n",
        ",,\n,name,open_mind\n,Ana,0.5\n,name,open_mind\n,Zoë,0.25\n",
        "name,open_mind,persona\nAna,0.5,Kind; shy; calm\nZoë,0.25,Bold; loud; rash\n",
        'name,open_mind,persona\nAna,0.5,"Kind,\nand shy"\nZoë,0.25\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_ordinary_variations_read_as_the_clean_file(tmp_path, text, encoding):
    assert people(table(tmp_path, text, encoding)) == [("Ana", 0.5), ("Zoë", 0.25)]


def test_one_column_with_decimal_commas(tmp_path):
    found = table(tmp_path, "trust\n0,5\n1\n0,25\n")
    assert [found.number(record["trust"]) for record in found.records()] == [0.5, 1, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nname,open_mind\nAna,0.5\nBo,high\n", r"line 5: 'high' is not a number"),
        ("name;open_mind\nAna;1,234\n", r"line 2: '1,234' could be a fraction or thousands"),
        ("name;open_mind\nAna;0,5\nBo;1.234\n", r"line 3: '1.234' could be"),
        ("name,open_mind\nAna,1\nBo,0,5\nCy,1\n", r"line 3: '5' is in a column with no name"),
        ("name,Name\nAna,1\n", r"line 1: 'Name' names two columns"),
        ('name,open_mind\n"Ana,0.5\nBo,1\n', r"line 2: .*quotation mark"),
        ("name,open_mind\nAna,1e999\n", "too large"),
        ("name,open_mind\nAna,0.5\nTotal,0.5\n", "line 3: 'Total' starts a summary row"),
        ("Ana,0.5\nBo,1\n", "add a header row"),
        ("name,open_mind\n", "no rows below"),
        ("\n;;\n", "is empty"),
    ],
)
def test_a_wrong_or_ambiguous_file_is_refused_in_one_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        people(table(tmp_path, text))
    assert "mes données.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_the_size_limit_is_named(tmp_path):
    with pytest.raises(InputError, match="limit of 1 MB"):
        table(tmp_path, "a,b\n" * 300_000, max_bytes=1_000_000)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    path = tmp_path / "out.csv"
    row = ["=1+1", "+cmd", "-x", "@a", " =b", -2, np.float64(-0.5), None, np.nan, pd.NA, "a,b"]
    write_csv(path, ["=name"], [row])
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["'=name"],
        ["'=1+1", "'+cmd", "'-x", "'@a", "' =b", "-2", "-0.5", "", "", "", "a,b"],
    ]
