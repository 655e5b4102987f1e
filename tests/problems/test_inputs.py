"""Bad input is refused by name, and odd input gets the right answer."""

import copy
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import BACKENDS, Case, assert_solves_lasso, case_of, draw
from scipy import sparse

import workbench as wb
from problems import ESTIMATORS

X, y = draw(0)
ONES = np.ones(8)
COEF = Case("lasso", X, y, 0.2).solution().coef


def spoilt(array, value):
    array = array.astype(type(value))
    array.flat[3] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": spoilt(X, np.nan)}, "X has NaN at row 0, column 3"),
        ({"X": spoilt(X, -np.inf)}, "X has infinity"),
        ({"X": sparse.csr_array(spoilt(X, np.nan))}, "X has NaN at row 0, column 3"),
        ({"X": spoilt(X, np.nan), "weights": np.arange(40)}, "X has NaN"),
        ({"X": pd.DataFrame(spoilt(X, np.nan)).astype("Float64")}, "X has NaN"),
        ({"X": np.ma.masked_greater(X, 2)}, "X has masked"),
        ({"X": spoilt(X, 1j)}, "X must hold real"),
        ({"X": X.astype(str)}, "X must hold real"),
        ({"X": pd.DataFrame({"a": y, "town": "Ely"})}, "'town'"),
        ({"X": pd.DataFrame(X, columns=list("abcdefga"))}, "named 'a'"),
        ({"X": [[1, 2], [3]]}, "X must"),
        ({"X": None}, "X must"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": X[None]}, "X must"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": X * 1e200}, "units"),
        ({"X": X * 1e-200}, "units"),
        ({"y": y * 1e200}, "units"),
        ({"y": spoilt(y, np.nan)}, "y has NaN at position 3"),
        ({"y": spoilt(y, np.inf)}, "y has infinity"),
        ({"y": y[1:]}, "y must have one value per row"),
        ({"y": np.c_[y, y].T}, "y must"),
        ({"y": ["low"] * 40}, "y must"),
        *(
            ({"penalty": bad}, "penalty")
            for bad in (-1, np.nan, np.inf, "0.1", [0.1, 1], True, None)
        ),
        ({"weights": spoilt(y**2, -1.0)}, "weights has -1"),
        ({"weights": spoilt(y**2, np.nan)}, "weights has NaN"),
        ({"weights": 0 * y}, "weights are all zero"),
        ({"weights": ONES}, "weights must"),
        ({"penalty_factors": -ONES}, "penalty_factors"),
        ({"penalty_factors": -np.inf * ONES}, "penalty_factors"),
        ({"penalty_factors": ONES[1:]}, "penalty_factors"),
        ({"lower": 1, "upper": 0}, "lower .* above upper"),
        ({"lower": np.nan}, "lower"),
        ({"lower": np.inf}, "lower"),
        ({"upper": ONES[1:]}, "upper"),
        ({"equalities": ONES}, "equalities"),
        ({"equalities": (ONES[1:], 0)}, "equalities"),
        ({"equalities": (ONES, np.nan)}, "equalities"),
        ({"inequalities": (np.eye(8), [0, 1])}, "inequalities"),
        ({"equalities": ([ONES, ONES], [0, 1])}, "infeasible"),
        ({"equalities": ([ONES, ONES], [0, 1e-12])}, "infeasible"),
        ({"inequalities": (ONES, -1), "lower": 0}, "infeasible"),
        ({"intercept": "no"}, "intercept"),
        ({"standardize": None}, "standardize"),
    ],
)
def test_a_bad_problem_is_refused(arguments, message):
    with pytest.raises(wb.InputError, match=message) as caught:
        wb.solve(wb.Lasso(**{"X": X, "y": y, "penalty": 0.2} | arguments))
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, wb.WorkbenchError)


LASSO = wb.Lasso(X, y, 0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wb.ConstrainedLasso(X, y, -1), "radius"),
        (lambda: wb.ConstrainedLasso(X, y, 1, lower=0.5), "radius 1 .* at least 4"),
        (lambda: wb.ConstrainedLasso(X, y, 1, equalities=(ONES, 3)), "radius 1 .* at least 3"),
        (lambda: wb.ElasticNet(X, y, 1, 1.5), "l1_ratio"),
        (lambda: wb.GroupLasso(X, y, 1), "groups"),
        (lambda: wb.GroupLasso(X, y, 1, [0, 1]), "groups"),
        (lambda: wb.GroupLasso(X, y, 1, spoilt(ONES, np.nan)), "groups"),
        (lambda: wb.GeneralizedLasso(X, y, 1), "needs D"),
        (lambda: wb.GeneralizedLasso(X, y, 1, np.eye(7)), "D must"),
        (lambda: wb.solve(X), "solve takes"),
        (lambda: wb.solve(LASSO, "nonesuch"), "nonesuch.*clarabel"),
        (lambda: wb.solve(LASSO, None), "backend"),
        (lambda: wb.solve(LASSO, tol=0), "tol"),
        (lambda: wb.solve(LASSO, time_limit=-1), "time_limit"),
        (lambda: wb.solve(LASSO).predict(X[:, 1:]), "8 columns"),
        (lambda: wb.solve(LASSO).predict(spoilt(X, np.nan)), "NaN"),
        (lambda: wb.certify(LASSO, ONES[1:]), "coef"),
        (lambda: wb.certify(LASSO, spoilt(ONES, np.nan)), "coef"),
        (lambda: wb.certify(LASSO, ONES, np.nan), "intercept"),
        (lambda: wb.certify(wb.Lasso(X, y, 1, intercept=False), ONES, 2.0), "intercept"),
        *(
            (lambda bad=bad: wb.path(LASSO, bad), "grid")
            for bad in ([], [1, -1], [np.nan], 0, 10**9)
        ),
        (lambda: wb.path(wb.ConstrainedLasso(X, y, lower=0.5), [9, 1]), "radius"),
    ],
)
def test_a_bad_call_is_refused(call, message):
    with pytest.raises(wb.InputError, match=message):
        call()


def test_a_backend_that_is_not_installed_is_told_from_an_unknown_one():
    missing = next(
        name for name in ("gurobi", "cplex", "xpress") if name not in wb.available_backends()
    )
    with pytest.raises(wb.InputError, match="not installed"):
        wb.solve(LASSO, missing)
    assert wb.solve(LASSO, "ClaRabel").backend == "clarabel"


DEGENERATE = {
    "constant response": (X, np.full(40, 0.1)),
    "zero response": (X, np.zeros(40)),
    "one row": (X[:1], y[:1]),
    "two rows": (X[:2], y[:2]),
    "one column": (X[:, :1], y),
    "one cell": (X[:1, :1], y[:1]),
    "only zeros": (np.zeros((40, 3)), y),
    "dead columns": (np.c_[X, np.zeros(40), np.full(40, 0.1)], y),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shape", DEGENERATE)
def test_degenerate_data_in_both_forms(shape, backend):
    rows, target = DEGENERATE[shape]
    for problem in (
        wb.Lasso(rows, target, 0.2),
        wb.ConstrainedLasso(sparse.csr_array(rows), target, 1),
    ):
        fit = wb.solve(problem, backend)
        assert_solves_lasso(rows, target, fit.penalty, fit.coef, fit.intercept)
        assert not fit.coef[np.ptp(rows, axis=0) == 0].any()
        assert "Certified" in str(fit)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", DEGENERATE)
def test_degenerate_data_under_every_verb(shape, standardize):
    rows, target = DEGENERATE[shape]
    is_empty = not (np.ptp(target) and np.ptp(rows, axis=0).any())
    for kind, value in ((wb.Lasso, 0.2), (wb.ConstrainedLasso, 1.0)):
        problem = kind(rows, target, value, standardize=standardize)
        assert wb.check_mapping(problem).holds
        for path in (wb.path(problem, 3), wb.exact_path(problem)):
            assert path.coefs.any() != is_empty
        if len(target) > 1:
            assert np.isfinite(wb.cross_validate(problem, 3, folds=2).mean).all()


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize(
    "shape", [name for name, (rows, _) in DEGENERATE.items() if rows.shape[1] > 2]
)
def test_degenerate_data_for_every_estimator(shape, name):
    case = Case(name, *DEGENERATE[shape], 0.2)
    if name == "basis-pursuit":  # a noise that even the empty model meets, or nearly
        case = replace(case, value=case.y.std() * (0.9 if case.X.std(axis=0).any() else 1.1))
    fit = wb.solve(case.problem())
    expected = pytest.approx(case.solution().objective, rel=1e-8, abs=1e-9)
    assert case.objective(fit.coef, fit.intercept) == expected


@pytest.mark.parametrize(
    "dtype", [bool, np.uint8, np.int8, np.int64, np.float16, np.float32, ">f8", object]
)
def test_any_real_dtype(dtype):
    rows, target = (20 * np.abs(X) * (X > 0)).astype(dtype), (5 * np.abs(y) * (y > 3)).astype(dtype)
    fit = wb.solve(wb.Lasso(rows, target, 0.01))
    assert len(fit.support) > 1
    assert_solves_lasso(rows.astype(float), target.astype(float), 0.01, fit.coef, fit.intercept)


def with_repeated_entries(rows):
    n, d = rows.shape
    halves, places = np.r_[rows, rows].T.ravel() / 2, np.tile(np.arange(n), 2 * d)
    return sparse.csc_matrix((halves, places, 2 * n * np.arange(d + 1)), shape=(n, d))


@pytest.mark.parametrize(
    "store",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: pd.DataFrame(rows).astype("Float64"),
        lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(float, 0)),
        lambda rows: sparse.csr_matrix(rows).todense(),
        with_repeated_entries,
        *(getattr(sparse, f"{form}_array") for form in ("csr", "csc", "coo", "lil", "dok", "bsr")),
    ],
)
def test_any_container(store):
    fit = wb.solve(wb.Lasso(store(X), y[:, None], 0.2))
    assert_allclose(fit.coef, COEF, atol=1e-9)
    assert_allclose(fit.predict(store(X)), X @ fit.coef + fit.intercept, strict=True)


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    fit = wb.solve(wb.Lasso(frame, y, 0.2))
    assert_allclose(fit.predict(frame.iloc[:, ::-1].assign(note="new")), X @ COEF + fit.intercept)
    with pytest.raises(wb.InputError, match="'c'"):
        fit.predict(frame.drop(columns="c"))


@pytest.mark.parametrize(
    "store", [np.array, np.asfortranarray, with_repeated_entries, sparse.csc_array]
)
@pytest.mark.parametrize("options", ["plain", "weighted", "bounded", "linear"])
@pytest.mark.parametrize("is_writeable", [True, False])
def test_inputs_are_never_modified(store, options, is_writeable):
    case, grid = case_of("lasso", options), np.array([0.1, 0.5])
    rows = store(case.X + 1e4 * np.eye(8)[5])
    arrays = [rows.data, rows.indices, rows.indptr] if sparse.issparse(rows) else [rows]
    arrays += [case.y, grid]
    for value in case.options.values():
        arrays += [a for a in (value if isinstance(value, tuple) else [value]) if np.ndim(a)]
    for array in arrays:
        array.flags.writeable = is_writeable
    before, problem = copy.deepcopy(arrays), wb.Lasso(rows, case.y, 0.2, **case.options)
    assert wb.check_mapping(problem, "clarabel").holds
    wb.path(problem, grid)
    wb.cross_validate(problem, grid, folds=2)
    for array, original in zip(arrays, before, strict=True):
        assert_array_equal(array, original)


@pytest.mark.parametrize(
    "work",
    [
        lambda X, y: str(wb.solve(wb.Lasso(X, y, 0.05, standardize=True, weights=1 + (y > 5)))),
        lambda X, y: str(wb.solve(wb.ConstrainedLasso(X, y, 1.0))),
        lambda X, y: wb.solve(wb.ElasticNet(X, y, 0.01, penalty_factors=np.arange(X.shape[1]) > 0)),
        lambda X, y: wb.solve(wb.GroupLasso(X, y, 0.005, np.arange(X.shape[1]) // 2)),
        lambda X, y: wb.solve(wb.Lasso(X, y, 0.005, equalities=(np.ones(X.shape[1]), 0))),
        lambda X, y: wb.certify(wb.Lasso(X, y, 0.005), np.ones(X.shape[1])),
        lambda X, y: wb.cross_validate(wb.Lasso(X, y), [0.01, 0.005], folds=2),
    ],
    ids=["lasso", "constrained", "elastic net", "groups", "linear", "certify", "cross_validate"],
)
def test_sparse_input_is_never_made_dense(work):
    rng, n, d = np.random.default_rng(0), 3000, 5000
    rows = sparse.random_array((n, d), density=0.002, format="csc", rng=rng)
    target = 5 + rows @ (20.0 * (np.arange(d) < 5)) + 0.01 * rng.normal(size=n)
    work(rows, target)  # so that imports and compiling are not counted
    tracemalloc.start()
    try:
        work(rows, target)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n * d / 10


def test_solves_from_several_threads_are_independent():
    shared = wb.Lasso(*draw(1, 50, 100))
    tasks = [(shared.at(penalty), "native") for penalty in np.geomspace(0.01, 1, 12)]
    tasks += [(case_of(name).problem(), "auto") for name in ("group-lasso", "constrained-lasso")]
    tasks += [(LASSO.at(penalty), "clarabel") for penalty in (0.1, 0.5)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda task: wb.solve(*task), tasks))
    for task, fit in zip(tasks, together, strict=True):
        assert_allclose(fit.coef, wb.solve(*task).coef, atol=1e-10)


@pytest.fixture
def slow(monkeypatch):
    """A problem that takes many steps, and a clock on which a minute passes between looks."""
    clock = SimpleNamespace(monotonic=count(step=60.0).__next__)
    monkeypatch.setattr("workbench.backends.candidate.time", clock)
    return wb.Lasso(*draw(2, 400, 800, correlation=0.95), 1e-7)


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
def test_a_time_limit_raises(slow, backend):
    with pytest.raises((wb.NotCertified, wb.BackendError), match=r"time.limit"):
        wb.solve(slow, backend, time_limit=1e-6)


@pytest.mark.parametrize("verb", [wb.path, wb.exact_path, wb.cross_validate])
def test_a_time_limit_ends_a_sweep_with_an_error(slow, verb):
    with pytest.raises(wb.WorkbenchError, match=r"time.limit"):
        verb(slow, time_limit=1e-6)


def test_not_certified_carries_the_best_fit_between_processes():
    with pytest.raises(wb.NotCertified) as caught:
        wb.solve(LASSO, "native", tol=1e-300)
    fit = pickle.loads(pickle.dumps(caught.value)).fit
    assert not fit.certificate.optimal
    assert_allclose(fit.coef, COEF, atol=1e-9)


@pytest.mark.parametrize("program", ["", "wb.solve(wb.Lasso([[1], [2], [4]], [1, 2, 3], 0.1))"])
def test_heavy_packages_load_only_when_needed(program):
    # With the clock stopped, no machine is so slow that loading numba would pay.
    start = "import sys, time; time.perf_counter = float; import workbench as wb"
    lines = f"{start}\n{program}\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", lines], text=True).split()
    assert not {"cvxpy", "numba", "sklearn", "pandas", "pyarrow", "matplotlib"} & set(loaded)
