"""The results in a file, and the table and the picture that sum them up."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

from benchmarks.inputs import PARTS
from benchmarks.markdown import figure, heading, row
from benchmarks.race import Result
from benchmarks.suites import SUITES
from workbench.plots.style import BLACK, BLUE, GREY, RED


@dataclass(frozen=True)
class Record:
    """One race that both sides finished with a right answer."""

    suite: str
    input: str
    title: str
    part: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def load(file: Path) -> list[Record]:
    return [Record(**each) for each in json.loads(file.read_bytes())]


def add(file: Path, result: Result) -> None:
    """The result replaces an earlier one of the same case, so that a run can be made in pieces."""
    case, entry = (result.suite, result.input), SUITES[result.suite].ours
    records = [r for r in (load(file) if file.exists() else []) if (r.suite, r.input) != case]
    if result.ratio(entry):
        peer = result.field.finishers[0]
        ours, theirs = result.ours[entry].seconds, result.field.runs[peer].seconds
        records.append(Record(*case, result.title, result.part, ours, peer, theirs, result.target))
    file.write_text(json.dumps([asdict(record) for record in records], indent=1))


def grouped(records: Iterable[Record]) -> dict[tuple[str, str], list[Record]]:
    groups = defaultdict(list)
    for record in sorted(records, key=lambda r: ([*SUITES].index(r.suite), PARTS.index(r.part))):
        groups[record.suite, record.part].append(record)
    return groups


def table(records: list[Record]) -> Iterator[str]:
    columns = "Work", "Inputs", "Geometric mean", "Worst", "Targets met", "Losses"
    yield from heading("The fastest peer's time over ours", *columns)
    for (suite, part), group in grouped(records).items():
        ratios = [record.ratio for record in group]
        met = [record.ratio >= record.target for record in group if record.target]
        yield row(
            SUITES[suite].title,
            f"{len(group)} {part}",
            figure(geometric_mean(ratios)),
            figure(min(ratios)),
            f"{sum(met)} of {len(met)}" if met else "",
            ", ".join(f"{r.input} ({r.ratio:.2f})" for r in group if r.ratio < 1),
        )


def picture(records: list[Record]) -> Figure:
    """A dot for each race, and a bar at each geometric mean. Only work on real designs is shown."""
    suites = [
        name for name in SUITES if any(r.suite == name and r.part != PARTS[-1] for r in records)
    ]
    drawing = Figure((9, 1.4 + 0.6 * len(suites)), layout="constrained")
    ax = drawing.add_subplot(xscale="log", xlabel="The fastest peer's time over ours")
    dots = {}
    for (suite, part), group in grouped(r for r in records if r.suite in suites).items():
        place, ratios = PARTS.index(part), [record.ratio for record in group]
        height = suites.index(suite) + (place - 1) / 4
        colour = (RED, BLUE, GREY)[place]
        dots[part] = ax.scatter(ratios, np.full(len(ratios), height), 22, colour, alpha=0.7, lw=0)
        ax.plot(geometric_mean(ratios), height, "|", color=BLACK, markersize=11)
    ax.axvline(1, color=BLACK, linewidth=0.8)
    low, high = ax.get_xlim()
    ticks = [
        t for t in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if low <= t <= high
    ]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.minorticks_off()
    ax.set_yticks(range(len(suites)), [SUITES[name].title for name in suites])
    ax.set_ylim(len(suites) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    handles, labels = [*dots.values(), ax.lines[0]], [*dots, "geometric mean"]
    ax.lines[0].set_linestyle("none")
    drawing.legend(handles, labels, loc="outside upper right", ncols=len(labels), frameon=False)
    return drawing
