"""Columns of text read as numbers, exactly, or refused with the cell that is in the way."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from problems.data.inputs import Array
from workbench.tables.cells import CellError, Cells, Meaning, Strings, flags, flattened, matching

MISSING_TEXT = (
    *("", "NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"),
    *("?", "."),
)
MISSING_NUMBER = (*MISSING_TEXT, "na", "NAN", "-", "--", "\u2013", "\u2014")

_GAP = r"[\pZ'\x{2019}]"  # between thousands, in French and Swiss style
_SIGN = r"[-+\x{2212}\x{2013}]"
# Not any three capitals, or a code such as INV 1041 would be an amount.
_CURRENCY_WORD = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|(?:Rs|kr)\.?"
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|(?:{_CURRENCY_WORD})\pZ"
SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"
# A limit of detection, or a decimal with a footnote's mark or in a spreadsheet's quotes.
_QUALIFIED = r"[<>≤≥~]=? ?-?[\d.,]+|[^\pL\d]*\d+[.,]\d+[^\pL\d]*"
NUMBER_WITH_UNIT = (
    rf"(?P<open>\(?)(?P<sign>{_SIGN}?)(?P<currency>(?:{_CURRENCY})?)\pZ?"
    rf"(?P<inner_sign>{_SIGN}?)(?P<digits>[.,]?\d(?:[\d.,]|{_GAP}\d)*(?:[eE][-+]?\d+)?)"
    r"\pZ?(?P<unit>(?:[%\p{Sc}]|[\pL°][\pL°/²³]{0,7}(?:/c?m\^?[23])?)?)(?P<close>[-)]?)"
)
_BARE, _ORDINAL = r".?.?[%\p{Sc}]|", "(?i)st|nd|rd|th"  # what may stand in the place of a unit
_OTHER_MARK = {".": ",", ",": "."}
_SAMPLE_CELLS = 100_000
_FIRST_CELLS = 100
_MANY_VALUES = 20


def _grammar(mark: str) -> str:
    """Unsigned numbers whose decimal mark is `mark`, with or without groups of thousands."""
    group = f"(?:[{_OTHER_MARK[mark]}]|{_GAP})"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def _blanked(text: Strings, missing: Collection[str]) -> Strings:
    text = pc.utf8_trim(pc.utf8_trim_whitespace(text), '"\0\u200b\ufeff')
    return pc.if_else(pc.is_in(text, pa.array(missing, pa.string())), None, text)


def plain_numbers(column: Strings, missing: Collection[str] = ()) -> Array | None:
    """The column if it holds only numbers as programs write them, with NaN for `missing`."""
    try:
        if len(column) > 10 * _FIRST_CELLS:  # a cast that fails still goes through every cell
            column[:_FIRST_CELLS].cast(pa.float64(), safe=False)
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        # The first cells show most columns of text for what they are, at no cost.
        if missing and plain_numbers(_blanked(column[:_FIRST_CELLS], missing)) is not None:
            return plain_numbers(_blanked(column, missing))
        return None


def commas_as_points(column: Strings) -> Strings:
    """A chunk's bytes are replaced at once, in a fraction of Arrow's time cell by cell."""
    chunks = []
    for chunk in column.chunks:
        validity, ends, text = chunk.buffers()
        buffers = [validity, ends, pa.py_buffer(bytes(text or b"").replace(b",", b"."))]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, pa.string())


def _has_point(column: Strings) -> bool:
    # Joining the chunks leaves out the bytes of rows that were sliced away, such as the header.
    return b"." in bytes(pa.concat_arrays(column.chunks).buffers()[2] or b"")


def _parts(text: Strings) -> dict[str, Strings]:
    """Each cell's sign, digits and unit, which are null unless it is such a number."""
    parts = pc.extract_regex(text, f"^{NUMBER_WITH_UNIT}$")
    fields = {field.name: pc.struct_field(parts, field.name) for field in parts.type}
    sign = pc.binary_join_element_wise(
        *(fields[f] for f in ("open", "sign", "inner_sign", "close")), ""
    )
    currency = pc.utf8_trim_whitespace(fields["currency"])
    unit = pc.binary_join_element_wise(currency, fields["unit"], "")
    return {"sign": sign, "digits": fields["digits"], "unit": unit, "close": fields["close"]}


def _commonest(text: Strings) -> str:
    counts = pc.value_counts(text.drop_null())
    return counts.field(0)[int(np.argmax(counts.field(1)))].as_py() if len(counts) else ""


@dataclass(frozen=True)
class Numbers:
    values: Array  # NaN where a cell is missing
    unit: str = ""  # written beside every number, such as $ or kg


class NumberReader:
    """Reads a table's columns, letting one column settle the decimal mark of another."""

    def __init__(self, cells: Cells, decimal: str | None, missing: Collection[str]) -> None:
        self.cells, self.decimal, self.missing = cells, decimal, missing
        codes = (plain_numbers(pa.array([text.replace(",", ".")])) for text in missing if text)
        self._missing_codes = [c[0] for c in codes if c is not None and not np.isnan(c[0])]

    @cached_property
    def _table_marks(self) -> set[str]:
        """The decimal marks that the first rows prove to be in use."""
        if self.decimal:
            return {self.decimal}
        data = self.cells.data
        text = data.select([j for j, kind in enumerate(data.schema.types) if kind == pa.string()])
        sample = flattened(text.slice(0, max(5, _SAMPLE_CELLS // max(data.num_columns, 1))))
        digits = pc.utf8_trim(sample, "-+()%$€£ ")
        point, comma = (matching(digits, _grammar(mark)) for mark in ".,")
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}

    @cached_property
    def _trusts_points(self) -> bool:
        return self._table_marks == {"."} or (
            not self._table_marks and self.cells.separator in (",", " ", None)
        )

    def read(self, column: int, *, required: bool = False) -> Numbers | None:
        """None for a column of text, unless numbers are `required`."""
        values = self._quickly(self.cells.data.column(column))
        unit = "s" if self.cells.meanings.get(column) is Meaning.SECONDS else ""
        numbers = Numbers(values, unit) if values is not None else self._carefully(column, required)
        if numbers is None:
            return None
        if self._missing_codes:  # such as -999
            coded = np.isin(numbers.values, self._missing_codes)
            numbers = Numbers(np.where(coded, np.nan, numbers.values), numbers.unit)
        if (infinite := np.isinf(numbers.values)).any():
            raise self._stray(infinite, column, "is not a finite number")
        return numbers

    def _quickly(self, column: Strings) -> Array | None:
        if self._trusts_points or column.type != pa.string():
            return plain_numbers(column, self.missing)
        if _has_point(column):
            return None
        if self._table_marks == {","}:
            column = commas_as_points(column)
        return plain_numbers(column, self.missing)

    def _carefully(self, column: int, required: bool) -> Numbers | None:
        text = _blanked(self.cells.text(column), self.missing)
        present = flags(text.is_valid())
        truth = pc.index_in(pc.utf8_lower(text), pa.array(["false", "true"]))
        if truth.null_count == text.null_count:
            return Numbers(truth.cast(pa.float64()).to_numpy())
        if not (required or _is_mostly_numbers(text)):
            return None

        parts = _parts(text)
        unit = _commonest(parts["unit"])
        valid = {mark: matching(parts["digits"], _grammar(mark)) for mark in ".,"}
        well_formed = (valid["."] | valid[","]) & matching(parts["sign"], rf"{_SIGN}?|\(\)")
        # Accounts write 12.50- for a negative amount, but 2- may be a grade and 12,- a price.
        well_formed &= ~matching(parts["close"], "-") | matching(parts["digits"], r".*[.,]\d+")
        if (stray := present & ~(well_formed & flags(pc.equal(parts["unit"], unit)))).any():
            fault = f"is not a number in {unit} like the others" if unit else "is not a number"
            raise self._stray(stray, column, fault)

        mark = self.decimal or self._column_mark(column, parts["digits"], valid)
        if (stray := present & ~valid[mark]).any():
            raise self._stray(stray, column, f"is not a number with {mark!r} as decimal mark")
        digits = pc.replace_substring_regex(parts["digits"], f"[{_OTHER_MARK[mark]}]|{_GAP}", "")
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        return Numbers(np.where(matching(parts["sign"], r"\+?"), values, -values), unit)

    def _column_mark(self, column: int, digits: Strings, valid: dict[str, Array]) -> str:
        """The decimal mark, provided that it leaves no doubt about a cell such as 1,234."""
        proofs = {mark: valid[mark] > valid[_OTHER_MARK[mark]] for mark in ".,"}
        doubtful = valid["."] & valid[","] & matching(digits, ".*[.,].*")
        if proofs["."].any() or proofs[","].any() or not doubtful.any():
            mark = max(proofs, key=lambda mark: proofs[mark].sum())
            grouped = matching(digits, f".*[{_OTHER_MARK[mark]}].*")
            # Among 1.5 and 2.25, a lone 1,234 may be a slip of the finger.
            doubtful &= grouped & ~(grouped & proofs[mark]).any()
        elif len(self._table_marks) == 1 or self._trusts_points:
            mark = next(iter(self._table_marks), ".")
            grouped = matching(digits, f".*[{_OTHER_MARK[mark]}].*")
            has_decimals = (doubtful & ~grouped).any()
            doubtful &= grouped & (has_decimals or not self._table_marks)
        else:
            mark = "."
        if doubtful.any():
            raise CellError(
                f"{self.cells.describe(doubtful, column)}, which may have three decimals "
                "or a separator between thousands.",
                "Say which mark is the decimal one with --decimal . or --decimal ,",
            )
        return mark

    def _stray(self, where: Array, column: int, fault: str) -> CellError:
        return CellError(
            f"{self.cells.describe(where, column)}, which {fault}.",
            "Correct the cell, or give its text to --missing. A predictor that is not numeric "
            "takes --factor.",
        )


def has_numbers(values: Collection[str]) -> bool:
    """Whether any of these is a number or a failed formula, or half are measures such as 5 mg."""
    text = pa.array(values, pa.string())
    units = _parts(text)["unit"]
    measured = flags(units.is_valid()) & ~matching(units, _ORDINAL)
    is_number = matching(units, _BARE) | matching(text, SPREADSHEET_ERROR)
    return bool(is_number.any() or 2 * measured.sum() >= len(text))


def _is_mostly_numbers(text: Strings) -> bool:
    """Whether a column is numbers with some stray cells, rather than levels such as 4WD or 2nd."""
    counts = pc.value_counts(text.drop_null()[:_SAMPLE_CELLS])
    if not matching(counts.field(0), r"(?s).*\d.*").any():  # which spares the costly patterns
        return False
    # A failed formula is no level, however often it failed.
    if (failed := matching(counts.field(0), SPREADSHEET_ERROR)).all():
        return False
    counts = counts.filter(~failed)
    values, cells = counts.field(0), counts.field(1).to_numpy()
    parts = _parts(values)
    well_formed = matching(parts["digits"], f"{_grammar('.')}|{_grammar(',')}")
    bare = well_formed & matching(parts["unit"], _BARE)
    if cells[bare].sum() >= cells[~bare].sum() or bare.sum() > (~bare).sum():
        return True
    measured = well_formed & ~matching(parts["unit"], _ORDINAL)
    alike = bare | measured & flags(pc.equal(parts["unit"], _commonest(parts["unit"])))
    measured |= matching(values, _QUALIFIED)
    return bool(
        (alike.sum() >= 3 and alike.mean() > 0.5)
        or (measured.sum() > _MANY_VALUES and measured.mean() > 0.9)
    )
