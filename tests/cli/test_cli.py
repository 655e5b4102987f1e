"""The commands, against scikit-learn and closed forms, and how they fail."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cli_support import PLOTS, record, refusal, run
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import workbench as wb
from problems import ESTIMATORS
from problems.setting import Setting
from workbench.cli import COMMANDS

TABLE = (PLOTS, "--target", "yield")
X, Y = load_diabetes(return_X_y=True, scaled=False)


def scikit_learn_coef(penalty, scales, **options):
    model = linear_model.Lasso(penalty, tol=1e-14, max_iter=10**6, **options)
    return model.fit(X / scales, Y).coef_ / scales


@pytest.mark.parametrize(
    ("flags", "scales", "intercept"),
    [
        ([], X.std(axis=0), True),
        (["--no-standardize"], 1.0, True),
        (["--no-standardize", "--no-intercept"], 1.0, False),
    ],
)
def test_fit_agrees_with_scikit_learn(flags, scales, intercept):
    fit = record("fit", "diabetes", "--penalty", 2, *flags)
    expected = scikit_learn_coef(2, scales, fit_intercept=intercept)
    np.testing.assert_allclose(list(fit["coef"].values()), expected, rtol=1e-6)
    assert fit["intercept"] == pytest.approx(intercept * (Y - X @ expected).mean())
    assert (fit["rows"], fit["certificate"]["optimal"]) == (442, True)
    twin = record("fit", "diabetes", "--radius", fit["radius"], *flags)
    assert twin["penalty"] == pytest.approx(2)


def test_fit_prints_the_table_the_objective_and_the_verdict():
    out = run("fit", *TABLE, "--penalty", 0.1).out
    for words in (
        "'plot'",
        "Dropped 1 row",
        "reference 'clay'",
        "RSS / 2n",
        "soil=sand",
        "Certified",
    ):
        assert words in out


def test_whole_weights_equal_repeated_rows(tmp_path):
    frame = pd.read_csv(PLOTS)
    frame.loc[frame.index.repeat(frame["area"])].to_csv(tmp_path / "t.csv", index=False)
    common = ("--target", "yield", "--penalty", 0.1, "--drop", "plot")
    repeated = record("fit", tmp_path / "t.csv", *common, "--drop", "area")
    weighted = record("fit", PLOTS, *common, "--weights", "area")
    assert weighted["coef"] == pytest.approx(repeated["coef"])


def test_without_a_penalty_fit_cross_validates():
    fit = record("fit", *TABLE)
    curve = fit["cross_validation"]
    assert fit["penalty"] == curve["minimum"] == curve["grid"][np.argmin(curve["mean"])]
    assert record("fit", *TABLE, "--choose", "one-se")["penalty"] == curve["one_se"]
    assert curve["one_se"] > curve["minimum"]
    assert "one standard error" in run("fit", *TABLE, "--folds", 3).out


def test_few_rows_get_fewer_folds(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1,2\n2,4.5\n4,7\n5,11\n")
    assert "4-fold" in run("fit", path, "--target", "y").out


def test_the_square_root_lasso_has_its_own_penalty():
    assert "cross_validation" not in record("fit", *TABLE, "--estimator", "SqrtLasso")
    assert "cross_validation" in record("fit", *TABLE, "--estimator", "sqrt-lasso", "--folds", 3)


def test_a_factor_enters_the_group_lasso_whole():
    path = record("path", *TABLE, "--estimator", "group-lasso", "--points", 30)
    loam, sand = (np.array(path["coefs"][f"soil={level}"]) != 0 for level in ("loam", "sand"))
    assert (loam == sand).all() and loam.any() and not loam.all()


def test_a_registered_estimator_needs_no_edit_here(monkeypatch):
    class Positive(wb.Lasso):
        settings = (Setting("at_least", float, "a lower bound"),)

        @classmethod
        def from_table(cls, X, y, groups, at_least=0.0, **arguments):
            return cls(X, y, lower=at_least, **arguments)

    monkeypatch.setitem(ESTIMATORS, "positive", Positive)
    fit = record("fit", *TABLE, "--estimator", "positive", "--at-least", -0.5, "--penalty", 0.01)
    assert fit["coef"]["soil=sand"] == -0.5


def test_an_uncertified_fit_is_shown_but_not_saved(tmp_path):
    saved = tmp_path / "fit.json"
    outcome = run("fit", *TABLE, "--penalty", 0.1, "--tol", 1e-30, "--save", saved, "--json")
    assert outcome.status == 1 and "NOT certified" in outcome.err
    assert json.loads(outcome.out)["certificate"]["optimal"] is False
    assert not saved.exists()


def test_path_agrees_with_scikit_learn(tmp_path):
    path = record("path", "diabetes", "--grid", "1,10", "-o", tmp_path / "path.csv")
    expected = [scikit_learn_coef(penalty, X.std(axis=0)) for penalty in (1, 10)]
    np.testing.assert_allclose(np.transpose(list(path["coefs"].values())), expected, rtol=1e-6)
    written = pd.read_csv(tmp_path / "path.csv")
    assert list(written)[:4] == ["penalty", "radius", "(intercept)", "age"]
    np.testing.assert_allclose(written.iloc[:, 3:], expected, rtol=1e-6)


@pytest.mark.parametrize("flags", [[], ["--no-standardize"]])
def test_eigenvalue_of_a_whole_support_is_the_smallest_eigenvalue(flags):
    result = record(
        "eigenvalue", *TABLE, "--drop", "slope,area", "--support", "rain,SOIL,ph", *flags
    )
    design = pd.get_dummies(pd.read_csv(PLOTS).dropna()[["rain", "soil", "ph"]], drop_first=True)
    Sigma = np.cov(design.to_numpy(float).T, bias=True) if flags else design.corr()
    smallest = np.linalg.eigvalsh(Sigma)[0]
    assert (result["lower"], result["upper"]) == pytest.approx((smallest, smallest), rel=1e-6)


def test_eigenvalue_on_a_fitted_support_says_so():
    result = record("eigenvalue", *TABLE, "--penalty", 0.7, "--noise", 0.4, "--tol", 0.1)
    assert result["support"] == record("fit", *TABLE, "--penalty", 0.7)["support"]
    assert "true support" in result["notes"][-1]
    assert result["error_bounds"]["l2"] > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", PLOTS], "--target"),
        (["fit", "absent.csv", "--target", "y"], "Cannot read absent.csv"),
        (["fit", PLOTS.parent, "--target", "y"], "Cannot read"),
        (["fit", PLOTS, "--target", "yeild"], "Did you mean 'yield'"),
        (["fit", *TABLE, "--penalty", -1], "penalty must be"),
        (["fit", *TABLE, "--penalty", "nan"], "penalty must be"),
        (["fit", *TABLE, "--penalty", 1, "--radius", 1], "not allowed with"),
        (["fit", *TABLE, "--penalty", 1, "--choose", "one-se"], "one or the other"),
        (["fit", *TABLE, "--folds", 1], "folds must be"),
        (["fit", *TABLE, "--time-limit", 0], "--time-limit must be"),
        (["fit", *TABLE, "--estimator", "ridge"], "elastic-net"),
        (["fit", *TABLE, "--l1-ratio", 0.5], "--estimator elastic-net"),
        (["fit", *TABLE, "--estimator", "elastic-net", "--radius", 1], "takes --penalty"),
        (["fit", *TABLE, "--penalty", 1, "--backend", "nonesuch"], "nonesuch"),
        (["fit", *TABLE, "--separator", "::"], "--separator must be"),
        (["path", *TABLE, "--grid", "1,x"], "--grid"),
        (["eigenvalue", *TABLE, "--support", "rain,sun"], "no column 'sun'"),
        (["eigenvalue", *TABLE, "--support", "rain,rain"], "repeated"),
        (["eigenvalue", *TABLE, "--penalty", 100], "selects no column"),
        (["eigenvalue", *TABLE, "--sparsity", 1, "--alpha", -1], "alpha must be"),
        (["refit"], "invalid choice"),
    ],
)
def test_bad_input_is_named(arguments, words):
    assert words in refusal(*arguments)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLOTS.read_bytes())))
    piped = record("fit", "-", "--target", "yield", "--penalty", 0.1)
    assert piped["coef"] == record("fit", *TABLE, "--penalty", 0.1)["coef"]


def test_ctrl_c_prints_one_line(monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(wb, "solve", interrupt)
    outcome = run("fit", *TABLE, "--penalty", 1)
    assert (outcome.status, outcome.err) == (130, "workbench: interrupted\n")


def test_a_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    command = [
        sys.executable,
        "-m",
        "workbench",
        "predict",
        PLOTS.with_name("saved_fit_v1.json"),
        PLOTS,
        "--json",
    ]
    process = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (process.returncode, process.stderr) == (141, b"")


def test_help_loads_nothing_heavy():
    script = f"""
import sys
from workbench.cli import main
assert all(main([*command, "--help"]) == 0 for command in [[], *{[[name] for name in COMMANDS]}])
heavy = {{"cvxpy", "numba", "sklearn", "pandas", "pyarrow", "pydantic", "matplotlib"}}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert process.returncode == 0, process.stderr


def test_a_fit_of_a_long_narrow_table_loads_only_what_it_needs(tmp_path):
    rows = np.random.default_rng(0).normal(size=(6000, 10))
    np.savetxt(file := tmp_path / "long.csv", rows, delimiter=",")
    script = "import sys\nfrom workbench.cli import main\nassert main() == 0\nprint(*sys.modules)"
    arguments = ["fit", file, "--target", "column1", "--penalty", "0.001"]
    loaded = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    assert not {"cvxpy", "numba", "sklearn", "pydantic", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "--penalty", 0.1],
        ["fit", "--folds", 3],
        ["path", "--points", 5],
        ["eigenvalue", "--support", "ph", "--tol", 0.1],
    ],
)
def test_reports_carry_the_notes_on_the_table(tmp_path, arguments):
    assert run(*arguments, *TABLE, "--report", tmp_path / "page.html").status == 0
    assert "Dropped 1 row" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_eigenvalue_report_has_the_error_bounds_that_were_asked_for(tmp_path):
    page = tmp_path / "page.html"
    result = record("eigenvalue", *TABLE, "--support", "rain", "--noise", 0.4, "--report", page)
    assert f"at most {result['error_bounds']['l2']:.4g}" in page.read_text(encoding="utf-8")


def test_the_default_of_standardising_can_be_spelled_out():
    fit = ("fit", *TABLE, "--penalty", 0.1)
    assert record(*fit, "--standardize") == record(*fit) != record(*fit, "--no-standardize")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("c.xlsx", lambda coef, file: coef.to_excel(file)),
        ("c.csv", lambda coef, file: coef.reset_index().to_csv(file)),
        ("c.csv", lambda coef, file: coef.reset_index(drop=True).to_csv(file)),
        ("c.csv", lambda coef, file: coef.reset_index().rename(lambda k: k + 1).to_csv(file)),
    ],
)
def test_audit_reads_coefficients_as_data_frames_are_saved(tmp_path, name, write):
    write(pd.Series(record("fit", *TABLE, "--penalty", 0.1)["coef"]), tmp_path / name)
    assert record("audit", tmp_path / name, *TABLE)["penalty"] == pytest.approx(0.1)


def test_eigenvalue_diagnoses_a_support_with_its_signs(tmp_path):
    page = tmp_path / "page.html"
    kept = ("--drop", "slope,area,soil", "--support", "rain")
    result = record("eigenvalue", *TABLE, *kept, "--signs=-", "--report", page)
    correlation = abs(
        pd.read_csv(PLOTS).dropna(subset=["rain", "ph"])[["rain", "ph"]].corr().iloc[0, 1]
    )
    assert result["conditions"][1]["value"] == pytest.approx(correlation)
    text = page.read_text(encoding="utf-8")
    assert "rain (-)" in text and "Other supports may fail" in text and "<pre>" not in text
    assert "one + or - for each of rain" in refusal("eigenvalue", *TABLE, *kept, "--signs=++")
