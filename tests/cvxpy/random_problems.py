"""Random CVXPY problems: the models that must be recognised, and their look-alikes."""

import cvxpy as cp
import numpy as np
from scipy import sparse


class Writer:
    """Writes one random problem. `plain` stays true while it is within what must be recognised."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.plain = True
        self.n, self.d = 14, int(self.rng.integers(3, 7))
        self.tail = ()
        self.attributes = self.pick({}, {}, {}, {"nonneg": True}, {"bounds": [-0.4, 0.9]})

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
        return self.pick(
            lambda: expression,
            lambda: k * expression,
            lambda: expression / k,
            lambda: expression * cp.Parameter(nonneg=True, value=k),
            lambda: -(expression * -k),
        )()

    def total(self, entries):
        w = self.rng.uniform(0.3, 2, entries.shape)
        return self.pick(
            lambda: cp.sum(entries),
            lambda: 9 * cp.mean(entries),
            lambda: cp.sum(cp.multiply(w, entries)),
            lambda: w.ravel() @ cp.vec(entries, order="C"),
        )()

    def problem(self):
        kind = self.pick(*[self.regression] * 5, self.several, self.signal, self.limited)
        objective, constraints = kind()
        total = self.scaled(objective) + self.pick(0, -3.5)
        return cp.Problem(self.pick(cp.Minimize(total), cp.Maximize(-total)), constraints)

    # The kinds of problem.

    def regression(self):
        loss = self.pick(*[self.least_squares] * 3, *self.other_losses, self.quadratic)
        self.tail = self.pick((), (), (1,)) if loss == self.least_squares else ()
        self.theta = cp.Variable((self.d, *self.tail), **self.attributes)
        terms, constraints = [self.scaled(loss())], self.constraints()
        if self.pick(True, False, False, False):
            constraints.append(self.pick(self.l1() <= 0.8, self.l1() + 1 <= 2.1))
            terms.append(self.write([lambda: 0], [self.l1]))
        else:
            terms.append(self.penalty(loss == self.least_squares))
        return sum(terms[i] for i in self.rng.permutation(len(terms))), constraints

    def several(self):
        """A matrix of coefficients."""
        self.n, X = 15, self.rng.standard_normal((15, self.d))
        is_turned = self.pick(False, True)
        B = cp.Variable((3, self.d) if is_turned else (self.d, 3), **self.attributes)
        B = B.T if is_turned else B
        eta = self.pick(X @ B, (B.T @ X.T).T, sparse.csr_array(X) @ B, X @ B + X[:, :3])
        eta = eta + self.pick(0, cp.Variable((1, 3)), cp.Variable(3))
        labels, Y = np.arange(15) % 3, self.rng.standard_normal((15, 3))
        one_hot, soft = np.eye(3)[labels], self.rng.dirichlet(np.ones(3), 15)
        spread = cp.sum(self.pick(cp.log_sum_exp(eta, axis=1), cp.log_sum_exp(eta.T, axis=0)))
        loss = self.write(
            [
                lambda: cp.sum_squares(eta - Y),
                lambda: cp.norm((Y - eta).T, "fro") ** 2,
                lambda: self.total(cp.square(eta - Y)),
                lambda: cp.sum(cp.huber(eta - Y)),
                lambda: spread - cp.sum(cp.multiply(self.pick(one_hot, soft), eta)),
                lambda: spread - cp.sum(eta[np.arange(15), labels]),
                lambda: spread - cp.trace(one_hot.T @ eta),
            ],
            [
                lambda: cp.sum(cp.norm(eta - Y, 2, axis=1)),
                lambda: cp.sum(cp.log_sum_exp(eta, axis=0)) + cp.sum_squares(eta),
                lambda: spread - cp.sum(cp.multiply(one_hot + 0.3 * (soft - soft[::-1]), eta)),
            ],
        )
        penalty = self.write(
            [
                lambda: self.total(cp.abs(B)),
                lambda: cp.mixed_norm(B, 2, 1),
                lambda: self.total(cp.norm(B, 2, axis=self.pick(0, 1))),
                lambda: sum(cp.norm(B[j]) for j in range(self.d)) + cp.norm1(B),
                lambda: cp.norm1(cp.diff(B, axis=0)) + cp.norm1(B),
            ],
            [
                lambda: cp.norm(B, 1),
                lambda: cp.mixed_norm(B, 1, 2),
                lambda: cp.mixed_norm(B, 2, 1) + cp.mixed_norm(B.T, 2, 1),
            ],
        )
        constraints = self.pick([], [], [B[0] <= [0.1, 0.2, 0.0]], [cp.sum(B, axis=1) == 0.1])
        return loss + self.scaled(penalty), constraints

    def signal(self):
        shape = self.pick((12,), (12,), (3, 4))
        x, y = cp.Variable(shape, **self.attributes), self.rng.standard_normal(shape)
        seen = np.arange(12).reshape(shape) % 5 > 0
        loss = self.pick(
            cp.sum_squares(x - y),
            cp.sum_squares(cp.multiply(seen, y - x)),
            cp.sum_squares(x[seen] - y[seen]),
            cp.sum_squares(x) - 2 * cp.sum(cp.multiply(y, x)),
            cp.sum(cp.abs(x - y)),
            cp.sum(cp.exp(x) - cp.multiply(y**2, x)),
        )
        if len(shape) == 1:
            rough = self.pick(cp.tv(x), cp.norm1(cp.diff(x, 2)), cp.tv(x) + cp.norm1(x) / 4)
            return loss + rough / 2, self.pick([], [], [cp.diff(x) >= 0])
        along = cp.sum(cp.abs(cp.diff(x, axis=0))) + cp.sum(cp.abs(x[:, 1:] - x[:, :-1]))
        return loss + self.write([lambda: along], [lambda: cp.tv(x) + cp.norm1(x)]) / 3, []

    def limited(self):
        """Basis pursuit and the Dantzig selector."""
        self.n, self.d = 5, 12
        b = self.theta = cp.Variable(12, **self.attributes)
        X, w = self.rng.standard_normal((5, 12)), self.positive(5)
        y = X[:, :3] @ self.rng.uniform(0.1, 0.3, 3)
        r, t = y - X @ b, np.abs(X.T @ y).max() / 3
        fits = self.write(
            [
                lambda: self.pick(X @ b == y, y == X @ b, cp.multiply(w, r) == 0),
                lambda: self.scaled(cp.norm(cp.multiply(w, r))) <= 0.1,
                lambda: self.scaled(cp.sum_squares(r + self.pick(0, cp.Variable()))) <= 0.01,
                lambda: cp.norm_inf(self.scaled(X.T @ r)) <= t,
                lambda: cp.abs(X.T / 5 @ cp.multiply(w, -r)) <= t / 5,
                lambda: cp.max(cp.abs(r @ X)) <= t,
                lambda: cp.norm(X.T @ X @ b - X.T @ y, "inf") <= t,
            ],
            [
                lambda: cp.norm_inf(r) <= 0.1,
                lambda: cp.norm1(r) <= 0.1,
                lambda: cp.norm_inf(X[::-1].T @ r) <= t,
                lambda: cp.norm_inf(X.T @ r[::-1]) <= t,
                lambda: cp.norm_inf(X[:, ::-1].T @ r) <= t,
                lambda: cp.abs(X.T @ r) <= t * self.positive(12),
            ],
        )
        norm = self.write([lambda: cp.norm1(b), lambda: self.total(cp.abs(b))], [lambda: cp.tv(b)])
        return norm, [fits, *self.pick([], [], [b <= 0.3], [cp.sum(b[:3]) <= 0.9])]

    # Losses.

    def predictor(self):
        theta, X = self.theta, self.rng.standard_normal((self.n, self.d))
        fitted = self.pick(
            lambda: X @ theta,
            lambda: (theta.T @ X.T).T,
            lambda: sparse.csr_array(X) @ theta,
            lambda: cp.Parameter(X.shape, value=X) @ self.scaled(theta),
            lambda: X @ cp.multiply(self.positive(self.d), theta),
            lambda: X[:, :1] @ theta[:1] + X[:, 1:] @ theta[1:],
            lambda: X @ theta[::-1],
            lambda: X @ theta + X[::-1] @ theta,
            lambda: X @ (theta - 1),
            lambda: (
                np.c_[X, np.ones(self.n)] @ cp.concatenate([theta, cp.Variable((1, *self.tail))])
            ),
        )()
        level = cp.Variable()
        return self.pick(
            lambda: fitted,
            lambda: fitted + level,
            lambda: self.scaled(fitted) - 2 * level,
            lambda: fitted + level * self.positive(self.n),
            lambda: fitted + cp.Variable(nonpos=True),
            lambda: fitted + theta[0],
            lambda: fitted + level + cp.sum(theta),
            lambda: fitted + level + level,
        )()

    def residual(self):
        y, fitted = 2 * self.rng.standard_normal((self.n, *self.tail)), self.predictor()
        r = self.pick(y - fitted, fitted - y)
        mask = self.positive(self.n) * (np.arange(self.n) > 1).reshape(-1, *self.tail)
        return self.pick(
            lambda: self.scaled(r),
            lambda: cp.multiply(mask, r),
            lambda: r[2:],
            lambda: np.diag(self.positive(self.n).ravel()) @ r,
        )()

    def least_squares(self):
        r = self.residual()
        return self.squares(self.write([lambda: r], [lambda: cp.pos(r) + cp.neg(r) / 2]))

    def squares(self, v):
        w = self.rng.uniform(0.3, 2, v.size)
        flat = cp.vec(v, order="F")
        usual = [
            lambda: cp.sum_squares(v),
            lambda: self.scaled(cp.norm(v)) ** 2,
            lambda: cp.square(cp.norm2(flat)),
            lambda: self.total(cp.square(v)),
            lambda: cp.mean(cp.power(cp.abs(v), 2)),
            lambda: cp.quad_over_lin(v, 3),
        ]
        if not v.is_affine():
            return self.pick(*usual)()
        look_alikes = [
            lambda: cp.norm1(v) ** 2 / 10,
            lambda: cp.norm(flat, 3) ** 2,
            lambda: cp.sum(cp.power(v, 4)),
            lambda: cp.max(cp.square(v)),
            lambda: cp.norm(v) ** 3,
            lambda: cp.sum(v) ** 2 + cp.sum_squares(v),
            lambda: cp.quad_form(flat, np.eye(v.size) + 0.1),
            lambda: cp.quad_over_lin(v, 2 - cp.abs(cp.sum(self.theta)) / 10),
        ]
        return self.write([*usual, lambda: cp.quad_form(flat, np.diag(w))], look_alikes)

    @property
    def other_losses(self):
        return self.robust, self.pinball, self.logistic, self.poisson

    def robust(self):
        r = self.residual()
        return self.write(
            [
                lambda: self.total(cp.huber(r, self.pick(0.7, cp.Parameter(nonneg=True, value=2)))),
                lambda: cp.sum(cp.huber(r[:5], 1)) + cp.sum(cp.huber(r[5:], 2)),
                lambda: 4 * cp.norm(r),
            ],
            [
                lambda: cp.sum(cp.huber(r)) + cp.sum(r) / 9,
                lambda: cp.sum(cp.huber(cp.pos(r))),
                lambda: cp.sum(cp.huber(r)) + cp.sum_squares(r),
                lambda: cp.norm(r[:5]) + cp.norm(r[5:]),
                lambda: cp.norm(r, 1.5),
            ],
        )

    def pinball(self):
        r, level = self.residual(), self.rng.uniform(0.1, 0.9)
        each = self.write(
            [
                lambda: cp.abs(r),
                lambda: level * cp.pos(r) + (1 - level) * cp.neg(r),
                lambda: level * cp.pos(r) + (1 - level) * cp.pos(-r),
                lambda: cp.maximum(level * r, (level - 1) * r),
                lambda: cp.abs(r) / 2 + (level - 0.5) * r,
                lambda: -cp.minimum(level * r, (level - 1) * r),
            ],
            [
                lambda: cp.pos(r),
                lambda: cp.maximum(r, -r, 0.3),
                lambda: cp.maximum(r, 1 - r / 2),
                lambda: cp.abs(r) + cp.multiply(self.positive(r.size) / 3, r),
                lambda: cp.pos(cp.abs(r) - 0.2),
            ],
        )
        return self.total(each)

    def logistic(self):
        eta, y = self.predictor(), 1.0 * (np.arange(self.n) % 3 == 0)
        X, signs = self.rng.standard_normal((self.n, self.d)), 2 * y - 1
        return self.write(
            [
                lambda: self.total(cp.logistic(eta) - cp.multiply(y, eta)),
                lambda: cp.sum(cp.logistic(eta)) - self.pick(y, self.positive(self.n) / 2) @ eta,
                lambda: self.total(cp.logistic(cp.multiply(-signs, eta))),
                lambda: y @ cp.logistic(-eta) + (1 - y) @ cp.logistic(eta),
                lambda: cp.sum(cp.logistic(-eta[y > 0])) + cp.sum(cp.logistic(eta[y == 0])),
                lambda: cp.sum(cp.logistic(-(signs[:, None] * X) @ self.theta)),
                lambda: cp.sum(cp.logistic(X @ self.theta)) - (0.1 + 0.8 * y) @ X @ self.theta,
            ],
            [
                lambda: cp.sum(cp.logistic(eta)) - (1.2 * y) @ eta,
                lambda: cp.sum(cp.logistic(eta)) - (y - 0.05) @ eta,
                lambda: cp.sum(cp.logistic(eta)) - y @ eta + cp.sum(X @ self.theta) / 20,
                lambda: cp.sum(cp.logistic(cp.abs(eta))),
            ],
        )

    def poisson(self):
        eta, y = self.predictor(), self.rng.poisson(2, self.n)
        return self.write(
            [
                lambda: self.total(cp.exp(eta) - cp.multiply(y, eta)),
                lambda: self.positive(self.n) @ cp.exp(eta) - y @ eta,
                lambda: cp.sum(cp.exp(eta + self.positive(self.n))) - eta @ y,
            ],
            [
                lambda: cp.sum(cp.exp(eta)) - (y - 0.2) @ eta,
                lambda: cp.exp(cp.mean(eta)) + cp.sum_squares(eta),
                lambda: cp.log_sum_exp(eta) - y @ eta / y.sum() + cp.sum_squares(eta),
            ],
        )

    def quadratic(self):
        theta, F = self.theta, self.rng.standard_normal((2, self.d))
        c, own = self.rng.standard_normal(self.d), self.positive(self.d)
        return self.write(
            [
                lambda: cp.quad_form(theta, F.T @ F + np.diag(own)) - 3 * c @ theta,
                lambda: -cp.quad_form(theta - c, -F.T @ F - np.diag(own)),
                lambda: cp.quad_form(theta, cp.psd_wrap(F.T @ F)) - (F[0] - F[1]) @ theta,
                lambda: cp.sum_squares(F @ theta) + own @ theta**2 + 3 * c @ theta,
            ],
            [lambda: cp.quad_form(theta, cp.psd_wrap(F.T @ F)) + c @ theta / 30],
        )

    # Penalties and constraints.

    def penalty(self, is_squares):
        theta, D = self.theta, self.rng.standard_normal((4, self.d))
        usual = [
            self.l1,
            self.l1,
            lambda: self.l1() + self.total(cp.square(theta)),
            self.groups,
            lambda: self.groups() + cp.norm1(theta) / 2,
            lambda: self.scaled(cp.norm1(D @ theta)) + self.l1(),
            lambda: self.total(cp.abs(cp.diff(theta))) + cp.sum_squares(theta),
        ]
        if is_squares:
            usual += [lambda: self.groups() + self.squares(theta), lambda: self.squares(theta)]
        return self.write(
            usual,
            [
                lambda: cp.norm(theta[:2]) + cp.norm(theta[1:]),
                lambda: cp.norm(theta - 0.1),
                lambda: cp.norm(D @ theta) + self.l1(),
                lambda: self.groups() + self.l1(),
                lambda: self.groups() + cp.norm1(D @ theta),
                lambda: self.groups() + cp.sum_squares(theta[1:]),
                lambda: cp.norm(cp.vec(theta, order="F"), 3),
            ],
        )

    def groups(self):
        members = np.split(self.rng.permutation(self.d), [2])
        return sum(self.scaled(cp.norm(self.theta[each], "fro")) for each in members)

    def l1(self):
        theta, w = self.theta, self.positive(self.d)
        norm = self.write(
            [
                lambda: cp.norm1(self.scaled(theta)),
                lambda: cp.norm(theta, 1),
                lambda: self.total(cp.abs(theta)),
                lambda: cp.norm1(cp.multiply(-w, theta)),
                lambda: cp.norm1(theta[1:]),
                lambda: cp.norm1(theta[[0, 0, 1]]),
                lambda: cp.sum(cp.pos(theta) + cp.neg(theta)),
                lambda: sum(cp.sum(cp.abs(theta[j])) for j in range(self.d)),
            ],
            [
                lambda: cp.norm1(theta - 0.1),
                lambda: cp.norm1(np.tri(self.d) @ theta),
                lambda: cp.norm(theta.T, 1) if self.tail else cp.norm_inf(theta),
                lambda: cp.abs(cp.sum(theta)),
                lambda: cp.norm(theta),
                lambda: cp.sum(cp.pos(theta)),
                lambda: cp.norm1(theta) + 0.5 * cp.sum(theta),
                lambda: cp.max(cp.abs(theta)),
            ],
        )
        return self.scaled(norm)

    def constraints(self):
        theta, G = self.theta, self.rng.standard_normal((2, self.d))
        usual = [
            lambda: theta >= self.pick(-0.2, 0),
            lambda: self.scaled(theta) <= self.positive(self.d) / 3,
            lambda: cp.NonNeg(0.3 - theta[0]),
            lambda: theta[[0, 0]] <= 0.1,
            lambda: cp.sum(theta) == 0.05,
            lambda: G @ theta <= 0.3,
            lambda: self.pick(cp.abs(theta), cp.abs(G @ theta)) <= 0.4,
        ]
        look_alikes = [lambda: cp.norm(theta) <= 0.7, lambda: cp.sum_squares(G @ theta) <= 0.4]
        return [self.write(usual, look_alikes) for _ in range(self.pick(0, 0, 1, 2))]
