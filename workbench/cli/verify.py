"""Certify a saved fit again from its table. No solver is loaded, and no stored verdict is used."""

from argparse import ArgumentParser, Namespace

from workbench.certificates.certificate import DEFAULT_TOL
from workbench.cli import CERTIFIED, NOT_CERTIFIED, options
from workbench.cli.output import certificate_record, show


def add_arguments(parser: ArgumentParser) -> None:
    options.add_saved_fit_options(parser)
    parser.add_argument("--tol", type=float, default=DEFAULT_TOL, help=options.TOL_HELP)
    options.add_output_options(parser, report=False)


def run(arguments: Namespace) -> int:
    from workbench.certificates.certify import certify
    from workbench.cli.saved import SavedFit
    from workbench.tables.table import read_again

    saved = SavedFit.load(arguments.fit)
    encoding = saved.encoding_with(arguments.missing)
    table = read_again(arguments.table, encoding, options.file_format(arguments))
    problem = saved.problem(table)
    certificate = certify(problem, saved.coef_vector, saved.intercept, tol=arguments.tol)

    scale = "standardised columns" if saved.standardize else "columns in their own units"
    lines = [
        f"Saved {saved.estimator} fit at {problem.tuning_name} {saved.tuning:.6g}, on {scale}",
        problem.describe(),
    ]
    if table.rows_used != saved.rows:
        lines.append(f"It was made from {saved.rows:,} rows, so this is not the same table.")
    record = {"certificate": certificate_record(certificate), **options.table_record(table)}
    show(arguments, record, table, "\n".join(lines), certificate)
    return CERTIFIED if certificate.optimal else NOT_CERTIFIED
