"""A sheet of an xlsx workbook as a grid of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

from problems.errors import InputError, listed
from workbench.tables.cells import UNCALCULATED, Format, Sheet, cell_text, from_rows
from workbench.tables.layout import SEARCHED_ROWS
from workbench.tables.limits import MAX_BYTES, MAX_WORKBOOK_CELLS, require_within
from workbench.tables.names import NameIndex, name_key, quoted

# The end of a formula's element, unless a value follows. Tags may have a namespace's prefix.
_FORMULA_WITHOUT = rb"<(?:/(?:\w+:)?f|(?:\w+:)?f\b[^>]*/)>(?!\s*<(?:\w+:)?v>%s)"
# openpyxl reports this setting as true where the file does not have it.
_CALCULATE_ON_LOAD = rb"""fullCalcOnLoad=["'](?:1|true)"""


def read_workbook(content: bytes, form: Format, expected: Collection[str]) -> Sheet:
    import openpyxl

    def load(*, values: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values)

    rows: list[list[str]] = []
    width = 0
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings():
            require_within(sum(part.file_size for part in archive.filelist), MAX_BYTES, "bytes")
            # It warns of styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", module="openpyxl")
            sheet = _choose_sheet(load(values=True).worksheets, form, expected)
            for row in _rows(sheet, form):
                rows.append(row)
                if row:
                    width = max(width, len(row))
                    _require_size(len(rows), width)
            doubts_zeros = _mentions(archive, "workbook", _CALCULATE_ON_LOAD)
            # Reading formulas takes two more passes, which a calculated workbook is spared.
            value = rb"(?!0<)[^<]" if doubts_zeros else rb"[^<]"
            if _mentions(archive, "worksheets/", _FORMULA_WITHOUT % value):
                formulas = load(values=False)[sheet.title]
                for i, j in _uncalculated(sheet, formulas, doubts_zeros):
                    width = max(width, j + 1)
                    _require_size(i + 1, width)
                    rows += [[] for _ in range(len(rows), i + 1)]
                    rows[i] += [""] * (j + 1 - len(rows[i]))
                    rows[i][j] = UNCALCULATED
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(
            f"The file is not a readable xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from None
    while rows and not rows[-1]:
        rows.pop()
    return Sheet(from_rows(rows, width, padding=""))


def _require_size(rows: int, columns: int) -> None:
    require_within(rows * columns, MAX_WORKBOOK_CELLS, "cells in a sheet")


def _mentions(archive: zipfile.ZipFile, part: str, pattern: bytes) -> bool:
    names = (name for name in archive.namelist() if part in name)
    return any(re.search(pattern, archive.read(name)) for name in names)


def _uncalculated(values: Any, formulas: Any, doubts_zeros: bool) -> Iterator[tuple[int, int]]:
    """The rows and columns, counted from 0, of formulas for which the file has no true value.

    openpyxl stores none. XlsxWriter stores 0 unless it is given one, and asks for a calculation on
    loading. A 0 that it was given looks the same, so only 0.0 and false are believed.
    """
    formulas.reset_dimensions()
    for saved_row, written_row in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        for saved, written in zip(saved_row, written_row, strict=True):
            if written.data_type != "f":
                continue
            is_empty = saved.value is None and saved.data_type != "str"  # a formula may give ""
            if is_empty or (doubts_zeros and _is_stored_as_zero(saved)):
                yield from _filled_by(written)


def _is_stored_as_zero(cell: Any) -> bool:
    from openpyxl.utils.datetime import to_excel

    return to_excel(cell.value) == 0 if cell.data_type == "d" else repr(cell.value) == "0"


def _filled_by(formula: Any) -> Iterator[tuple[int, int]]:
    """An array formula is written in one cell, and fills a range."""
    from openpyxl.utils import range_boundaries

    left, top, right, bottom = range_boundaries(getattr(formula.value, "ref", formula.coordinate))
    _require_size(bottom, right)
    return product(range(top - 1, bottom), range(left - 1, right))


def _choose_sheet(sheets: list[Any], form: Format, expected: Collection[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    if form.sheet is not None:
        if not (found := NameIndex(titles).matches(str(form.sheet))):
            raise InputError(
                f"There is no sheet {form.sheet!r}. Give --sheet one of "
                f"{listed(map(quoted, titles))}."
            )
        return sheets[titles.index(found[0])]
    keys = set(map(name_key, expected))
    scores = []
    for sheet in sheets:
        top = [row for row in _rows(sheet, form, last=SEARCHED_ROWS) if row]
        named = max((len(keys.intersection(map(name_key, row))) for row in top), default=0)
        # A sheet that describes the columns names them too, but holds no numbers.
        has_numbers = any(cell[-1:].isdigit() for row in top for cell in row)
        scores.append((named, bool(top), has_numbers, sheet.sheet_state == "visible"))
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores)[1]:
        raise InputError(
            f"The table could be in any of the sheets {listed(quoted(s.title) for s in best)}. "
            "Choose one with --sheet."
        )
    return best[0]


def _rows(sheet: Any, form: Format, last: int | None = None) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    for values in sheet.iter_rows(max_row=last, values_only=True):
        row = [cell_text(value, form.decimal or ".") for value in values]
        while row and not row[-1]:
            row.pop()
        yield row
