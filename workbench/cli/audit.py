"""Find the lasso that another tool's coefficients come closest to solving, and how close."""

from argparse import ArgumentParser, Namespace

import workbench as wb
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.cli import CERTIFIED, NOT_CERTIFIED, options
from workbench.cli.output import InputFile, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "coefficients",
        metavar="COEFFICIENTS",
        type=InputFile,
        help="CSV, xlsx or JSON with names and values; a name that is left out counts as zero",
    )
    options.add_table_options(parser)
    parser.add_argument("--intercept", type=float, help="the tool's, if the file does not have it")
    parser.add_argument("--tol", type=float, default=DEFAULT_TOL, help=options.TOL_HELP)
    options.add_output_options(parser, report=False)


def run(arguments: Namespace) -> int:
    from workbench.cli.coefficients import read_coefficients

    table = options.load_table(arguments)
    coef, intercept = read_coefficients(arguments.coefficients, table.encoding.features)
    if arguments.intercept is not None:
        intercept = arguments.intercept
    found = wb.audit(table.X, table.y, coef, intercept, weights=table.weights, tol=arguments.tol)
    record = {
        "convention": found.convention,
        "penalty": found.penalty,
        "scales": found.scales,
        "wrongly_in": found.wrongly_in,
        "wrongly_out": found.wrongly_out,
        "coef_error": found.coef_error,
        "certificate": found.certificate,
        **options.table_record(table),
    }
    show(arguments, record, table, found)
    return CERTIFIED if found.optimal else NOT_CERTIFIED
