"""Fit a sparse regression to a table and certify it. Without a penalty, cross-validate for one."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import workbench as wb
from problems.errors import NotCertified
from workbench.cli import CERTIFIED, evidence, models, options
from workbench.cli.output import OutputFile, show, write_report
from workbench.cli.tuning import Tuned, Tuning, add_tuning_options
from workbench.tuning.assessment import Assessment

if TYPE_CHECKING:
    from workbench.tables.table import Table

MOST_IN_FULL = 25  # coefficients. Of more, the terminal shows the most important
MOST_VARIABLES, MOST_LEVELS = 15, 3  # so that the table stays within about one screen


def add_arguments(parser: ArgumentParser) -> None:
    options.add_table_options(parser, every_loss=True)
    models.add_problem_options(parser, lists=("l1_ratio",))
    add_tuning_options(parser)
    evidence.add_evidence_options(parser)
    options.add_solver_options(parser)
    options.add_output_options(parser).add_argument(
        "--save", metavar="FILE.json", type=OutputFile, help="save the fit for predict and verify"
    )


def run(arguments: Namespace) -> int:
    keywords, ratios = options.solver_keywords(arguments), arguments.l1_ratio or []
    arguments.l1_ratio = max(ratios, default=None)
    evidence.check(arguments)
    table, problem = models.load_problem(
        arguments, fold_by=arguments.fold_by, order_by=arguments.order_by
    )
    tuning = Tuning(arguments, table, problem, ratios)
    found = evidence.gather(arguments, problem)  # first, since it refuses some problems
    try:
        tuned = tuning.run(keywords)
    except NotCertified as error:  # shown for what it is, but never saved
        if not (tuning.tunes or arguments.adaptive or tuning.gammas):
            show(arguments, _record(arguments, table, error.fit), table, error.fit)
        raise

    fit, validation = tuned.fit, tuned.validation
    if arguments.save is not None:
        wb.save(fit, arguments.save, table)
    name = options.table_name(arguments)
    parts = filter(None, [tuned.assessment, validation, *found.values()])
    write_report(arguments, fit, *parts, title=f"{name}: predicting {table.subject}", table=table)

    record = {**_record(arguments, table, fit), **_tuning_record(arguments, tuned)}
    record |= evidence.record(found)
    choice = "\n".join([str(validation or ""), *tuned.notes])
    text = "" if arguments.json else _text(table, fit)
    show(arguments, record, tuned.assessment, table, choice, text, *found.values())
    return CERTIFIED


def _text(table: "Table", fit: wb.Fit) -> str:
    from workbench.tables.importance import INDENT, Coefficients

    if len(fit.support) <= MOST_IN_FULL:
        return str(fit)
    coefficients = Coefficients(fit, table.encoding.predictors)
    used = coefficients.used
    lines = str(coefficients.grid(used[:MOST_VARIABLES], MOST_LEVELS)).splitlines()
    if len(used) > MOST_VARIABLES:
        lines.append(f"These are the {MOST_VARIABLES} most important of {len(used):,} predictors.")
    lines.append("--json has every coefficient, unrounded.")
    return fit.text_around([f"  {line}".replace(INDENT, " ") for line in lines])


def _record(arguments: Namespace, table: "Table", fit: wb.Fit) -> dict[str, Any]:
    problem = fit.problem
    return {
        **models.problem_record(arguments, table, problem),
        "penalty": fit.penalty,
        "radius": fit.radius,
        "noise": getattr(problem, "noise", None),
        "l1_ratio": problem.l1_ratio,
        "gamma": getattr(fit, "gamma", None),
        "adaptive": arguments.adaptive,
        "intercept": fit.intercept,
        "coef": dict(zip(fit.names, fit.coef.tolist(), strict=True)),
        "support": problem.names(fit.support),
        "objective": fit.objective,
        "backend": fit.backend,
        "certificate": fit.certificate,
        **options.table_record(table, *fit.notes),
    }


def _tuning_record(arguments: Namespace, tuned: Tuned) -> dict[str, Any]:
    found, validation = tuned.assessment, tuned.validation
    record: dict[str, Any] = {"held_out": {"measures": [], "method": str(found)}}
    if isinstance(found, Assessment):
        record["held_out"] = {
            "measures": found.measures,
            "method": found.method(),
            "folds": found.folds,
            "rows": len(found.rows),
            "chosen": found.chosen,
        }
    if validation is not None:
        record |= validation.tuned  # a gamma of 1 leaves no trace in the fit
        record["cross_validation"] = {
            "choice": arguments.choose or "minimum",
            "scoring": validation.scoring,
            "minimum": validation.grid[validation.best_index],
            "one_se": validation.grid[validation.one_se_index],
            "grid": validation.grid,
            "mean": validation.mean,
            "standard_error": validation.standard_error,
            "curves": validation.curves if validation.tuned else [],
        }
    return record
