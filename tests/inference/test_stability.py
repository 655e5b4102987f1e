"""`stability` against exact paths, on every kind of loss, and on published data."""

import joblib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import workbench as wb
from workbench.inference.subsampling import half_of

rng = np.random.default_rng(3)
X = rng.normal(size=(120, 30))
SIGNAL = 2 * X[:, 0] - 2 * X[:, 1]
Y = SIGNAL + rng.normal(size=120)


def test_frequencies_are_those_of_the_exact_paths():
    expected, weights = np.zeros(30), np.linspace(1, 3, 120)
    for draw in range(10):
        rows = half_of([np.arange(120)], 5, draw)
        path = wb.exact_path(wb.Lasso(X[rows], Y[rows], weights=weights[rows], standardize=True))
        expected += path.coef(np.argmax(path.support_sizes == 4)) != 0
    found = wb.stability(wb.Lasso(X, Y, 1e9, weights=weights, standardize=True), 4, 10, seed=5)
    np.testing.assert_array_equal(found.frequency, expected / 10)
    assert found.threshold == 0.767 and found.bound == pytest.approx(16 / 30 / 0.534)
    assert list(found.selected) == [0, 1] and "plays no part" in str(found)


def test_halves_are_stratified_and_come_in_disjoint_pairs():
    strata = [np.arange(3), np.arange(3, 20)]
    first, second, third = (half_of(strata, 0, draw) for draw in range(3))
    assert not set(first) & set(second) and set(first) != set(third)
    assert all(len(rows) == 9 and (rows < 3).sum() == 1 for rows in (first, second, third))


@pytest.mark.parametrize(
    "problem",
    [
        wb.Lasso(X, Y > 0, loss="logistic"),
        wb.Lasso(X, np.digitize(Y, [-1, 1]), loss="multinomial"),
        wb.Lasso(X, rng.poisson(np.exp(SIGNAL / 3)), loss="poisson"),
        wb.Lasso(X, np.c_[np.exp(-Y), np.arange(120) % 3 > 0], loss="cox"),
        wb.Lasso(X, Y, loss=wb.Quantile(0.5)),
        wb.GroupLasso(X, np.c_[Y, SIGNAL]),
        wb.ConstrainedLasso(sparse.csc_array(X), Y),
    ],
    ids=lambda problem: problem.loss.name,
)
def test_any_loss(problem):
    found = wb.stability(problem, 3, draws=2)
    assert list(found.frequency[:2]) == [1, 1] and found.frequency.sum() == 3


def test_the_bound_counts_groups_that_overshoot():
    found = wb.stability(wb.GroupLasso(X, Y, groups=np.arange(30) // 5), 2, 4, threshold=1)
    assert list(found.selected) == [0, 1, 2, 3, 4] and found.bound == pytest.approx(25 / 30)


def test_only_candidates_are_counted():
    factors = np.r_[0, 1, np.inf, np.ones(28)]
    found = wb.stability(wb.Lasso(np.c_[X, np.ones(120)], Y, penalty_factors=factors), 1, 4)
    assert list(found.selected) == [1] and found.frequency.sum() == 1
    assert "not counted: 'x0', 'x2', 'x30'" in str(found)
    found = wb.stability(wb.Lasso(np.c_[X, np.ones(120)], Y, penalty_factors=factors > 0), 1, 4)
    assert found.bound == pytest.approx(1 / 29 / (2 * found.threshold - 1))


def test_units_favour_no_column():
    expected = wb.stability(wb.Lasso(X, Y, standardize=True), draws=6)
    found = wb.stability(wb.Lasso(X * np.geomspace(1, 1e6, 30), Y), draws=6)
    np.testing.assert_array_equal(found.frequency, expected.frequency)
    assert "were standardised" in str(found) and "were standardised" not in str(expected)


@pytest.mark.parametrize("others", [1e3, np.inf])
def test_the_bound_holds_where_factors_favour_noise(others):
    factors = np.where(np.arange(30) < 26, others, 1)
    found = wb.stability(wb.Lasso(X, Y, penalty_factors=factors), 4, 4, threshold=1)
    assert list(found.selected) == [26, 27, 28, 29] and found.bound == 4


def test_workers_and_weightless_rows_change_nothing():
    expected = wb.stability(wb.Lasso(X, Y), draws=8).frequency
    padded = wb.Lasso(np.r_[X, X[:9]], np.r_[Y, 99 * Y[:9]], weights=np.arange(129) < 120)
    with joblib.parallel_config("threading", n_jobs=3):
        np.testing.assert_array_equal(wb.stability(padded, draws=8).frequency, expected)
    assert (wb.stability(wb.Lasso(X, Y), draws=8, seed=1).frequency != expected).any()


def test_refusals_name_the_cause():
    for problem, options, cause in [
        (wb.Lasso(X, Y), {"size": 31}, "30 columns to select"),
        (wb.Lasso(X[:20], Y[:20]), {"size": 10}, "can fit 9"),
        (wb.Lasso(X, Y), {"threshold": 0.5}, "threshold"),
        (wb.Lasso(X, np.arange(120) == 0, loss="logistic"), {}, "Each half needs"),
        (wb.ElasticNet(X, Y, l1_ratio=0), {}, "sets coefficients to zero"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=cause):
            wb.stability(problem, **options)


def test_frame_and_plot():
    found = wb.stability(wb.Lasso(X, Y), draws=4)
    assert list(np.flatnonzero(found.to_frame()["selected"])) == list(found.selected)
    widths = [bar.get_width() for bar in wb.plot_stability(found, Figure().add_subplot()).patches]
    assert widths == sorted(found.frequency, reverse=True)[:25]


def test_the_riboflavin_genes(reference):
    """Those of Bühlmann, Kalisch and Meier (2014)."""
    data = np.load(reference / "riboflavin.npz")
    found = wb.stability(wb.Lasso(data["X"], data["y"], standardize=True), draws=100, n_jobs=1)
    assert {"LYSC_at", "YOAB_at", "YXLD_at"} <= set(data["feature_names"][found.order[:5]])
