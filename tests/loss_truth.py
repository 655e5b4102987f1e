"""Every loss with every penalty, written a second time and sharing no code with the library.

Here eta has a row for each observation, and a column for each predictor even if there is only one.
"""

import warnings
from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np
from scipy import sparse

import workbench as wb

THRESHOLD, LEVEL = 0.8, 0.3
LOSS_ARGUMENTS = {
    "squares": "squares",
    "responses": "squares",
    "logistic": "logistic",
    "multinomial": "multinomial",
    "poisson": "poisson",
    "cox": "cox",
    "breslow": wb.Cox(ties="breslow"),
    "huber": wb.Huber(THRESHOLD),
    "quantile": wb.Quantile(LEVEL),
}
PENALTIES = ["lasso", "constrained", "elastic net", "group", "generalised"]
OPTIONS = ["plain", "weighted", "no intercept", "bounded", "linear"]


def response(loss, signal, rng, noise=1.0):
    """A response of the kind that `loss` takes, drawn about the two columns of `signal`."""
    n, first = len(signal), signal[:, 0]
    match loss:
        case "responses":
            return [3, -1] + signal + noise * rng.normal(size=(n, 2))
        case "logistic":
            return np.where(first + noise * rng.logistic(size=n) > np.median(first), "yes", "no")
        case "multinomial":
            scores = np.c_[signal - signal.mean(axis=0), np.zeros(n)]
            codes = (scores + noise * rng.gumbel(size=(n, 3))).argmax(axis=1)
            return np.array(["a", "b", "c"])[np.r_[codes[:-3], 0, 1, 2]]
        case "poisson":
            return rng.poisson(np.exp(np.minimum(0.6 * first / noise**0.25, 8)))
        case "cox" | "breslow":
            ranks = (noise * np.log(rng.exponential(size=n)) - first).argsort().argsort()
            return np.c_[ranks**2 // (2 * n), rng.random(n) < 0.7]  # the early times are tied
    return 3 + first + noise * rng.standard_t(3, size=n)


def cox_terms(y, w, is_efron):
    """For each event: its row, its weight, how much each row counts at risk, and the least sum."""
    time, is_event = y[:, 0], (y[:, 1] == 1) & (w > 0)
    for t in np.unique(time[is_event]):
        tied = is_event & (time == t)
        for k, row in enumerate(np.flatnonzero(tied)):
            shares = w * ((time >= t) - is_efron * k / tied.sum() * tied)
            yield row, w[tied].mean(), shares, shares[tied].sum()


def loss_value(loss, y, w, eta):
    """In extended precision where the platform has it."""
    eta = np.asarray(eta, np.longdouble).reshape(len(y), -1)[w > 0]
    y, w, first = y[w > 0], w[w > 0], eta[:, 0]
    match loss:
        case "squares" | "responses":
            return w @ ((y.reshape(eta.shape) - eta) ** 2).sum(axis=1) / 2
        case "logistic":
            return w @ np.logaddexp(0, np.where(y == "yes", -first, first))
        case "multinomial":
            own = eta[y[:, None] == np.unique(y)]
            return w @ np.logaddexp.reduce(eta - own[:, None], axis=1)
        case "poisson":
            log_y = np.log(np.where(y > 0, y, 1).astype(np.longdouble))
            return w @ (np.exp(first) - y - y * (first - log_y))
        case "cox" | "breslow":
            return sum(
                weight * np.logaddexp.reduce(first[shares > 0] + np.log(shares[shares > 0] / least))
                - w[row] * first[row]
                for row, weight, shares, least in cox_terms(y, w, loss == "cox")
            )
        case "huber":
            r = np.abs(y - first)
            return w @ np.where(r <= THRESHOLD, r**2 / 2, THRESHOLD * (r - THRESHOLD / 2))
        case "quantile":
            return w @ ((y - first) * (LEVEL - (y < first)))
    raise NotImplementedError(f"Write the value of {loss} here.")


def loss_expression(loss, y, w, eta):
    """Up to a constant."""
    first = eta[:, 0]
    match loss:
        case "squares" | "responses":
            return cp.sum(w @ cp.square(y.reshape(eta.shape) - eta)) / 2
        case "logistic":
            return w @ cp.logistic(first) - (w * (y == "yes")) @ first
        case "multinomial":
            own = cp.multiply(y[:, None] == np.unique(y), eta)
            return w @ cp.log_sum_exp(eta, axis=1) - cp.sum(w @ own)
        case "poisson":
            return w @ cp.exp(first) - (w * y) @ first
        case "cox" | "breslow":
            return sum(
                weight * cp.log_sum_exp(first[shares > 0] + np.log(shares[shares > 0]))
                - w[row] * first[row]
                for row, weight, shares, _ in cox_terms(y, w, loss == "cox")
            )
        case "huber":
            return w @ cp.huber(y - first, THRESHOLD) / 2
        case "quantile":
            return w @ (cp.abs(y - first) / 2 + (LEVEL - 0.5) * (y - first))
    raise NotImplementedError(f"Write the expression of {loss} here.")


@dataclass(frozen=True)
class Case:
    """One problem, which the library and the model below are each given."""

    loss: str
    penalty: str
    X: np.ndarray
    y: np.ndarray
    value: float
    options: dict = field(default_factory=dict)

    @property
    def outputs(self):
        return {"responses": 2, "multinomial": len(np.unique(self.y))}.get(self.loss, 1)

    @property
    def groups(self):
        return np.array([0, 1, 0, *(2 + np.arange(self.X.shape[1] - 3) // 2)])

    @property
    def weights(self):
        weights = self.options.get("weights", np.ones(len(self.y)))
        return weights / weights.sum()

    @property
    def factors(self):
        return self.options.get("penalty_factors", np.ones(self.X.shape[1]))

    @property
    def scales(self):
        spreads = np.sqrt(self.weights @ (self.X - self.weights @ self.X) ** 2)
        return spreads if self.options.get("standardize") else np.ones(len(spreads))

    def problem(self, is_sparse=False):
        kind, arguments = {
            "lasso": (wb.Lasso, {}),
            "constrained": (wb.ConstrainedLasso, {}),
            "elastic net": (wb.ElasticNet, {}),
            "group": (wb.GroupLasso, {"groups": self.groups}),
            "generalised": (wb.GeneralizedLasso, {"D": wb.differences(self.X.shape[1])}),
        }[self.penalty]
        X, loss = sparse.csr_array(self.X) if is_sparse else self.X, LOSS_ARGUMENTS[self.loss]
        return kind(X, self.y, self.value, loss=loss, **arguments, **self.options)

    def rescaled(self, units):
        """The problem whose coefficients are this one's over `units`. It must standardise."""
        options = dict(self.options)
        for bound in {"lower", "upper"} & set(options):
            options[bound] = options[bound] / units
        for system in {"equalities", "inequalities"} & set(options):
            options[system] = (options[system][0] * units, options[system][1])
        return replace(self, X=self.X * units, options=options)

    def regulariser(self, coef):
        scaled = cp.multiply((self.factors * self.scales)[:, None], coef)
        match self.penalty:
            case "elastic net":
                ridge = cp.sum((self.factors * self.scales**2) @ cp.square(coef))
                return cp.sum(cp.abs(scaled)) / 2 + ridge / 4
            case "group":
                members = [np.flatnonzero(self.groups == g) for g in set(self.groups)]
                return sum(len(m) ** 0.5 * cp.norm(scaled[m], "fro") for m in members)
            case "generalised":
                return cp.sum(cp.abs(cp.diff(scaled)))
        return cp.sum(cp.abs(scaled))

    def constraints(self, coef):
        option, constraints = self.options.get, []
        if self.penalty == "constrained":
            constraints.append(self.regulariser(coef) <= self.value)
        if "lower" in self.options:
            constraints += [coef >= option("lower")[:, None], coef <= option("upper")[:, None]]
        if "equalities" in self.options:
            (A, b), (G, h) = option("equalities"), option("inequalities")
            constraints += [A @ coef == b[:, None], G @ coef <= h[:, None]]
        return constraints

    def link(self, coef, intercept):
        offset = self.options.get("offset", np.zeros(len(self.y))).reshape(len(self.y), -1)
        return self.X @ coef + np.ones((len(self.y), 1)) @ intercept + offset

    def objective(self, coef, intercept):
        coef = np.reshape(coef, (-1, self.outputs))
        eta = self.link(coef.astype(np.longdouble), np.zeros((1, self.outputs)) + intercept)
        size = 0.0 if self.penalty == "constrained" else self.regulariser(cp.Constant(coef)).value
        return float(loss_value(self.loss, self.y, self.weights, eta) + self.value * size)

    def violation(self, coef):
        constraints = self.constraints(cp.Constant(np.reshape(coef, (-1, self.outputs))))
        return max((np.max(each.violation()) for each in constraints), default=0.0)

    def solution(self):
        """Clarabel's coefficients and intercepts, found for columns of unit size."""
        units = np.sqrt(np.mean(self.X**2, axis=0))[:, None]
        coef = cp.multiply(1 / units, cp.Variable((len(units), self.outputs)))
        has_intercept = self.options.get("intercept", True) and self.loss not in ("cox", "breslow")
        shape = (1, self.outputs)
        intercept = cp.Variable(shape) if has_intercept else cp.Constant(np.zeros(shape))
        objective = loss_expression(self.loss, self.y, self.weights, self.link(coef, intercept))
        if self.penalty != "constrained":
            objective += self.value * self.regulariser(coef)
        program = cp.Problem(cp.Minimize(objective), self.constraints(coef))
        with warnings.catch_warnings(action="ignore"):  # it is asked for more than it can give
            program.solve(
                cp.CLARABEL,
                canon_backend="SCIPY",
                tol_gap_abs=1e-13,
                tol_gap_rel=1e-13,
                tol_feas=1e-13,
                max_step_fraction=0.9,
            )
        return coef.value, intercept.value[0]


def case_of(loss, penalty, options="plain", seed=0, n=32, d=6):
    """Columns with zeros and non-zero means. All options but the plain ones standardise."""
    rng, first = np.random.default_rng(seed), np.eye(d)
    X = (rng.normal(size=(n, d)) + rng.uniform(-1, 1, d)) * (rng.random((n, d)) < 0.8)
    y = response(loss, X[:, :4] @ [[1.3, 0.0], [-1.0, 1.2], [0.7, -0.8], [0.4, 0.0]], rng)
    case = Case(loss, penalty, X, y, 1.2 if penalty == "constrained" else 0.04)
    chosen = {
        "plain": {"standardize": False},
        "no intercept": {"intercept": False, "offset": 0.3 * rng.normal(size=n)},
        "weighted": {
            "weights": np.r_[0.0, rng.uniform(0.3, 3, n - 1)],
            "offset": 0.3 * rng.normal(size=(n, case.outputs)),
            "penalty_factors": np.r_[1.0, 0.5, 1.0, 0.0, rng.uniform(0.5, 2, d - 4)],
        },
        "bounded": {
            "lower": np.r_[-9.0, -9.0, -9.0, -9.0, 0.05, np.zeros(d - 5)],
            "upper": np.r_[0.3, np.full(d - 1, 9.0)],
        },
        "linear": {
            "equalities": (np.ones((1, d)), np.array([0.2])),
            "inequalities": (first[[0]] - first[[2]], np.array([0.1])),
        },
    }[options]
    return replace(case, options={"standardize": True} | chosen)
