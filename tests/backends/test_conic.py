"""The adapter to CVXPY's solvers."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from problems.errors import BackendError, InputError, Unsupported
from workbench.backends import conic
from workbench.backends.conic import size, worker

SOLVERS = [
    s for s in ("clarabel", "ecos", "scs", "osqp", "highs") if s in conic.installed_solvers()
]
Y = np.array([3.0, -2.0, 0.5, -0.1])


def soft_threshold(y, level):
    return np.sign(y) * np.maximum(np.abs(y) - level, 0)


def denoising(y=Y):
    theta, level = cp.Variable(y.size), cp.Parameter(nonneg=True, value=1.0)
    objective = cp.sum_squares(theta - y) / 2 + level * cp.norm1(theta)
    return cp.Problem(cp.Minimize(objective)), theta, level


def regression(n, d, copies=1):
    rng = np.random.default_rng(0)
    X = np.tile(rng.standard_normal((n, d)), copies)
    theta = cp.Variable(X.shape[1])
    loss = cp.sum_squares(X @ theta - X[:, :5].sum(axis=1) - rng.standard_normal(n))
    return cp.Problem(cp.Minimize(loss / (2 * n) + 0.01 * cp.norm1(theta))), theta


@pytest.mark.parametrize("time_limit", [None, 60], ids=["unlimited", "in a worker"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_values_and_duals_match_the_closed_form(solver, time_limit):
    theta = cp.Variable(4)
    ball = cp.norm1(theta) <= 3
    program = cp.Problem(cp.Minimize(cp.sum_squares(theta - Y) / 2), [ball])
    run = conic.run(program, solver.upper(), tol=1e-9, time_limit=time_limit)
    assert run.status == program.status == "optimal"
    assert theta.value == pytest.approx(soft_threshold(Y, 1), abs=1e-4)
    assert ball.dual_value == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_new_parameter_value_reuses_the_compilation(solver):
    program, theta, level = denoising()
    conic.run(program, solver, warm_start=True)
    compiled = program._cache.param_prog
    level.value = 0.25
    conic.run(program, solver, tol=1e-9, warm_start=True)
    assert compiled is not None
    assert program._cache.param_prog is compiled
    assert theta.value == pytest.approx(soft_threshold(Y, 0.25), abs=1e-4)


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.parametrize("solver", ["scs", "osqp"])
def test_a_warm_start_saves_iterations(solver, time_limit):
    program, _ = regression(30, 60)
    cold, warm = (
        conic.run(program, solver, warm_start=True, time_limit=time_limit) for _ in range(2)
    )
    assert warm.iterations < cold.iterations


def test_a_solver_outside_the_table_works():
    theta = cp.Variable()
    conic.run(cp.Problem(cp.Minimize(cp.norm1(theta - Y[:3]))), "scipy", tol=1e-9, time_limit=60)
    assert theta.value == pytest.approx(0.5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_iteration_limit_gives_a_point_in_silence_and_is_then_forgotten(solver, capfd, recwarn):
    program, theta = regression(30, 20)
    limited = conic.run(program, solver, max_iterations=3, warm_start=True)
    assert limited.status != "optimal"
    assert np.isfinite(theta.value).all()
    assert conic.run(program, solver, warm_start=True).status == "optimal"
    assert capfd.readouterr() == ("", "")
    assert not recwarn


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_time_limit_reaches_every_solver_and_its_watchdog(solver, monkeypatch):
    seen, solve = [], worker.Worker.solve

    def watched(self, job, patience):
        seen.append((job, patience))
        return solve(self, job, patience)

    monkeypatch.setattr(worker.Worker, "solve", watched)
    conic.run(denoising()[0], solver, time_limit=1e5)
    ((job, patience),) = seen
    assert job.seconds < patience
    assert job.seconds <= 1e5
    assert solver == "ecos" or job.seconds in job.options.values()  # ECOS is interrupted instead


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_time_limit_ends_a_solve_that_cannot_converge(solver):
    program, _ = regression(30, 60)
    try:
        run = conic.run(program, solver, tol=1e-300, max_iterations=2**31, time_limit=1e-3)
    except BackendError:
        assert program.value is None
    else:
        assert np.isfinite(program.value)
        assert run.status != "optimal" or solver == "highs"  # its tolerance stops at 1e-10


def test_the_worker_loads_every_solver_before_it_listens(tmp_path):
    script = (
        "import os, sys, threading\n"
        "from workbench.backends.conic import worker\n"
        "def start(thread):\n"
        "    with open(sys.argv[1], 'w') as file:\n"
        "        print(*sys.modules, file=file)\n"
        "    os._exit(0)\n"
        "threading.Thread.start = start\n"
        "worker.serve()\n"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "loaded"], check=True)
    loaded = set((tmp_path / "loaded").read_text().split())
    assert {"highspy" if name == "highs" else name for name in SOLVERS} <= loaded


class Sleeper:
    """Stands in for a job whose solver hangs."""

    name = "sleeper"

    def solve(self, memory):
        time.sleep(600)


def test_a_solver_that_ignores_its_limit_is_killed():
    with pytest.raises(BackendError, match="time limit"), worker.borrow_worker() as child:
        child.solve(Sleeper(), patience=0.05)
    assert not child.alive
    assert conic.run(denoising()[0], "clarabel", time_limit=60).status == "optimal"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_interrupts_the_wait_and_kills_the_worker():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), worker.borrow_worker() as child:
        threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        child.solve(Sleeper(), patience=None)
    signal.signal(signal.SIGINT, previous)
    assert not child.alive


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("solver", ["scs", "osqp"])
def test_ctrl_c_is_not_swallowed_by_a_solver_in_this_process(solver):
    program, _ = regression(60, 200)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}"]):
        with pytest.raises(KeyboardInterrupt):
            conic.run(program, solver, tol=1e-300, max_iterations=2**31)
        time.sleep(0.01)
    signal.signal(signal.SIGINT, previous)


def test_highs_ends_on_duplicated_columns():
    program, _ = regression(20, 6, copies=3)
    best = regression(20, 6)[0].solve(cp.CLARABEL)
    conic.run(program, "highs")
    assert program.value == pytest.approx(best, rel=1e-3)


def test_a_time_limit_works_from_a_script_with_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import cvxpy as cp\n"
        "from workbench.backends.conic import run\n"
        "x = cp.Variable()\n"
        "run(cp.Problem(cp.Minimize(x), [x >= 2]), 'scs', time_limit=60)\n"
        "print(round(float(x.value), 3))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("2.0\n", "")


def test_threads_are_independent():
    def solve(task):
        program, theta, _ = denoising(Y * (task + 1))
        conic.run(program, SOLVERS[task % len(SOLVERS)], tol=1e-9)
        return theta.value

    with ThreadPoolExecutor(2) as pool:
        for task, value in enumerate(pool.map(solve, range(20))):
            assert value == pytest.approx(soft_threshold(Y * (task + 1), 1), abs=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_failure_leaves_no_stale_values(solver):
    theta, floor = cp.Variable(), cp.Parameter(value=0.0)
    program = cp.Problem(cp.Minimize(theta), [theta >= floor, theta <= 1])
    conic.run(program, solver)
    floor.value = 2.0
    with pytest.raises(BackendError, match="infeasible") as raised:
        conic.run(program, solver)
    assert theta.value is program.value is program.constraints[0].dual_value is None
    assert pickle.loads(pickle.dumps(raised.value)).run.status == "infeasible"


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_balancing_gives_the_answer_in_the_programs_own_units(solver, unit):
    theta = cp.Variable(4)
    ball = cp.norm(theta) <= unit
    program = cp.Problem(cp.Minimize(cp.sum_squares(theta - unit * Y) / 2), [ball])
    conic.run(program, solver, tol=1e-10, balance=True)
    assert theta.value / unit == pytest.approx(Y / np.linalg.norm(Y), abs=1e-4)
    assert ball.dual_value / unit == pytest.approx(np.linalg.norm(Y) - 1, abs=1e-4)


def test_a_missing_cone_is_unsupported():
    theta = cp.Variable(4)
    with pytest.raises(Unsupported, match="osqp lacks a cone"):
        conic.run(cp.Problem(cp.Minimize(cp.norm(theta - Y))), "osqp")


def test_the_size_limit_counts_non_zeros(monkeypatch):
    conic.require_size(conic.MAX_ENTRIES)
    with pytest.raises(Unsupported, match="at most 10,000,000"):
        conic.require_size(conic.MAX_ENTRIES + 1)
    monkeypatch.setattr(size, "MAX_ENTRIES", 500)
    theta = cp.Variable(40)
    conic.run(cp.Problem(cp.Minimize(cp.norm1(sparse.eye_array(40) @ theta))), "clarabel")
    with pytest.raises(Unsupported, match="non-zeros"):
        conic.run(regression(30, 20)[0], "clarabel")
    with pytest.raises(Unsupported, match="about 1,100 non-zeros"):
        conic.run(cp.Problem(cp.Minimize(cp.sum(np.ones((10, 10)) @ cp.Variable((10, 10))))), "scs")


def test_a_large_semidefinite_cone_is_refused_where_it_would_be_dense():
    Z = cp.Variable((300, 300), PSD=True)
    with pytest.raises(Unsupported, match="scs"):
        conic.run(cp.Problem(cp.Minimize(cp.sum(Z)), [cp.trace(Z) == 1]), "clarabel")


@pytest.mark.parametrize(
    ("backend", "options", "message"),
    [
        ("ecoss", {}, "Unknown backend 'ecoss'.*clarabel"),
        (None, {}, "Unknown backend"),
        ("scs", {"tol": 0}, "tol"),
        ("scs", {"time_limit": -1}, "time_limit"),
        ("scs", {"max_iterations": 1.5}, "max_iterations"),
    ],
)
def test_bad_arguments_are_named(backend, options, message):
    with pytest.raises(InputError, match=message):
        conic.run(denoising()[0], backend, **options)


def test_a_known_solver_that_is_missing_is_told_apart():
    missing = next(s for s in ("mosek", "gurobi", "copt") if s not in conic.installed_solvers())
    with pytest.raises(InputError, match="not installed"):
        conic.solver_name(missing.upper())
