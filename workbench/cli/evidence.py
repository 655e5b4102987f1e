"""The options that ask how sure a finding is: --debias and --stability."""

from argparse import ArgumentParser, Namespace
from typing import Any

import workbench as wb
from problems.data.inputs import as_count
from problems.errors import InputError
from problems.estimator import Estimator
from workbench.cli.tuning import has_dependent_rows
from workbench.tuning.largest import penalised


def add_evidence_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how sure").add_argument
    add("--debias", action="store_true", help="an interval and a p-value for every coefficient")
    add("--confidence", metavar="P", type=float, help="of those intervals (default 0.95)")
    add("--stability", action="store_true", help="how often halves of the rows select each column")
    add("--draws", metavar="N", type=int, help="how many halves (default 500)")


def check(arguments: Namespace) -> None:
    for option, owner in ("confidence", "debias"), ("draws", "stability"):
        if getattr(arguments, option) is not None and not getattr(arguments, owner):
            raise InputError(f"--{option} needs --{owner}.")
    if arguments.confidence is not None and not 0 < arguments.confidence < 1:
        raise InputError("--confidence must lie between 0 and 1, such as 0.95.")
    if arguments.draws is not None:
        as_count(arguments.draws, "--draws", 2)
    if (arguments.debias or arguments.stability) and has_dependent_rows(arguments):
        raise InputError(
            "--debias and --stability assume that the rows are independent, and would be too sure "
            "of rows that come in groups or follow each other in time. So they cannot go with "
            "--fold-by, --order-by or --in-order."
        )


def gather(arguments: Namespace, problem: Estimator) -> dict[str, Any]:
    """The results by option. They are of the plain problem, so no choice by y has biased them."""
    problem = penalised(problem.changed(type(problem), tuning=None))
    found: dict[str, Any] = {}

    def given(**keywords: Any) -> dict[str, Any]:
        keywords.update(seed=arguments.seed, n_jobs=arguments.jobs)
        return {name: value for name, value in keywords.items() if value is not None}

    if arguments.debias:
        found["debias"] = wb.debias(problem, **given(level=arguments.confidence))
    if arguments.stability:
        found["stability"] = wb.stability(problem, **given(draws=arguments.draws))
    return found


def record(found: dict[str, Any]) -> dict[str, Any]:
    records = {
        option: {**result.to_frame().to_dict(), "notes": [*result.assumptions, *result.notes]}
        for option, result in found.items()
    }
    if intervals := found.get("debias"):
        significant = intervals.problem.names(intervals.significant)
        records["debias"].update(level=intervals.level, significant=significant)
    if stability := found.get("stability"):
        records["stability"].update(
            {name: getattr(stability, name) for name in ("threshold", "bound", "size", "draws")},
            selected=stability.problem.names(stability.selected),
        )
    return records
