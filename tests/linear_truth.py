"""The linear programs written out for SciPy's `linprog`, and awkward data to try them on."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import workbench as wb

KINDS = ("pursuit", "dantzig", "quantile", "radius")
SHAPES = ("gaussian", "discrete", "duplicates", "sparse solution")
LEVEL = 0.3


def awkward(seed, kind, shape, n, d):
    """X, y, a tuning value and options, of which each is present about a third of the time."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.uniform(-2, 2, d)
    if shape == "discrete":
        X = rng.integers(0, 3, (n, d)).astype(float)
    if shape == "duplicates":
        X[:, 1], X[:, 2], X[:, -1], X[1] = X[:, 0], -2 * X[:, 3], 7.0, X[0]
    coef = np.r_[1.0, 0.0, 2.0, -1.0, np.zeros(d - 4)]
    if kind == "pursuit" and shape != "sparse solution":
        coef += rng.integers(0, 2, d)
    y = X @ coef
    if kind != "pursuit" and shape != "sparse solution":
        y += rng.integers(-2, 3, n) if shape == "discrete" else rng.standard_t(2, n)
    row = rng.normal(size=(2, d))
    every = {
        "intercept": False,
        "standardize": True,
        "weights": np.r_[1.0, 1.0, 0.0, rng.integers(1, 4, n - 3)],
        "penalty_factors": np.r_[0.0, 0.0, rng.uniform(0.5, 2, d - 2)],
        "lower": np.r_[0.5, 0.0, 0.0, -1.0, np.zeros(d - 4)],
        "upper": np.maximum(coef, 0.0) + rng.integers(0, 2, d),
        "equalities": (row[[0, 0]], row[[0, 0]] @ coef),
        "inequalities": (row[[1]], row[[1]] @ coef),
    }
    options = {name: value for name, value in every.items() if rng.random() < 0.3}
    value = {"pursuit": 0.0, "dantzig": rng.choice([0, 0.05, 0.5]), "radius": rng.uniform(1, 9)}
    return X, y, value.get(kind, rng.choice([0, 0.01, 0.1])), options


def declared(kind, X, y, value, options):
    if kind in ("quantile", "radius"):
        options = options | {"loss": wb.Quantile(LEVEL)}
    kinds = wb.BasisPursuit, wb.DantzigSelector, wb.Lasso, wb.ConstrainedLasso
    return kinds[KINDS.index(kind)](X, y, value, **options)


def optimum(kind, X, y, value, options):
    """In the unknowns theta, its size, the intercept, and the residual's two parts. Or None."""
    (n, d), option = X.shape, options.get
    w = option("weights", np.ones(n)) / np.sum(option("weights", np.ones(n)))
    s = np.sqrt(w @ (X - w @ X) ** 2) if option("standardize") else np.ones(d)
    unknowns = np.eye(2 * d + 1 + 2 * n)
    theta, size, b, over, under = np.split(unknowns, np.cumsum([d, d, 1, n]))
    l1, r = option("penalty_factors", np.ones(d)) * s @ size, over - under
    equal, at_most = [(X @ theta + b + r, y)], [(theta - size, 0), (-theta - size, 0)]
    cost = w @ (LEVEL * over + (1 - LEVEL) * under)
    if kind == "pursuit":
        cost, equal = l1, [*equal, (r[w > 0], 0)]
    elif kind == "dantzig":
        cost, at_most = l1, at_most + [(sign * (X.T * w) @ r, value * s) for sign in (1, -1)]
        equal += [(w[None] @ r, 0)] * option("intercept", True)
    elif kind == "radius":
        at_most.append((l1[None], value))
    else:
        cost = cost + value * l1
    for name, rows in (("equalities", equal), ("inequalities", at_most)):
        if name in options:
            rows.append((options[name][0] @ theta, options[name][1]))
    bounds = np.tile([0, np.inf], (len(unknowns), 1))
    bounds[:d, 0], bounds[:d, 1] = option("lower", -np.inf), option("upper", np.inf)
    bounds[2 * d] = (-np.inf, np.inf) if option("intercept", True) else 0
    systems = []
    for rows in (at_most, equal):
        systems.append(sparse.csr_array(np.vstack([matrix for matrix, _ in rows])))
        systems.append(np.concatenate([side + np.zeros(len(matrix)) for matrix, side in rows]))
    return linprog(cost, *systems, bounds=bounds).fun
