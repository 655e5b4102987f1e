"""Fit and certify a whole range of penalties, or of radii for the constrained lasso."""

from argparse import ArgumentParser, Namespace

import workbench as wb
from workbench.cli import CERTIFIED, options
from workbench.cli.output import OutputFile, show, write_csv, write_report


def add_arguments(parser: ArgumentParser) -> None:
    options.add_table_options(parser)
    options.add_problem_options(parser, tuning=False)
    add = parser.add_argument_group("grid").add_mutually_exclusive_group().add_argument
    add("--points", metavar="N", dest="grid", type=int, help="how many values (default 100)")
    add("--grid", metavar="A,B,C", type=numbers, help="the values themselves")
    options.add_solver_options(parser)
    options.add_output_options(parser).add_argument(
        "-o", "--output", metavar="FILE.csv", type=OutputFile, help="write every coefficient"
    )


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def run(arguments: Namespace) -> int:
    keywords = options.solver_keywords(arguments)
    table = options.load_table(arguments)
    path = wb.path(options.build_problem(arguments, table), arguments.grid, **keywords)

    coefs = path.to_frame()
    if arguments.output is not None:
        columns = coefs.copy()
        columns.insert(0, "(intercept)", path.intercepts, allow_duplicates=True)
        write_csv(arguments.output, columns)
    write_report(arguments, path, title=f"Path for {table.y.name}", notes=table.notes)
    record = {
        **options.problem_record(arguments, path.problem),
        "penalties": path.penalties,
        "radii": path.radii,
        "intercepts": path.intercepts,
        "coefs": dict(zip(path.names, coefs.to_numpy().T, strict=True)),
        "backend": path.backend,
        "certificate": {
            "optimal": all(certificate.optimal for certificate in path.certificates),
            "gaps": [certificate.gap for certificate in path.certificates],
        },
        **options.table_record(table, *path.notes),
    }
    show(arguments, record, table, path)
    return CERTIFIED
