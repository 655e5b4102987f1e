"""Time and memory within this process, and the tables that set them against targets."""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

from benchmarks.markdown import Rows, show_table

Work = Callable[[], Any]
RACE = "Work", "Ours", "Peer", "Result", "Target"


def seconds(work: Work, repeats: int = 1) -> float:
    """The least processor time of several runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def megabytes(work: Work) -> float:
    """The peak of NumPy's and Python's memory. A sparse factorisation's own is not seen."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def race(work: str, ours: float, peer: str, theirs: float, target: str) -> tuple[str, ...]:
    """A row under `RACE`, from both times in seconds."""
    result = f"{theirs / ours:.1f} times as fast"
    if ours > theirs:
        result = f"{ours / theirs:.1f} times its time"
    return work, f"{ours * 1e3:.0f} ms", f"{peer}: {theirs * 1e3:,.1f} ms", result, target


def scaling(small: Work, large: Work, repeats: int) -> tuple[str, ...]:
    """The small work's time and memory, and then the large one's as multiples of those."""
    (taken, held), (later, more) = ((seconds(w, repeats), megabytes(w)) for w in (small, large))
    ratios = f"{later / taken:.1f} times", f"{more / held:.1f} times"
    return f"{taken * 1e3:.0f} ms", f"{held:.1f} MB", *ratios


def run(description: str | None, warm_up: Work, *tables: Callable[[int], Rows]) -> None:
    """Print the tables that the command line names. Each yields its header, and then its rows."""
    named = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", nargs="+", choices=list(named), default=list(named))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    warm_up()  # loads the kernels, off the clock
    for name in options.tables:
        rows = named[name](options.repeats)
        show_table(next(rows), rows)
