"""Another tool's coefficients, read from a file and matched to a table's columns."""

import json
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, FiniteFloat, TypeAdapter, ValidationError

from problems.data.inputs import Array
from problems.errors import InputError, listed
from workbench.tables.cells import UNCALCULATED, Format, uncalculated_formula
from workbench.tables.names import NameIndex, quoted, tidy
from workbench.tables.numerals import plain_numbers
from workbench.tables.sources import read_bytes, read_grid

_INTERCEPT_NAMES = ("intercept", "const", "constant", "cons")
_Numbers = list[FiniteFloat] | dict[str, FiniteFloat]


class _Answer(BaseModel):
    model_config = ConfigDict(extra="ignore")

    coef: _Numbers
    intercept: FiniteFloat | None = None


def read_coefficients(path: str, features: Sequence[str]) -> tuple[Array, float | None]:
    """The coefficients in the order of `features`, and the intercept if the file has one."""
    content = read_bytes(path)
    text = content.decode(json.detect_encoding(content), errors="replace")
    answer = _from_json(text, path) if re.match(r"\s*[\[{]", text) else None
    numbers = _from_table(content, path, features) if answer is None else answer.coef
    intercept = None if answer is None else answer.intercept
    if isinstance(numbers, list):
        if len(numbers) != len(features):
            raise InputError(
                f"{path} has {len(numbers)} numbers, but the table has {len(features)} predictors: "
                f"{listed(map(quoted, features))}. Put a name before each, and give an intercept "
                "the name (Intercept) or pass it with --intercept."
            )
        return np.array(numbers), intercept

    known = NameIndex(features, key=_key)
    coef: dict[str, float] = {}
    for name, number in numbers.items():
        matches = known.matches(name)
        if name == "(Intercept)" or (not matches and _key(name) in _INTERCEPT_NAMES):
            intercept = number
        elif len(matches) == 1 and matches[0] not in coef:
            coef[matches[0]] = number
        elif number:
            raise InputError(
                f"{quoted(name)} in {path} does not pick out one of the predictors, which are "
                f"{listed(map(quoted, features), 25)}. Rename it, or use --keep or --factor. "
                "A factor must have the same reference level in both tools."
            )
    return np.array([coef.get(feature, 0.0) for feature in features]), intercept


def _key(name: str) -> str:
    """Equal for League=N and for R's LeagueN, pandas' League_N and patsy's League[T.N]."""
    return re.sub(r"\[t\.|[\W_]", "", name.casefold())


def _from_json(text: str, path: str) -> _Answer:
    try:
        parsed: _Answer | _Numbers = TypeAdapter(_Answer | _Numbers).validate_json(
            text, strict=True
        )
    except ValidationError:
        raise InputError(
            f'{path} is not JSON of the form {{"coef": {{"age": 0.5}}, "intercept": 2}}, an object '
            "of names and finite numbers, or a list of them."
        ) from None
    return parsed if isinstance(parsed, _Answer) else _Answer(coef=parsed)


def _from_table(content: bytes, path: str, features: Sequence[str]) -> _Numbers:
    """Numbers alone, or names beside or above them. A header over the names is passed over."""
    grid = read_grid(content, Format()).text
    rows = [[tidy(cell or "") for cell in row.values()] for row in grid.to_pylist()]
    rows = [row for row in rows if any(row)]
    if any(UNCALCULATED in row for row in rows):
        raise uncalculated_formula(path)
    if len(rows) == 1 or (len(rows) == 2 and all(_number(cell) is not None for cell in rows[1])):
        rows = [list(column) for column in zip(*rows, strict=True)] if len(rows[0]) > 1 else rows
    if rows and (not rows[0][0] or _number(rows[0][-1]) is None):
        del rows[0]
    if rows and len(rows[0]) > 1 and _are_row_numbers([row[0] for row in rows], features):
        rows = [row[1:] for row in rows]
    if not rows or len(rows[0]) > 2:
        raise InputError(f"{path} must have a row for each coefficient: its name, then its value.")
    numbers = []
    for row in rows:
        if (number := _number(row[-1])) is None:
            raise InputError(f"{quoted(row[-1])} in {path} is not a finite number.")
        numbers.append(number)
    if len(rows[0]) == 1:
        return numbers
    if len(named := dict(zip((row[0] for row in rows), numbers, strict=True))) < len(rows):
        raise InputError(f"{path} has two coefficients of one name. Keep one of each.")
    return named


def _are_row_numbers(labels: list[str], features: Sequence[str]) -> bool:
    """As pandas and R write them beside a data frame."""
    counts = [[str(first + k) for k in range(len(labels))] for first in (0, 1)]
    return labels in counts and set(labels).isdisjoint(features)


def _number(cell: str) -> float | None:
    values = plain_numbers(pa.array([cell.replace(",", ".")]))
    return None if values is None or not np.isfinite(values[0]) else float(values[0])
