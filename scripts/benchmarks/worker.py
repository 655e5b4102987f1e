"""One contender's process: reads a JSON request a line, times the work, and replies in kind.

glmnet.R speaks the same protocol.
"""

import gc
import json
import os
import resource
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.ours import OURS
from benchmarks.peers import PEERS
from benchmarks.task import Task


class OutOfTime(BaseException):
    """Not an Exception, so that no peer's own handler swallows it."""


def give_up(*_: object) -> None:
    raise OutOfTime


@lru_cache(maxsize=1)
def prepared(name: str, folder: Path) -> Task:
    """Load the task. A peer imports and compiles on a few of its columns, off the clock."""
    task = Task.load(folder)
    if name in PEERS:
        X = task.X[:, :20] if sparse.issparse(task.X) else task.X[:, :20].copy(order="K")
        few = replace(task, X=X, penalties=tuple(p / 10 for p in task.penalties[-2:]))
        PEERS[name].solvers[task.work](few, 1e-4)
    return task


def cpu_seconds() -> float:
    """With its children's. `process_time` would move only in ticks while an alarm counts it."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def best_time(
    call: Callable[[], Any], runs: int, budget: float, limit: float, cpu_time: bool
) -> tuple[float, Any]:
    """Repeat at least `runs` times and for `budget` seconds; no run may take more than `limit`."""
    clock = cpu_seconds if cpu_time else time.perf_counter
    alarm = signal.ITIMER_PROF if cpu_time else signal.ITIMER_REAL
    times: list[float] = []
    while len(times) < runs or sum(times) < budget:
        signal.setitimer(alarm, limit)
        try:
            start = clock()
            answer = call()
            times.append(clock() - start)
        finally:
            time_left, _ = signal.setitimer(alarm, 0)
        if not time_left:  # adelie swallows the alarm, and returns what it has
            raise OutOfTime
    return min(times), answer


def serve(name: str, folder: str, tol: float, limit: float, **repeats: Any) -> dict:
    task = prepared(name, Path(folder))
    if name in OURS:
        from workbench.backends import compiled

        compiled.PATIENCE = -1.0  # so that the first run warms a tiny problem's kernels too
        call, reply = partial(OURS[name], task), {}
    else:
        call = partial(PEERS[name].solvers[task.work], task, tol)
        reply = {"version": import_module(PEERS[name].package).__version__}
    gc.collect()
    try:
        seconds, answer = best_time(call, limit=limit, **repeats)
    except OutOfTime:
        # Folds still running in threads would slow the next contender down.
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(limit)
        return reply
    if isinstance(answer, Iterator):
        answer = list(answer)
    rows = answer.toarray() if sparse.issparse(answer) else answer
    np.ascontiguousarray(rows, dtype=float).tofile(Path(folder) / "answer")
    return reply | {"seconds": seconds}


def main(name: str) -> None:
    # Peers print; only replies may reach the real standard output.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    signal.signal(signal.SIGPROF, give_up)
    for line in sys.stdin:
        try:
            reply = serve(name, **json.loads(line))
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
