"""Our time and memory at ten times the usual size. No peer takes part."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import workbench as wb
from benchmarks.inputs import Input
from benchmarks.ours import declare
from benchmarks.suites import one_penalty, path
from benchmarks.task import Task

WARM_UP_COLUMNS = 2_000


@dataclass(frozen=True)
class Footprint:
    input: str
    work: str
    seconds: float
    added_bytes: int
    data_bytes: int
    certified: bool


def resident_bytes(kind: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{kind}:")[2].split()[0]) * 1024


def certified(task: Task) -> bool:
    if len(task.penalties) == 1:
        return wb.solve(declare(task, penalty=task.penalties[0])).certificate.optimal
    return all(each.optimal for each in wb.path(declare(task), task.penalties).certificates)


def footprints(source: Input, seed: int) -> Iterator[Footprint]:
    data = source.make(np.random.default_rng(seed))
    X = data.X
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes
    for work, pose in (("one penalty", one_penalty), ("100-point path", path)):
        task = pose(data, source.depth)
        with threadpool_limits(1):
            certified(pose(replace(data, X=X[:, :WARM_UP_COLUMNS]), 1 / 4))
            Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
            before, start = resident_bytes("VmRSS"), time.perf_counter()
            optimal = certified(task)
            seconds, added = time.perf_counter() - start, resident_bytes("VmHWM") - before
        yield Footprint(source.title, work, seconds, added, size, optimal)
