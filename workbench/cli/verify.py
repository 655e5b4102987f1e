"""Certify a saved fit again from its table. No solver is loaded, and no stored verdict is used."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from workbench.certificates.certificate import DEFAULT_TOL
from workbench.cli import CERTIFIED, NOT_CERTIFIED, options
from workbench.cli.output import show


def add_arguments(parser: ArgumentParser) -> None:
    options.add_saved_fit_options(parser)
    parser.add_argument("--target", metavar="COLUMN", help="if it has another name than in the fit")
    parser.add_argument("--tol", type=float, default=DEFAULT_TOL, help=options.TOL_HELP)
    options.add_output_options(parser, report=False)


def run(arguments: Namespace) -> int:
    from workbench.fit import statement
    from workbench.saving.storage import read_record
    from workbench.saving.verification import declared, require_verifiable, verified
    from workbench.tables.table import read_again

    saved = read_record(arguments.fit)
    require_verifiable(saved)
    encoding = saved.encoding_with(arguments.missing)
    if arguments.target is not None:
        first, *others = encoding.targets
        encoding = replace(encoding, targets=(replace(first, name=arguments.target), *others))
    table = read_again(arguments.table, encoding, options.file_format(arguments))
    problem = declared(saved, table)
    certificate, fault = verified(saved, table, problem, arguments.tol)

    scale = "standardised columns" if saved.standardize else "columns in their own units"
    title = f"Saved {saved.estimator} fit at {problem.tuning_name} {saved.tuning:.6g}, on {scale}"
    notes = [f"The fit is NOT verified: {fault}."] if fault else []
    if saved.relaxation:
        title += f", relaxed with gamma {saved.relaxation.gamma:g}"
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
