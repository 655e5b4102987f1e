"""Bounds and linear constraints on the coefficients, in the data's own units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.inputs import (
    Array,
    Matrix,
    as_array,
    as_frame,
    as_matrix,
    as_vector,
    constant,
    is_pandas,
    require_finite,
)
from problems.data.labels import Names
from problems.data.matrices import dense
from problems.derived import cached_property
from problems.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

INFEASIBLE = 2  # scipy.optimize.linprog's status
# An unfinished program proves nothing, and leaves the question to the solver and the certificate.
LINEAR_PROGRAM = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "time_limit": 5.0,
}


@dataclass(frozen=True)
class Constraints:
    """lower <= theta <= upper and floor <= matrix @ theta <= ceiling, equalities first."""

    lower: Array
    upper: Array
    matrix: Matrix | None
    floor: Array
    ceiling: Array

    @classmethod
    def checked(
        cls, columns: Names, lower: Any, upper: Any, equalities: Any, inequalities: Any
    ) -> "Constraints":
        low = _bound(lower, "lower", columns, -np.inf)
        high = _bound(upper, "upper", columns, np.inf)
        if lower is not None and upper is not None and (low > high).any():
            j = int(np.argmax(low > high))
            raise InputError(
                f"lower ({low[j]:g}) is above upper ({high[j]:g}) for column {j}. "
                "Swap or widen the bounds."
            )
        if equalities is None and inequalities is None:
            return cls(low, high, None, np.empty(0), np.empty(0))
        A, b = _system(equalities, "equalities", columns)
        G, h = _system(inequalities, "inequalities", columns)
        rows = sparse.vstack([A, G], format="csr")
        return cls(low, high, rows, np.r_[b, np.full(len(h), -np.inf)], np.r_[b, h])

    @cached_property
    def has_bounds(self) -> bool:
        return bool(self.lower.max() > -np.inf or self.upper.min() < np.inf)

    def declare(self, theta: "cp.Expression") -> "list[cp.Constraint]":
        below, above = np.isfinite(self.lower), np.isfinite(self.upper)
        declared = [theta[below] >= self.lower[below]] if below.any() else []
        if above.any():
            declared.append(theta[above] <= self.upper[above])
        if self.matrix is not None:
            is_equal, says_something = self.floor == self.ceiling, np.diff(self.matrix.indptr) > 0
            if (equal := is_equal & says_something).any():
                declared.append(self.matrix[equal] @ theta == self.ceiling[equal])
            if (unequal := ~is_equal & says_something).any():
                declared.append(self.matrix[unequal] @ theta <= self.ceiling[unequal])
        return declared

    def excluding(self, is_excluded: Array) -> "Constraints":
        """With these coefficients held at zero."""
        if not is_excluded.any():
            return self
        if (clashes := is_excluded & ((self.lower > 0) | (self.upper < 0))).any():
            raise InputError(
                f"Column {clashes.argmax()} has an infinite penalty factor, which holds it at "
                "zero, but its bounds (lower, upper) leave zero out. Change one of them."
            )
        lower, upper = (np.where(is_excluded, 0.0, side) for side in (self.lower, self.upper))
        return replace(self, lower=lower, upper=upper)

    def take(self, places: Array) -> "Constraints":
        """The constraints on these coefficients, with the others at zero."""
        matrix = None if self.matrix is None else self.matrix[:, places]
        return replace(self, lower=self.lower[places], upper=self.upper[places], matrix=matrix)

    def repeated(self, times: int) -> "Constraints":
        """The same constraints on each column of a matrix of coefficients."""
        matrix = self.matrix
        if matrix is not None:
            matrix = sparse.kron(sparse.eye_array(times), matrix, format="csr")
        lower, upper, *sides = (
            np.tile(each, times) for each in (self.lower, self.upper, self.floor, self.ceiling)
        )
        return Constraints(lower, upper, matrix, *sides)

    def in_units(self, units: Array) -> "Constraints":
        """The same constraints on theta / units, each row brought to unit size."""
        rows, sizes = None, np.empty(0)
        if self.matrix is not None:
            rows = self.matrix @ sparse.diags_array(units)
            sizes = row_sizes(rows)
            rows = sparse.csr_array(sparse.diags_array(1 / sizes) @ rows)
        return Constraints(
            self.lower / units, self.upper / units, rows, self.floor / sizes, self.ceiling / sizes
        )

    def least_norm(self, weights: Array) -> float:
        """The least weighted l1 norm that the constraints allow. Raises if they allow nothing."""
        nearest_zero = np.clip(0.0, self.lower, self.upper)
        if self.matrix is None or self._rows_allow(nearest_zero):
            return float(weights @ np.abs(nearest_zero))
        if len(self.floor) == 1 and (cost := self._cheapest_move(weights, nearest_zero)) < np.inf:
            return float(weights @ np.abs(nearest_zero)) + cost
        from scipy.optimize import linprog

        # The linear program's tolerances are absolute, so it is given numbers near one.
        even = self.in_units(np.ones(len(weights)))
        size = max(np.maximum(even.floor, -even.ceiling).max(), np.abs(nearest_zero).max())
        unit = self.in_units(np.full(len(weights), size))
        assert unit.matrix is not None
        split = sparse.hstack([unit.matrix, -unit.matrix], format="csr")  # theta = plus - minus
        equal = unit.floor == unit.ceiling
        program = linprog(
            np.tile(weights / (weights.max() or 1.0), 2),
            A_ub=split[~equal],
            b_ub=unit.ceiling[~equal],
            A_eq=split[equal],
            b_eq=unit.ceiling[equal],
            bounds=np.c_[np.r_[unit.lower, -unit.upper], np.r_[unit.upper, -unit.lower]].clip(0),
            method="highs-ipm",  # the simplex method can stall for minutes on dense rows
            options=LINEAR_PROGRAM,
        )
        if program.status == INFEASIBLE:
            raise InputError(
                "The constraints are infeasible: no coefficients satisfy equalities, inequalities, "
                "lower and upper together. Remove or relax one of them."
            )
        return float(size * np.tile(weights, 2) @ program.x) if program.success else 0.0

    def _cheapest_move(self, weights: Array, start: Array) -> float:
        """What it adds to the norm to meet the only row: a continuous knapsack (Dantzig 1957)."""
        row = dense(self.matrix)[0]
        needed = (np.clip(row @ start, self.floor, self.ceiling) - row @ start).item()
        (used,) = row.nonzero()
        ends = np.where(row * needed > 0, self.upper, self.lower)
        prices = weights[used] / np.abs(row[used])
        order = prices.argsort()
        reached = np.abs(row[used] * (ends - start)[used])[order].cumsum().clip(max=abs(needed))
        is_met = len(used) and reached[-1] == abs(needed)
        return float(prices[order] @ np.diff(reached, prepend=0.0)) if is_met else np.inf

    def _rows_allow(self, theta: Array) -> bool:
        values = self.matrix @ theta
        return bool(((self.floor <= values) & (values <= self.ceiling)).all())


def row_sizes(rows: Matrix) -> Array:
    """The l2 norm of each row of a sparse array, or one for an empty row."""
    sizes = np.sqrt(rows.power(2).sum(axis=1))
    return np.where(sizes > 0, sizes, 1.0)


def as_rows(value: Any, name: str, columns: Names) -> Matrix:
    """A matrix that multiplies the coefficients. A vector or a dict is taken as one row."""
    value, d = as_frame(value, name), columns.count
    if isinstance(value, list | tuple):
        value = [columns.vector(row, name, absent=0.0) for row in value]
    elif isinstance(value, Mapping):
        value = columns.vector(value, name, absent=0.0)
    elif is_pandas(value):
        value = columns.along(value, name, axis=value.ndim - 1)
    if not sparse.issparse(value):
        value = np.atleast_2d(as_array(value, name))
    is_by_row = sparse.issparse(value) and value.ndim == 2 and 0 not in value.shape
    matrix = as_matrix(value.T, name).T if is_by_row else as_matrix(value, name)
    require_finite(matrix, name)
    if matrix.shape[1] != d:
        raise InputError(
            f"{name} must have one column per column of X ({d}), but its shape is {matrix.shape}."
        )
    rows = sparse.csr_array(matrix, copy=True)
    if not rows.data.all():
        rows.eliminate_zeros()
    return rows


def _bound(value: Any, name: str, columns: Names, absent: float) -> Array:
    d = columns.count
    if value is None:
        return constant(d, absent)
    bound = as_array(columns.vector(value, name, absent), name)
    if bound.ndim == 0:
        bound = np.full(d, bound)
    bound = as_vector(bound, name, d, "column of X", finite=False)
    if np.isnan(bound).any() or (bound == -absent).any():
        raise InputError(f"{name} has NaN or {-absent}. For no bound on a column use {absent}.")
    return bound


def _system(pair: Any, name: str, columns: Names) -> tuple[Matrix, Array]:
    if pair is None:
        return sparse.csr_array((0, columns.count)), np.empty(0)
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be a pair: (matrix, right-hand side).")
    rows = as_rows(pair[0], f"The matrix of {name}", columns)
    label = f"The right-hand side of {name}"
    by_row = Names.of_rows(pair[0], rows.shape[0], "row of its matrix")
    side = as_array(by_row.vector(pair[1], label), label)
    if side.ndim == 0:
        side = np.full(by_row.count, side)
    return rows, as_vector(side, label, by_row.count, by_row.per)
