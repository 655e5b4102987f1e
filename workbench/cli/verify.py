"""Certify a saved fit again from its table. No solver is loaded, and no stored verdict is used."""

from argparse import ArgumentParser, Namespace

from workbench.certificates.certificate import DEFAULT_TOL
from workbench.cli import CERTIFIED, NOT_CERTIFIED, options
from workbench.cli.output import show


def add_arguments(parser: ArgumentParser) -> None:
    options.add_saved_fit_options(parser)
    parser.add_argument("--tol", type=float, default=DEFAULT_TOL, help=options.TOL_HELP)
    options.add_output_options(parser, report=False)


def run(arguments: Namespace) -> int:
    from workbench.certificates.certify import certify
    from workbench.cli.saved import SavedFit, digest
    from workbench.fit import statement
    from workbench.tables.table import read_again

    saved = SavedFit.load(arguments.fit)
    encoding = saved.encoding_with(arguments.missing)
    table = read_again(arguments.table, encoding, options.file_format(arguments))
    problem = saved.problem(table)
    coef = saved.coef_array
    certificate = certify(problem, coef, saved.intercept, tol=arguments.tol)

    fault = None
    if saved.digest not in (None, digest(table)):
        fault = "this is not the table that it was made from"
    elif saved.baseline and certificate.optimal and not saved.baseline.is_of(problem, coef):
        fault = "its baseline hazard is not the one that the table gives"

    scale = "standardised columns" if saved.standardize else "columns in their own units"
    title = f"Saved {saved.estimator} fit at {problem.tuning_name} {saved.tuning:.6g}, on {scale}"
    notes = [f"The fit is NOT verified: {fault}."] if fault else []
    if table.rows_used != saved.rows:
        notes.append(f"It was made from {saved.rows:,} rows, so this is not the same table.")
    is_verified = certificate.optimal and not fault
    record = {
        "verified": is_verified,
        "certificate": certificate,
        **options.table_record(table, *notes),
    }
    show(arguments, record, table, "\n".join([title, *statement(problem)]), certificate, *notes)
    return CERTIFIED if is_verified else NOT_CERTIFIED
