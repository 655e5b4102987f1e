"""Every proof and bound is checked in 90-digit arithmetic, up to the very edge of provability."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from scipy import sparse
from support_truth import is_true

import workbench as wb

LOSSES = ["squares", "logistic", "poisson", "huber", "multinomial", "efron", "breslow", "responses"]


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    loss: str
    is_constrained: bool
    l1_ratio: float
    intercept: bool
    standardize: bool
    is_sparse: bool
    weights: np.ndarray
    offset: np.ndarray
    factors: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    threshold: float = 1.0
    fits: dict = field(default_factory=dict, init=False)

    def problem(self, value):
        losses = {"huber": wb.Huber(self.threshold), "responses": "squares"}
        losses |= {ties: wb.Cox(ties) for ties in ("efron", "breslow")}
        options = {
            "loss": losses.get(self.loss, self.loss),
            "intercept": self.intercept,
            "standardize": self.standardize,
            "weights": self.weights,
            "offset": self.offset if self.offset.any() else None,
            "penalty_factors": self.factors,
            "lower": self.lower,
            "upper": self.upper,
        }
        X = sparse.csr_array(self.X) if self.is_sparse else self.X
        if self.is_constrained:
            return wb.ConstrainedLasso(X, self.y, value, **options)
        return wb.ElasticNet(X, self.y, value, self.l1_ratio, **options)

    def solved(self, value):
        if value not in self.fits:
            self.fits[value] = wb.solve(self.problem(value))
        return self.fits[value]

    def is_proven(self, value, coef):
        """If it is, the claim is checked."""
        found = wb.certify(self.problem(value), coef)
        assert not found.support_proven or is_true(self, value, coef, found.coef_error)
        assert found.unique is not False or not found.support_proven
        return found.support_proven


def drawn(loss, seed, n=20, d=4):
    """A problem with a random half of the options, and a tuning value that keeps some columns."""
    rng = np.random.default_rng([seed, LOSSES.index(loss)])

    def maybe(one, other, chance=0.5):
        return one if rng.random() < chance else other

    X = rng.normal(size=(n, d)) + maybe(3, 0) * rng.normal(size=(n, 1))
    X *= rng.random((n, d)) < maybe(0.6, 1)
    eta = X[:, :2] @ [1, -1] / 2
    noisy = eta + rng.normal(size=n)
    intercept = maybe(True, False, 0.7) and loss not in ("efron", "breslow")
    y = {
        "squares": noisy + intercept * maybe(1e7, 0),
        "huber": noisy + maybe(1e9, 5) * (np.arange(n) == 3),
        "responses": np.c_[noisy, rng.normal(size=n) - eta],
        "logistic": 1.0 * (noisy > np.median(noisy)),
        "poisson": rng.poisson(np.exp(eta.clip(max=4) + 1)),
        "multinomial": noisy.argsort().argsort() % 7 // 3,
    }.get(loss, np.c_[np.ceil(4 * rng.exponential(np.exp(-eta))), np.arange(n) % 4 > 0])
    standardize = maybe(True, False)
    units = 10.0 ** (maybe(6 if standardize else 1, 0) * rng.uniform(-1, 1, d))
    means = maybe(10.0 ** rng.uniform(0, 8, d), 0) * (intercept or loss in ("efron", "breslow"))
    factors = maybe(rng.uniform(0.5, 2, d), np.ones(d))
    factors[-1] *= loss == "multinomial" or maybe(0, 1, 0.2)
    lower = maybe(rng.choice([-np.inf, -0.1, 0, 0.01], d), np.full(d, -np.inf)) / units
    upper = maybe(rng.choice([np.inf, 0.1, 0.3], d), np.full(d, np.inf)) / units
    weights = maybe(rng.uniform(0.1, 3, n) * (np.arange(n) != 5), np.ones(n))
    case = Case(
        *((X + means) * units, y, loss, False, 1.0, intercept, standardize, maybe(True, False)),
        *(weights, maybe(0.3, 0) * rng.normal(size=n), factors, lower, upper),
    )
    value = 10 ** rng.uniform(-2, -0.5)
    if seed % 3 == 1:
        radius = case.solved(value).radius * rng.uniform(1.01, 1.1)
        return replace(case, is_constrained=True), radius, rng
    return replace(case, l1_ratio=0.6 if seed % 3 else 1.0), value, rng


def edge(holds, good, bad, halvings=52):
    """The last number from `good` towards `bad` at which it holds."""
    for _ in range(halvings):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good


def check_answers(loss, seed):
    case, value, rng = drawn(loss, seed)
    coef = case.solved(value).coef
    size = 10 ** rng.uniform(-13, -1)
    rough = coef * (1 + size * rng.normal(size=coef.shape))
    assert not case.is_proven(value, coef + 1e-13 * (coef == 0)) or coef.all()
    assert not case.is_proven(value, coef * (abs(coef) < abs(coef).max())) or not coef.any()
    return case.is_proven(value, coef), case.is_proven(value, rough)


def check_knot(loss, seed):
    """The tuning value goes as near a change of the support as the proof will follow."""
    case, value, _ = drawn(loss, seed)
    problem, coef = case.problem(value), case.solved(value).coef
    far = max(value * (8 if seed % 2 else 1 / 8), problem.least_tuning)
    last = edge(lambda at: wb.certify(problem.at(at), coef).support_proven, value, far)
    return case.is_proven(last, coef)


def check_tie(loss, seed):
    """A new column comes as near to being a copy of a free one as the proof will follow."""
    case, value, rng = drawn(loss, seed)
    coef = case.solved(value).coef
    j = ((case.lower < coef.T) & (case.upper > coef.T) & (coef.T != 0)).argmax() % len(coef)
    coef = np.concatenate([coef, 0 * coef[:1]])
    bent = rng.normal(size=len(case.X)) * case.X[:, j].std()

    def with_copy(power, sign):
        return replace(
            case,
            X=np.c_[case.X, case.X[:, j] + sign * 10.0**power * bent],
            factors=np.r_[case.factors, case.factors[j]],
            lower=np.r_[case.lower, min(case.lower[j], 0)],
            upper=np.r_[case.upper, case.upper[j]],
        )

    def holds(power, sign):
        return wb.certify(with_copy(power, sign).problem(value), coef).support_proven

    sign = 1 if holds(-4, 1) else -1
    return with_copy(edge(lambda at: holds(at, sign), -4, -17, 8), sign).is_proven(value, coef)


@pytest.mark.parametrize("loss", LOSSES)
def test_solved_and_rough_answers_get_true_proofs(loss):
    assert [check_answers(loss, seed) for seed in range(3)] == [(True, True)] * 3


@pytest.mark.parametrize(("seed", "loss"), [(1, "squares"), (3, "huber"), (2, "logistic")])
def test_the_last_proof_before_a_knot_is_true(loss, seed):
    assert check_knot(loss, seed)


@pytest.mark.parametrize(("seed", "loss"), [(0, "squares"), (1, "logistic"), (3, "huber")])
def test_the_last_proof_before_a_tie_is_true(loss, seed):
    assert check_tie(loss, seed)


@pytest.mark.parametrize("seed", [25, 40])
def test_a_rough_answer_on_a_flat_face_is_proven(seed):
    """Once a coefficient leaves its bound, all three classes of its column can shift together."""
    case, value, rng = drawn("multinomial", seed)
    coef = case.solved(value).coef
    assert case.is_proven(value, coef * np.exp(rng.normal(size=coef.shape)))


def test_the_check_refuses_false_claims():
    case, value, _ = drawn("logistic", 0)
    fit = case.solved(value)
    coef, errors = fit.coef, fit.certificate.coef_error
    assert is_true(case, value, coef, errors)
    assert not is_true(case, value, coef, errors * 1e-9)
    assert not is_true(case, value, coef * (abs(coef) < abs(coef).max()), errors + 1)
