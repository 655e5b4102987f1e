"""What a recognised problem's certificate says of the support, against rational arithmetic."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from support_truth import solve

import workbench.cvxpy  # noqa: F401

rational = np.vectorize(Fraction, otypes=[object])
rng = np.random.default_rng(0)
X, SIGNAL = rng.normal(size=(20, 3)), [1.0, 2.0, 3.0]
y = X @ SIGNAL + rng.normal(size=20) / 10


def certificate_of(objective):
    problem = cp.Problem(cp.Minimize(objective))
    problem.solve(method="workbench")
    return problem.solver_stats.extra_stats


@pytest.mark.parametrize("scale", [1.0, 0.3, 0.7, 1.1])
@pytest.mark.parametrize("mean", [0.0, 1.6e7])
def test_the_bound_allows_for_a_response_that_was_scaled_and_scaled_back(scale, mean):
    b, a = cp.Variable(3), cp.Variable()
    found = certificate_of(cp.sum_squares(scale * (X @ b + a - (y + mean))) + cp.norm1(b))
    A, threshold = rational(np.c_[X, np.ones(20)]), 1 / (2 * Fraction(scale) ** 2)
    optimum = solve(A.T @ A, A.T @ rational(y + mean) - threshold * np.array([1, 1, 1, 0]))[:3]
    assert (abs(optimum - rational(b.value)) <= rational(found.coef_error)).all()
    assert found.coef_error.max() < 1e-12 + 1e-14 * mean


@pytest.mark.parametrize(
    "loss",
    [
        lambda b: cp.quad_form(b, X.T @ X) - 2 * y @ X @ b,
        lambda b: cp.sum_squares(X @ b) - 2 * y @ X @ b,
        lambda b: cp.sum_squares(X @ (np.tri(3) @ b) - y),
        lambda b: cp.sum_squares(X @ cp.multiply([0.1, 0.2, 0.3], b) - y),
        lambda b: cp.sum_squares(X[:, :2] @ b[:2] + 0.3 * (X[:, 2:] @ b[2:]) - y),
    ],
)
def test_data_that_had_to_be_computed_get_no_proof(loss):
    b = cp.Variable(3)
    found = certificate_of(loss(b) + cp.norm1(b))
    assert found.unique and found.coef_error is None and "computed from yours" in str(found)


def test_a_logistic_loss_with_its_labels_as_data_is_proven():
    b = cp.Variable(3)
    loss = cp.sum(cp.logistic(X @ b) - cp.multiply(1.0 * (y > 0), X @ b)) / 20
    assert certificate_of(loss + 0.05 * cp.norm1(b)).support_proven


def test_columns_are_named_after_the_entries_that_multiply_them():
    b, c, B = cp.Variable(5, name="b"), cp.Variable(name="c"), cp.Variable((4, 2), name="B")
    twice = np.c_[X, X[:, 2]]
    with_ones = cp.sum_squares(np.c_[np.ones(20), twice] @ b - y) + cp.norm1(b[1:])
    assert certificate_of(with_ones).tied_columns == ("b[3]", "b[4]")
    b = cp.Variable(3, name="b")
    reordered = cp.sum_squares(X @ b[::-1] + X[:, 2] * c - y) + cp.abs(c) + cp.norm1(b)
    assert set(certificate_of(reordered).tied_columns) == {"b[0]", "c"}
    several = cp.sum_squares(twice @ B - np.c_[y, -y]) + cp.sum(cp.abs(B))
    assert certificate_of(several).tied_columns == ("B[2, :]", "B[3, :]")
