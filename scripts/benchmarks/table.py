"""The tables of the races against glmnet and the other peers."""

import os
import platform
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from benchmarks.markdown import figure, heading, row
from benchmarks.ours import DIRECT
from benchmarks.peers import PEERS
from benchmarks.processes import Run
from benchmarks.race import Result
from benchmarks.scale import Footprint
from benchmarks.suites import Suite
from benchmarks.timing import Field


def outcome(run: Run, field: Field) -> str:
    """Milliseconds for a right answer, and otherwise what went wrong."""
    if run.error:
        return f"failed ({run.error.splitlines()[0].replace('|', '/')})"
    if run.scores is None:
        return "cut off"
    return figure(1000 * run.seconds) if field.accepts(run) else "inaccurate"


def verdict(ratio: float | None, target: float | None) -> tuple[str, str, str]:
    shown = "" if ratio is None else figure(ratio)
    if target is None:
        return shown, "", ""
    return shown, f"{target:g}", "yes" if ratio is not None and ratio >= target else "**no**"


def comparison(suite: Suite, part: str, results: Iterable[Result]) -> Iterator[str]:
    entries = {suite.ours: "Ours, ms"}
    entries.setdefault(DIRECT, "Direct call, ms")
    columns = "Fastest peer", "Its ms", "Ratio", "Target", "Met", "Other peers, ms"
    yield from heading(f"{suite.title}: {part} inputs", "Input", *entries.values(), *columns)
    ratios = []
    for result in results:
        field = result.field
        ours = [outcome(result.ours[name], field) for name in entries]
        fastest = next(iter(field.finishers), None)
        peer = (fastest, outcome(field.runs[fastest], field)) if fastest else ("none", "")
        others = [f"{n} {outcome(run, field)}" for n, run in field.runs.items() if n != fastest]
        others += [f"{name} missing" for name in result.missing]
        target = result.target if fastest else None
        ratios.append(ratio := result.ratio(suite.ours))
        yield row(result.title, *ours, *peer, *verdict(ratio, target), "; ".join(others))
    known = [ratio for ratio in ratios if ratio is not None]
    if known:
        # A mean that leaves a row out is not held against the target.
        whole = len(known) == len(ratios)
        label = "Geometric mean" + ("" if whole else f" of {len(known)} of {len(ratios)}")
        mean = verdict(geometric_mean(known), suite.mean_target if whole else None)
        yield row(f"**{label}**", *[""] * (len(entries) + 2), *mean, "")


def scale(footprints: Iterable[Footprint]) -> Iterator[str]:
    columns = "Input", "Work", "Seconds", "X, MB", "Peak added, MB", "Copies of X", "Certified"
    yield from heading("Ten times the size", *columns)
    for each in footprints:
        sizes = each.data_bytes / 1e6, each.added_bytes / 1e6, each.added_bytes / each.data_bytes
        figures = map(figure, (each.seconds, *sizes))
        yield row(each.input, each.work, *figures, "yes" if each.certified else "**no**")


def conditions(results: list[Result], seed: int) -> Iterator[str]:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = {"Python": platform.python_version()}
    versions |= {name: version(name) for name in ("lasso-workbench", "numpy", "scipy", "numba")}
    for result in results:
        runs = result.field.runs
        versions |= {PEERS[name].package: run.version for name, run in runs.items() if run.version}
    yield from ("## Conditions", "")
    yield (
        f"- Hardware: {names[0] if names else platform.machine()}, {memory / 2**30:.0f} GB, "
        f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} cores."
    )
    yield f"- Versions: {', '.join(f'{name} {number}' for name, number in versions.items())}."
    yield f"- Seed {seed}. Ratio: the fastest peer's time over ours."
    if any(result.stored for result in results):
        yield "- Peers' times are from an earlier run."
