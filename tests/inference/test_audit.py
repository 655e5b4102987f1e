"""`audit` on real answers of other tools, and each row of the documented conversion table."""

import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cli_support import PLOTS, record, refusal, run
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import workbench as wb

X, Y = load_diabetes(return_X_y=True, scaled=False, as_frame=True)
N = len(Y)


def converged(alpha, design=X, y=Y, weights=None, **options):
    model = linear_model.Lasso(alpha, tol=1e-13, max_iter=10**6, **options)
    return model.fit(design, y, sample_weight=weights)


@pytest.mark.parametrize("says_intercept", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
def test_recovers_the_convention_of_scikit_learn(standardize, intercept, says_intercept):
    scales = X.std(ddof=0) if standardize else 1.0
    model = converged(3.0, X / scales, fit_intercept=intercept)
    found = wb.audit(X, Y, model.coef_ / scales, model.intercept_ if says_intercept else None)
    assert (found.standardize, found.intercept, found.optimal) == (standardize, intercept, True)
    assert found.scales["scikit-learn alpha"] == pytest.approx(3.0, rel=1e-6)
    assert not (found.wrongly_in or found.wrongly_out or found.alternatives)


@pytest.mark.parametrize(
    ("ddof", "scale"), [(0, "scikit-learn alpha"), (1, "glmnet lambda after R's scale()")]
)
def test_coefficients_reported_for_scaled_columns(ddof, scale):
    model = converged(3.0, (X - X.mean()) / X.std(ddof=ddof))
    found = wb.audit(X, Y, model.coef_, model.intercept_)
    assert found.optimal and found.standardize
    assert found.scales[scale] == pytest.approx(3.0, rel=1e-6)
    np.testing.assert_allclose(found.coef, model.coef_ / X.std(ddof=ddof))


@pytest.mark.parametrize(
    ("divisor", "scale"),
    [(1, "RSS + lambda * l1"), (2, "RSS / 2 + lambda * l1"), (N, "RSS / n + lambda * l1")],
)
def test_scales_of_hand_written_models(divisor, scale):
    theta, intercept, level = cp.Variable(10), cp.Variable(), 4000 / divisor
    loss = cp.sum_squares(Y.to_numpy() - intercept - X.to_numpy() @ theta) / divisor
    cp.Problem(cp.Minimize(loss + level * cp.norm1(theta))).solve(cp.CLARABEL)
    found = wb.audit(X, Y, theta.value, intercept.value)
    assert found.scales[scale] == pytest.approx(level, rel=1e-3)
    assert found.scales["radius"] == pytest.approx(np.abs(theta.value).sum())
    assert found.wrongly_in  # an interior-point method leaves no exact zeros


def test_weights():
    weights = np.arange(N) % 4 + 1
    model = converged(3.0, weights=weights)
    found = wb.audit(X, Y, model.coef_, model.intercept_, weights=weights)
    assert found.optimal
    assert found.scales["RSS / 2 + lambda * l1"] == pytest.approx(3.0 * weights.sum())
    assert not wb.audit(X, Y, model.coef_, model.intercept_).optimal


def test_the_gap_is_the_least_true_error_over_all_penalties():
    model = converged(3.0)
    coef = model.coef_.copy()
    coef[9], coef[7] = 0.0, 0.5
    found = wb.audit(X, Y, coef)

    def error(penalty):
        def objective(theta):
            return (Y - X @ theta).var(ddof=0) / 2 + penalty * np.abs(theta).sum()

        return objective(coef) - objective(converged(penalty).coef_)

    assert not found.optimal and "NOT optimal" in str(found)
    assert (found.wrongly_in, found.wrongly_out) == (["s4"], ["s6"])
    assert found.gap == pytest.approx(error(found.penalty), rel=1e-6)
    assert found.gap < min(error(0.98 * found.penalty), error(1.02 * found.penalty))


def test_a_wrong_intercept_is_not_optimal():
    model = converged(3.0)
    assert wb.audit(X, Y, model.coef_, model.intercept_ + 1).gap == pytest.approx(0.5)


def test_both_flat_ends():
    empty = wb.audit(X, Y, np.zeros(10), Y.mean())
    assert empty.optimal and "any larger penalty" in str(empty)
    assert empty.penalty == pytest.approx(np.abs((X - X.mean()).T @ Y).max() / N)
    assert [other.standardize for other in empty.alternatives] == [True]
    plain = linear_model.LinearRegression().fit(X, Y)
    found = wb.audit(X, Y, plain.coef_, plain.intercept_)
    assert found.optimal and found.penalty == pytest.approx(0, abs=1e-8)


def test_named_coefficients_and_bad_input():
    coef = pd.Series(converged(3.0).coef_, X.columns)
    assert wb.audit(X, Y, coef[::-1]).optimal
    with pytest.raises(wb.InputError, match="one value per column"):
        wb.audit(X, Y, coef[1:])
    with pytest.raises(wb.InputError, match="NaN"):
        wb.audit(X, Y, coef, np.nan)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_stops_early_on_the_gasoline_data(reference):
    data = np.load(reference / "gasoline.npz")
    model = linear_model.Lasso(1e-4).fit(data["X"], data["y"])
    found = wb.audit(data["X"], data["y"], model.coef_, model.intercept_)
    assert (found.standardize, found.intercept, found.optimal) == (False, True, False)
    assert found.wrongly_in and found.coef_error > 0.1


def glmnet_fits(reference, *kinds):
    design = pd.read_csv(reference / "hitters_design.csv")
    y = design.pop("y")
    for case in json.loads((reference / "glmnet_reference.json").read_text())["cases"]:
        if case["dataset"] == "hitters" and case["name"][4:] in kinds:
            yield from ((design, y, case["args"], fit) for fit in case["fits"])


def test_recovers_the_convention_of_glmnet(reference):
    fits = list(glmnet_fits(reference, "", "weights", "nointercept"))
    assert len(fits) == 18
    for design, y, given, fit in fits:
        found = wb.audit(design, y, fit["coef"], fit["intercept"], weights=given.get("weights"))
        assert found.optimal
        assert found.standardize == given["standardize"]
        assert found.intercept == given.get("intercept", True)
        assert found.scales["glmnet lambda"] == pytest.approx(fit["lambda"], rel=1e-3)


def test_conversion_of_glmnet_factors_and_elastic_net(reference):
    fits = list(glmnet_fits(reference, "enet", "pf"))
    assert len(fits) == 12
    for design, y, given, fit in fits:
        alpha, factors = given.get("alpha", 1), np.array(given.get("penalty.factor", [1] * 19))
        m = alpha + (1 - alpha) / y.std(ddof=0)
        options = {"standardize": given["standardize"], "penalty_factors": factors / factors.mean()}
        ours = wb.solve(wb.ElasticNet(design, y, fit["lambda"] * m, alpha / m, **options))
        np.testing.assert_allclose(ours.coef, fit["coef_thresh_1e-24"], rtol=1e-5)


def test_scales_of_lars(reference):
    design = pd.read_csv(reference / "diabetes10.csv")
    y, knots = design.pop("y"), json.loads((reference / "lars_path_diabetes10.json").read_text())
    coef, level = np.array(knots["coef"][5]), knots["lambda"][5]
    assert wb.audit(design, y, coef).scales["R lars lambda"] == pytest.approx(level)
    # These columns have unit length, which is what normalize=TRUE makes of any multiples of them.
    units = np.arange(1.0, 11.0)
    found = wb.audit(design * units, y, coef / units)
    assert found.standardize and found.scales["R lars lambda"] == pytest.approx(level)


@pytest.fixture(scope="module")
def answer():
    frame = pd.read_csv(PLOTS).dropna()
    design = pd.get_dummies(frame.drop(columns=["plot", "yield"]), drop_first=True, dtype=float)
    design = design[["rain", "soil_loam", "soil_sand", "ph", "slope", "area"]]
    model = converged(0.1, design, frame["yield"])
    return pd.Series(model.coef_, design.columns), model.intercept_


def in_r_style(coef, intercept):
    named = pd.Series({"(Intercept)": intercept, **coef}, name="s1")
    return named.rename(lambda name: name.replace("_", ""))


FILES = {
    "R": lambda coef, b: in_r_style(coef, b).to_csv(quoting=2),
    "R, German": lambda coef, b: in_r_style(coef, b).to_csv(sep=";", decimal=","),
    "pandas": lambda coef, b: coef[::-1].to_csv(),
    "support only": lambda coef, b: coef[coef != 0].to_csv(header=False),
    "one row": lambda coef, b: coef.to_frame().T.to_csv(index=False),
    "bare": lambda coef, b: "\n".join(map(str, coef)),
    "bare row": lambda coef, b: ",".join(map(str, coef)),
    "object": lambda coef, b: json.dumps({**coef, "const": b}),
    "list": lambda coef, b: json.dumps({"coef": list(coef), "intercept": b}),
}


@pytest.mark.parametrize("style", FILES)
def test_command_reads_coefficients_as_tools_write_them(tmp_path, answer, style):
    (tmp_path / "coef").write_text(FILES[style](*answer))
    found = record("audit", tmp_path / "coef", PLOTS, "--target", "yield")
    assert found["penalty"] == pytest.approx(0.1)
    assert not found["convention"]["standardize"]


def test_command_exits_with_one_on_a_wrong_answer(tmp_path, answer):
    answer[0].to_csv(tmp_path / "coef")
    outcome = run("audit", tmp_path / "coef", PLOTS, "--target", "yield", "--intercept", 50)
    assert outcome.status == 1 and "NOT optimal" in outcome.out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("rain,1\nsun,2\nph,1", "'sun'"),
        ("rain,1\nsoilclay,2", "reference level"),
        ("rain,1\nph,x", "'x'"),
        ("rain,1\nrain,2", "one name"),
        ("1\n2\n3", "3 numbers"),
        ('{"coef": {"rain": "1"}}', "not JSON of the form"),
        ("", "a row for each"),
    ],
)
def test_command_names_bad_coefficients(tmp_path, content, words):
    (tmp_path / "coef").write_text(content)
    assert words in refusal("audit", tmp_path / "coef", PLOTS, "--target", "yield")


@pytest.fixture
def named():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(40, 4)), columns=["<b>", "c", "d", "e"])
    response = frame["<b>"] - frame["e"] + 0.1 * rng.normal(size=40)
    coef = linear_model.Lasso(0.2, tol=1e-14).fit(frame, response).coef_
    return frame, response, pd.Series(coef, frame.columns)


def test_a_name_that_a_dict_leaves_out_counts_as_zero(named):
    frame, response, coef = named
    assert not coef.all()
    found = wb.audit(frame, response, dict(coef[coef != 0][::-1]))
    assert (found.optimal, found.penalty) == (True, pytest.approx(0.2))


def test_names_that_partly_match_are_not_taken_by_position(named):
    frame, response, coef = named
    with pytest.raises(wb.InputError, match="coef names 'const'"):
        wb.audit(frame, response, coef.rename({"c": "const"}))


def test_an_audit_shows_itself_in_jupyter_with_names_as_text(named):
    frame, response, coef = named
    assert "Wrongly out: &lt;b&gt;" in wb.audit(frame, response, {"e": coef["e"]})._repr_html_()
