"""Random expression trees, lassos and look-alikes, against Clarabel on the problem as written."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import workbench.cvxpy  # noqa: F401
from workbench.cvxpy.recognition import recognise


class Writer:
    """Writes one random problem. `plain` stays true while it is within what must be recognised."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.plain = True
        self.n, self.d = 14, int(self.rng.integers(2, 6))
        self.tail = self.pick((), (), (1,))
        attributes = self.pick({}, {}, {}, {"nonneg": True}, {"bounds": [-0.4, 0.9]})
        self.theta = cp.Variable((self.d, *self.tail), **attributes)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def write(self, usual, look_alikes=()):
        if look_alikes and self.rng.random() < 0.13:
            self.plain = False
            return self.pick(*look_alikes)()
        return self.pick(*usual)()

    def positive(self, size):
        return self.rng.uniform(0.3, 2, (size, *self.tail))

    def scaled(self, expression):
        k = self.rng.uniform(0.3, 2)
        return self.write(
            [
                lambda: expression,
                lambda: k * expression,
                lambda: expression / k,
                lambda: expression * cp.Parameter(nonneg=True, value=k),
                lambda: -(expression * -k),
            ]
        )

    def residual(self):
        theta, X = self.theta, self.rng.standard_normal((self.n, self.d))
        y = X @ self.rng.standard_normal(theta.shape) + self.positive(self.n)
        fitted = self.write(
            [
                lambda: X @ theta,
                lambda: (theta.T @ X.T).T,
                lambda: sparse.csr_array(X) @ theta,
                lambda: cp.Parameter(X.shape, value=X) @ self.scaled(theta),
                lambda: X @ cp.multiply(self.positive(self.d), theta),
                lambda: X[:, :1] @ theta[:1] + X[:, 1:] @ theta[1:],
                lambda: X @ theta[::-1],
                lambda: X @ theta + X[::-1] @ theta,
                lambda: X @ (theta - 1),
            ]
        )
        level = cp.Variable()
        fitted = self.write(
            [
                lambda: fitted,
                lambda: fitted + level,
                lambda: self.scaled(fitted) - 2 * level,
                lambda: fitted + level * self.positive(self.n),
                lambda: fitted + cp.Variable(nonpos=True),
                lambda: fitted + theta[0],
            ],
            [lambda: fitted + level + cp.sum(theta), lambda: fitted + level + level],
        )
        r = self.pick(y - fitted, fitted - y)
        mask = self.positive(self.n) * (np.arange(self.n) > 1).reshape(-1, *self.tail)
        return self.write(
            [
                lambda: self.scaled(r),
                lambda: cp.multiply(mask, r),
                lambda: r[2:],
                lambda: np.diag(self.positive(self.n).ravel()) @ r,
            ],
            [lambda: cp.pos(r) + cp.neg(r) / 2, lambda: r - y.reshape(1, -1)[:, :3].T[0]],
        )

    def squares(self, v):
        w = self.rng.uniform(0.3, 2, v.size)
        flat = cp.vec(v, order="F")
        usual = [
            lambda: cp.sum_squares(v),
            lambda: self.scaled(cp.norm(v)) ** 2,
            lambda: cp.square(cp.norm2(flat)),
            lambda: cp.sum(cp.square(v)),
            lambda: cp.mean(cp.power(cp.abs(v), 2)),
            lambda: w @ flat**2,
            lambda: cp.quad_over_lin(v, 3),
        ]
        if v.is_affine():
            usual.append(lambda: cp.quad_form(flat, np.diag(w)))
        look_alikes = [
            lambda: cp.norm1(v) ** 2 / 10,
            lambda: cp.norm(flat, 3) ** 2,
            lambda: cp.sum(cp.power(v, 4)),
            lambda: cp.sum(cp.huber(v)),
            lambda: cp.max(cp.square(v)),
            lambda: cp.norm(v) ** 3,
            lambda: cp.sum(v) ** 2 + cp.sum_squares(v),
            lambda: cp.quad_form(flat, np.eye(v.size) + 0.1),
            lambda: cp.quad_over_lin(v, 2 - cp.abs(cp.sum(self.theta)) / 10),
        ]
        return self.scaled(self.write(usual, look_alikes if v.is_affine() else ()))

    def l1(self):
        theta, w = self.theta, self.positive(self.d)
        norm = self.write(
            [
                lambda: cp.norm1(self.scaled(theta)),
                lambda: cp.norm(theta, 1),
                lambda: cp.sum(cp.abs(theta)),
                lambda: cp.sum(cp.multiply(w, cp.abs(theta))),
                lambda: cp.norm1(cp.multiply(-w, theta)),
                lambda: cp.norm1(theta[1:]),
                lambda: cp.norm1(theta[[0, 0, 1]]),
                lambda: sum(cp.sum(cp.abs(theta[j])) for j in range(self.d)),
            ],
            [
                lambda: cp.norm1(theta - 0.1),
                lambda: cp.norm1(cp.diff(theta)),
                lambda: cp.norm1(np.tri(self.d) @ theta),
                lambda: cp.norm(theta.T, 1) if self.tail else cp.norm_inf(theta),
                lambda: cp.abs(cp.sum(theta)),
                lambda: cp.norm(theta),
                lambda: cp.sum(cp.pos(theta)),
                lambda: cp.norm1(theta) + 0.5 * cp.sum(theta),
                lambda: cp.norm1(theta) - 1.5 * cp.sum(theta),
                lambda: cp.max(cp.abs(theta)),
            ],
        )
        return self.scaled(norm)

    def constraint(self):
        theta, G = self.theta, self.rng.standard_normal((2, self.d))
        return self.write(
            [
                lambda: theta >= -0.2,
                lambda: self.scaled(theta) <= self.positive(self.d) / 3,
                lambda: cp.NonNeg(0.3 - theta[0]),
                lambda: theta[[0, 0]] <= 0.1,
                lambda: cp.sum(theta) == 0.05,
                lambda: G @ theta <= 0.3,
            ],
            [lambda: cp.norm(theta) <= 0.7, lambda: cp.abs(theta) <= 0.4],
        )

    def problem(self):
        r, constraints = self.residual(), [self.constraint() for _ in range(self.pick(0, 0, 1, 2))]
        form = self.pick("lasso", "lasso", "elastic net", "ball", "norm in a ball")
        terms = [self.scaled(cp.norm(r, "fro")) if form == "norm in a ball" else self.squares(r)]
        if form == "elastic net":
            terms.append(self.squares(self.theta))
        if form.endswith("ball"):
            constraints.append(self.pick(self.l1() <= 0.8, self.l1() + 1 <= 2.1))
            terms.append(self.write([lambda: 0], [self.l1]))
        else:
            terms.append(self.l1())
        total = self.scaled(sum(terms[i] for i in self.rng.permutation(len(terms))))
        total = total + self.pick(0, -3.5)
        return cp.Problem(self.pick(cp.Minimize(total), cp.Maximize(-total)), constraints)


def dual_bound(problem, sign):
    """The least value of the Lagrangian, which is the optimum only if the duals are right."""
    lagrangian = sign * problem.objective.expr
    for constraint in problem.constraints:
        dual, side = constraint.dual_value, constraint.expr
        assert np.shape(dual) == constraint.shape
        assert isinstance(constraint, cp.constraints.Equality) or np.min(dual) >= 0
        lagrangian += cp.sum(cp.multiply(dual, -side if type(constraint) is cp.NonNeg else side))
    box = [cp.abs(variable) <= 100 for variable in problem.variables()]
    return sign * cp.Problem(cp.Minimize(lagrangian), box).solve(cp.CLARABEL, ignore_dpp=True)


def check(seed):
    writer = Writer(seed)
    problem = writer.problem()
    recognised = recognise(problem) is not None
    assert recognised or not writer.plain
    expected = problem.solve(cp.CLARABEL, ignore_dpp=True)
    value = problem.solve(method="workbench")
    assert value == pytest.approx(expected, rel=2e-6, abs=2e-6)
    if np.isfinite(expected):
        assert problem.status == "optimal"
        assert problem.solver_stats.extra_stats.is_bound
        assert (problem.solver_stats.solver_name == "native") == recognised
        assert problem.objective.value == pytest.approx(value, rel=1e-11, abs=1e-11)
        assert all(np.max(c.violation()) < 1e-7 for c in problem.constraints)
        if recognised and problem.constraints:
            sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
            assert dual_bound(problem, sign) == pytest.approx(value, rel=2e-6, abs=2e-6)
    return recognised


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("first", range(0, 200, 40))
def test_random_problems_agree_with_clarabel(first):
    recognised = [check(seed) for seed in range(first, first + 40)]
    assert 0 < sum(recognised) < len(recognised)
