"""An l1 penalty on linear combinations of the coefficients (Tibshirani and Taylor 2011)."""

import math
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from scipy import sparse

from problems.data.constraints import as_rows
from problems.data.inputs import Matrix, as_count, as_frame, constant
from problems.derived import cached_property
from problems.errors import InputError
from problems.estimator import Options, StandardEstimator
from problems.form import Form
from problems.formula import Formula, Symbols
from problems.penalties import L1Penalty, Penalty
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp


class GeneralizedLasso(StandardEstimator):
    """The generalised lasso: first differences as `D` fuse, higher ones filter trends.

    `D` acts on the coefficients as the lasso weighs them, so the identity gives `Lasso`.
    With `X=None`, y is a signal: each of its points has a coefficient, and there is no intercept
    unless one is asked for.
    """

    equation = "{loss} + penalty * l1(D coef)"
    settings = (
        Setting("differences", int, "the order of the differences along the columns (default 1)"),
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        D: Any = None,
        **options: Unpack[Options],
    ) -> None:
        if X is None:
            X = sparse.eye_array(_length(y), format="csc")
            options.setdefault("intercept", False)
        super().__init__(X, y, penalty, **options)
        if D is None:
            raise InputError("GeneralizedLasso needs D. For the fused lasso use differences(d).")
        self.D = as_rows(D, "D", self.by_name)

    @classmethod
    def from_table(cls, X: Any, y: Any, groups: Any, **arguments: Any) -> Self:
        if "D" not in arguments:
            arguments["D"] = differences(X.shape[1], arguments.pop("differences", 1))
        return cls(X, y, **arguments)

    def regulariser(self) -> Penalty:
        """As a function of `coupling` times the coefficients."""
        return L1Penalty(constant(self.coupling.shape[0], 1.0))

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        each = r"\sum_k " * bool(symbols.k)
        return Formula(rf"{loss} + \lambda{each}\|D({symbols.weight}{symbols.theta})_j\|_1")

    @cached_property
    def coupling(self) -> Matrix:
        rows, weights = self.D, self.l1_weights
        if self.loss.outputs:
            rows = sparse.kron(sparse.eye_array(len(self.loss.outputs)), rows, format="csr")
            rows.eliminate_zeros()
        return rows if (weights == 1).all() else (rows @ sparse.diags_array(weights))

    def program(self, theta: "cp.Expression", eta: "cp.Expression", lam: Any) -> Any:
        return super().program(self.coupling @ theta, eta, lam)

    def conditions(self) -> Form:
        """X'r/n = D'z, where z meets the lasso's conditions for D theta."""
        weights = np.zeros(sum(self.coupling.shape))
        weights[self.coupling.shape[1] :] = self.regulariser().weights
        return Form(self.design, self.loss, L1Penalty(weights), coupling=self.coupling)


def _length(signal: Any) -> int:
    signal = as_frame(signal, "y")
    shape = signal.shape if hasattr(signal, "shape") else np.asarray(signal, dtype=object).shape
    if not (shape and shape[0]):
        raise InputError("With X=None, y must be a signal of at least one point.")
    return int(shape[0])


def differences(d: int, order: int = 1) -> Matrix:
    """The sparse matrix that takes differences of the given order along `d` coefficients."""
    if as_count(order, "differences") >= as_count(d, "d"):
        raise InputError(f"differences of order {order} need more than {d} columns.")
    stencil = [float((-1) ** (order - k) * math.comb(order, k)) for k in range(order + 1)]
    return sparse.diags_array(stencil, offsets=range(order + 1), shape=(d - order, d), format="csr")
