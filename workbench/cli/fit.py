"""Fit a sparse regression to a table and certify it. Without a penalty, cross-validate for one."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

import workbench as wb
from problems.errors import InputError, NotCertified
from problems.estimator import Estimator
from workbench.cli import CERTIFIED, models, options
from workbench.cli.output import OutputFile, show, write_report
from workbench.tuning.scores import SCORES

if TYPE_CHECKING:
    from workbench.tables.table import Table

FOLDS = 10


def add_arguments(parser: ArgumentParser) -> None:
    options.add_table_options(parser, every_loss=True)
    models.add_problem_options(parser)
    add = parser.add_argument_group("cross-validation").add_argument
    add("--scoring", choices=SCORES, help="what to measure (by default the loss's own deviance)")
    add(
        "--choose",
        choices=("minimum", "one-se"),
        help="the best score (the default, and a maximum for auc and concordance), or the simplest "
        "fit within one standard error of it",
    )
    add("--folds", metavar="K", type=int, help=f"how many folds (default {FOLDS})")
    add("--seed", type=int, help="of the assignment of rows to folds (default 0)")
    options.add_solver_options(parser)
    options.add_output_options(parser).add_argument(
        "--save", metavar="FILE.json", type=OutputFile, help="save the fit for predict and verify"
    )


def run(arguments: Namespace) -> int:
    keywords = options.solver_keywords(arguments)
    given = {arguments.choose, arguments.folds, arguments.seed, arguments.scoring}
    asks_for_folds = given != {None}
    if asks_for_folds and {arguments.penalty, arguments.radius} != {None}:
        raise InputError(
            "--choose, --folds, --scoring and --seed are for cross-validation, which --penalty or "
            "--radius turns off. Give one or the other."
        )
    table, problem = models.load_problem(arguments)

    if asks_for_folds or (problem.tuning is None and problem.default_tuning() is None):
        seed, choice = arguments.seed or 0, arguments.choose or "minimum"
        folds = _default_folds(problem) if arguments.folds is None else arguments.folds
        validation = wb.cross_validate(
            problem, folds=folds, seed=seed, scoring=arguments.scoring, **keywords
        )
        fit = validation.best if choice == "minimum" else validation.one_se
        chosen = validation.extreme if choice == "minimum" else choice
        note = f"The fit uses the {chosen} choice (--choose), with folds from seed {seed}."
        _write(arguments, table, fit, validation if choice == "minimum" else fit, note)
        record = {**_record(arguments, table, fit), "cross_validation": _curve(validation, choice)}
        show(arguments, record, table, f"{validation}\n{note}", fit)
        return CERTIFIED

    try:
        fit = wb.solve(problem, **keywords)
    except NotCertified as error:  # shown for what it is, but never saved
        show(arguments, _record(arguments, table, error.fit), table, error.fit)
        raise
    _write(arguments, table, fit, fit)
    show(arguments, _record(arguments, table, fit), table, fit)
    return CERTIFIED


def _default_folds(problem: Estimator) -> int:
    rows = int(np.count_nonzero(problem.weights))
    if rows < 3:
        raise InputError(
            f"Cross-validation needs three rows or more. Give --{problem.tuning_name}."
        )
    return min(FOLDS, rows)


def _write(arguments: Namespace, table: "Table", fit: wb.Fit, result: Any, *notes: str) -> None:
    if arguments.save is not None:
        wb.save(fit, arguments.save, table)
    write_report(arguments, result, title=f"Fit of {table.target}", notes=[*table.notes, *notes])


def _record(arguments: Namespace, table: "Table", fit: wb.Fit) -> dict[str, Any]:
    return {
        **models.problem_record(arguments, table, fit.problem),
        "penalty": fit.penalty,
        "radius": fit.radius,
        "intercept": fit.intercept,
        "coef": dict(zip(fit.names, fit.coef.tolist(), strict=True)),
        "support": fit.problem.names(fit.support),
        "objective": fit.objective,
        "backend": fit.backend,
        "certificate": fit.certificate,
        **options.table_record(table, *fit.notes),
    }


def _curve(validation: "wb.CrossValidation", choice: str) -> dict[str, Any]:
    return {
        "choice": choice,
        "scoring": validation.scoring,
        "minimum": validation.grid[validation.best_index],
        "one_se": validation.grid[validation.one_se_index],
        "grid": validation.grid,
        "mean": validation.mean,
        "standard_error": validation.standard_error,
    }
