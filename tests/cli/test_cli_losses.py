"""Every loss from a file to a saved fit, its predictions and its verification."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cli_support import DATA, TRIAL, record, refusal, run
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import linear_model

import workbench as wb
from problems.losses import LOSSES

FRAME = pd.read_csv(TRIAL)
X = pd.get_dummies(FRAME[["dose", "age", "site"]], drop_first=True).to_numpy(float)
COX, CLASSES = DATA / "saved_fit_v2_cox.json", DATA / "saved_fit_v2_classes.json"  # never edit
# The options, and the same problem as the library takes it.
MODELS = {
    "squares": ("--target score,months", {"y": FRAME[["score", "months"]]}),
    "logistic": ("--target relapse --offset years", {"y": FRAME.relapse, "offset": FRAME.years}),
    "multinomial": ("--target grade", {"y": FRAME.grade}),
    "poisson": (
        "--target visits --exposure years",
        {"y": FRAME.visits, "offset": np.log(FRAME.years)},
    ),
    "cox": ("--target months --event died", {"y": FRAME[["months", "died"]]}),
    "huber": ("--target score --loss huber", {"y": FRAME.score}),
    "quantile": (
        "--target score --loss quantile --level 0.3",
        {"y": FRAME.score, "loss": wb.Quantile(0.3)},
    ),
}


def table(options, file=TRIAL):
    """The table with only dose, age and site as predictors."""
    unused = [name for name in FRAME.columns[4:] if name not in options]
    return [file, *options.split(), "--drop", ",".join(unused)]


def predictions(*arguments):
    outcome = run("predict", *arguments)
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out)).drop(columns=["row", "patient"])


@pytest.fixture
def saved(tmp_path):
    def save(options, penalty=0.05, file=TRIAL):
        record("fit", *table(options, file), "--penalty", penalty, "--save", tmp_path / "fit.json")
        return tmp_path / "fit.json"

    return save


@pytest.mark.parametrize("loss", LOSSES)
def test_a_saved_fit_predicts_as_the_library_does_and_verifies(saved, write, loss):
    options, keywords = MODELS[loss]
    fit = wb.solve(wb.Lasso(X, penalty=0.05, standardize=True, **{"loss": loss, **keywords}))
    file = saved(options)
    assert json.loads(file.read_text())["loss"] == loss
    for kind in ("mean", "link"):
        expected = fit.predict(X, kind, offset=keywords.get("offset"))
        found = predictions(file, TRIAL, "--kind", kind)
        assert_allclose(found.squeeze(), expected, rtol=1e-6, atol=1e-9)
    reordered = write(FRAME.iloc[::-1, ::-1], sep=";", decimal=",")
    assert record("verify", file, reordered)["verified"]


@pytest.mark.parametrize("penalty", [0.05, 50])  # the empty model is optimal for many tables
@pytest.mark.parametrize(
    ("loss", "column"),
    [
        ("logistic", "relapse"),
        ("logistic", "years"),
        ("multinomial", "grade"),
        ("poisson", "years"),
        ("cox", "died"),
        ("cox", "months"),
        ("squares", "months"),
    ],
)
def test_verify_rejects_a_table_with_two_cells_swapped(saved, write, loss, column, penalty):
    cells = FRAME[column].to_numpy(copy=True)
    other = np.argmax(cells != cells[0])
    cells[[0, other]] = cells[[other, 0]]
    outcome = run("verify", saved(MODELS[loss][0], penalty), write(FRAME.assign(**{column: cells})))
    assert outcome.status == 1 and "not the table that it was made from" in outcome.out


def test_verify_names_other_classes(write):
    assert "'top'" in refusal("verify", CLASSES, write(FRAME.replace("high", "top")))
    assert "lacks some" in refusal("verify", CLASSES, write(FRAME.replace("high", "mid")))


def test_logistic_and_poisson_agree_with_scikit_learn():
    fit = record("fit", *table("--target relapse"), "--penalty", 0)
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    assert_allclose(list(fit["coef"].values()), theirs.fit(X, FRAME.relapse).coef_[0], rtol=1e-4)
    fit = record("fit", *table(MODELS["poisson"][0]), "--penalty", 0)
    theirs = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    theirs.fit(X, FRAME.visits / FRAME.years, FRAME.years)
    assert_allclose(list(fit["coef"].values()), theirs.coef_, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "loss", "words"),
    [
        ("--target relapse", "logistic", "The positive class is 'yes'"),
        ("--target grade", "multinomial", "3 classes, so the loss is multinomial"),
        ("--target died", "squares", "--loss logistic"),
        ("--target died --loss logistic", "logistic", "positive class, '1', against '0'"),
        ("--target score --loss huber", "huber", "Huber's threshold is"),
        ("--target months --event died --ties breslow", "cox", "Breslow"),
    ],
)
def test_the_output_says_what_was_fitted(options, loss, words):
    arguments = "fit", *table(options), "--penalty", 0.05
    assert words in run(*arguments).out and record(*arguments)["loss"] == loss


def test_a_boolean_target_is_logistic_unless_told_otherwise(saved, write):
    file = write(FRAME.assign(died=FRAME.died == 1))
    share = FRAME.died.mean()
    for options, expected in [("", np.log(share / (1 - share))), ("--loss squares", share)]:
        fit = saved(f"--target died {options}", 9, file)
        assert json.loads(fit.read_text())["intercept"] == pytest.approx(expected)
        assert run("verify", fit, file).status == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--target months --loss cox", "needs --target TIME --event COLUMN"),
        ("--target months --event died --loss squares", "takes no --event"),
        ("--target months,score --event died", "takes one column"),
        ("--target months,score --loss huber", "takes one target"),
        ("--target score --loss poisson", "column 'score' holds -"),
        ("--target score --event died", "no negative times"),
        ("--target grade --loss logistic", "two classes"),
        ("--target grade --loss poisson", "not a number"),
        ("--target grade --offset years", "all classes share"),
        ("--target score --level 0.3", "--level needs --loss quantile"),
        ("--target score --scoring auc", "'auc'"),
        ("--target score --scoring mae --penalty 1", "are for cross-validation"),
    ],
)
def test_options_that_do_not_go_together(options, words):
    assert words in refusal("fit", *table(options))


def test_a_column_that_separates_the_classes_is_named(write):
    file = write(FRAME.assign(relapse=np.where(FRAME.dose > 2, "yes", "no")))
    assert "dose" in refusal("fit", *table("--target relapse", file), "--penalty", 0)


def test_cross_validation_by_a_score_that_is_maximised(tmp_path):
    arguments = *table("--target relapse"), "--folds", 3, "--scoring", "auc"
    fit = record("fit", *arguments, "--report", tmp_path / "r.html")
    curve = fit["cross_validation"]
    assert curve["mean"][curve["grid"].index(fit["penalty"])] == max(curve["mean"]) > 0.5
    assert "maximum (this page)" in (tmp_path / "r.html").read_text()


def test_the_path_of_a_matrix_of_coefficients(tmp_path):
    path = record("path", *table("--target grade"), "--grid", "0.2,0.05", "-o", tmp_path / "p.csv")
    fit = record("fit", *table("--target grade"), "--penalty", 0.05)
    last = pd.read_csv(tmp_path / "p.csv").iloc[1]
    for name, expected in {**fit["coef"], "(intercept)": fit["intercept"]}.items():
        assert_allclose([last[f"{k}: {name}"] for k in fit["outputs"]], expected, atol=1e-4)
    assert_allclose(path["coefs"]["dose"][1], fit["coef"]["dose"], atol=1e-4)


def test_compare_takes_a_loss():
    found = record("compare", *table(MODELS["poisson"][0]), "--backend", "clarabel")
    assert found["loss"] == "poisson" and found["certificate"]["optimal"]


def test_version_2_gives_probabilities_and_classes():
    fit = json.loads(CLASSES.read_text())
    expected = softmax(fit["intercept"] + X @ list(fit["coef"].values()), axis=1)
    found = predictions(CLASSES, TRIAL)
    assert list(found) == ["high", "low", "mid"] and run("verify", CLASSES, TRIAL).status == 0
    assert_allclose(found, expected)
    likeliest = record("predict", CLASSES, TRIAL, "--kind", "class")["prediction"]
    assert likeliest == list(found.idxmax(axis=1))


def test_version_2_gives_risks_and_breslows_survival():
    risks = np.exp(FRAME.years + X @ list(json.loads(COX.read_text())["coef"].values()))
    assert_allclose(predictions(COX, TRIAL).prediction, risks)
    found = predictions(COX, TRIAL, "--times", "0,4.5,1000")
    for time in (0, 4.5, 1000):
        deaths = FRAME.months[(FRAME.died == 1) & (FRAME.months <= time)]
        hazard = sum(1 / risks[FRAME.months >= death].sum() for death in deaths)
        assert_allclose(found[f"survival at {time}"], np.exp(-hazard * risks))
    assert run("verify", COX, TRIAL).status == 0


def test_what_a_fit_cannot_predict():
    assert "needs a classifier" in refusal("predict", COX, TRIAL, "--kind", "class")
    assert "needs a fit with an --event" in refusal("predict", CLASSES, TRIAL, "--times", 3)
    assert "zero or more" in refusal("predict", COX, TRIAL, "--times", -3)


def test_new_rows_need_their_offset_or_exposure(saved, write):
    poisson = saved(MODELS["poisson"][0])
    for file, role in ((COX, "offset"), (poisson, "exposure")):
        lacking = write(FRAME.drop(columns="years"))
        assert f"no column 'years' for the fit's {role}" in refusal("predict", file, lacking)
        gap = write(FRAME.assign(years=FRAME.years.mask(FRAME.index == 1)))
        assert list(predictions(file, gap).prediction.isna()) == list(FRAME.index == 1)
    assert "An exposure must" in refusal("predict", poisson, write(FRAME.assign(years=0)))


def test_rows_with_gaps_get_no_class(write):
    for missing in (FRAME.index == 1, FRAME.index >= 0):
        new = write(FRAME.assign(dose=FRAME.dose.mask(missing)))
        found = record("predict", CLASSES, new, "--kind", "class")["prediction"]
        assert [label is None for label in found] == list(missing)


def test_labels_stay_text_in_a_spreadsheet(saved, write):
    file = write(FRAME.replace({"high": "=SUM(A1)", "low": "@low", "mid": "-mid"}))
    fit, safe = saved("--target grade", file=file), {"'=SUM(A1)", "'@low", "'-mid"}
    assert set(predictions(fit, file)) == safe
    assert set(predictions(fit, file, "--kind", "class").prediction) <= safe


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        (COX, lambda fit: fit.update(loss="gamma"), "no loss 'gamma'"),
        (COX, lambda fit: fit.update(baseline=None), "do not go together"),
        (COX, lambda fit: fit["baseline"]["times"].reverse(), "rising order"),
        (COX, lambda fit: fit["loss_settings"].update(level=1), "settings"),
        (CLASSES, lambda fit: fit["coef"]["age"].pop(), "do not match"),
        (CLASSES, lambda fit: fit["outputs"].reverse(), "do not match"),
        (CLASSES, lambda fit: fit.update(loss="logistic"), "takes two classes"),
        (CLASSES, lambda fit: fit.update(loss="squares"), "levels"),
    ],
)
def test_a_damaged_fit_is_named(tmp_path, file, change, words):
    change(fit := json.loads(file.read_text()))
    (tmp_path / "fit.json").write_text(json.dumps(fit))
    assert words in refusal("predict", tmp_path / "fit.json", TRIAL)


def test_verify_rejects_an_altered_baseline(tmp_path):
    fit = json.loads(COX.read_text())
    fit["baseline"]["log_hazards"][-1] += 0.01
    (tmp_path / "fit.json").write_text(json.dumps(fit))
    outcome = run("verify", tmp_path / "fit.json", TRIAL)
    assert outcome.status == 1 and "baseline hazard" in outcome.out


def test_verify_and_predict_load_no_solver(tmp_path, saved):
    files = [saved(options).rename(tmp_path / name) for name, (options, _) in MODELS.items()]
    script = """
import sys
from workbench.cli import main
for fit in sys.argv[2:]:
    assert main(["verify", fit, sys.argv[1]]) == main(["predict", fit, sys.argv[1]]) == 0
solvers = {"cvxpy", "numba", "sklearn", "workbench.backends", "workbench.solving"}
assert not solvers & set(sys.modules), solvers & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script, TRIAL, *files], capture_output=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("name", "options", "loss"),
    [
        ("attrition", "--target Attrition", "logistic"),
        ("insurance", "--target Claims --exposure Holders --factor District", "poisson"),
        ("veteran", "--target time --event status", "cox"),
        ("penguins", "--target species", "multinomial"),
        ("multi_response", "--target y.1,y.2,y.3,y.4 --estimator group-lasso", "squares"),
        ("barro", "--target y.net --loss huber", "huber"),
        ("barro", "--target y.net --loss quantile --penalty 0.02", "quantile"),
    ],
)
def test_real_data_go_from_the_file_to_a_report(reference, tmp_path, name, options, loss):
    file, fit, page = reference / f"{name}.csv", tmp_path / "fit.json", tmp_path / "fit.html"
    folds = ["--folds", 3] * ("--penalty" not in options)  # conic solves would take a minute
    found = record("fit", file, *options.split(), *folds, "--save", fit, "--report", page)
    assert found["loss"] == loss and found["support"]
    assert "Certified optimal" in page.read_text() and record("verify", fit, file)["verified"]
