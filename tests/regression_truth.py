"""The regression problems written a second time, sharing no code with the library."""

from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np

import workbench as wb
from problems import ESTIMATORS

CONIC = [name for name in ("clarabel", "ecos", "scs", "osqp") if name in wb.available_backends()]
BACKENDS = ["native", *CONIC]


def draw(seed, n=40, d=8, correlation=0.0, noise=0.5):
    """Gaussian columns with non-zero means, of which the first four matter."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, d))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1)) + rng.uniform(-1, 1, d)
    signal = np.array([2.0, -1.5, 1.0, 0.6])[:d]
    return X, 3 + X[:, :4] @ signal + noise * rng.normal(size=n)


def largest_penalty(X, y):
    return np.abs((X - X.mean(axis=0)).T @ (y - y.mean())).max() / len(y)


def solved(program):
    """On small, well-scaled problems SCS gets several digits further than interior points do."""
    program.solve(cp.SCS, eps_abs=1e-11, eps_rel=1e-11)
    assert program.status == cp.OPTIMAL
    return program


@dataclass(frozen=True)
class Case:
    """One problem, which the library and the model below are each given."""

    name: str
    X: np.ndarray
    y: np.ndarray
    value: float
    options: dict = field(default_factory=dict)

    @property
    def groups(self):
        return np.array([0, 1, 0, *(2 + np.arange(self.X.shape[1] - 3) // 3)])

    def problem(self):
        kind = ESTIMATORS[self.name]
        tuning = {kind.tuning_name: self.value}
        return kind.from_table(self.X, self.y, self.groups, **tuning, **self.options)

    def rescaled(self, units, y_unit):
        """The problem whose answer is this one's times y_unit / units. It must standardise."""
        per_coef, options = y_unit / units, dict(self.options)
        for bound in {"lower", "upper"} & set(options):
            options[bound] = options[bound] * per_coef
        for system in {"equalities", "inequalities"} & set(options):
            options[system] = (options[system][0] / per_coef, options[system][1])
        value = self.value * (1 if self.name == "sqrt-lasso" else y_unit)
        return replace(self, X=self.X * units, y=self.y * y_unit, value=value, options=options)

    def model(self, theta, intercept):
        """(objective, constraints), at variables or at constants."""
        X, (n, d), option = self.X, self.X.shape, self.options.get
        w = option("weights", np.ones(n)) / np.sum(option("weights", np.ones(n)))
        s = np.sqrt(w @ (X - w @ X) ** 2) if option("standardize") else np.ones(d)
        f = option("penalty_factors", np.ones(d))
        r = self.y - intercept - X @ theta
        loss, scaled = w @ cp.square(r) / 2, cp.multiply(f * s, theta)
        l1, t, constraints = cp.norm1(scaled), self.value, []
        match self.name:
            case "lasso":
                objective = loss + t * l1
            case "constrained-lasso":
                objective, constraints = loss, [l1 <= t]
            case "basis-pursuit":
                objective, constraints = l1, [cp.norm2(cp.multiply(np.sqrt(w), r)) <= t]
            case "elastic-net":
                objective = loss + t * (l1 / 2 + (f * s**2) @ cp.square(theta) / 4)
            case "group-lasso":
                members = [np.flatnonzero(self.groups == g) for g in set(self.groups)]
                objective = loss + t * sum(len(m) ** 0.5 * cp.norm2(scaled[m]) for m in members)
            case "sqrt-lasso":
                objective = cp.norm2(cp.multiply(np.sqrt(w), r)) + t * l1
            case "dantzig-selector":
                objective, constraints = l1, [cp.abs((X.T * w) @ r) <= t * s]
                constraints += [w @ r == 0] * option("intercept", True)
            case "generalized-lasso":
                objective = loss + t * cp.norm1(cp.diff(scaled))
            case _:
                raise NotImplementedError(f"Write the model of {self.name} here.")
        if "lower" in self.options:
            constraints.append(theta >= option("lower"))
        if "upper" in self.options:
            constraints.append(theta <= option("upper"))
        if "equalities" in self.options:
            constraints.append(option("equalities")[0] @ theta == option("equalities")[1])
        if "inequalities" in self.options:
            constraints.append(option("inequalities")[0] @ theta <= option("inequalities")[1])
        return objective, constraints

    def objective(self, coef, intercept):
        return float(self.model(cp.Constant(coef), cp.Constant(intercept))[0].value)

    def violation(self, coef, intercept):
        constraints = self.model(cp.Constant(coef), cp.Constant(intercept))[1]
        return max((np.max(each.violation()) for each in constraints), default=0.0)

    def solution(self):
        theta = cp.Variable(self.X.shape[1])
        intercept = cp.Variable() if self.options.get("intercept", True) else cp.Constant(0.0)
        objective, constraints = self.model(theta, intercept)
        program = solved(cp.Problem(cp.Minimize(objective), constraints))
        return Solution(theta.value, float(intercept.value), program.value)


@dataclass(frozen=True)
class Solution:
    coef: np.ndarray
    intercept: float
    objective: float


def option_sets(n, d):
    """Every option of the regression problems, in a few mixtures that bind on `draw`'s data."""
    rng, first = np.random.default_rng(7), np.eye(d)
    weights = np.r_[0.0, rng.uniform(0.3, 3, n - 1)]
    factors = np.r_[1.0, 0.5, 1.0, 0.0, rng.uniform(0.5, 2, d - 4)]
    return {
        "plain": {},
        "no intercept": {"intercept": False},
        "weighted": {"standardize": True, "weights": weights, "penalty_factors": factors},
        "bounded": {
            "lower": np.r_[-9.0, -9.0, -9.0, -9.0, 0.05, np.zeros(d - 5)],
            "upper": np.r_[1.6, np.full(d - 1, 9.0)],
        },
        "linear": {
            "equalities": (np.ones((1, d)), np.array([1.2])),
            "inequalities": (first[[0]] - first[[2]], np.array([0.6])),
        },
    }


def case_of(name, options="plain", seed=0, n=40, d=8, **more):
    value = {"constrained-lasso": 3.5, "dantzig-selector": 0.45, "basis-pursuit": 1.7}.get(
        name, 0.2
    )
    return Case(name, *draw(seed, n, d), value, option_sets(n, d)[options] | more)


def assert_solves_lasso(X, y, penalty, coef, intercept, lower=-np.inf, upper=np.inf):
    """The KKT conditions: a proximal gradient step leaves the coefficients where they are."""
    residual = y - intercept - X @ coef
    pushed = coef + X.T @ residual / len(y)
    shrunk = np.sign(pushed) * np.maximum(np.abs(pushed) - penalty, 0)
    np.testing.assert_allclose(np.clip(shrunk, lower, upper), coef, rtol=0, atol=1e-7)
    assert abs(residual.mean()) < 1e-9
