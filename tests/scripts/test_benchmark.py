"""The benchmark runs end to end, and its accuracy test can fail. No time is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from benchmarks.inputs import INPUTS
from benchmarks.processes import Contenders

SCRIPTS = Path(__file__).parents[2] / "scripts"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it pins processes to cores")

# The script, with every optional peer hidden so that the test is the same everywhere.
COMMAND = """
import runpy, sys
sys.modules.update(dict.fromkeys(["celer", "skglm", "spgl1", "adelie"]))
runpy.run_path("benchmark.py", run_name="__main__")
"""


def benchmark(peer_times):
    options = ["--suites", "single", "--inputs", "small", "--peer-times", peer_times]
    options += ["--results", peer_times.with_name("results.json")]
    run = subprocess.run(
        [sys.executable, "-c", COMMAND, *options], cwd=SCRIPTS, capture_output=True, text=True
    )
    rows = [line.split(" | ") for line in run.stdout.splitlines() if "100 x 300" in line]
    assert len(rows) == 1, run.stderr
    return run.returncode, rows[0]


def test_benchmark_compares_stores_and_rejects_an_answer_above_the_optimum(tmp_path):
    file = tmp_path / "peers.json"
    status, (_, ours, peer, theirs, ratio, *_, others) = benchmark(file)
    assert (status, peer) == (0, "scikit-learn")
    assert float(ratio) == pytest.approx(float(theirs) / float(ours), rel=0.02)
    assert "glmnet missing" in others
    command = [sys.executable, SCRIPTS / "benchmark_summary.py", tmp_path / "results.json"]
    summary = subprocess.check_output(command, text=True)
    assert f"| 1 synthetic | {ratio} | {ratio} |" in summary

    # Had the peer reached an objective lower by 1e-5, ours would not be the optimum.
    stored = json.loads(file.read_text())
    case = stored["single/small/0"]
    case["reference"] = case["runs"][peer]["scores"] = [case["reference"][0] * (1 - 1e-5)]
    file.write_text(json.dumps(stored))
    status, (_, ours, _, stored_time, ratio, _, met, _) = benchmark(file)
    assert (status, ours, ratio, met) == (1, "inaccurate", "", "**no**")
    assert stored_time == theirs


def test_a_peer_that_never_answers_is_killed(monkeypatch):
    monkeypatch.setattr("benchmarks.processes.GRACE", 0.0)
    with Contenders(None, None, False) as contenders:
        contenders.commands["glmnet"] = [sys.executable, "-c", "import signal; signal.pause()"]
        with contenders.timer(INPUTS["small"].make(np.random.default_rng(0))) as time:
            run = time("glmnet", 1e-4, runs=1, budget=0, limit=0.01)
        assert (run.scores, run.error) == (None, "it did not stop")
        assert contenders.processes["glmnet", 1].poll() is not None
