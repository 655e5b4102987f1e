"""Least squares."""

from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array, as_array, as_matrix, as_plain, column_names, is_pandas
from problems.data.matrices import dense
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.losses.base.norm import Norm
from problems.patterns import Affine, Kind, LossMatch, Term, Terms, is_close, joined

if TYPE_CHECKING:
    import cvxpy as cp


class Squares(Norm):
    """Half the mean squared residual, summed over the responses if there are several."""

    name, equation, power = "squares", "RSS / 2n", 2
    curvature_rate = 0.0

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return cp.sum_squares(self.weighted_residual(eta)) / 2

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """Squares of anything, and linear terms that complete them."""
        taken = terms.take(Kind.SQUARE)
        alone = [[term] for term in taken if term.function.entrywise]
        mixed = [term for term in taken if not term.function.entrywise]
        completed = []
        for weights, f in map(joined, alone + [mixed] * bool(mixed)):
            shift = terms.take_slopes(f, weights) / 2
            terms.add_constant(-weights, shift**2)
            completed.append(terms.unmasked(Term(Kind.SQUARE, weights, f + shift), np.square))
        weights, f = joined(completed)
        weights, f, outputs = _by_response(weights * f.factors**2, f / f.factors)
        return LossMatch.of_residual(cls(), f, weights, 2 * weights.sum(), outputs)

    def read(self, y: Any, n: int) -> Array:
        """Several columns are several responses, each with its own coefficients."""
        y = as_plain(y, "y")
        if is_pandas(y) and y.ndim == 2 and y.shape[1] > 1:
            names, y = column_names(y, "y"), as_matrix(y, "y")
        else:
            try:
                names, y = None, as_array(y, "y")
            except InputError as error:
                advice = 'If y holds classes, pass loss="logistic" or loss="multinomial".'
                raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
        if y.ndim != 2 or y.shape[0] != n or y.shape[1] < 2:
            return super().read(y, n)
        self.outputs = names or tuple(f"y{k}" for k in range(y.shape[1]))
        return np.array(dense(y).T, order="C")

    def formula(self, symbols: Symbols) -> Formula:
        r, y, eta = map(symbols.of_row, ("r", "y", r"\eta"))
        half = rf"\frac{{1}}{{2}}{symbols.mean}" if symbols.w else r"\frac{1}{2n}\sum_i "
        each, meaning = r"\sum_k " * bool(symbols.k), ("$k$ runs over the responses",)
        return Formula(f"{half}{each}{r}^2", (f"{r} = {y} - {eta}",), meaning * bool(symbols.k))

    def of_norm(self, norm: Array) -> Array:
        return norm * norm / 2

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """||r - scale * u||^2 / 2, by the triangle inequality."""
        r = self.residual(eta)
        return self.of_norm((1 - scale) * self.norm(r) + scale * self.norm(r - z))

    def scaling_gap(self, eta: Array, value: Array, scale: Array) -> Array:
        return (1 - scale) ** 2 * value

    def intercept_cost(self, eta: Array, value: Array, shift: Array) -> Array:
        return self.of_norm(shift).reshape(len(value), -1).sum(axis=1)

    def gain(self, correlation: Array, value: Array) -> Array:
        return self.of_norm(correlation)


def _by_response(weights: Array, f: Affine) -> tuple[Array, Affine, int]:
    """The whole of X @ B is several responses, if they share the rows' weights."""
    lead = f.leading
    if lead.matrix is not None and (outputs := lead.columns.shape[1]) > 1:
        order = np.argsort(lead.rows)
        if np.array_equal(lead.rows[order], np.arange(lead.matrix.shape[0] * outputs)):
            by_row = weights[order].reshape(-1, outputs)
            if is_close(by_row, by_row[:, :1]):
                return by_row[:, 0], f[order], outputs
    return weights, f, 1
