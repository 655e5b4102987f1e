"""Logistic regression, for a response with two classes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.classes import LEAST_PROBABILITY, as_classes, require_every_class
from problems.data.inputs import Array, Matrix
from problems.derived import cached_property
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.losses.base.function import LAST_STEP
from problems.losses.base.likelihood import Likelihood
from problems.patterns import LossMatch, Terms, joined, rows_by_class

if TYPE_CHECKING:
    import cvxpy as cp

LARGEST_EXPONENT = 700.0  # exp overflows at 710
BALANCING_STEPS = 5  # which reach the last digit from the empty model's intercept, as a rule


class Logistic(Likelihood):
    """The mean of log(1 + exp(eta)) - y eta, where y is 1 for the positive class and else 0.

    The positive class is the later one in sorted order, or in a categorical's own order.
    """

    name, equation = "logistic", "mean(log(1 + exp(eta)) - y eta)"
    scorings = ("deviance", "auc", "error", "mse", "mae")
    measures, ratio = ("auc", "error", "deviance"), "odds ratio"
    takes, is_log_odds = "classes", True
    curvature_rate = 1.0  # the slope of log(p (1 - p)) is 1 - 2p
    classes: Array

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return self.weights @ cp.logistic(cp.multiply(-self.signs, eta))

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """logistic(f) - y f, which is logistic(-f) - (1 - y) (-f). Labels of -1 and 1 are in f."""
        import cvxpy as cp

        weights, f = joined(terms.take(cp.logistic))
        y, signs = -terms.take_slopes(f, weights, -1.0, 0.0), np.sign(f.factors)
        if not y.any() and len(set(signs[weights > 0])) == 1:  # the labels were multiplied into X
            signs[np.flatnonzero(weights)[::2]] *= -1
        y = np.where(signs > 0, y, 1 - y)
        rows, labels, weights = rows_by_class(np.c_[1 - y, y], weights)
        return LossMatch(cls(), (f * signs)[rows], labels, weights, weights.sum())

    # These work in place, since a new array for each operation takes longer than the arithmetic.

    def value(self, eta: Array) -> Array:
        logs = -self.signs * eta
        if not logs.max(initial=0.0) < LARGEST_EXPONENT:
            return self.average(np.logaddexp(logs, 0.0))
        return self.average(np.log1p(np.exp(logs, out=logs), out=logs))

    def residual(self, eta: Array) -> Array:
        odds = _exp(self.signs * eta)
        odds += 1
        return np.divide(self.signs, odds, out=odds)

    def curvature(self, eta: Array) -> Array:
        odds = _exp(eta * 1.0)
        total = odds + 1
        odds /= total
        return np.divide(odds, total, out=odds)

    def pearson_statistic(self, eta: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.average(np.exp(-self.signs * eta))

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        """Near separation Newton's steps are short, so they start where the two classes balance.

        That takes Newton steps on the logarithm of the ratio of the classes' total residuals.
        """
        by_class = self.weights * np.array([self.y, self.y - 1])
        for _ in range(BALANCING_STEPS):
            r = self.residual(eta + guess[..., None])
            totals = r @ by_class.T + 1e-300
            slope = 2 - (np.square(r, out=r) @ np.abs(by_class).T / totals).sum(axis=-1)
            step = np.log(totals[..., 0] / totals[..., 1]) / np.maximum(slope, 0.5)
            guess = guess + step
            if ((np.abs(step) < LAST_STEP) & (slope > 0.5) & (totals.min(axis=-1) > 1e-200)).all():
                return guess
        return super().best_intercept(eta, guess)

    def mean(self, eta: Array) -> Array:
        """The probability of the positive class."""
        return 1 / (1 + np.exp(np.minimum(-eta, LARGEST_EXPONENT)))

    def deviance(self, eta: Array) -> Array:
        limit = np.log(1 / LEAST_PROBABILITY - 1)
        return 2 * self.value(eta.clip(-limit, limit))

    def classify(self, eta: Array) -> Array:
        return self.classes[(eta > 0).astype(int)]

    @cached_property
    def signs(self) -> Array:
        return 2 * self.y - 1

    def read(self, y: Any, n: int) -> Array:
        self.classes, codes = as_classes(y, n)
        if len(self.classes) > 2:
            listed = ", ".join(map(repr, self.classes[:4].tolist()))
            raise InputError(
                f"The logistic loss takes two classes, but y has {len(self.classes):,}: {listed}"
                f"{', ...' * (len(self.classes) > 4)}. Use loss='multinomial', or merge or drop "
                "the others."
            )
        return codes.astype(float)

    def check_response(self) -> None:
        require_every_class(self.classes, np.bincount(self.y.astype(int), self.weights, 2))

    def recession(self) -> tuple[Matrix, Matrix]:
        """No row's margin may fall."""
        margins = sparse.diags_array(self.signs, format="csr")[self.weights > 0]
        return margins, margins[:0]

    def describe(self) -> list[str]:
        negative, positive = self.classes.tolist()
        return [f"eta is the log odds of the positive class, {positive!r}, against {negative!r}"]

    def describe_mean(self) -> str:
        return f"the probability of the positive class, {self.classes.tolist()[1]!r}"

    def formula(self, symbols: Symbols) -> Formula:
        return Formula(
            rf"{symbols.mean}(\log(1 + e^{{\eta_i}}) - y_i \eta_i)",
            (r"r_i = y_i - \frac{1}{1 + e^{-\eta_i}}",),
            ("$y_i$ is 1 for the positive class and 0 for the other",),
        )


def _exp(logs: Array) -> Array:
    """In place, and short of overflow."""
    if not logs.max(initial=0.0) < LARGEST_EXPONENT:
        np.minimum(logs, LARGEST_EXPONENT, out=logs)
    return np.exp(logs, out=logs)
