"""Time the library beside its peers at equal accuracy, and print Markdown tables. Needs Linux.

Each contender runs warm in its own process, on the same array and the same core (two cores for
cross-validation), and its best time counts. A peer gets the loosest tolerance that keeps its
objective within 1e-6 of the optimum at every penalty; the library runs at its defaults and must
pass the same test. A peer is cut off at twice the fastest peer's time.

`pip install ".[benchmark]"` brings celer, skglm, spgl1 and most of the real designs. The others are
read from the folder that WORKBENCH_REFERENCE_DATA names. The exit status is 1 if an answer of ours
was not right.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from shutil import which

from benchmarks import summary, table
from benchmarks.formulas import NoData
from benchmarks.inputs import HUGE_INPUTS, INPUTS, PARTS
from benchmarks.markdown import show
from benchmarks.peers import PEERS
from benchmarks.processes import Contenders
from benchmarks.race import Race, Result
from benchmarks.scale import footprints
from benchmarks.suites import SUITES


def program(name: str) -> str:
    if not which(name):
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return name


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, inputs = parser.add_argument, [*INPUTS, *HUGE_INPUTS]
    add("--suites", nargs="+", choices=[*SUITES, "scale"], default=SUITES, help="all but scale")
    add("--inputs", nargs="+", choices=inputs, default=inputs, help="all that a suite has")
    add("--parts", nargs="+", choices=PARTS, default=PARTS[1:], help="all but held-out")
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="all that are installed")
    add("--seed", type=int, default=0)
    add("--adelie-python", type=program, help="an interpreter that has adelie")
    add("--rscript", type=program, help="an Rscript that has glmnet and jsonlite")
    add("--peer-times", type=Path, metavar="FILE", help="keep and reuse the peers' results here")
    add("--retime", action="store_true", help="time the peers again at their kept tolerances")
    add("--cpu-time", action="store_true", help="count processor time, as on a busy machine")
    add("--results", type=Path, metavar="FILE", help="add the results here, for the summary")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    results: list[Result] = []

    def run(race: Race, suite: str, inputs: list[str]) -> Iterator[Result]:
        for name in inputs:
            try:
                results.append(race.run(suite, name))
                if options.results:
                    summary.add(options.results, results[-1])
                yield results[-1]
            except NoData as reason:
                print(f"Skipped {suite} on {name}: {reason}.", file=sys.stderr)

    with Contenders(options.adelie_python, options.rscript, options.cpu_time) as contenders:
        for name in set(PEERS) - set(options.peers):
            contenders.commands.pop(name, None)
        race = Race(contenders, options.seed, options.peer_times, options.retime)
        for (name, suite), part in product(SUITES.items(), options.parts):
            inputs = [
                each
                for each in suite.inputs
                if each in options.inputs and INPUTS[each].part == part
            ]
            if name in options.suites and inputs:
                show(table.comparison(suite, part, run(race, name, inputs)))
    if "scale" in options.suites:
        huge = [source for name, source in HUGE_INPUTS.items() if name in options.inputs]
        show(table.scale(each for source in huge for each in footprints(source, options.seed)))
    show(table.conditions(results, options.seed))
    return int(not all(result.right for result in results))


if __name__ == "__main__":
    sys.exit(main())
