"""Compare every solver on a synthetic lasso, and then on the same one in tiny units.

For a table of your own, use `workbench compare`. The report adds the plots and explains them.
"""

import argparse

import workbench as wb
from workbench.cli.output import OutputFile, check_outputs, write_report
from workbench.comparison.experiments import synthetic_problem

TINY = 1e-6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-n", "--n", type=int, default=60, help="rows (default 60)")
    add("-d", "--d", type=int, default=120, help="columns (default 120)")
    add("--constrained", action="store_true", help="the constrained form")
    add("--backends", nargs="+", metavar="NAME", help="only these solvers")
    add("--time-limit", type=float, metavar="SECONDS", help="for each run")
    add("--seed", type=int, default=0)
    add("--report", type=OutputFile, metavar="FILE.html", help="write a self-contained page")
    return parser.parse_args()


def compare(arguments: argparse.Namespace, unit: float) -> wb.Comparison:
    n, d, seed = arguments.n, arguments.d, arguments.seed
    problem = synthetic_problem(n, d, seed=seed, constrained=arguments.constrained, unit=unit)
    return wb.compare(problem, arguments.backends, time_limit=arguments.time_limit, seed=seed)


def main() -> None:
    arguments = parse_arguments()
    check_outputs([arguments.report])
    print(comparison := compare(arguments, 1.0))
    print(f"\nThe same problem, with its response multiplied by {TINY:g}.\n")
    print(compare(arguments, TINY))
    write_report(arguments, comparison, title="Solvers compared")


if __name__ == "__main__":
    try:
        main()
    except wb.WorkbenchError as error:
        raise SystemExit(f"compare_solvers: {error}") from None
