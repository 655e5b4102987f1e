"""Starts each contender in its own process, on the same cores, and scores what it answers."""

import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import numpy as np

from benchmarks import losses
from benchmarks.ours import OURS
from benchmarks.peers import PEERS
from benchmarks.task import Task, objectives

HERE = Path(__file__).resolve().parent
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
GRACE = 60.0  # seconds past its limits, for loading and compiling, before a process is killed


@dataclass(frozen=True)
class Run:
    """A contender's best time at one tolerance.

    `scores` holds its objective, or its held-out error, at each penalty. Without scores, it either
    failed with `error` or was cut off after `seconds`.
    """

    tol: float
    seconds: float
    scores: list[float] | None = None
    error: str = ""
    version: str = ""


class Timer(Protocol):
    def __call__(self, name: str, tol: float, *, runs: int, budget: float, limit: float) -> Run: ...


def kill(process: subprocess.Popen[str]) -> None:
    """With the processes that it started for its folds."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Contenders(ExitStack):
    """The processes, each started when first needed and kept warm until the context ends."""

    def __init__(self, adelie_python: str | None, rscript: str | None, cpu_time: bool) -> None:
        super().__init__()
        self.cpu_time = cpu_time
        pythons = dict.fromkeys(OURS, sys.executable)
        pythons |= {name: sys.executable for name in PEERS if find_spec(PEERS[name].package)}
        if adelie_python:
            pythons["adelie"] = adelie_python
        self.commands = {
            name: [python, "-m", "benchmarks.worker", name] for name, python in pythons.items()
        }
        self.commands.pop("glmnet", None)  # a Python package of that name is not R's
        if rscript:
            self.commands["glmnet"] = [rscript, str(HERE / "glmnet.R")]
        self.processes: dict[tuple[str, int], subprocess.Popen[str]] = {}

    def process(self, name: str, cores: int) -> subprocess.Popen[str]:
        if (name, cores) not in self.processes or self.processes[name, cores].poll() is not None:
            # Peers fill two cores with two folds at a time, and more threads would hinder them.
            threads = cores if name in OURS else 1
            environment = (
                os.environ
                | {
                    **{f"{library}_NUM_THREADS": str(threads) for library in THREAD_VARIABLES},
                    "OMP_PROC_BIND": "FALSE",  # or adelie ties both of its folds to one core
                    "PYTHONPATH": os.pathsep.join(
                        map(str, HERE.parents[:2])
                    ),  # this tree's library
                }
            )
            command, pipe = self.commands[name], subprocess.PIPE
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, text=True, env=environment, process_group=0
            )
            self.enter_context(process)
            self.callback(kill, process)
            os.sched_setaffinity(process.pid, sorted(os.sched_getaffinity(0))[-cores:])
            self.processes[name, cores] = process
        return self.processes[name, cores]

    @contextmanager
    def timer(self, task: Task) -> Iterator[Timer]:
        """Hand the task over through a temporary folder, and yield the function that times it."""
        cores = 2 if task.work == "folds" else 1

        def time(name: str, tol: float, *, runs: int, budget: float, limit: float) -> Run:
            process = self.process(name, cores)
            assert process.stdout
            request = {"folder": folder, "tol": tol, "runs": runs, "budget": budget, "limit": limit}
            print(json.dumps(request | {"cpu_time": self.cpu_time}), file=process.stdin, flush=True)
            if not select.select([process.stdout], [], [], runs * limit + budget + GRACE)[0]:
                kill(process)  # glmnet can spin for ever in compiled code
                return Run(tol, limit, error="it did not stop")
            line = process.stdout.readline()
            if not line:
                return Run(tol, limit, error=f"its process ended with status {process.wait()}")
            reply = json.loads(line)
            if "seconds" not in reply:
                return Run(tol, limit, **reply)
            answer = np.fromfile(Path(folder) / "answer")
            width = task.X.shape[1] if task.loss == "squares" else losses.width(task)
            width = 1 if task.work == "folds" else width
            if answer.size != len(task.penalties) * width or not np.isfinite(answer).all():
                return Run(tol, limit, error="its answer is incomplete")
            score = objectives if task.loss == "squares" else losses.objectives
            scores = answer if task.work == "folds" else score(task, answer.reshape(-1, width))
            return Run(tol, scores=scores.tolist(), **reply)

        with TemporaryDirectory() as folder:
            task.save(Path(folder))
            yield time
