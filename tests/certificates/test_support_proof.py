"""What the certificate says of the support, and when it works that out."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from regression_truth import draw, largest_penalty

import workbench as wb
from problems.losses import Logistic
from workbench.certificates import certificate as records
from workbench.certificates import findings
from workbench.certificates.support import proof

X, y = draw(0)
NAMED = pd.DataFrame(X, columns=list("abcdefgh"))
# Orthogonal columns of mean square one, whose correlations with the response are 3, -2 and 0.5.
ORTHOGONAL = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
RESPONSE = ORTHOGONAL @ [3, -2, 0.5]


@pytest.mark.parametrize(
    ("kind", "value", "options", "optimum"),
    [
        (wb.Lasso, 1, {}, [2, -1, 0]),
        (wb.Lasso, 0, {}, [3, -2, 0.5]),
        (wb.Lasso, 4, {}, [0, 0, 0]),
        (wb.Lasso, 4, {"intercept": False}, [0, 0, 0]),
        (wb.Lasso, 1, {"lower": [0, 0, 0.25], "upper": 1.5}, [1.5, 0, 0.25]),
        (wb.ElasticNet, 1, {}, [Fraction(5, 3), -1, 0]),
        (wb.ConstrainedLasso, 2, {}, [1.5, -0.5, 0]),
        (wb.ConstrainedLasso, 0, {"standardize": True}, [0, 0, 0]),
        (wb.ConstrainedLasso, 0, {"penalty_factors": [1, 0, 1]}, [0, -2, 0]),
        (wb.ConstrainedLasso, 5.5, {}, [3, -2, 0.5]),
        (wb.ConstrainedLasso, 100, {}, [3, -2, 0.5]),
        (wb.ConstrainedLasso, 2, {"lower": -1, "upper": 1}, [1, -1, 0]),
    ],
)
@pytest.mark.parametrize("factor", [1, 0.9, 1.2])
def test_the_bound_is_true_and_tight_in_closed_form(kind, value, options, optimum, factor):
    coef = factor * np.array(optimum, float)
    if kind is wb.ElasticNet:  # its third correlation would tie with the threshold
        options = {"penalty_factors": [1, 1, 2]}
    found = wb.certify(kind(ORTHOGONAL, RESPONSE, value, **options), coef)
    assert found.support_proven and not found.columns_in_doubt
    for given, best, bound in zip(coef, optimum, found.coef_error, strict=True):
        assert 0 <= Fraction(bound) - abs(Fraction(given) - Fraction(best)) < 1e-11


def test_a_column_about_to_enter_is_in_doubt():
    found = wb.certify(wb.Lasso(ORTHOGONAL, RESPONSE, 0.5), [2.5, -1.5, 0])
    assert found.unique and not found.support_proven and found.columns_in_doubt == ("x2",)


def test_dust_and_missing_columns_are_named():
    problem = wb.Lasso(NAMED, y, 0.2)
    coef = wb.solve(problem).coef
    dusty = wb.certify(problem, coef + 1e-13 * (coef == 0))
    assert dusty.optimal and not dusty.support_proven and dusty.coef_error is None
    assert dusty.columns_in_doubt == tuple(NAMED.columns[coef == 0])
    short = wb.certify(problem, coef * (NAMED.columns != "b"))
    assert short.columns_in_doubt == ("b",) and "(in doubt: b)." in str(short)


@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso])
def test_dust_on_more_columns_than_rows_is_named(kind):
    problem = kind(*draw(1, n=20, d=100), 0.5)
    coef = wb.solve(problem).coef
    found = wb.certify(problem, coef + 1e-11)
    assert found.columns_in_doubt == tuple(problem.names(np.flatnonzero(coef == 0)))


def test_only_the_columns_in_which_solutions_differ_are_tied():
    found = wb.solve(wb.Lasso(NAMED.assign(again=X[:, 0], idle=X[:, 7]), y, 0.3)).certificate
    assert found.unique is False and not found.support_proven
    assert found.tied_columns == found.columns_in_doubt == ("a", "again")
    assert "not unique: other values for a, again are" in str(found)


def test_a_tie_that_allows_no_move_is_not_blamed():
    """The second column and its copy tie at zero, where neither can fall to let the other rise."""
    found = wb.certify(wb.Lasso(ORTHOGONAL[:, [0, 1, 1, 0]], RESPONSE, 2), [1, 0, 0, 0])
    assert found.tied_columns == ("x0", "x3")


def test_a_proof_overrules_a_near_tie():
    problem = wb.Lasso(ORTHOGONAL[:, [0, 0]], RESPONSE, 1, penalty_factors=[1, 1 + 1e-11])
    found = wb.certify(problem, [2, 0])
    assert found.unique and found.support_proven and not found.tied_columns


def test_a_residual_on_hubers_threshold_gets_no_proof():
    problem = wb.Lasso(np.ones((3, 1)), [0, 1, 2], 0, intercept=False, loss=wb.Huber(1))
    assert "curvature changes" in str(wb.certify(problem, [1]))


@pytest.mark.parametrize(
    "problem",
    [
        wb.GroupLasso(X, y, 0.1, groups=np.arange(8) // 2),
        wb.SqrtLasso(X, y, 0.1),
        wb.BasisPursuit(X, y, noise=1),
        wb.DantzigSelector(X, y, 0.1),
        wb.Lasso(X, y, 0.1, loss=wb.Quantile(0.5)),
        wb.Lasso(X, y, 0.1, equalities=(np.ones((1, 8)), [0])),
    ],
)
def test_other_models_say_that_they_are_not_covered(problem):
    found = wb.certify(problem, np.zeros(8))
    assert not found.support_proven and found.coef_error is None and " cover" in str(found)


def test_a_loss_of_your_own_must_state_its_rate():
    class Silent(Logistic):
        def residual(self, eta):
            return self.y - 1 / (1 + np.exp(-eta))

    class Stated(Silent):
        curvature_rate = 1

    silent, stated = (
        wb.certify(wb.Lasso(X, y > 0, 100, loss=loss()), np.zeros(8)) for loss in (Silent, Stated)
    )
    assert stated.support_proven and not silent.support_proven
    assert "does not state its `curvature_rate`" in str(silent)


def test_paths_cross_validation_and_audits_have_proofs():
    grid = largest_penalty(X, y) * np.array([0.7, 0.2, 0.01])
    assert all(each.support_proven for each in wb.path(wb.Lasso(X, y), grid=grid).certificates)
    fit = wb.cross_validate(wb.Lasso(X, y), grid=grid, folds=2).best
    assert fit.certificate.support_proven
    audit = wb.audit(X, y, fit.coef.round(3))
    assert audit.support_proven and "The support is proven" in str(audit)
    assert (abs(audit.coef - audit.optimal_coef) <= audit.certificate.coef_error).all()


def test_a_relaxed_fit_does_not_borrow_its_refits_proof():
    relaxed = wb.relax(wb.solve(wb.Lasso(X, y, 0.3)), 0.5)
    assert relaxed.refit.certificate.support_proven and relaxed.certificate.coef_error is None


def test_solving_proves_nothing(monkeypatch):
    monkeypatch.setattr(findings, "prove_support", lambda *_: pytest.fail("It was not asked for."))
    assert wb.solve(wb.Lasso(X, y, 0.1)).certificate.unique


def test_the_proof_survives_pickling_and_refuses_edited_data():
    data = X.copy()
    problem = wb.Lasso(data, np.c_[y, y[::-1]], 0.2)
    fit, late = wb.solve(problem), wb.solve(problem).certificate
    copy = pickle.loads(pickle.dumps(fit.certificate))
    data[0, 0] += 1
    assert copy.support_proven and np.array_equal(copy.coef_error > 0, fit.coef != 0)
    with pytest.raises(wb.InputError, match="X has changed"):
        late.support_proven  # noqa: B018
    assert "not proven: X has changed" in str(late)


def test_printing_leaves_a_large_proof_until_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(records, "QUICK_WORK", 10)
    found = wb.solve(wb.Lasso(X, y, 0.1)).certificate
    assert "waits until" in str(found)
    assert found.support_proven and "The support is proven" in str(found)


def test_a_pickle_that_holds_the_data_keeps_a_large_proof_for_later(monkeypatch):
    monkeypatch.setattr(records, "QUICK_WORK", 10)
    fit, path = wb.solve(wb.Lasso(X, y, 0.1)), wb.path(wb.Lasso(X, y), grid=[0.2, 0.1])
    audit = wb.audit(X, y, fit.coef)
    fit, path, audit = pickle.loads(pickle.dumps((fit, path, audit)))
    alone = pickle.dumps(fit.certificate)
    assert X.tobytes() not in alone and "pickled without its data" in str(pickle.loads(alone))
    assert fit.certificate.quick_findings()["support_proven"] is None
    assert all(each.support_proven for each in (fit.certificate, *path.certificates, audit))


def test_pickling_a_path_proves_nothing(monkeypatch):
    monkeypatch.setattr(proof, "search", lambda *_: pytest.fail("It was not asked for."))
    path = wb.path(wb.Lasso(X, y), grid=[0.2, 0.1])
    assert np.array_equal(pickle.loads(pickle.dumps(path)).penalties, [0.2, 0.1])


@pytest.mark.parametrize(("intercept", "constant"), [(True, 0.0), (True, 0.1), (False, 0.0)])
@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso, wb.ElasticNet])
@pytest.mark.parametrize("options", [{}, {"loss": "logistic"}])
def test_standardising_makes_no_tie_of_a_constant_column(kind, intercept, constant, options):
    options = {"standardize": True, "intercept": intercept, **options}
    problem = kind(np.c_[X, np.full(len(X), constant)], y > 0, 0.1, **options)
    fit, without = wb.solve(problem), wb.solve(kind(X, y > 0, 0.1, **options))
    assert fit.certificate.unique and fit.certificate.support_proven and fit.coef[-1] == 0
    errors = fit.certificate.coef_error[:-1] + without.certificate.coef_error
    assert (abs(fit.coef[:-1] - without.coef) <= errors).all()
    assert wb.certify(problem, np.r_[without.coef, 1.0]).columns_in_doubt == ("x8",)


def test_a_constant_column_is_no_tie_in_a_group_either():
    groups, padded = np.arange(9) // 3, np.c_[np.ones(len(X)), X]
    assert wb.solve(wb.GroupLasso(padded, y, 0.1, groups, standardize=True)).certificate.unique


@pytest.mark.parametrize("size", [1e-300, 1e150, 1e308])
def test_an_absurd_answer_is_merely_not_proven(size):
    problem = wb.Lasso(X, y > 0, 0.2, loss="logistic")
    assert not wb.certify(problem, np.full(8, size)).support_proven
