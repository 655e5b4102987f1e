"""Data for each smooth loss, and its KKT conditions written out in plain NumPy."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import workbench as wb

LOSSES = ["logistic", "poisson", "multinomial", "cox", "huber", "squares"]
THRESHOLD = 0.5


def data(loss, n=90, d=70, design="plain", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    if design == "rare":
        X *= rng.random((n, d)) < 0.05
    if design == "duplicated":
        X[:, 1], X[:, 3], X[:, 4] = X[:, 0], -X[:, 2], 7.0
    eta = X[:, :3] @ rng.normal(size=(3, 3)) * (6 if design == "separable" else 0.6)
    if design == "scaled":
        X *= 10 ** rng.uniform(-5, 5, d)
    y = {
        "logistic": eta[:, 0] + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(eta[:, 0].clip(-8, 8))),
        "multinomial": (eta + rng.gumbel(size=(n, 3))).argmax(axis=1),
        "cox": np.c_[rng.exponential(size=n) / np.exp(eta[:, 0]), rng.random(n) < 0.8],
        "huber": eta[:, 0] + rng.standard_t(2, n),
        "squares": eta + rng.normal(size=(n, 3)),
    }[loss]
    return X, y


def declared(kind, loss, X, y, *value, **options):
    return kind(X, y, *value, loss=wb.Huber(THRESHOLD) if loss == "huber" else loss, **options)


def correlations(loss, X, y, coef, intercept):
    """Minus the gradient of the mean loss."""
    eta = X @ coef + intercept
    if loss == "cox":
        at_risk = y[:, 0] >= y[:, :1]
        residual = y[:, 1] - y[:, 1] @ softmax(np.where(at_risk, eta, -np.inf), axis=1)
    elif loss == "multinomial":
        residual = np.eye(3)[y] - softmax(eta, axis=1)
    elif loss == "huber":
        residual = (y - eta).clip(-THRESHOLD, THRESHOLD)
    else:
        residual = y - {"logistic": expit, "poisson": np.exp, "squares": np.positive}[loss](eta)
    return X.T @ residual / len(y)


def assert_lasso_solution(loss, X, y, coef, intercept, lam):
    """With standardised columns."""
    varies = X.std(axis=0) > 0
    q = (correlations(loss, X, y, coef, intercept)[varies].T / X.std(axis=0)[varies]).T / lam
    assert np.abs(q).max() <= 1 + 1e-7
    assert_allclose(q[coef[varies] != 0], np.sign(coef[varies][coef[varies] != 0]), atol=1e-7)


def counted(monkeypatch, kind, name):
    calls, method = [], getattr(kind, name)
    monkeypatch.setattr(kind, name, lambda *given: calls.append(1) or method(*given))
    return calls
