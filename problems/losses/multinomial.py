"""Multinomial regression, for a response with any number of classes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.classes import LEAST_PROBABILITY, as_classes, require_every_class
from problems.data.inputs import EPS, Array, Matrix
from problems.derived import cached_property
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.losses.base.function import LAST_STEP, MOST_INTERCEPT_STEPS
from problems.losses.base.likelihood import Likelihood
from problems.losses.base.regularity import ErrorBounds
from problems.patterns import LossMatch, NoMatch, Terms, joined, rows_by_class

if TYPE_CHECKING:
    import cvxpy as cp

FEW_CLASSES = 20  # so many are taken for classes however few the rows, as a small trial may have


class Multinomial(Likelihood):
    """The mean of log(sum of exp(eta) over the classes) - eta of the row's own class.

    Every class has a predictor, as in Friedman, Hastie and Tibshirani (2010). Adding one number to
    all of a row's predictors changes nothing. The penalty settles that for the coefficients, and
    the intercepts are made to sum to zero.
    """

    name, equation = "multinomial", "mean(log(sum over classes of exp(eta)) - eta of y's class)"
    scorings = ("deviance", "error", "mse", "mae")
    measures = ("error", "deviance")
    takes = "classes"
    has_redundant_intercept = True
    curvature_rate = 2.0  # the Hessian is a variance, and no probability changes faster
    classes: Array

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        own = cp.sum(cp.multiply(self.y, eta), axis=0)
        return self.weights @ (cp.log_sum_exp(eta, axis=0) - own)

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """log_sum_exp of each row's predictors, less that of its own class."""
        import cvxpy as cp

        taken = terms.take(cp.log_sum_exp)
        weights, eta = joined(taken)
        count = len(eta) // len(weights)
        if count < 2 or any(len(term.function) != count * len(term.weights) for term in taken):
            raise NoMatch
        shares = -terms.take_slopes(eta, weights.repeat(count), -1.0, 0.0, run=count)
        rows, labels, weights = rows_by_class(shares.reshape(-1, count), weights)
        eta = eta[(count * rows[:, None] + np.arange(count)).ravel()]
        return LossMatch(cls(), eta, labels, weights, weights.sum(), count)

    def value(self, eta: Array) -> Array:
        below = eta - eta.max(axis=-2, keepdims=True)
        own = _dot(below, self.y)
        others = _dot(np.exp(below, out=below), self._is_other)
        return self.average(np.log1p(np.expm1(own) + others) - own)

    def residual(self, eta: Array) -> Array:
        others = self.mean(eta)
        others *= self._is_other  # their sum has the digits that 1 - p would lose
        lost = self.y * others.sum(axis=-2, keepdims=True)
        return np.subtract(lost, others, out=lost)

    def curvature(self, eta: Array) -> Array:
        """Twice the diagonal bounds diag(p) - pp', by Gershgorin's theorem."""
        p = self.mean(eta)
        return 2 * p * (1 - p)

    def hessian_times(self, eta: Array, moves: Array) -> Array:
        p = self.mean(eta)
        moves = moves - _dot(moves, self.y)  # as in `residual`
        moves -= _dot(moves, p)
        return p * moves

    def error_bounds(self, eta: Array) -> ErrorBounds:
        """The residual is p or 1 - p with all its digits, which `curvature` loses near p = 1."""
        return super().error_bounds(eta)._replace(curvature=2 * np.abs(self.residual(eta)))

    def hessian_by_row(self, eta: Array) -> tuple[Array, Array]:
        return (self.mean(eta),) * 2

    def curved_part(self, eta: Array, moves: Array) -> Array:
        return moves - moves.mean(axis=-2, keepdims=True)

    def mean(self, eta: Array) -> Array:
        """The probability of each class."""
        odds = eta - eta.max(axis=-2, keepdims=True)
        np.exp(odds, out=odds)
        return np.divide(odds, odds.sum(axis=-2, keepdims=True), out=odds)

    def pearson_statistic(self, eta: Array) -> Array:
        """A row's is the odds against its own class."""
        logs = eta - _dot(eta, self.y)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.average(_dot(np.exp(logs, out=logs), self._is_other))

    def pearson_variance(self, eta: Array) -> Array:
        return self.mean(eta)

    def deviance(self, eta: Array) -> Array:
        own = (self.mean(eta) * self.y).sum(axis=-2)
        return -2 * np.log(own.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)) @ self.weights

    def classify(self, eta: Array) -> Array:
        return self.classes[eta.argmax(axis=-2)]

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        """The shift at which each class is expected as often as it is seen.

        This is Newton's method, damped to a radius that follows its success (Marquardt 1963).
        """
        shift, radius = guess + np.zeros(eta.shape[:-1]), np.full((*eta.shape[:-2], 1), 2.0)
        slope, shared = self._balance(eta, shift)
        for _ in range(MOST_INTERCEPT_STEPS):
            rounding = 4 * EPS * (self._totals + shared.sum(axis=-1) * np.abs(shift).max())
            slope = slope * (np.abs(slope) > rounding)
            step = _solve_laplacian(shared, np.abs(slope).max(-1, keepdims=True) / radius, slope)
            length, goal = np.abs(step).max(axis=-1, keepdims=True), shift + step
            if not (length > LAST_STEP + EPS * np.abs(shift).max()).any():
                return self.conventional(goal)
            new_slope, new_shared = self._balance(eta, goal)
            # Over a short step the curvature cannot double, so the step gains.
            gains = (length < np.log(2) / 2) | (np.vecdot(new_slope, step)[..., None] >= 0)
            if not gains.all():
                rise = self.value(eta + goal[..., None]) - self.value(eta + shift[..., None])
                gains |= rise[..., None] < 0
            radius = np.where(gains, np.maximum(radius, 4 * length), length / 4)
            shift, slope = np.where(gains, goal, shift), np.where(gains, new_slope, slope)
            shared = np.where(gains[..., None], new_shared, shared)
        return self.conventional(shift)

    def conventional(self, intercept: Array) -> Array:
        return intercept - intercept.mean(axis=-1, keepdims=True)

    def _balance(self, eta: Array, shift: Array) -> tuple[Array, Array]:
        """Minus the intercepts' gradient, and minus their Hessian off its diagonal."""
        p, others = self.mean(eta + shift[..., None]), 1 - np.eye(len(self.y))
        weighted = p * self.weights
        lent = self.y @ weighted.mT * others  # by the rows of one class to another class
        return lent.sum(axis=-1) - lent.sum(axis=-2), p @ weighted.mT * others

    @cached_property
    def _is_other(self) -> Array:
        return 1 - self.y

    @cached_property
    def _totals(self) -> Array:
        return self.y @ self.weights

    def read(self, y: Any, n: int) -> Array:
        """K by n, with a one at each row's own class."""
        self.classes, codes = as_classes(y, n)
        if len(self.classes) > max(n / 2, FEW_CLASSES):
            raise InputError(
                f"y has {len(self.classes):,} classes in {n:,} rows, so it looks like a "
                "measurement or a name. Group its values into classes, or choose another loss."
            )
        self.outputs = tuple(map(str, self.classes.tolist()))
        return (codes == np.arange(len(self.classes))[:, None]).astype(float)

    def check_response(self) -> None:
        require_every_class(self.classes, self._totals)

    def recession(self) -> tuple[Matrix, Matrix]:
        """No row's own class may lose ground to another."""
        n, entries = len(self.weights), sparse.eye_array(self.y.size, format="csr")
        others, rows = ((self.y == 0) & (self.weights > 0)).nonzero()
        margins = entries[self.y.argmax(axis=0)[rows] * n + rows] - entries[others * n + rows]
        return margins, margins[:0]

    def describe(self) -> list[str]:
        return ["each class has an eta, and its probability is in proportion to exp(eta)"]

    def describe_mean(self) -> str:
        return "the probability of each class"

    def formula(self, symbols: Symbols) -> Formula:
        return Formula(
            rf"{symbols.mean}(\log(\sum_k e^{{\eta_{{ik}}}}) - \sum_k y_{{ik}} \eta_{{ik}})",
            (r"r_{ik} = y_{ik} - \frac{e^{\eta_{ik}}}{\sum_k e^{\eta_{ik}}}",),
            ("$y_{ik}$ is 1 if row $i$ is of class $k$, and else 0",),
        )


def _dot(terms: Array, factors: Array) -> Array:
    """The sum of products over the classes, whose axis stays."""
    return np.einsum("...kn,...kn->...n", terms, factors)[..., None, :]


def _solve_laplacian(links: Array, damping: Array, targets: Array) -> Array:
    """The system is singular without damping, so the class that is most linked stays at zero."""
    diagonal = links.sum(axis=-1) * (1 + 8 * EPS) + damping + 1e-300
    is_free = np.arange(links.shape[-1]) != diagonal.argmax(axis=-1, keepdims=True)
    system = diagonal[..., None] * np.eye(links.shape[-1]) - links * is_free[..., None]
    return np.linalg.solve(system, (targets * is_free)[..., None])[..., 0]
