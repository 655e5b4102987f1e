"""Runs one case: our side, and as much of the peers' side as is not stored already."""

from dataclasses import dataclass, replace
from pathlib import Path
from time import process_time
from timeit import timeit

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import timing
from benchmarks.inputs import INPUTS
from benchmarks.ours import DIRECT
from benchmarks.processes import Contenders, Run
from benchmarks.suites import SUITES
from benchmarks.task import Task
from benchmarks.timing import Field


@dataclass(frozen=True)
class Result:
    """One row of a table. `ours` holds the suite's own entry point and the direct call."""

    suite: str
    input: str
    title: str
    part: str
    target: float | None
    ours: dict[str, Run]
    field: Field
    missing: list[str]
    stored: bool

    @property
    def right(self) -> bool:
        return all(map(self.field.accepts, self.ours.values()))

    def ratio(self, entry: str) -> float | None:
        """The fastest peer's time over ours, if both answers are right."""
        if not self.field.finishers or not self.field.accepts(self.ours[entry]):
            return None
        return self.field.runs[self.field.finishers[0]].seconds / self.ours[entry].seconds


def is_mostly_gram(task: Task, field: Field) -> bool:
    """Whether X'X alone is most of the fastest peer's time, which leaves little to be gained."""
    X = task.X
    if sparse.issparse(X) or X.shape[0] < X.shape[1] or not field.finishers:
        return False
    with threadpool_limits(1):
        seconds = timeit(lambda: X.T @ X, timer=process_time, number=1)
    return 2 * seconds > field.runs[field.finishers[0]].seconds


@dataclass
class Race:
    contenders: Contenders
    seed: int
    peer_times: Path | None
    retime: bool

    def __post_init__(self) -> None:
        file = self.peer_times
        self.fields = timing.load_fields(file) if file and file.exists() else {}

    def run(self, suite_name: str, input_name: str) -> Result:
        suite, source = SUITES[suite_name], INPUTS[input_name]
        task = suite.pose(source.make(np.random.default_rng(self.seed)), source.depth)
        peers = suite.peers_for(task)
        installed = [name for name in peers if name in self.contenders.commands]
        case = f"{suite_name}/{input_name}/{self.seed}"
        with self.contenders.timer(task) as time:
            ours = {name: timing.time_ours(time, name) for name in sorted({suite.ours, DIRECT})}
            field = self.stored(case, task, installed, list(ours.values()))
            stored = field is not None and not self.retime
            if field is None and task.work == "folds":
                field = timing.time_folds(
                    time, self.path_field(suite.path_suite, input_name, installed)
                )
            elif field is None:
                field = timing.search(time, installed, list(ours.values()))
                self.store(case, field)
            if not stored:
                field = timing.retime(time, field, installed)
                self.store(case, field)
        missing = [name for name in peers if name not in field.runs]
        title = source.title.format(*task.X.shape)
        title = title if task.loss == "squares" else f"{task.loss.capitalize()}: {title}"
        target = 1 if suite_name == "path" and is_mostly_gram(task, field) else suite.target
        return Result(
            suite_name, input_name, title, source.part, target, ours, field, missing, stored
        )

    def stored(self, case: str, task: Task, installed: list[str], ours: list[Run]) -> Field | None:
        """The stored runs, unless they lack a peer or our answer shows one to be inaccurate."""
        field = self.fields.get(case)
        if field is None or not set(installed) <= set(field.runs):
            return None
        if task.work == "folds":
            return field
        lowered = field.lowered_by(ours)
        return lowered if lowered.finishers == field.finishers else None

    def path_field(self, suite_name: str, input_name: str, installed: list[str]) -> Field:
        """The peers' tolerances for the path on all rows."""
        case = f"{suite_name}/{input_name}/{self.seed}"
        if case not in self.fields or not set(installed) <= set(self.fields[case].runs):
            self.run(suite_name, input_name)
        field = self.fields[case]
        return replace(field, runs={name: field.runs[name] for name in installed})

    def store(self, case: str, field: Field) -> None:
        """A peer that is missing or cut off today keeps the tolerance that it is known to need."""
        earlier = self.fields[case].runs if case in self.fields else {}
        kept = {
            name: run
            for name, run in earlier.items()
            if field.accepts(run) and name not in field.finishers
        }
        self.fields[case] = replace(field, runs=earlier | field.runs | kept)
        if self.peer_times:
            timing.save_fields(self.fields, self.peer_times)
