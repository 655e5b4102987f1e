"""Telling rows of data from the empty rows, remarks and totals among them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from problems.data.inputs import Array
from problems.errors import listed
from workbench.display import counted
from workbench.tables.cells import Strings, flags, flattened, matching
from workbench.tables.names import tidy
from workbench.tables.numerals import (
    MISSING_NUMBER,
    NUMBER_WITH_UNIT,
    SPREADSHEET_ERROR,
    commas_as_points,
    plain_numbers,
)

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg):?", re.IGNORECASE)
# Whatever stands where a number was meant, #DIV/0! and 12 kg included.
_NUMBER_LIKE = rf"{NUMBER_WITH_UNIT}|{SPREADSHEET_ERROR}"


@dataclass(frozen=True)
class Kinds:
    """What each cell of a few rows looks like, as matrices of booleans."""

    filled: Array
    number: Array
    word: Array  # neither a number nor a sign for a missing one

    @classmethod
    def of(cls, text: pa.Table) -> Self:
        cells = flattened(text)
        has_text, number = filled(cells), matching(cells, _NUMBER_LIKE)
        word = has_text & ~number & ~flags(pc.is_in(cells, pa.array(MISSING_NUMBER)))
        return cls(*(kind.reshape(text.shape[::-1]).T for kind in (has_text, number, word)))


def filled(column: Strings) -> Array:
    return flags(pc.not_equal(pc.utf8_trim_whitespace(column), ""))


def row_text(text: pa.Table, row: int) -> list[str | None]:
    cells = [cell and tidy(cell) for cell in flattened(text.slice(row, 1)).to_pylist()]
    return [cells[0] and cells[0].removeprefix("# "), *cells[1:]]  # as numpy.savetxt writes it


def data_rows(body: pa.Table, first: int, numeric: Array) -> tuple[pa.Table, Array, list[str]]:
    """The rows of data, their numbers counted from `first`, and notes on the others."""
    rows, notes = np.arange(len(body)) + first, []
    empty, remark = _empty_rows_and_remarks(body, numeric)
    if remark.any():
        numbers = listed(map(str, rows[remark]))
        notes.append(f"Skipped {counted(remark.sum(), 'row')} with only a remark: {numbers}.")
    if not (kept := ~(empty | remark)).all():
        body, rows = body.filter(kept), rows[kept]
    while len(body) > 1 and _ends_in_summary(body, numeric):
        notes.append(f"Skipped row {rows[-1]}, which sums up the rows above it.")
        body, rows = body.slice(0, len(body) - 1), rows[:-1]
    return body, rows, notes


def _empty_rows_and_remarks(body: pa.Table, numeric: Array) -> tuple[Array, Array]:
    """A remark is alone in its row: a comment anywhere, or a footnote below the data."""
    second, last = min(1, body.num_columns - 1), body.num_columns - 1
    probes = {second, max(last // 2, second), last}  # these rule out nearly every row
    sparse = np.flatnonzero(~np.any([filled(body.column(j)) for j in probes], axis=0))
    empty, remark = np.zeros((2, len(body)), dtype=bool)
    if sparse.size:
        candidates = body.take(sparse)
        kinds, text = Kinds.of(candidates), candidates.column(0)
        empty[sparse] = ~kinds.filled.any(axis=1)
        alone = kinds.word[:, 0] & (kinds.filled.sum(axis=1) == 1)
        remark[sparse] = alone & (numeric[0] | flags(candidates.column(second).is_null()))
        last_data = np.flatnonzero(~(empty | remark)).max(initial=-1)
        remark[sparse] &= (sparse > last_data) | matching(text, "#.*")
    return empty, remark


def _ends_in_summary(body: pa.Table, numeric: Array) -> bool:
    """Whether the last row holds the totals or the means of the rest."""
    last = row_text(body, len(body) - 1)
    place, label = next(((j, cell) for j, cell in enumerate(last) if cell), (0, ""))
    columns = _numbers(body, numeric & [bool(cell) for cell in last])
    if _TOTAL.fullmatch(label):
        labels = body.column(place)
        is_only_one = flags(pc.equal(labels, labels[-1])).sum() == 1
        # A firm or a level may be called Total too, but its row is full and looks like the others.
        outside = [abs(value) > np.abs(above).max(initial=0) for above, value in columns]
        return is_only_one and (numeric[place] or not all(last) or not outside or any(outside))
    summarise, tolerance = (np.mean, 1e-2) if _MEAN.fullmatch(label) else (np.sum, 1e-6)
    agreeing = 0
    for above, value in columns:
        # With few terms, as in a designed experiment, a row can equal the sum by chance.
        if np.count_nonzero(above) >= 5:
            if not value or not np.isclose(value, summarise(above), tolerance, 0):
                return False
            agreeing += 1
    return agreeing >= 2


def _numbers(body: pa.Table, chosen: Array) -> Iterator[tuple[Array, float]]:
    """For the chosen columns that are easily read, the numbers above the last row and in it."""
    for j in np.flatnonzero(chosen).tolist():
        values = plain_numbers(commas_as_points(body.column(j)), MISSING_NUMBER)
        if values is not None:
            yield values[:-1][np.isfinite(values[:-1])], values[-1]
