"""What Parquet's types and a workbook's formulas say about a column."""

import io
import json
import re
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from cli_support import record, refusal, run
from pyarrow import parquet

from problems.errors import InputError
from workbench.tables.table import read_table

ROWS = 24
BASE = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)).round(2), columns=["x", "y"])
CODES = np.resize([7, 20, 300], ROWS)
SECONDS = np.arange(ROWS) ** 2 + 0.5
MONTHS = pd.PeriodIndex(np.resize(["2023-12", "2024-01", "2024-03"], ROWS), freq="M")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "t.parquet"


@pytest.fixture
def book(tmp_path):
    return tmp_path / "t.xlsx"


@pytest.mark.parametrize("codes", [CODES, CODES.astype(float), CODES.astype(str)])
@pytest.mark.parametrize("writer", ["pandas", "arrow"])
def test_a_category_of_numbers_is_a_factor(file, codes, writer):
    if writer == "pandas":
        BASE.assign(c=pd.Categorical(codes)).to_parquet(file)
    else:
        parquet.write_table(pa.table({**BASE, "c": pa.array(codes).dictionary_encode()}), file)
    for keep in ((), "c"):
        X = read_table(file, "y", keep=keep).X
        assert list(X) == ["x", "c=300", "c=7"]
        np.testing.assert_array_equal(X["c=7"], CODES == 7)


def test_a_period_is_a_date(file):
    BASE.assign(c=MONTHS.where(np.arange(ROWS) > 0)).to_parquet(file)
    table = read_table(file, "y")
    assert (table.X.shape, table.notes) == ((ROWS, 1), ("Left out as dates or times: 'c'.",))
    table = read_table(file, "y", factor="c")
    assert (list(table.X), table.rows_dropped) == (["x", "c=2024-01", "c=2024-03"], 1)
    with pytest.raises(InputError, match="'2024-01', which is not a number"):
        read_table(file, "c")
    script = "import sys, workbench; print(*workbench.read_table(sys.argv[1], 'y', factor='c').X)"
    names = subprocess.check_output([sys.executable, "-c", script, file], text=True)
    assert names.split() == list(table.X)  # in a process where pandas has written no period


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_duration_is_in_seconds_at_any_resolution(file, unit):
    waits = pd.to_timedelta([np.nan, *SECONDS[1:]], unit="s").as_unit(unit)
    BASE.assign(wait=waits).to_parquet(file)
    table = read_table(file, "y")
    np.testing.assert_array_equal(table.X["wait"], SECONDS[1:])
    assert "'wait' in s" in str(table)


def test_a_decimal_does_not_depend_on_the_marks_in_text(file):
    prices = [Decimal(k) / 1000 for k in range(1001, 1001 + ROWS)]
    BASE.assign(price=prices, text=["1,5", "2,25"] * 12).to_parquet(file)
    assert list(read_table(file, "y").X["price"]) == list(map(float, prices))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(SECONDS, name="tag"),
        pd.RangeIndex(100, 100 + 2 * ROWS, 2, name="tag"),
        pd.MultiIndex.from_arrays([np.resize(["a", "b"], ROWS), CODES], names=["site", "tag"]),
    ],
)
def test_a_stored_index_labels_the_rows(tmp_path, file, index):
    BASE.set_axis(index).to_parquet(file)
    tags = list(index.get_level_values("tag"))
    assert list(read_table(file, "y").X) == ["x"]
    assert list(read_table(file, "y", keep="tag").X["tag"]) == tags
    record("fit", file, "--target", "y", "--penalty", 0.01, "--save", tmp_path / "fit.json")
    predicted = run("predict", tmp_path / "fit.json", file).out
    assert list(pd.read_csv(io.StringIO(predicted))["tag"]) == tags


def test_a_file_from_polars(file):
    pl.DataFrame(BASE.to_dict("list")).with_columns(
        code=pl.Series(CODES.astype(str).tolist(), dtype=pl.Enum(["7", "20", "300"])),
        text=pl.Series(["a", "b"] * 12),
        wait=pl.Series((1000 * SECONDS).astype(int)).cast(pl.Duration("ms")),
        day=pl.Series(CODES).cast(pl.Date),
    ).write_parquet(file)
    X = read_table(file, "y").X
    assert list(X) == ["x", "code=300", "code=7", "text=b", "wait"]
    np.testing.assert_array_equal(X["wait"], SECONDS)


def test_a_fit_of_stored_counts_predicts_from_stored_counts(tmp_path, file):
    """Release 0.2.0 saw these columns as the plain numbers below, and wrote no `parquet_types`."""
    waits = pd.to_timedelta(SECONDS, unit="s").as_unit("ms")
    plain = BASE.assign(code=CODES, wait=1000 * SECONDS, month=MONTHS.asi8 + 0.0)
    plain.to_parquet(file)
    record("fit", file, "--target", "y", "--penalty", 1e-3, "--save", saved := tmp_path / "f.json")
    BASE.assign(code=pd.Categorical(CODES), wait=waits, month=MONTHS).to_parquet(file)
    assert "'0.5 s', but the fit was made with bare numbers" in refusal("predict", saved, file)

    old = json.loads(saved.read_text())
    for key in ("loss", "loss_settings", "digest", "outputs", "baseline"):
        del old[key]
    for key in ("parquet_types", "event", "offset", "exposure"):
        del old["encoding"][key]
    old["version"], old["encoding"]["target"] = 1, old["encoding"].pop("targets")[0]
    saved.write_text(json.dumps(old))
    assert all(old["coef"].values())
    expected = old["intercept"] + plain[list(old["coef"])] @ pd.Series(old["coef"])
    np.testing.assert_allclose(record("predict", saved, file)["prediction"], expected)
    assert run("verify", saved, file).status == 0


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("plain_rows", [0, 5, ROWS - 1])
def test_formulas_that_were_never_calculated_are_refused(book, engine, plain_rows):
    cells = [*SECONDS[:plain_rows], *["=A2*2"] * (ROWS - plain_rows)]
    BASE.assign(c=cells, d='=IF(A2>0,"a","b")').to_excel(book, index=False, engine=engine)
    place = f"Row {plain_rows + 2}, column 'c' holds a formula that was never calculated"
    for options in ({}, {"factor": "c"}, {"keep": "c"}):
        with pytest.raises(InputError, match=f"{place}.*--drop c,d$"):
            read_table(book, "y", **options)
    with pytest.raises(InputError, match=place):
        read_table(book, "c")
    np.testing.assert_array_equal(read_table(book, "y", drop="c,d").X, BASE[["x"]])


def test_formulas_with_values_are_data(book):
    with xlsxwriter.Workbook(book) as written:
        sheet = written.add_worksheet()
        sheet.write_row(0, 0, ["y", "positive"])
        for row, y in enumerate(BASE["y"], 1):
            sheet.write_number(row, 0, y)
            sheet.write_formula(row, 1, f"=1*(A{row + 1}>0)", value=float(y > 0))
    np.testing.assert_array_equal(read_table(book, "y").X["positive"], BASE["y"] > 0)


def test_a_calculated_zero_or_empty_text_is_a_value(book):
    BASE.assign(c=["=0", '=""', *SECONDS[2:]]).to_excel(book, index=False, engine="openpyxl")
    with zipfile.ZipFile(book) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(book, "w") as archive:  # as a spreadsheet program would save it
        for name, xml in parts.items():
            xml = re.sub(r"<f>0</f><v ?(/>|></v>)", "<f>0</f><v>0</v>", xml)
            xml = xml.replace('<c r="C3"', '<c r="C3" t="str"')
            archive.writestr(name, xml.replace('fullCalcOnLoad="1"', ""))
    assert list(read_table(book, "y").X["c"]) == [0, *SECONDS[2:]]


def test_default_zeros_among_supplied_values_are_refused(book):
    with pd.ExcelWriter(book, engine="xlsxwriter") as writer:
        BASE.assign(c="=A2*2").to_excel(writer, index=False)
        writer.sheets["Sheet1"].write_formula("C2", "=A2*2", value=2 * BASE["y"][0])
    with pytest.raises(InputError, match="Row 3, column 'c' holds a formula that was never"):
        read_table(book, "y")


def test_an_array_formula_spoils_its_whole_range(book):
    with pd.ExcelWriter(book, engine="xlsxwriter") as writer:
        BASE.assign(c=1, d=1).to_excel(writer, index=False)
        writer.sheets["Sheet1"].write_array_formula("C2:D9", "{=2*A2:B9}")
    with pytest.raises(InputError, match=r"never calculated.*--drop c,d$"):
        read_table(book, "y")


def test_formulas_around_the_table(book):
    written = openpyxl.Workbook()
    rows = [["=TODAY()"], ["name", "x", "y"], *BASE.rename(index="r{}".format).itertuples()]
    for row in [*rows, ["Total", "=SUM(B3:B26)", "=SUM(C3:C26)"]]:
        written.active.append(list(row))
    written.save(book)
    np.testing.assert_array_equal(read_table(book, "y").X, BASE[["x"]])
    written.active["B2"] = '="x"'
    written.save(book)
    with pytest.raises(InputError, match="Row 2 holds a formula"):
        read_table(book, "y")


def test_a_coefficient_that_was_never_calculated(tmp_path, book):
    BASE.to_csv(tmp_path / "t.csv", index=False)
    pd.Series({"x": "=1/3", "const": 1}).to_excel(book, header=False, engine="openpyxl")
    assert "never calculated" in refusal("audit", book, tmp_path / "t.csv", "--target", "y")
