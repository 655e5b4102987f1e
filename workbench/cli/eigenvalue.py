"""Ask whether the lasso can work on a table's centred and standardised predictors."""

from argparse import ArgumentParser, Namespace

import numpy as np

import workbench as wb
from problems.data.inputs import as_number
from problems.errors import InputError, listed
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.cli import CERTIFIED, NOT_CERTIFIED, options
from workbench.cli.output import show, write_report
from workbench.tables.limits import require_shape


def add_arguments(parser: ArgumentParser) -> None:
    options.add_table_options(parser)
    group = parser.add_argument_group("problem")
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--support", metavar="COLUMNS", action="append", help="these columns, or factors")
    add("--sparsity", metavar="K", type=int, help="all supports of K columns")
    add("--penalty", type=float, help="the support that the lasso selects at this penalty")
    group.add_argument(
        "--signs", help="of the true coefficients on --support, as in --signs=+-+ (default: all)"
    )
    group.add_argument("--alpha", type=float, default=3.0, help="the cone's constant (default 3)")
    group.add_argument(
        "--noise", metavar="SIGMA", type=float, help="add error bounds for this noise level"
    )
    options.add_standardize_option(group)
    options.add_solver_options(parser)
    options.add_output_options(parser)


def run(arguments: Namespace) -> int:
    from workbench.eigenvalue.diagnose import diagnose_problem

    keywords = options.solver_keywords(arguments)
    if arguments.noise is not None:
        as_number(arguments.noise, "--noise", positive=True)
    table = options.load_table(arguments, needs_target=arguments.penalty is not None)
    y = np.zeros(table.rows_used) if table.y is None else table.y
    lasso = wb.Lasso(table.X, y, weights=table.weights, standardize=arguments.standardize)
    notes = [f"The columns are centred{' and standardised' if arguments.standardize else ''}."]
    if table.y is None:
        notes.append("There is no --target, so every column counts as a predictor.")

    support = arguments.support and options.features_named(table, arguments.support, "--support")
    signs = None if arguments.signs is None else _signs(arguments.signs, support)
    if arguments.penalty is not None:
        fit = wb.solve(lasso.at(arguments.penalty), time_limit=arguments.time_limit)
        if not (support := np.flatnonzero(fit.coef).tolist()):
            raise InputError(f"The lasso selects no column at penalty {fit.penalty:g}. Lower it.")
        signs = np.sign(fit.coef[support]).tolist()
        notes.append(
            f"The support and signs are those fitted at penalty {fit.penalty:g}. The theory needs "
            "the true support, which is unknown and may differ."
        )

    # These are the rows whose X'X/n is the lasso's Gram matrix, in the units that it penalises.
    row_factors = np.sqrt(lasso.n * lasso.weights)[:, None]
    require_shape(*table.X.shape)  # a sparse design is about to be filled in
    X = (table.X.sparse.to_dense() if lasso.design.is_sparse else table.X) - lasso.design.means
    X = X * row_factors / np.where(lasso.scales > 0, lasso.scales, 1.0)
    # Centring can leave rounding error in a constant column, which would pass for a predictor.
    X = X * (np.ptp(np.asarray(table.X)[lasso.weights > 0], axis=0) > 0)
    problem = wb.RestrictedEigenvalue(X, support, arguments.alpha, sparsity=arguments.sparsity)
    if support:
        diagnosis = diagnose_problem(problem, support, signs, **{"tol": DEFAULT_TOL, **keywords})
        result = diagnosis.bracket
    else:
        diagnosis, result = None, wb.solve(problem, **keywords)
    holds = result.lower > 0
    bounds = result.error_bounds(arguments.noise) if arguments.noise and holds else None
    if arguments.noise and not holds:
        notes.append("Error bounds need a positive lower bound, so there are none.")

    pages = filter(None, [diagnosis or result, bounds])
    title = "Conditions on the design" if diagnosis else "Restricted eigenvalue"
    write_report(arguments, *pages, title=title, notes=[*table.notes, *notes])
    record = {
        "verdict": result.verdict,
        "lower": result.lower,
        "upper": result.upper,
        "compatibility": {"lower": result.compatibility.lower, "upper": result.compatibility.upper},
        "support": [problem.names[j] for j in result.support],
        "alpha": problem.alpha,
        "witness": dict(zip(problem.names, result.witness, strict=True)),
        "relaxation": result.relaxation,
        "backend": result.backend,
        "error_bounds": bounds,
        "conditions": diagnosis and diagnosis.conditions,
        **options.table_record(table, *notes),
    }
    show(arguments, record, table, "\n".join(notes), diagnosis, result, bounds)
    return NOT_CERTIFIED if result.verdict == "undecided" else CERTIFIED


def _signs(text: str, support: list[str] | None) -> list[int]:
    if not support:
        raise InputError("--signs goes with --support. Give both, or leave it out.")
    marks = text.replace(",", "")
    if len(marks) != len(support) or set(marks) - set("+-"):
        raise InputError(
            f"--signs must have one + or - for each of {listed(support)}, but it is {text!r}."
        )
    return [1 if mark == "+" else -1 for mark in marks]
