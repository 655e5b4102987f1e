"""A cone program and a primal-dual answer to it, as plain NumPy and SciPy data.

    minimise x'Px / 2 + c'x   subject to   b - Ax in K,   lower <= x <= upper

The dual vector y lies in the dual cone of K, and Px + c + A'y = 0 away from the bounds.
"""

from dataclasses import dataclass
from typing import Literal

from problems.inputs import Array, Matrix


@dataclass(frozen=True)
class Cones:
    """The factors of K, in the order in which they take up rows."""

    zero: int = 0
    nonnegative: int = 0
    second_order: tuple[int, ...] = ()  # rows in each: (t, v) with l2(v) <= t
    semidefinite: tuple[int, ...] = ()  # the order of each matrix
    exponential: int = 0  # three rows each: (u, v, w) with v exp(u / v) <= w
    power: tuple[tuple[float, ...], ...] = ()  # exponents a: (v, w) with |w| <= prod(v^a)
    # Which entries of a matrix are stored, by columns. Triangles scale off-diagonals by sqrt(2).
    stored: Literal["lower", "upper", "full"] = "lower"


@dataclass(frozen=True, eq=False)
class ConeProgram:
    P: Matrix
    c: Array
    A: Matrix
    b: Array
    cones: Cones
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class ConeAnswer:
    """A solver's answer. Entries that it did not give are NaN.

    With a claim that the program is unbounded or infeasible, x or y is the ray that should show it.
    """

    program: ConeProgram
    x: Array
    y: Array
