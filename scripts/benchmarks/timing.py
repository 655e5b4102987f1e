"""The rules of a fair race: equal accuracy, each peer's loosest tolerance, and cutting off."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.peers import PEERS
from benchmarks.processes import Run, Timer

ACCURACY = 1e-6  # of the objective, relative to the optimum, at every penalty
CURVE_ACCURACY = 1e-2  # of held-out errors: a guard against wrong folds or a wrong model
PATIENCE = 64.0  # seconds for any one run
CUT_OFF = 2  # times the fastest peer's time, after which a peer cannot win
BUDGET = 0.3  # seconds of repeats


@dataclass(frozen=True)
class Field:
    """The peers' runs on one case, and the scores that a right answer matches."""

    reference: list[float]
    accuracy: float
    runs: dict[str, Run]

    def accepts(self, run: Run) -> bool:
        if not run.scores or not self.reference:
            return False
        return np.allclose(run.scores, self.reference, rtol=self.accuracy, atol=0)

    def lowered_by(self, runs: Iterable[Run]) -> "Field":
        """The optimum is the least objective that anyone has reached."""
        scores = [run.scores for run in runs if run.scores]
        if self.reference:
            scores.append(self.reference)
        return replace(self, reference=np.min(scores, axis=0).tolist()) if scores else self

    @property
    def finishers(self) -> list[str]:
        """The peers with a right answer, fastest first."""
        right = [name for name, run in self.runs.items() if self.accepts(run)]
        return sorted(right, key=lambda name: self.runs[name].seconds)

    @property
    def rivals(self) -> list[str]:
        """The finishers that might be the fastest on another day."""
        times = [self.runs[name].seconds for name in self.finishers]
        return self.finishers[: sum(seconds <= CUT_OFF * times[0] for seconds in times)]


def cut_off(times: Iterable[float]) -> float:
    return min([PATIENCE, *(max(BUDGET, CUT_OFF * seconds) for seconds in times)])


def search(time: Timer, peers: list[str], ours: list[Run]) -> Field:
    """Find each peer's loosest tolerance, always advancing the peer that is quickest so far.

    Our own answers are the first estimate of the optimum, and any lower objective replaces it.
    Until a peer is right, runs get a second, and four times as long whenever all have run out.
    """
    field, allowance = Field([], ACCURACY, {}).lowered_by(ours), 1.0
    tried: dict[str, list[Run]] = {name: [] for name in peers}
    while True:
        right = {name: list(filter(field.accepts, runs)) for name, runs in tried.items()}
        times = [runs[0].seconds for runs in right.values() if runs]
        limit = cut_off(times) if times else allowance
        climbing = {
            name: runs[-1].seconds if runs else 0
            for name, runs in tried.items()
            if not (right[name] or (runs and (runs[-1].error or runs[-1].seconds >= limit)))
            and sum(bool(run.scores) for run in runs) < len(PEERS[name].ladder)
        }
        if climbing:
            name = min(climbing, key=climbing.__getitem__)
            tol = PEERS[name].ladder[sum(bool(run.scores) for run in tried[name])]
            tried[name].append(time(name, tol, runs=1, budget=0, limit=limit))
            field = field.lowered_by(tried[name][-1:])
        elif times or allowance >= PATIENCE:
            break
        else:
            allowance *= 4

    for name, runs in tried.items():
        if right[name] and right[name][0].seconds > limit:
            field.runs[name] = right[name][0]
        elif right[name]:
            half_rung = time(name, 3 * right[name][0].tol, runs=1, budget=0, limit=limit)
            field.runs[name] = half_rung if field.accepts(half_rung) else right[name][0]
        elif runs[-1].seconds >= limit:
            field.runs[name] = replace(runs[-1], scores=None)
        else:
            field.runs[name] = runs[-1]
    return field


def time_folds(time: Timer, path: Field) -> Field:
    """Cross-validate at the tolerances that the path on all rows needed.

    The peers keep no coefficients of their folds, so each curve is held to the median curve.
    """
    runs = {name: replace(run, scores=None) for name, run in path.runs.items()}
    for name in path.rivals:
        limit = cut_off(run.seconds for run in runs.values() if run.scores)
        runs[name] = time(name, path.runs[name].tol, runs=1, budget=0, limit=limit)
    curves = [run.scores for run in runs.values() if run.scores]
    return Field(np.median(curves, axis=0).tolist() if curves else [], CURVE_ACCURACY, runs)


def retime(time: Timer, field: Field, installed: list[str]) -> Field:
    """Time the rivals at their known tolerances. The others are dropped from the race."""
    runs = {name: run for name, run in field.runs.items() if name in installed}
    runs |= {
        n: replace(runs[n], scores=None)
        for n in runs
        if n in field.finishers and n not in field.rivals
    }
    times: list[float] = []
    for name in filter(runs.__contains__, field.rivals):
        run = time(name, runs[name].tol, runs=1, budget=BUDGET, limit=cut_off(times))
        if run.scores and BUDGET < run.seconds < 1.5 * min([1.0, *times]):
            again = time(name, run.tol, runs=1, budget=0, limit=PATIENCE)
            run = replace(run, seconds=min(run.seconds, again.seconds))
        if field.accepts(run):
            times.append(run.seconds)
        runs[name] = run
    return replace(field, runs=runs)


def time_ours(time: Timer, name: str) -> Run:
    """The first run may compile or load kernels, so it is not counted."""
    first = time(name, 0, runs=1, budget=0, limit=10 * PATIENCE)
    if not first.scores:
        return first
    return time(name, 0, runs=2 if first.seconds < 1 else 1, budget=BUDGET, limit=10 * PATIENCE)


def load_fields(file: Path) -> dict[str, Field]:
    return {
        case: Field(**field | {"runs": {name: Run(**run) for name, run in field["runs"].items()}})
        for case, field in json.loads(file.read_bytes()).items()
    }


def save_fields(fields: dict[str, Field], file: Path) -> None:
    draft = file.with_name(f"{file.name}.partial")
    draft.write_text(json.dumps({case: asdict(field) for case, field in fields.items()}))
    draft.replace(file)
