"""The arguments that declared an estimator, in a form that JSON holds."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.estimator import Estimator

ByName = dict[str, float]  # a column that is not named has the argument's default


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)


class SavedSystem(Strict):
    """Linear constraints."""

    rows: list[ByName]
    sides: list[float]


class Arguments(Strict):
    """Those that have an entry for each column, under the estimators' keywords."""

    penalty_factors: dict[str, NonNegativeFloat | Literal["inf"]] | None = None
    lower: ByName | None = None
    upper: ByName | None = None
    equalities: SavedSystem | None = None
    inequalities: SavedSystem | None = None
    groups: dict[str, int] | None = None
    D: list[ByName] | None = None

    @classmethod
    def of(cls, problem: Estimator, names: Sequence[str], groups: Array) -> Self:
        """`groups` are the codes of the table's own, which need not be stored."""
        # With a matrix of coefficients, each column of it has the arguments of the first.
        d, limits = problem.d, problem.constraints
        factors = np.where(problem.excluded, np.inf, problem.penalty_factors[:d])
        found: dict[str, Any] = {
            "penalty_factors": _by_name(factors, names, 1.0),
            "lower": _by_name(limits.lower[:d], names, -np.inf),
            "upper": _by_name(limits.upper[:d], names, np.inf),
        }
        if limits.matrix is not None:
            first = np.arange(len(limits.floor) // (len(problem.loss.outputs) or 1))
            is_equal = limits.floor[first] == limits.ceiling[first]
            for name, rows in (("equalities", first[is_equal]), ("inequalities", first[~is_equal])):
                sides = limits.ceiling[rows].tolist()
                system = SavedSystem(rows=_rows(limits.matrix[rows], names), sides=sides)
                found[name] = system if sides else None
        for name, value in own_arguments(problem).items():
            if sparse.issparse(value):
                found[name] = _rows(value, names)
            elif np.ndim(value) and not np.array_equal(value, groups):
                found[name] = dict(zip(names, value.tolist(), strict=True))
        return cls(**found)

    def columns(self) -> set[str]:
        systems = filter(None, (self.equalities, self.inequalities))
        rows = [row for system in systems for row in system.rows] + (self.D or [])
        vectors = (self.penalty_factors, self.lower, self.upper, self.groups)
        return {name for by_name in (*rows, *vectors) for name in by_name or ()}

    def keywords(self, names: Sequence[str]) -> dict[str, Any]:
        given = {name: value for name, value in self if value is not None}
        for name, value in given.items():
            if isinstance(value, SavedSystem):
                given[name] = _matrix(value.rows, names), value.sides
            elif isinstance(value, list):
                given[name] = _matrix(value, names)
            else:
                given[name] = {column: float(each) for column, each in value.items()}
        return given


def own_arguments(problem: Estimator) -> dict[str, Any]:
    """What an estimator of the library takes beside the usual, and keeps under the same names."""
    usual = {*signature(Estimator).parameters, "options", problem.tuning_name}
    names = (name for name in signature(type(problem)).parameters if name not in usual)
    return {name: getattr(problem, name) for name in names}


def _by_name(values: Array, names: Sequence[str], default: float) -> dict[str, Any] | None:
    given = np.flatnonzero(values != default).tolist()
    return {names[j]: "inf" if values[j] == np.inf else float(values[j]) for j in given} or None


def _rows(matrix: Matrix, names: Sequence[str]) -> list[ByName]:
    lists = matrix.tolil()
    return [
        {names[j]: entry for j, entry in zip(places, entries, strict=True)}
        for places, entries in zip(lists.rows, lists.data, strict=True)
    ]


def _matrix(rows: list[ByName], names: Sequence[str]) -> Matrix:
    place = {name: j for j, name in enumerate(names)}
    entries = [entry for row in rows for entry in row.values()]
    places = [place[name] for row in rows for name in row]
    ends = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((entries, places, ends), (len(rows), len(names)))
