"""Solve the lasso in both forms on every backend, and print the KKT and mapping checks.

The exit status is 0 if every check passes, 1 if one fails, and 2 for bad input.
"""

import argparse
import sys
from collections.abc import Sequence

import workbench as wb

HEADINGS = ("gap", "stationarity", "feasibility", "slackness")


def verify(problem: wb.Lasso, backend: str, tol: float) -> bool:
    """Print one backend's checks: of its own answers, and of those answers after refinement."""
    try:
        mapping = wb.check_mapping(problem, backend, tol)
    except wb.Unsupported as error:
        print(f"{backend}: skipped. {error}")
        return True
    except (wb.NotCertified, wb.BackendError) as error:
        print(f"{backend}: FAILED. {error}")
        return False
    print(f"{backend:<26}", *(f"{heading:>12}" for heading in HEADINGS))
    for form, fit in (("penalised", mapping.penalised), ("constrained", mapping.constrained)):
        for stage, found in (("as given", fit.raw.certificate), ("final", fit.certificate)):
            numbers = found.gap, found.stationarity, found.feasibility, found.complementarity
            verdict = "certified" if found.optimal else "not certified"
            print(f"  {f'{form}, {stage}':<24}", *(f"{each:>12.1e}" for each in numbers), verdict)
    print(mapping)
    return mapping.holds


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default="diabetes", help="a file (default: diabetes)")
    parser.add_argument("--target", help="the column to predict")
    parser.add_argument("--penalty", type=float, default=1.0, help="on standardised columns")
    parser.add_argument("--tol", type=float, default=1e-8, help="the largest relative gap")
    installed = wb.available_backends()
    parser.add_argument("--backends", nargs="+", default=installed, help=" ".join(installed))
    options = parser.parse_args(arguments)
    failed = []
    try:
        table = wb.read_table(options.table, options.target)
        if table.y is None:
            parser.error("Say which column to predict with --target COLUMN.")
        problem = wb.Lasso(table.X, table.y, options.penalty, standardize=True)
        for backend in options.backends:
            if not verify(problem, backend, options.tol):
                failed.append(backend)
            print()
    except wb.InputError as error:
        parser.error(str(error))
    print(f"FAILED on {', '.join(failed)}." if failed else "Every check passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
