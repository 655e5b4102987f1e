"""CSV, TSV and their relatives as a grid of text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from problems.errors import InputError
from workbench.tables.cells import Format, Sheet, flattened, from_rows, matching
from workbench.tables.limits import MAX_BYTES, require_shape

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Commas come last because they also occur inside numbers and text, so they lose a tie.
_SEPARATORS = "\t;|,"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Two numbers with only spaces between them, unless they could be one number, such as 12 500.
_SPACED_NUMBERS = re.compile(rf"(?<!\S)(?![-+]?\d{{1,3}} \d{{3}}\b){_NUMBER} +{_NUMBER}(?!\S)")
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 500_000
_LEAST_BLOCK_BYTES = 2**20
_LEAST_BLOCK_ROWS = 200


def read_delimited(content: bytes, form: Format) -> Sheet:
    # A table of numbers is not prose, so the library's score for untidy text must not decide.
    readings = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100.0)
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if decoded is None or b"\0" in content[:2]:
        raise InputError(
            "The file is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark, nor "
            "xlsx or Parquet. Save it as CSV UTF-8."
        )
    text = str(decoded)
    try:
        sample = list(_sample(text, skip=max((form.header or 0) - 1, 0)))
        separator = _named(form.separator) if form.separator else _likeliest_separator(sample)
        if separator == " ":  # columns aligned with runs of spaces and tabs
            text = re.sub(r"(?m)^ +| +(?= |\r|$)", "", text.replace("\t", " "))
        width, _ = _commonest_width([line.strip(" \r\n") for line in sample], separator)
        require_shape(1, width)
        is_unchanged = decoded.encoding == "utf_8" and not decoded.bom and separator != " "
        utf8 = content if is_unchanged else text.encode()
        grid = _parse(utf8, separator, width, max(map(len, sample), default=0))
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"The file cannot be split into cells ({error}). Look for a quote that is never "
            "closed, or give --separator."
        ) from None
    if '"' in text and _line_count(text) > len(grid):
        _refuse_swallowed_rows(grid, separator, width)
    return Sheet(grid, separator)


def _named(separator: str) -> str:
    character = _SEPARATOR_NAMES.get(separator.lower(), separator)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise InputError(
            f"--separator must be one character, 'tab' or 'space', but it is {separator!r}."
        )
    return character


def _sample(text: str, skip: int) -> Iterator[str]:
    """The first lines, but only a few of a very wide table."""
    lines = re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text)
    for count, line in enumerate(islice(lines, skip, skip + _SAMPLE_LINES)):
        if line.group().strip():
            yield line.group()
        if count >= 5 and line.end() > _SAMPLE_CHARACTERS:
            return


def _commonest_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The usual number of cells in rows that have several, and how many rows have it."""
    unquoted = _QUOTED.sub("x", "\n".join(line.rstrip("\r\n") for line in lines))
    pattern = re.compile(r"(?<=\S)[ \t]+(?=\S)" if separator == " " else re.escape(separator))
    widths = Counter(len(pattern.findall(line)) + 1 for line in unquoted.split("\n"))
    del widths[1]
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _likeliest_separator(sample: list[str]) -> str:
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
        return _named(declared[1])
    lines = [line.strip(" \r\n") for line in sample if not line.startswith("# ")]
    rows = {separator: _commonest_width(lines, separator)[1] for separator in _SEPARATORS}
    best = max(rows, key=rows.__getitem__)
    if best == "\t" and _mixes_spaces_and_tabs(lines):
        return " "
    spaced = _commonest_width(lines, " ")[1]
    return " " if rows[best] < 2 and spaced >= max(2, len(lines) - 1) else best


def _mixes_spaces_and_tabs(lines: list[str]) -> bool:
    """Whether tabs alone leave several numbers in a cell, and both give rows of one width."""
    tabbed = [_QUOTED.sub("x", line) for line in lines if "\t" in line]
    crowded = sum(bool(_SPACED_NUMBERS.search(line)) for line in tabbed)
    return 2 * crowded > len(tabbed) == _commonest_width(tabbed, " ")[1]


def _parse(utf8: bytes, separator: str, width: int, row_length: int) -> pa.Table:
    """Arrow reads the rows of the usual width; the others are padded and put back in place."""
    irregular: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        irregular[row.number - 1] = row.text
        return "skip"

    names = [str(j) for j in range(width)]
    block = min(max(_LEAST_BLOCK_BYTES, _LEAST_BLOCK_ROWS * row_length), MAX_BYTES)
    grid = pyarrow.csv.read_csv(
        pa.py_buffer(utf8 or b"\n"),
        # Rows have numbers only when they are read in order.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in utf8,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    if not irregular:
        return grid
    rows = [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        for line in irregular.values()
    ]
    widest, count = max(map(len, rows)), len(grid) + len(rows)
    require_shape(count, widest)
    places = np.array(list(irregular))
    places = np.concatenate([np.delete(np.arange(count), places), places])
    both = pa.concat_tables([grid, from_rows(rows, widest)], promote_options="default")
    return both.take(np.argsort(places))


def _line_count(text: str) -> int:
    return text.count("\n" if "\n" in text else "\r") + (not text.endswith(("\n", "\r")))


def _refuse_swallowed_rows(grid: pa.Table, separator: str, width: int) -> None:
    """A stray quote turns the following rows into one cell, which no parser reports."""
    mark = f"\\x{ord(separator):02x}"
    whole_row = rf"(?s).*[\r\n](?:[^\r\n{mark}]*{mark}){{{min(max(width - 1, 1), 50)}}}.*"
    number = rf"(?s).*[\r\n{mark}] *-?[\d.,]*\d *(?:[\r\n{mark}].*)?"  # prose has no such cell
    cells = flattened(grid)
    swallowed = np.flatnonzero(matching(cells, whole_row) & matching(cells, number))
    if swallowed.size:
        raise InputError(
            f"A quote in row {(swallowed % len(grid)).min() + 1} is not closed, so the rows "
            "after it run into one cell. Close or remove the quote."
        )
