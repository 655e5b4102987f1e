"""A change of units that brings a cone program's numbers near one and leaves its cones alone.

Solvers equilibrate too, but only within narrow limits and without looking at b.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from problems.cone_program import ConeAnswer, ConeProgram
from problems.data.inputs import Array, Matrix
from workbench.backends.conic.centring import Centring, centring


@dataclass(frozen=True)
class Balancing:
    """The solver sees x / columns, rows * (b - Ax) and objective * its own, all after centring.

    The rows are scaled in the basis of the program's squares, where no digits cancel.
    """

    centred: Centring
    columns: Array
    rows: Array
    objective: float

    def solver_data(self) -> dict[str, Any]:
        program = self.centred.program
        columns, basis = sparse.diags_array(self.columns), program.squares.basis
        rows = basis @ sparse.diags_array(self.rows)
        return {
            "P": sparse.csc_array(self.objective * (columns @ program.P @ columns)),
            "c": self.objective * self.columns * program.c,
            "A": sparse.csc_array(rows @ (basis @ program.A) @ columns),
            "b": rows @ (basis @ program.b),
        }

    def restore(self, answer: ConeAnswer, is_ray: bool) -> ConeAnswer:
        basis = answer.program.squares.basis
        y = basis @ (self.rows * (basis @ answer.y)) / self.objective
        x = self.centred.shear @ (self.columns * answer.x)
        return replace(answer, x=x if is_ray else x + self.centred.offset, y=y)


def balanced_units(program: ConeProgram) -> Balancing:
    """Fit the logarithm of each entry of [A b] by a term for its row plus one for its column."""
    centred = centring(program)
    program = centred.program
    b = np.where(np.isfinite(program.b), program.b, 0.0)
    data = sparse.hstack([program.A, sparse.csc_array(b[:, None])])
    entries = sparse.coo_array(program.squares.basis @ data)
    entries.eliminate_zeros()
    by_row, by_column = _row_terms(program), sparse.eye_array(data.shape[1], format="csr")
    design = sparse.hstack([by_row[entries.row], by_column[entries.col]], format="csr")
    normal = design.T @ design
    jacobi = sparse.diags_array(1 / np.maximum(normal.diagonal(), 1))
    fit, _ = cg(normal, design.T @ np.log(np.abs(entries.data)), maxiter=200, M=jacobi)
    rows, columns, of_b = np.split(fit, [by_row.shape[1], -1])

    units = np.exp(of_b - columns)
    cost = max(np.abs(program.c * units).max(), (program.P.diagonal() * units**2).max())
    return Balancing(centred, units, np.exp(-(by_row @ rows) - of_b), 1 / (cost or 1.0))


def _row_terms(program: ConeProgram) -> Matrix:
    """Rows of a cone share a scale, but a square's one edge may grow as its other shrinks."""
    sizes, heads = program.cones.block_sizes(), program.squares.heads
    blocks = sparse.eye_array(sizes.size, format="csr")[np.repeat(np.arange(sizes.size), sizes)]
    rows = sparse.eye_array(program.b.size, format="csc")
    return sparse.hstack([blocks, rows[:, heads] - rows[:, heads + 1]], format="csr")
