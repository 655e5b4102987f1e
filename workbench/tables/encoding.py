"""How a table's columns became numbers, so that new rows can be read the same way."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from problems.data.inputs import Array
from problems.errors import InputError
from workbench.tables.cells import Cells, Meaning
from workbench.tables.names import level_key, tidy, value_key
from workbench.tables.numerals import MISSING_NUMBER, MISSING_TEXT, NumberReader

ROLES = ("event", "weights", "offset", "exposure")  # that a column can have beside the targets


@dataclass(frozen=True)
class Column:
    """A column of numbers or, if it has `levels`, a factor whose first level is the reference."""

    name: str
    levels: tuple[str, ...] = ()
    unit: str = ""

    @property
    def features(self) -> list[str]:
        """The names of its columns in the design matrix."""
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.levels else [self.name]

    def codes_of(self, levels: Collection[str]) -> list[float]:
        """Where these are among its levels, by spelling or else by value, and NaN if nowhere."""
        code: dict[str, float] = {level: k for k, level in enumerate(self.levels)}
        for key in (level_key, value_key):
            if not (others := [level for level in levels if level not in code]):
                break
            known: dict[object, float] = {}
            for k, each in enumerate(map(key, self.levels)):
                known[each] = np.nan if each in known else k  # 1.1 may be either 1.10 or 01.1
            code |= {level: known[key(level)] for level in others if key(level) in known}
        return [code.get(level, np.nan) for level in levels]


@dataclass(frozen=True)
class Encoding:
    predictors: tuple[Column, ...]
    targets: tuple[Column, ...] = ()  # the levels of a target are its classes
    event: Column | None = None
    weights: Column | None = None
    offset: Column | None = None
    exposure: Column | None = None
    identifiers: tuple[str, ...] = ()  # names of the columns that label rows
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    parquet_types: bool = True  # if false, periods and durations are their stored counts

    @property
    def roles(self) -> list[tuple[str, Column]]:
        """The columns that are not predictors, each after its role."""
        others = ((role, getattr(self, role)) for role in ROLES)
        return [("target", column) for column in self.targets] + [o for o in others if o[1]]

    @property
    def columns(self) -> list[Column]:
        return [*(column for _, column in self.roles), *self.predictors]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].levels if self.targets else ()

    @property
    def features(self) -> list[str]:
        return [feature for column in self.predictors for feature in column.features]

    @property
    def groups(self) -> tuple[str, ...]:
        """For each feature, the name of the column that it comes from."""
        return tuple(column.name for column in self.predictors for _ in column.features)

    def offset_from(self, values: Mapping[Column, Array]) -> Array | None:
        parts = [values[self.offset]] if self.offset else []
        parts += [np.log(values[self.exposure])] if self.exposure else []
        return np.sum(parts, axis=0) if parts else None


@dataclass(frozen=True)
class Values:
    """A column as read: numbers or positions in its levels, and NaN where a cell is missing."""

    column: Column
    values: Array

    def column_in(self, rows: Array) -> Column:
        """The column with only the levels that these complete rows have."""
        if not self.column.levels:
            return self.column
        present = np.flatnonzero(np.bincount(self.values[rows].astype(int)))
        return Column(self.column.name, tuple(self.column.levels[code] for code in present))

    def recoded(self, column: Column) -> Array:
        """The values in the levels of `column`, and NaN for a level that it lacks."""
        if not column.levels:
            return self.values
        codes = np.array([*column.codes_of(self.column.levels), np.nan])
        return codes[np.nan_to_num(self.values, nan=-1).astype(int)]


class ColumnReader:
    """Reads the columns of one table as numbers or as factors."""

    def __init__(
        self,
        cells: Cells,
        decimal: str | None,
        missing: Collection[str],
        not_missing: Collection[str],
    ) -> None:
        self.cells = cells
        self._missing = {"", *missing}
        self._usual_signs = set(MISSING_TEXT).difference(not_missing)
        # A sign may be a level among words, but among numbers it can only be a gap.
        self._numbers = NumberReader(cells, decimal, sorted({*missing, *MISSING_NUMBER}))

    def numbers(self, position: int, *, required: bool = False) -> Values | None:
        """None for text, categories and dates, unless numbers are `required`."""
        self.cells.require_calculated(position)
        if not required and self.cells.meanings.get(position) in (Meaning.CATEGORY, Meaning.DATE):
            return None
        numbers = self._numbers.read(position, required=required)
        if numbers is None:
            return None
        return Values(Column(self.cells.names[position], unit=numbers.unit), numbers.values)

    def required_numbers(self, position: int) -> Values:
        values = self.numbers(position, required=True)
        assert values is not None
        return values

    def factor(self, position: int, known: Collection[str] = ()) -> Values:
        """Levels in alphabetical order, each in its commonest spelling.

        A `known` level is one even if it is a usual sign for a missing cell.
        """
        self.cells.require_calculated(position)
        missing = self._missing | self._usual_signs.difference(known)
        encoded = pc.dictionary_encode(self.cells.data.column(position), "encode").combine_chunks()
        indices = encoded.indices.to_numpy()
        texts = [tidy(text or "") for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        keys = [None if text in missing else level_key(text) for text in texts]
        counts: Counter[tuple[str, str]] = Counter()
        for key, text, count in zip(keys, texts, np.bincount(indices), strict=True):
            if key is not None:
                counts[key, text] += count
        spelling = dict(sorted(counts, key=lambda pair: (counts[pair], pair)))
        code: dict[str | None, int] = {key: k for k, key in enumerate(sorted(spelling))}
        levels = tuple(spelling[key] for key in sorted(spelling))
        codes = np.array([code.get(key, np.nan) for key in keys], dtype=float)
        return Values(Column(self.cells.names[position], levels), codes[indices])

    def like(self, column: Column) -> Values:
        """The column of that name, as the same kind. A factor still has its own levels."""
        position = self.cells.index.position(column.name, "for the fit")
        if column.levels:
            return self.factor(position, column.levels)
        read = self.required_numbers(position)
        unit, present = read.column.unit, ~np.isnan(read.values)
        # A bare number is taken to be in the fit's unit, but 0.5 could be 0.5% or 50%.
        if unit != column.unit and (unit or column.unit == "%") and present.any():
            raise InputError(
                f"{self.cells.describe(present, position)}, but the fit was made with "
                f"{f'numbers in {column.unit}' if column.unit else 'bare numbers'} there. "
                "Write the column in the same way."
            )
        return Values(column, read.values)
