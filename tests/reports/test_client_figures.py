"""What a client reads is true as it is written, and a fit is shown even if its folds fail."""

import re
from html import unescape

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cli_support import run

import workbench as wb
from workbench.display import apart_from
from workbench.reports import opening, render
from workbench.tables.encoding import Column
from workbench.tables.importance import Coefficients
from workbench.tuning.measures import Measure

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
noise = rng.normal(size=60)
y = X[:, 0] + noise


def words(fit, table=None):
    return unescape(re.sub(r"\s+", " ", render(fit, title="Test", table=table)))


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("auc", 0.99996, "0.99996"),
        ("auc", 1 - 1e-16, "1.000"),
        ("r2", 0.8444, "0.844"),
        ("r2", -4965.102, "-4,970"),
        ("below", 0.9996, "99.96%"),
    ],
)
def test_only_a_perfect_score_is_written_as_one(name, value, text):
    assert Measure(name, None, value, 0.5).figures()[0] == text


def test_rounding_does_not_reach_a_threshold():
    assert apart_from([1 - 0.95], 0.0504, "g", 2) == "0.0504"
    assert apart_from([1 - 0.95], 0.05, "g", 2) == "0.05"
    shares = [apart_from([0, 0.6, 1], x, "%", 0) for x in (0.002, 0.598, 0.6, 0.712, 0.998)]
    assert shares == ["0.2%", "59.8%", "60%", "71%", "99.8%"]


def test_a_narrow_interval_still_covers_the_truth_as_it_is_written():
    problem = wb.Lasso(X, 12345.6 * X[:, 0] + noise)
    found = wb.debias(problem)
    shown = Coefficients(wb.solve(problem.at(0.1)), [Column(x) for x in "abc"], found)
    lower, upper = shown.grid(shown.used[:1], 1).rows[0][3].replace(",", "").split(" to ")
    assert 12345 < float(lower) < 12345.6 < float(upper) < 12346.5
    assert all(f" {float(end)} " in str(found) for end in (lower, upper))


def test_an_estimator_that_cannot_lose_rows_is_still_reported():
    class RowByRow(wb.Estimator):
        def declare(self, theta, residual, penalty):
            loss = cp.sum_squares(cp.multiply(np.linspace(1, 2, 60), residual)) / 120
            return cp.Problem(cp.Minimize(loss + penalty * self.l1(theta)))

    page = words(wb.solve(RowByRow(X, y, penalty=0.1)))
    assert "not measured. A fit to part of the rows raised ValueError" in page
    assert "Certified optimal" in page


def test_a_quantile_is_judged_by_the_share_below_it():
    fit = wb.solve(wb.Lasso(X, y, 0.01, loss=wb.Quantile(0.9)))
    found = wb.assess(fit)
    share, page = np.mean(y[found.rows] <= found.link), words(fit)
    assert f"{share:.1%} were at or below their prediction, where 90% should be" in page
    assert "about 90% of the rows should lie below" in page and "perfect ones" not in page


def test_the_answer_names_the_best_and_the_worst_response():
    responses = pd.DataFrame({"fair": y, "poor": noise, "good": X[:, 1] + noise / 9})
    answer = " ".join(opening._accuracy(wb.assess(wb.solve(wb.Lasso(X, responses, 0.05)))))
    assert re.findall(r"R² for (\w+)", answer) == ["good", "poor"]


def test_the_built_in_table_says_what_is_predicted():
    assert wb.read_table("diabetes").subject == "disease progression"
    assert wb.read_table("diabetes", target="bmi").subject == "bmi"


def test_a_time_limit_is_named_as_it_was_given():
    outcome = run("fit", "diabetes", "--time-limit", "1e-9")
    assert outcome.status == 1 and "time limit of 1e-09 s" in outcome.err


def test_one_gamma_is_a_list_of_one():
    one, listed = (wb.cross_validate(wb.Lasso(X, y), 4, 3, relax=g) for g in (0.5, [0.5]))
    assert one.best.gamma == 0.5 and np.array_equal(one.mean, listed.mean)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_lone_row_is_refused_with_advice_that_works(kind, tmp_path):
    table = wb.read_table(pd.DataFrame({"a": X[:, 0], "f": ["p", "q"] * 30, "y": y}), target="y")
    fit = wb.solve(wb.Lasso(table.X, table.y, 0.01))
    wb.save(fit, tmp_path / "fit.json", table)
    saved, row = wb.load(tmp_path / "fit.json"), kind({"a": 2.0, "f": "q"})
    with pytest.raises(wb.InputError, match=r"pandas.DataFrame\(\[X\]\)"):
        saved.predict(row)
    assert saved.predict(pd.DataFrame([row])) == pytest.approx(fit.intercept + fit.coef @ [2, 1])
