"""Finding the table in a grid: its header, below any titles, and its columns."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.display import counted
from workbench.tables.cells import (
    UNCALCULATED,
    Cells,
    Meaning,
    Sheet,
    Strings,
    numbered,
    uncalculated_formula,
)
from workbench.tables.names import name_key, quoted, tidy
from workbench.tables.numerals import plain_numbers
from workbench.tables.rows import Kinds, data_rows, filled, row_text

SEARCHED_ROWS = 100
_SEARCHED_CELLS = 200_000


def find_table(grid: Sheet, header: int | None, expected: Collection[str]) -> Cells:
    text = grid.text
    searched = min(SEARCHED_ROWS, max(12, _SEARCHED_CELLS // max(text.num_columns, 1)))
    if header and header > len(text):
        raise InputError(f"--header is {header}, but the file has {counted(len(text), 'row')}.")
    skipped = max((header or 0) - 1, 0)
    top = Kinds.of(text.slice(skipped, searched))
    if not top.filled.any():
        raise InputError("The table is empty. If it starts far down, give its row with --header.")
    later = np.flatnonzero(top.filled.any(axis=1))
    later = later[len(later) // 2 :]
    numeric = top.number[later].sum(axis=0) > top.word[later].sum(axis=0)

    start, has_header = skipped, header != 0
    if header is None:
        start, has_header = _find_start(text, top, numeric, expected)
    first_row = set(filter(None, row_text(text, start)))
    if UNCALCULATED in first_row and (has_header or len(first_row) == 1):
        raise uncalculated_formula(f"Row {start + 1}")
    notes = [f"Skipped {counted(start, 'row')} above the table."] if start else []
    names: list[str | None] = row_text(text, start) if has_header else [None] * text.num_columns
    first = start + has_header
    if has_header and _is_units_row(top, numeric, first - skipped):
        notes.append(f"Skipped row {first + 1}, which holds units or labels and no numbers.")
        first += 1

    body, rows, skipped_rows = data_rows(text.slice(first), first + 1, numeric)
    notes += skipped_rows
    if not len(body):
        raise InputError(
            "The table has no rows of data. If its only row is not a header, give --header 0."
        )

    advice = "If these are not its names, give --header ROW (0 for none) or --separator."
    if has_header:
        names = _aligned(names, body, rows, grid.separator)
    else:
        _refuse_overflow(body, rows, _usual_width(body))
        notes.append("There is no header, so the columns are called column1, column2 and so on.")
        advice = (
            f"Row {start + 1} was read as data; if it is the header, give --header {start + 1}."
        )
    columns = body.columns
    used = [j for j, name in enumerate(names) if name or filled(columns[j]).any()]
    # The unnamed first column of R and pandas keeps the name that pandas gives it.
    unnamed = {used[0]: "Unnamed: 0"} if has_header else {}
    labels = [names[j] or unnamed.get(j, f"column{k + 1}") for k, j in enumerate(used)]
    places, renamed = distinct_columns(labels, [columns[j] for j in used])
    data = pa.table({name: columns[used[k]] for name, k in places.items()})
    meanings = {0: Meaning.ROW_LABEL} if not has_header and _counts_rows(data.column(0)) else {}
    return Cells(data, numbered(rows), grid.separator, (*notes, *renamed), advice, meanings)


def distinct_columns(names: list[str], columns: list[Strings]) -> tuple[dict[str, int], list[str]]:
    """Each column's position under a name of its own, without exact copies, and notes on that."""
    kept: list[tuple[str, int]] = []
    seen: dict[str, list[Strings]] = {}
    notes = []
    for place, name in enumerate(tidy(name) or "unnamed" for name in names):
        if name in seen and columns[place].equals(seen[name][0]):
            notes.append(f"Left out a second copy of {quoted(name)}.")
        else:
            seen.setdefault(name, []).append(columns[place])
            kept.append((name, place))
    numbers: Counter[str] = Counter()
    named = {}
    for name, place in kept:
        label = name
        while len(seen[name]) > 1 and label in seen:
            numbers[name] += 1
            label = f"{name}.{numbers[name]}"
        named[label] = place
    notes += [
        f"Several columns are named {quoted(name)}; they are numbered, as in {name}.{last}."
        for name, last in numbers.items()
    ]
    return named, notes


def _counts_rows(column: Strings) -> bool:
    """From 0 or 1 only, because a count from elsewhere may be of years or ages."""
    values = plain_numbers(column, [""])
    if values is None or len(values) < 3:
        return False
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _find_start(
    text: pa.Table, top: Kinds, numeric: Array, expected: Collection[str]
) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    counts = top.filled.sum(axis=1)
    occupied = counts[counts > 0]
    wide = np.flatnonzero(counts > np.median(occupied[len(occupied) // 2 :]) / 2).tolist()
    words, numbers = top.word[:, numeric].sum(axis=1), top.number[:, numeric].sum(axis=1)

    keys = {key for key in map(name_key, expected) if not re.fullmatch(r"[-+\d.,]*", key)}
    named: dict[int, int] = {}
    for row in wide:
        if numbers[row] > words[row] and any(named.values()):
            break  # the data have begun, and a header further down must not hide them
        if words[row] or row == wide[0] or not numeric.any():
            named[row] = len(keys & {name_key(cell or "") for cell in row_text(text, row)})
    if any(named.values()):
        return max(named, key=lambda row: (named[row], counts[row], words[row], row)), True

    first = wide[0]
    if not numeric.any() or _is_sequence(row_text(text, first), numeric, expected):
        return first, True
    first_data = next((row for row in wide if numbers[row] > words[row]), len(counts))
    if above := [row for row in wide if row < first_data and words[row]]:
        return max(above, key=counts.__getitem__), True
    if words[first]:
        raise InputError(
            f"Row {first + 1} mixes words and numbers above columns of numbers. Give "
            f"--header {first + 1} if it holds the column names, or --header 0 if it is data."
        )
    while first and numbers[first - 1] and not words[first - 1]:  # data with many gaps
        first -= 1
    return first, False


def _is_sequence(row: list[str | None], numeric: Array, expected: Collection[str]) -> bool:
    """Years, wavelengths or 0, 1, 2 as column names, one of which is asked for."""
    names = [cell or "" for cell, is_numeric in zip(row, numeric, strict=True) if is_numeric]
    values = plain_numbers(pa.array([name for name in names if name], pa.string()))
    if values is None or not set(expected).intersection(row):
        return False
    steps = np.diff(values)
    if not (steps.size and (steps > 0).all()):
        return False
    are_years = ((values > 1800) & (values < 2200) & (values % 1 == 0)).all()
    return bool(are_years or np.allclose(steps, steps[0]))


def _is_units_row(top: Kinds, numeric: Array, row: int) -> bool:
    if row + 1 >= len(top.word) or top.number[row].any():
        return False
    return top.word[row, numeric].sum() > top.word[row, ~numeric].any()


def _usual_width(body: pa.Table) -> int:
    return sum(column.null_count <= len(body) / 2 for column in body.columns)


def _aligned(
    names: list[str | None], body: pa.Table, rows: Array, separator: str | None
) -> list[str | None]:
    """The header, moved right if it lacks a cell for the row names, as in R's write.table."""
    width = sum(name is not None for name in names)
    if width == len(names) - 1 and filled(body.column(width)).mean() > 0.5:
        labels = body.column(0)
        numbers = plain_numbers(labels)
        rising = numbers is not None and (np.diff(numbers) > 0).all() and not (numbers % 1).any()
        # Between commas, the extra cell may as well come from an unquoted decimal comma.
        named = numbers is None and separator != "," and len(labels.unique()) == len(labels)
        if (rising or named) and width > 1 and not body.column(width).null_count:
            return ["", *names[:-1]]
    _refuse_overflow(body, rows, width)
    return names


def _refuse_overflow(body: pa.Table, rows: Array, width: int) -> None:
    for column in body.columns[width:]:
        if (extra := filled(column)).any():
            raise InputError(
                f"Row {rows[extra.argmax()]} has more than the table's {counted(width, 'cell')}. "
                "Put quotes around any cell that holds the separator, or give --separator or "
                "--header."
            )
