"""Which columns are predictors, and why the others are not."""

import re
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.tables.cells import Meaning, flags, matching
from workbench.tables.encoding import ColumnReader, Values
from workbench.tables.limits import MANY_LEVELS
from workbench.tables.numerals import MISSING_NUMBER

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|[a-z]{3,4}|[-+]\d\d:?(?:\d\d)?)?"
_DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})",
        r"(?:19|20)\d\d[-/](?:0\d|1[012])",
        rf"(?:[a-z]+, )?\d\d?(?:st|nd|rd|th|\.)?[- ]?{_MONTH}(?:[- ,]*\d{{2,4}})?",
        rf"(?:[a-z]+, )?{_MONTH}[- ]\d{{1,4}}(?:st|nd|rd|th)?(?:,? \d{{4}})?",
    ]
)
_DATE = rf"(?i)(?:{_DAY})(?:,?[ t]{_TIME})?|{_TIME}"
_DATE_NAME = re.compile(r"(?i:(^|[ _.])(date|datetime|timestamp)($|[ _.])|^(day|when)$)|[a-z]Date$")
_ID_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|uuid)$|^id[ _.]|^unnamed: \d+|^__index_level_\d+__$|^\.\.\.1$)|[a-z]I[Dd]$"
)
_COUNTER_NAME = re.compile(
    r"#|index|idx|key|no\.?|nr\.?|row[ _.]?(names?|number)?|obs|observation"
    r"|(case|record|sample|subject|patient|participant|serial|customer|order)[ _.]?(no\.?|number)?",
    re.IGNORECASE,
)
FEW_LEVELS = 20
_SAMPLE_ROWS = 1_000


class LeftOut(StrEnum):
    EMPTY = "empty"
    CONSTANT = "constant"
    IDENTIFIER = "identifiers"
    DATE = "dates or times"


def read_predictor(reader: ColumnReader, position: int) -> Values | LeftOut:
    """The column as numbers or as a factor, or the reason to leave it out."""
    name = reader.cells.names[position]
    meaning = reader.cells.meanings.get(position)
    if meaning in (Meaning.ROW_LABEL, Meaning.DATE):
        return LeftOut.DATE if meaning is Meaning.DATE else LeftOut.IDENTIFIER
    try:
        read = reader.numbers(position)
    except InputError:
        if _ID_NAME.search(name):  # such as 1041 beside 1041b
            return LeftOut.IDENTIFIER
        raise
    if read is not None:
        low, high = np.fmin.reduce(read.values), np.fmax.reduce(read.values)
        if not low < high:
            return LeftOut.EMPTY if np.isnan(low) else LeftOut.CONSTANT
        if meaning is Meaning.SECONDS:
            return read
        if _is_numeric_identifier(name, read.values):
            return LeftOut.IDENTIFIER
        return LeftOut.DATE if _is_numeric_date(name, low, high) else read

    text = pc.utf8_trim_whitespace(reader.cells.text(position))
    text = text.filter(~flags(pc.is_in(text, pa.array(MISSING_NUMBER))))
    if len(text) and matching(text[:_SAMPLE_ROWS], _DATE).mean() > 0.8:
        return LeftOut.DATE
    # Merging spellings takes a step in Python for each, which a million names need not wait for.
    if pc.count_distinct(text).as_py() > max(MANY_LEVELS, len(text) / 2):
        return LeftOut.IDENTIFIER
    read = reader.factor(position)
    levels, rows = len(read.column.levels), np.count_nonzero(~np.isnan(read.values))
    if levels < 2:
        return LeftOut.CONSTANT if levels else LeftOut.EMPTY
    if levels == rows > 2 or (levels > FEW_LEVELS and (levels > rows / 2 or _ID_NAME.search(name))):
        return LeftOut.IDENTIFIER
    return read


def _is_numeric_identifier(name: str, values: Array) -> bool:
    """Only the name can tell a row number from a predictor such as a year or a dose."""
    is_id = _ID_NAME.search(name)
    if not (is_id or _COUNTER_NAME.fullmatch(name)):
        return False
    values = values[~np.isnan(values)]
    distinct = np.unique(values).size
    return not (values % 1).any() and (distinct > 2 if is_id else distinct == values.size)


def _is_numeric_date(name: str, low: float, high: float) -> bool:
    """Spreadsheet day numbers, 20240131 or seconds since 1970, under a name that says so."""
    return bool((low > 1e7 or 1e4 < low <= high < 8e4) and _DATE_NAME.search(name))
