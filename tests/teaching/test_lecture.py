"""The lecture: its checks hold, each of them can fail, and no worker changes a result."""

from dataclasses import replace
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from cli_support import record, refusal, run
from teaching_support import Page, regression

import workbench as wb
from workbench.reports import render
from workbench.teaching import draws, theory
from workbench.teaching.checks import Inequality
from workbench.teaching.result import QUESTION
from workbench.teaching.settings import Settings

pytestmark = pytest.mark.usefixtures("compiled_kernels")

SMALL = {"n": 60, "d": 40, "k": 1, "noise": 0.1, "draws": 2}


@pytest.fixture(scope="module")
def lecture():
    return wb.run_lecture(**SMALL)


def sides(lecture):
    return np.concatenate([np.r_[check.left, check.right] for check in lecture.checks])


def test_every_inequality_is_tested_and_holds(lecture):
    frame = lecture.to_frame()
    assert lecture.holds
    assert set(frame.part) == set(range(1, 9))
    assert (frame.held > 0).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"n": 4, "d": 2, "k": 1},
        {"n": 12, "d": 20, "k": 4, "design": "toeplitz", "tails": "student", "noise": 30},
        {"n": 30, "d": 8, "k": 2, "design": "equicorrelated", "tails": "rademacher", "noise": 1e-3},
    ],
)
def test_other_settings(settings):
    assert wb.run_lecture(draws=2, **settings).holds


def spoilt_solver(spoil):
    """`solve`, with the coefficients of its regression fits changed."""
    solve = wb.solve

    def spoilt(problem, **keywords):
        result = solve(problem, **keywords)
        return spoil(result) if isinstance(result, wb.Fit) else result

    return spoilt


def far_off(fit):
    shift = 30 if fit.problem.tuning_name == "radius" else -30
    certificate = replace(fit.certificate, penalty=fit.penalty + 1, radius=fit.radius + 1)
    return replace(fit, coef=fit.coef + shift, certificate=certificate)


def test_every_check_can_fail(lecture, monkeypatch):
    overstated = SimpleNamespace(lower=1e3, upper=1e3, compatibility=SimpleNamespace(lower=1e3))
    solve, certify, diagnose = wb.solve, wb.certify, wb.diagnose
    project = draws.project_on_l1_ball
    faults = [
        ([1, 2, 5], "workbench.solve", spoilt_solver(far_off)),
        ([3, 4], "workbench.teaching.draws.soft_threshold", lambda y, penalty: y + 30),
        ([3, 4], "workbench.teaching.draws.project_on_l1_ball", lambda *a: project(*a) + 30),
        ([4], "workbench.teaching.draws.project_on_l1_ball", lambda y, *_: np.round(y)),
        ([5], "workbench.certify", lambda problem, coef: certify(problem, coef / 2)),
        (
            [6],
            "workbench.solve",
            lambda p, **_: solve(p) if isinstance(p, wb.Estimator) else overstated,
        ),
        ([7], "workbench.decide_eigenvalue", lambda problem: overstated),
        ([8], "workbench.solve", lambda problem: solve(problem.at(1e3))),
        ([8], "workbench.diagnose", lambda X, *a, **k: diagnose(np.eye(X.shape[1]), *a, **k)),
    ]
    names, caught = ["part", "subject", "inequality"], set()
    for parts, name, fault in faults:
        with monkeypatch.context() as patch:
            patch.setattr(name, fault)
            spoilt = wb.run_lecture(parts, **SMALL)
        assert not spoilt.holds
        caught |= set(spoilt.to_frame().query("violated > 0").set_index(names).index)
    assert caught == set(lecture.to_frame().set_index(names).index)


def test_the_sequence_bounds_are_sharp():
    """Noise of the largest size, against the truth's sign, attains the penalised constants."""
    error = draws.Sample.direct(np.array([1.0, 0]), np.array([-0.1, 0])).penalised(0.2 + 1e-12)
    checks = [inequality.check([error]) for inequality in theory.PENALISED_IN_SEQUENCE]
    assert [check.tightest for check in checks] == pytest.approx([0.5, 1, 1])


def test_an_unmet_hypothesis_is_counted_apart():
    error = draws.Sample.direct(np.array([1.0, 0]), np.array([0.0, 0.5])).penalised(0.01)
    check = theory.PENALISED_L2.check([error])
    assert error.l2 > 1.5 * error.tuning
    assert (check.held, check.violated, check.set_apart) == (0, 0, 1)


def test_nan_is_a_violation():
    assert Inequality("", "", "", lambda x: (x, 1.0)).check([0.5, np.nan, 1.01]).violated == 2


def test_the_baselines_match_their_expectations():
    (part,) = wb.run_lecture(3, n=50, d=30, k=5, noise=0.2, draws=12).parts.values()
    curves = {(curve.name, curve.against): curve for curve in part.curves}
    for name, axis in (("least squares", "d"), ("oracle", "k")):
        curve = curves[name, axis]
        ratios = curve.mean / (0.2**2 * curve.x / 50)
        # Each is the mean of 12 chi-squares with x degrees of freedom.
        assert (np.abs(ratios - 1) < 4 * np.sqrt(2 / (12 * curve.x))).all()


@pytest.mark.parametrize(("design", "far"), [("toeplitz", 0.6**3), ("equicorrelated", 0.6)])
def test_designs_have_their_correlations(design, far):
    settings = Settings(n=20_000, d=4, k=1, design=design, correlation=0.6)
    X = draws.design(settings, np.random.default_rng(0))
    np.testing.assert_allclose((X.T @ X / len(X))[0, [0, 1, 3]], [1, 0.6, far], atol=0.02)


def test_results_depend_on_the_seed_alone(lecture):
    alone = wb.run_lecture(2, **SMALL)
    np.testing.assert_array_equal(alone.checks[0].left, lecture.parts[2].checks[0].left)
    np.testing.assert_array_equal(sides(alone), sides(wb.run_lecture(2, n_jobs=2, **SMALL)))
    assert alone.checks[0].left[0] != wb.run_lecture(2, seed=1, **SMALL).checks[0].left[0]


def test_dask_gives_the_same_results(lecture, tmp_path):
    distributed = pytest.importorskip("distributed")
    problem = wb.Lasso(*regression())
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",  # so that tasks and results are really pickled
            host="127.0.0.1",
            worker_dashboard_address="127.0.0.1:0",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):

        def tasks_run():
            return sum(worker.state.executed_count for worker in cluster.workers.values())

        on_dask = wb.run_lecture(**SMALL)
        after_lecture = tasks_run()
        validation = wb.cross_validate(problem, grid=10, folds=4)
        assert tasks_run() > after_lecture >= 8
    np.testing.assert_allclose(sides(on_dask), sides(lecture), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(validation.mean, wb.cross_validate(problem, 10, 4).mean, rtol=1e-12)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"k": 500}, "k below d"),
        ({"draws": 1}, "draws"),
        ({"n": 2.5}, "whole number"),
        ({"noise": 0}, "noise"),
        ({"n": 10**9}, "Lower them"),
        ({"design": "wishart"}, "toeplitz"),
        ({"correlation": 0.5}, "needs the design"),
        ({"design": "toeplitz", "correlation": 1}, "below 1"),
        ({"sigma": 1}, "no setting 'sigma'"),
        ({"parts": [9]}, "from 1 to 8"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(wb.InputError, match=cause):
        wb.run_lecture(**settings)


def test_report(lecture):
    page = Page(render(lecture, title="Lecture"))
    assert len(page.figures) == 8
    assert "math" in page.tags
    assert page.text.index(QUESTION) < page.text.index("1. The sequence model")
    assert page.text.index(lecture.verdict()) > page.text.index(lecture.parts[8].findings[-1])
    assert not set("$\\") & set(page.text)
    assert "<math" not in page.text
    assert all(finding in page.text for part in lecture.parts.values() for finding in part.findings)
    assert lecture.verdict() in Page(lecture._repr_html_()).text.replace("\n", " ")


def test_command(monkeypatch, tmp_path):
    command = ("lecture", "-n", 30, "-d", 20, "-k", 2, "--draws", 2, "--parts", "2,4")
    found = record(*command, "--design", "toeplitz")
    assert found["holds"]
    assert found["settings"]["correlation"] == 0.5
    assert [part["part"] for part in found["parts"]] == [2, 4]
    assert "k below d" in refusal("lecture", "-d", 3)

    monkeypatch.setattr(wb, "solve", spoilt_solver(far_off))
    outcome = run(*command, "--report", tmp_path / "lecture.html")
    assert outcome.status == 1
    assert "VIOLATED" in outcome.out
    assert "VIOLATED" in (tmp_path / "lecture.html").read_text(encoding="utf-8")
