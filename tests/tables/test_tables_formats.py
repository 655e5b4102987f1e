"""The same table, saved in many ways, is read as the same numbers."""

import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from problems.errors import InputError
from workbench.tables import limits, sources
from workbench.tables.table import read_table

ROWS = 30
_random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "dose": _random.normal(size=ROWS).round(3),
        "région": _random.choice(["Côte", "North side", "West"], ROWS),
        "cost": _random.uniform(500, 9000, ROWS).round(2),
        "count": _random.integers(0, 5000, ROWS),
        "y": _random.normal(size=ROWS),
    }
)
EXPECTED = np.column_stack(
    [
        FRAME["dose"],
        FRAME["région"] == "North side",
        FRAME["région"] == "West",
        FRAME["cost"],
        FRAME["count"],
    ]
)


def csv(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def styled(style, **options):
    columns = {name: FRAME[name].map(style) for name in ("cost", "count")}
    return csv(FRAME.assign(**columns), **options)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


HEADER, BODY = csv().split("\n", 1)
TEXTS = {
    "clean": csv(),
    **{f"separator {s!r}": csv(sep=s) for s in ";\t| "},
    "aligned": csv(sep=" ").replace("\n", "  \n   "),
    **{f"decimal comma {s!r}": csv(sep=s, decimal=",") for s in ";\t,"},
    "crlf": csv(lineterminator="\r\n"),
    "cr": csv(lineterminator="\r"),
    "doubled line ends": csv(lineterminator="\r\r\n"),
    "no last line end": csv().rstrip(),
    "quoted": csv(quoting=1),
    "spaces": csv().replace(",", " , "),
    "spaces before quotes": csv(quoting=2).replace(",", ", "),
    "title": "Trial, second wave\n\n" + csv(),
    "padded title": "Trial,,,,\n,,,,\n" + csv(),
    "title naming the target": "Response:,y\nYear:,2024\n" + csv(),
    "comments": "# one; two\n" * 40 + csv() + "# end\n",
    "declared separator": "sep=;\n" + csv(sep=";"),
    "commented header": "# " + csv(),
    "two headers": "Inputs,,Money,Tally,y\n" + csv(),
    "units": f"{HEADER}\nmg,,EUR,,kg\n{BODY}",
    "empty rows": f"{HEADER}\n\n,,,,\n   \n{BODY},,,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in csv().splitlines()),
    "separators after data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "pandas index": csv(index=True),
    "pandas index twice": csv(FRAME.reset_index(names="Unnamed: 0"), index=True),
    "R row names": csv(FRAME.rename(index=lambda k: f"r{k}"), index=True, quoting=2),
    "R write.table": csv(index=True, index_label=False, sep=" ", quoting=2),
    "R write.table, commas": csv(index=True, index_label=False),
    "upper case": HEADER.upper() + "\n" + BODY,
    "copied column": csv(pd.concat([FRAME, FRAME[["y", "dose"]]], axis=1)),
    "total": csv() + "Total,,1e6,2e6,3\n",
    "unlabelled sums": csv() + f",,{FRAME['cost'].sum()},{FRAME['count'].sum()},{FRAME['y'].sum()}",
    "mean": csv()
    + f",Mean,{FRAME['cost'].mean():.1f},{FRAME['count'].mean():.1f},{FRAME['y'].mean()}",
    "footnote": csv() + "\nSource: the trial,,,,\n",
    "thousands": styled("{:,}".format),
    "thousands points": styled(german, sep=";", decimal=","),
    "thousands points between commas": styled(german, decimal=","),
    "thousands spaces": styled(lambda v: german(v).replace(".", "\u202f"), sep=";", decimal=","),
    "currency": styled("${:,}".format),
    "unit": styled("{} kg".format),
    "minus sign": csv().replace("\n-", "\n\u2212"),
    "brackets": csv(FRAME.assign(dose=[f"({-v})" if v < 0 else v for v in FRAME["dose"]])),
    "level spellings": csv().replace("West", " WEST", 1).replace("Côte", "co\u0302te", 1),
}


def assert_clean(table):
    np.testing.assert_array_equal(table.X, EXPECTED)
    np.testing.assert_array_equal(table.y, FRAME["y"])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "table"


@pytest.mark.parametrize("name", TEXTS)
def test_text_variants(file, name):
    file.write_bytes(TEXTS[name].encode())
    assert_clean(read_table(file, "y"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("padding", ["", "\n"])
def test_encodings_keep_names_and_levels(file, encoding, padding):
    file.write_bytes((csv() + padding).encode(encoding))
    table = read_table(file, "y")
    assert_clean(table)
    assert list(table.X) == ["dose", "région=North side", "région=West", "cost", "count"]
    assert table.groups == ("dose", "région", "région", "cost", "count")
    assert "reference 'Côte'" in str(table)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["é", "°C", "€", "Ñ", "m²"])
def test_one_accent_among_numbers(file, name, encoding):
    for rows in (2, 5, 600):
        file.write_bytes(f"y,{name}\n".encode(encoding) + b"1.5,2\n-0.25,3\n" * rows)
        assert list(read_table(file, "y").X) == [name]


def test_standard_input_gzip_and_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(csv().encode())))
    assert_clean(read_table("-", "y"))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(csv().encode()))
    assert_clean(read_table(tmp_path / "t.csv.gz", "y"))
    typed = FRAME.astype({"région": "category"}).assign(
        seen=pd.date_range("2024-01-01", periods=ROWS, tz="UTC"), tags=[[1]] * ROWS
    )
    typed.set_axis(np.arange(ROWS) ** 2).to_parquet(tmp_path / "t.parquet")
    assert_clean(read_table(tmp_path / "t.parquet", "y"))


def test_workbook_with_a_cover_and_an_offset_table(tmp_path):
    path, frame = tmp_path / "t.xlsx", FRAME.assign(y=FRAME["y"].round(3) + 4)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"name": ["y"], "meaning": ["outcome"]}).to_excel(
            book, sheet_name="Key", index=False
        )
        frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=2)
    for decimal in (None, ","):
        table = read_table(path, "y", decimal=decimal)
        np.testing.assert_array_equal(table.X, EXPECTED)
        np.testing.assert_allclose(table.y, frame["y"], rtol=1e-15)
        assert table.X.index[0] == 5

    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book["Data"])["C6"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match=r"'Data', 'Data Copy'.*--sheet"):
        read_table(path, "y")
    with pytest.raises(InputError, match="Row 6, column 'dose' holds '#DIV/0!'"):
        read_table(path, "y", sheet="data copy")


def test_a_table_without_a_header_keeps_its_first_row(file):
    file.write_text(BODY, encoding="utf-8")
    assert_clean(read_table(file, "column5"))
    assert_clean(read_table(file, "column5", header=0))
    for target in ("y", str(FRAME["count"][0])):
        with pytest.raises(InputError, match=r"column1.*--header 1"):
            read_table(file, target)


def test_numbers_as_column_names(file):
    file.write_text(
        csv(FRAME.set_axis(range(5), axis=1).drop(columns=1).set_axis(range(4), axis=1))
    )
    assert read_table(file, "3").X.shape == (ROWS, 3)
    file.write_text(csv(FRAME.set_axis([900, "site", 904, 911, "y"], axis=1)), encoding="utf-8")
    assert_clean(read_table(file, "y"))


@pytest.mark.parametrize(
    ("text", "target", "rows"),
    [
        ("country,2010,2015,2022\na,1,2,3\nb,2,5,1\nc,7,3,2\n", "2022", (3, 0)),
        (",,1\n1,2,3\n2,5,1\n7,3,2\n", "column3", (3, 1)),
        ("x,y\n1 kg,2 m\n2 kg,1 m\n5 kg,7 m\n", "y", (3, 0)),
        ('x,y,note\n1,2,"a, b\nc, d, e"\n2,1,k\n3,5,l\n', "y", (3, 0)),
        ("1st,2nd,y\n1,2,3\n2,5,1\n7,3,2\n", "y", (3, 0)),
    ],
)
def test_awkward_first_rows(file, text, target, rows):
    file.write_text(text)
    table = read_table(file, target)
    assert (table.rows_used, table.rows_dropped) == rows


@pytest.mark.parametrize("row", ["y,oops,2", "n,#DIV/0!,#DIV/0!", "n,1 kg,2 m"])
def test_a_faulty_first_row_is_neither_header_nor_units(file, row):
    file.write_text(f"g,x,y\n{row}\nn,2,3\ny,3,3\nn,4,4\ny,5,1\n")
    with pytest.raises(InputError, match="Row 2, column"):
        read_table(file, "y")


def test_a_repeated_header_does_not_hide_the_rows_above_it(file):
    file.write_text(csv() + csv(), encoding="utf-8")
    with pytest.raises(InputError, match="Row 32, column 'y' holds 'y'"):
        read_table(file, "y")


def test_header_option_reaches_past_a_long_preamble(file):
    file.write_text("a;b\n" * 300 + csv(), encoding="utf-8")
    assert_clean(read_table(file, "y", header=301))


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_numbers_are_parsed_exactly(file, separator, decimal):
    random = np.random.default_rng(1)
    values = random.normal(size=(2000, 3)) * 10.0 ** random.integers(-300, 300, (2000, 3))
    file.write_text(csv(pd.DataFrame(values, columns=list("aby")), sep=separator, decimal=decimal))
    table = read_table(file, "y")
    np.testing.assert_array_equal(np.c_[table.X, table.y], values)


def test_short_rows_are_incomplete_and_long_rows_are_refused(file):
    file.write_text("y,a,b\n1,2,3\n2,5\n3,1,7\n4,4,4\n")
    table = read_table(file, "y")
    assert (list(table.X.index), table.rows_dropped) == ([2, 4, 5], 1)
    file.write_text("y,a,b\n1,2,3\n2,1,234,5\n3,1,7\n4,4,4\n")
    with pytest.raises(InputError, match="Row 3 has more than the table's 3 cells"):
        read_table(file, "y")
    file.write_text("a,b,y\n1,2,3,5\n2,5,1,25\n1,1,7,5\n")
    with pytest.raises(InputError, match="Row 2 has more"):
        read_table(file, "y")


@pytest.mark.parametrize("closed_later", [False, True])
def test_a_stray_quote_loses_no_rows_silently(file, closed_later):
    lines = [f"{k},{k * k % 7},{'ab'[k % 2]}" for k in range(12)]
    lines[3], lines[8] = '3,2,"a', "8,1,a" + '"' * closed_later
    file.write_text("\n".join(["y,x,kind", *lines]))
    with pytest.raises(InputError, match="quote in row 5"):
        read_table(file, "y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n ,\n", "empty"),
        (b"x,y\n", "no rows"),
        (b"x,y\n1,2\n", "No predictor is left in 1 row"),
        (b"y\n1\n2\n", "No predictor"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"PAR1\0 cut short", "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0 old", "xlsx"),
        (b"\x81\x8d\xd8\xd8\xd8", "not text"),
    ],
)
def test_unusable_files(file, content, message):
    file.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(file, "y")


def test_damaged_text_is_read_or_refused_but_never_crashes(file):
    random, outcomes = np.random.default_rng(2), set()
    for text in TEXTS.values():
        characters = list(text[: random.integers(1, len(text))])
        for place in random.integers(len(characters), size=3):
            characters[place] = random.choice(list(',;"\n\r\t -.e'))
        file.write_bytes("".join(characters).encode())
        try:
            outcomes.add(bool(np.isfinite(read_table(file, "y").X.to_numpy()).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_sizes_past_the_limits_are_refused(file, tmp_path, monkeypatch):
    with file.open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="1,073,741,824 bytes"):
        read_table(file, "y")
    file.write_text("y" + ",x" * limits.MAX_COLUMNS)
    with pytest.raises(InputError, match="200,000 columns"):
        read_table(file, "y")
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD5000"] = "y", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="cells in a sheet"):
        read_table(tmp_path / "far.xlsx", "y")
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"0" * 2000))
    with pytest.raises(InputError, match="1,000 bytes"):
        read_table(tmp_path / "t.gz", "y")


@pytest.mark.parametrize("separator", [None, "space"])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize(
    "layout",
    ['{}   {}  {}\t"{}"', '{} {} {}\t"{}"', ' {}\t{}   {} \t "{}"\t', '{:<8}{:>9}\t\t{}\t"{}"'],
)
def test_spaces_and_tabs_together_between_cells(file, layout, header, separator):
    rows = [(*row, f"ship, no {k}") for k, row in enumerate(FRAME[["dose", "cost", "y"]].values)]
    rows[3] = (rows[3][0], "?", *rows[3][2:])
    names = [("column1", "column2", "column3", "name")] * header
    file.write_text("".join(layout.format(*row) + "\n" for row in names + rows))
    table = read_table(file, "column3", separator=separator)
    np.testing.assert_array_equal(np.c_[table.X, table.y], FRAME[["dose", "cost", "y"]].drop(3))


@pytest.mark.parametrize("header", [False, True])
def test_spaces_inside_cells_do_not_split_them_between_tabs(file, header):
    amounts = [f"{k + 1} {k + 100}.5" for k in range(ROWS)]
    frame = pd.DataFrame({"column1": FRAME["y"], "net cost": amounts, "size": ["a 1", "b 2"] * 15})
    file.write_text(csv(frame, sep="\t", header=header))
    X = read_table(file, "column1").X.to_numpy()
    np.testing.assert_array_equal(X, [[1100.5 + 1001 * k, k % 2] for k in range(ROWS)])
