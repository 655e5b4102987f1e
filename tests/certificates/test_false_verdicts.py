"""Nothing that happens to the data, or to what is derived from them, makes a wrong answer right."""

import contextlib
import pickle
from fractions import Fraction

import numpy as np
import pytest
from regression_truth import case_of, draw
from scipy import sparse

import workbench as wb
from problems import ESTIMATORS

LAYOUTS = {"rows": np.ascontiguousarray, "columns": np.asfortranarray, "sparse": sparse.csc_array}


def cells_of(X):
    return X.data if sparse.issparse(X) else X.reshape(-1, order="A")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_every_edit_of_one_cell_or_swap_of_two_is_refused(layout, intercept, shift):
    X, y = draw(0, 60, 40)
    X, rng = LAYOUTS[layout](X + shift), np.random.default_rng(0)
    problem, cells = wb.Lasso(X, y > 3, 0.1, intercept=intercept), cells_of(X)
    for i, j in rng.choice(len(cells), (20, 2), replace=False):
        before = cells[[i, j]]
        for edited in (before + np.array([1e-4, 0]), before[::-1]):
            cells[[i, j]] = edited
            with pytest.raises(wb.InputError, match="X has changed"):
                wb.solve(problem)
        cells[[i, j]] = before
    assert wb.solve(problem).certificate.optimal


@pytest.mark.parametrize(
    "use",
    [
        lambda fit: wb.certify(fit.problem, fit.coef),
        lambda fit: wb.solve(fit.problem, "clarabel"),
        lambda fit: wb.path(fit.problem),
        lambda fit: wb.exact_path(fit.problem),
        lambda fit: wb.cross_validate(fit.problem, folds=2),
        lambda fit: wb.check_mapping(fit.problem),
        lambda fit: wb.compare(fit.problem, ["native"]),
        lambda fit: fit.problem.to_cvxpy(),
        lambda fit: fit.certificate.unique,
        wb.plot_kkt,
    ],
)
def test_nothing_is_worked_out_from_an_edited_X(use):
    X, y = draw(0)
    fit = wb.solve(wb.Lasso(X, y, 0.1, standardize=True))
    X[7, 2] += 1
    with pytest.raises(wb.InputError, match="X has changed"):
        use(fit)


def test_a_fit_still_prints_and_pickles_once_X_is_edited():
    X, y = draw(0)
    certificate = wb.solve(wb.Lasso(X, y, 0.1)).certificate
    X[:] = np.nan
    assert "undecided" in str(certificate)
    assert pickle.loads(pickle.dumps(certificate)).unique is None


def corruptions(problem):
    """Spoil each array and number that the problem has derived from its data, one at a time."""
    given = problem.X, problem.loss.y, problem.weights, problem.penalty_factors
    owners, seen = [problem], set()
    while owners:
        owner = owners.pop()
        for name, value in list(vars(owner).items()):
            if any(value is each for each in given) or name in ("constraints", "D", "tuning"):
                continue
            value = value.data if sparse.issparse(value) else value
            if isinstance(value, np.ndarray) and value.dtype == float and value.flags.writeable:
                before = value.copy()
                for factor in (0.0, 0.5, 1e12):
                    value.flat[0] *= factor
                    yield name
                    value[...] = before
            elif isinstance(value, float) and name != "l1_ratio":
                vars(owner)[name] = 1e12 * value
                yield name
                vars(owner)[name] = value
            elif type(value).__module__.startswith("problems") and id(value) not in seen:
                seen.add(id(value))
                owners += [value] * hasattr(value, "__dict__") * (not hasattr(value, "_value_"))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("shift", [0, 1e4])
def test_no_corrupted_statistic_changes_a_verdict(name, shift):
    case = case_of(name, standardize=True)
    case.X[:] += shift
    problem = case.problem()
    right = wb.solve(problem).coef
    wrong = right * (np.arange(8) > 0)
    truth, spoiled = wb.certify(problem, wrong), set()
    assert not truth.optimal
    for statistic in corruptions(problem):
        spoiled.add(statistic)
        with contextlib.suppress(wb.InputError):
            assert wb.certify(problem, wrong) == truth, statistic
    assert {"norms", "weights"} <= spoiled


@pytest.mark.parametrize("error", [1e-1, 1e-4, 1e-6])
def test_a_corrupted_gram_matrix_gives_no_false_path(error):
    X, y = draw(0, 200, 8)
    problem = wb.Lasso(X, y)
    truth = wb.path(problem, 20)
    problem.design.gram[[0, 1], [1, 0]] += error
    path = wb.path(problem, truth.grid)
    for value, coef, claim in zip(path.grid, path.coefs, path.certificates, strict=True):
        found = wb.certify(wb.Lasso(X, y, value), coef)
        assert found.optimal
        assert claim.objective == pytest.approx(found.objective, rel=1e-10)


def with_one_huge_response(size):
    """The added row lies at the columns' means, so it moves the intercept and nothing else."""
    X, y = draw(3, 300, 8)
    return np.r_[X, X.mean(axis=0)[None]], np.r_[y, size]


@pytest.mark.parametrize("size", [1e5, 1e8, 1e11])
@pytest.mark.parametrize(
    "declare",
    [
        lambda X, y: wb.Lasso(X, y, 0.1),
        lambda X, y: wb.Lasso(X, y, 0),
        lambda X, y: wb.Lasso(X, y, 0.1, lower=0),
        lambda X, y: wb.ConstrainedLasso(X, y, 3),
        lambda X, y: wb.ElasticNet(X, y, 0.1),
        lambda X, y: wb.GroupLasso(X, y, 0.1, np.arange(8) // 2),
        lambda X, y: wb.GeneralizedLasso(X, y, 0.1, wb.differences(8)),
    ],
)
def test_one_huge_response_does_not_excuse_wrong_coefficients(declare, size):
    problem = declare(*with_one_huge_response(size))
    coef = wb.solve(problem).coef
    expected = wb.solve(declare(*with_one_huge_response(0.0))).coef
    np.testing.assert_allclose(coef, expected, atol=1e-4)
    for wrong in (-coef, 0 * coef, 0.9 * coef):
        assert not wb.certify(problem, wrong).optimal


@pytest.mark.parametrize("size", [0.0, 1e8])
@pytest.mark.parametrize("share", [1 - 1e-12, 1, 2, 1e9])
def test_the_empty_model_passes_where_it_is_right(size, share):
    X, y = with_one_huge_response(size)
    top = np.abs((X - X.mean(axis=0)).T @ (y - y.mean())).max() / len(y)
    assert wb.certify(wb.Lasso(X, y, share * top), np.zeros(8)).optimal


def test_audit_is_not_fooled_by_one_huge_response():
    X, y = with_one_huge_response(1e8)
    right = wb.solve(wb.Lasso(X, y, 0.1)).coef
    assert wb.audit(X, y, right).optimal
    assert not wb.audit(X, y, right[::-1]).optimal


@pytest.mark.parametrize("penalty", [1.0, 1e4, 1e7])
def test_the_gap_covers_the_rounding_of_a_trend_filter(penalty):
    """At these penalties the solution is the least-squares parabola, which no doubles lie on."""
    t = np.arange(30)
    y = 1000 + np.sin(t / 9)
    problem = wb.GeneralizedLasso(np.eye(30), y, penalty, wb.differences(30, 3), intercept=False)
    fit = wb.solve(problem)
    optimum = np.mean((y - np.polynomial.Polynomial.fit(t, y, 2)(t)) ** 2) / 2
    roughness = np.abs(np.diff([Fraction(each) for each in fit.coef], 3)).sum()
    objective = np.mean((y - fit.coef) ** 2) / 2 + penalty * float(roughness)
    assert fit.certificate.optimal
    assert fit.objective == pytest.approx(objective, rel=1e-6)
    assert objective - optimum <= fit.certificate.gap <= 3 * (objective - optimum) + 1e-11
    assert ("rounding" in fit.certificate.verdict()) == (fit.certificate.gap > 1e-8 * objective)


@pytest.mark.parametrize("signal", [1e4, 1e7, 1e9])
def test_a_strong_signal_does_not_stop_the_square_root_lasso(signal):
    """Once the first coefficient is positive, more signal in its column only adds to it."""
    X, y = draw(0)
    expected = wb.solve(wb.SqrtLasso(X, y, 0.2)).coef + signal * np.eye(8)[0]
    fit = wb.solve(wb.SqrtLasso(X, y + signal * X[:, 0], 0.2))
    np.testing.assert_allclose(fit.coef[1:], expected[1:], atol=1e-13 * signal)


@pytest.mark.parametrize("size", [1e5, 1e7, 1e9])
@pytest.mark.parametrize("loss", ["poisson", "logistic", "multinomial"])
def test_one_huge_count_or_offset_does_not_excuse_wrong_coefficients(loss, size):
    X, y = with_one_huge_response(0.0)
    huge, labels = size * (np.arange(len(y)) == len(y) - 1), np.digitize(y, [2, 4])
    arguments = {
        "poisson": {"y": np.round(np.exp(y / 3)) + huge},
        "logistic": {"y": y > 3, "offset": huge},
        "multinomial": {"y": labels, "offset": np.outer(huge, [0, 0, 1])},
    }
    problem = wb.Lasso(X, penalty=0.05, loss=loss, **arguments[loss])
    coef = wb.solve(problem).coef
    assert coef.any()
    for share in (-1, 0, 0.99):
        assert not wb.certify(problem, share * coef).optimal


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", ["squares", "quantile"])
@pytest.mark.parametrize("size", [1e-160, 1e-200, 1e-310])
def test_coefficients_near_underflow_get_a_true_gap_on_a_zero_response(loss, size):
    X, _ = draw(0, 20, 5)
    problem = wb.Lasso(X, np.zeros(20), 0.1, loss=loss, equalities=(np.ones(5), 0))
    assert wb.certify(problem, size * np.r_[1, -1, 0, 0, 0]).gap >= 0.199 * size
