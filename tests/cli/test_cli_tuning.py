"""The options of `fit` that tune it and say how sure it is, and its report."""

import numpy as np
import pandas as pd
import pytest
from cli_support import record, refusal, run
from teaching_support import Page

import workbench as wb

rng = np.random.default_rng(0)
N = 48
FRAME = pd.DataFrame(
    {
        "a": rng.normal(size=N),
        "b": rng.normal(size=N),
        "<b>soil</b>": rng.choice(["clay", "<i>$loam$", "sand"], N),
        "farm": np.repeat(list("pqrstu"), N // 6),
        "day": rng.permutation(np.repeat([f"2024-0{m}-01" for m in range(1, 7)], N // 6)),
    }
)
FRAME["y"] = 2 * FRAME["a"] + 3 * (FRAME["<b>soil</b>"] == "sand") + rng.normal(size=N)


@pytest.fixture
def table(write):
    return write(FRAME), "--target", "y"


def rmse(fit):
    return fit["held_out"]["measures"][0]["model"]


def least_squares_rmse(frame, splits):
    X, y = (
        np.c_[np.ones(N), pd.get_dummies(frame[["a", "b", "<b>soil</b>"]]).astype(float)],
        frame["y"].to_numpy(),
    )
    misses = [y[test] - X[test] @ np.linalg.lstsq(X[train], y[train])[0] for train, test in splits]
    return np.mean(np.concatenate(misses) ** 2) ** 0.5


def test_groups_are_held_out_whole_and_are_no_predictor(table):
    fit = record("fit", *table, "--fold-by", "farm", "--penalty", 0)
    assert not any("farm" in name for name in fit["coef"])
    splits = [(FRAME["farm"] != farm, FRAME["farm"] == farm) for farm in "pqrstu"]
    assert rmse(fit) == pytest.approx(least_squares_rmse(FRAME, splits))


def test_time_order_by_a_column_and_by_the_file(table, write):
    days, plain = FRAME["day"], ("--drop", "farm", "--penalty", 0)
    splits = [
        (days < "2024-03", days.between("2024-03", "2024-05")),
        (days < "2024-05", days > "2024-05"),
    ]
    expected = least_squares_rmse(FRAME, splits)
    assert rmse(record("fit", *table, *plain, "--order-by", "day", "--folds", 2)) == pytest.approx(
        expected
    )
    write(FRAME.sort_values("day"))
    assert rmse(record("fit", *table, *plain, "--in-order", "--folds", 2)) == pytest.approx(
        expected
    )


def test_an_unpenalised_factor_keeps_all_its_levels(table):
    fit = record("fit", *table, "--unpenalised", "<b>soil</b>", "--penalty", 1e3)
    means = FRAME.groupby("<b>soil</b>")["y"].mean()
    assert len(fit["support"]) == 2
    assert fit["coef"]["<b>soil</b>=sand"] == pytest.approx(means["sand"] - means.iloc[0])


@pytest.mark.parametrize(
    "flags",
    [
        "--adaptive --relax --unpenalised b --fold-by farm --choose one-se",
        "--estimator elastic-net --l1-ratio 0.3,1 --gamma 0.5 --penalty 0.1",
        "--estimator group-lasso --adaptive --penalty 0.1 --order-by day",
        "--noise 1.5 --gamma 0",
    ],
)
def test_such_fits_save_predict_and_verify(table, tmp_path, flags):
    saved = tmp_path / "fit.json"
    fit = record("fit", *table, *flags.split(), "--folds", 3, "--save", saved)
    assert record("verify", saved, table[0])["verified"]
    X = wb.read_table(table[0], "y").X[list(fit["coef"])]
    expected = X @ list(fit["coef"].values()) + fit["intercept"]
    np.testing.assert_allclose(record("predict", saved, table[0])["prediction"], expected)


def test_the_report_opens_with_the_finding(table, tmp_path, write):
    write(FRAME.assign(twin=FRAME["a"]))
    flags = "--penalty", 0.1, "--debias", "--stability", "--draws", 4, "--seed", 3
    fit = record("fit", *table, *flags, "--report", tmp_path / "r.html")
    read = wb.read_table(table[0], "y")
    intervals = wb.debias(wb.Lasso(read.X, read.y, standardize=True))
    assert fit["debias"]["lower"]["b"] == pytest.approx(intervals.lower[1])
    assert fit["stability"]["draws"] == 4
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert not page.tags & {"b", "i"}
    order = [
        "new.csv",
        "How well can we predict y",
        f"RMSE is {rmse(fit):#.3g}",
        "<b>soil</b>, against the level <i>$loam$",
        "the effects of a, twin",
        "Certified optimal",
    ]
    assert (places := [page.text.index(words) for words in order]) == sorted(places)


def test_the_terminal_leads_with_prediction_and_sums_up_levels(write):
    shop = np.arange(600) % 60
    frame = pd.DataFrame({"shop": [f"s{k}" for k in shop], "y": shop + np.arange(600) % 7})
    out = run("fit", write(frame), "--target", "y", "--penalty", 0.01, "--folds", 2).out
    assert out.startswith("How well it predicts")
    assert "56 other levels from" in out and len(out.splitlines()) < 40


def test_a_fit_that_cannot_be_assessed_is_still_made(write):
    frame = FRAME.assign(y=["rare"] + ["usual"] * (N - 1))
    fit = record("fit", write(frame), "--target", "y", "--penalty", 0.1)
    assert fit["held_out"]["measures"] == [] and "'rare'" in fit["held_out"]["method"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--debias --fold-by farm", "independent"),
        ("--draws 5", "needs --stability"),
        ("--debias --loss huber", "huber"),
        ("--fold-by y", "The target cannot"),
        ("--fold-by farm --folds 7", "only 6 groups"),
        ("--order-by day --folds 6", "7 different times"),
        ("--order-by farm", "a number or a date"),
        ("--folds 0", "needs --penalty"),
        ("--gamma 2", "--gamma"),
        ("--l1-ratio 0.2,0.5", "needs --estimator"),
        ("--unpenalised day", "among the predictors"),
        ("--estimator generalized-lasso --adaptive", "no adaptive form"),
        ("--noise 1 --choose one-se", "one or the other"),
    ],
)
def test_what_makes_no_sense_is_refused_before_solving(table, monkeypatch, flags, words):
    monkeypatch.setattr("workbench.cli.tuning.Tuning.run", None)
    assert words in refusal("fit", *table, *flags.split())
