"""The one linear system of both the interior-point method and the finish on a face.

    H step + M' dz = forces,    M step - softness * dz = gaps

M holds the hinges' rows. A softness of zero pins a row, and a huge one sets it free. The system is
kept in this form, since eliminating either unknown squares a condition number that grows as the
length of a piece to the power of the order of its differences (Bjorck 1996, section 2.5).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from problems.data.inputs import EPS, Array, Matrix
from workbench.backends.native.hinged import bands
from workbench.backends.native.hinged.hessian import Hessian

Solve = Callable[[Array], Array]  # for one right-hand side, or a column each
Step = Callable[[Array, Array], tuple[Array, Array]]

WIDEST_BAND = 24  # beyond which a sparse factorisation of a grid is the quicker
BALANCE = 1e-8  # H is made this small, so that pivots come from M and do not form M M'
DAMPING = 1e-10  # added to H: it stays clear of rounding, and refinement removes its effect
UNPIVOTED = 100 * EPS  # the least product of the two diagonals that needs no pivoting (Gill 1996)


class System:
    """Its pattern is analysed once. Dense rows of the design enter by Woodbury's identity."""

    def __init__(self, hessian: Hessian, rows: Matrix) -> None:
        self.hessian, (self._m, self._d) = hessian, rows.shape
        links = sparse.vstack([rows, hessian.rows], format="coo")
        self._size = self._d + links.shape[0]
        # Each row goes amid its columns, which makes differences of any order a narrow band.
        counts = np.bincount(links.row, minlength=links.shape[0]).clip(1)
        middles = np.bincount(links.row, links.col, links.shape[0]) / counts
        self._order = np.r_[np.arange(self._d), middles].argsort(kind="stable")
        self._places = np.empty_like(self._order)
        self._places[self._order] = np.arange(self._size)
        i, j = self._places[self._d + links.row], self._places[links.col]
        self._width = width = int(np.abs(i - j).max(initial=0))
        self.is_banded = width <= WIDEST_BAND
        self._unpivoted: Any = None  # qdldl's factors, whose ordering is kept
        if self.is_banded:  # with room for the pivots' fill
            self._band = np.zeros((self._size, 3 * width + 1))
            self._band[j, 2 * width + i - j] = self._band[i, 2 * width + j - i] = links.data
        else:
            above = sparse.coo_array(
                (links.data, (links.col, self._d + links.row)), [self._size] * 2
            )
            self._upper = sparse.csc_array(above + sparse.eye_array(self._size))
            self._upper.sort_indices()  # so that each column ends on the diagonal

    def factorised(self, softness: Array, ridge: Array | float, pivots: bool) -> Step:
        """With `ridge` added to H. A band always `pivots`. Else that is slower and more exact."""
        hessian, d, m = self.hessian, self._d, self._m
        curvature, ones = hessian.diagonal + ridge, np.ones(hessian.rows.shape[0])
        if self.is_banded or pivots:
            balance = BALANCE / max(curvature.max(), 1.0 if len(ones) else BALANCE)
            diagonal = np.r_[(curvature + DAMPING) * balance, softness / -balance, ones / -balance]
            solve = self._banded(diagonal) if self.is_banded else self._pivoted(diagonal)
        else:
            curvature, balance = np.maximum(curvature + DAMPING, UNPIVOTED**0.5), 1.0
            least = UNPIVOTED / curvature.min()
            solve = self._quasidefinite(np.r_[curvature, -least - softness, -ones])
        if len(hessian.border):
            solve = self._bordered(solve, hessian.border, hessian.signs / balance)

        def step(forces: Array, gaps: Array) -> tuple[Array, Array]:
            found = solve(np.concatenate([forces * balance, gaps, 0 * ones]))
            return found[:d], found[d : d + m] / balance

        return step

    def _banded(self, diagonal: Array) -> Solve:
        band = self._band.copy()
        band[:, 2 * self._width] = diagonal[self._order]
        solve = bands.factorised(band, self._width, max(len(self.hessian.border), 1))
        return lambda b: solve(b.take(self._order, axis=0)).take(self._places, axis=0)

    def _quasidefinite(self, diagonal: Array) -> Solve:
        import qdldl

        self._upper.data[self._upper.indptr[1:] - 1] = diagonal
        try:
            if self._unpivoted is None:
                self._unpivoted = qdldl.Solver(self._upper, upper=True)
            else:
                self._unpivoted.update(self._upper, upper=True)
        except (RuntimeError, ValueError) as error:
            raise np.linalg.LinAlgError from error
        return lambda b: np.apply_along_axis(self._unpivoted.solve, 0, b)

    def _pivoted(self, diagonal: Array) -> Solve:
        from scipy.sparse.linalg import splu

        above = sparse.triu(self._upper, 1)
        try:
            return splu(sparse.csc_array(above + above.T + sparse.diags_array(diagonal))).solve
        except RuntimeError as error:
            raise np.linalg.LinAlgError from error

    def _bordered(self, solve: Solve, border: Array, diagonal: Array) -> Solve:
        d, padded = self._d, np.zeros((self._size, len(border)))
        padded[:d] = border.T
        factors, pivots, _ = lapack.dgetrf(border @ solve(padded)[:d] + np.diag(diagonal))

        def whole(b: Array) -> Array:
            b[:d] -= lapack.dgetrs(factors, pivots, border @ solve(b)[:d])[0] @ border
            return solve(b)

        return whole
