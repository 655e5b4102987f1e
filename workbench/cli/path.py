"""Fit and certify a whole range of penalties, or of radii for the constrained lasso."""

from argparse import ArgumentParser, Namespace

import workbench as wb
from workbench.cli import CERTIFIED, models, options
from workbench.cli.output import OutputFile, show, write_csv, write_report


def add_arguments(parser: ArgumentParser) -> None:
    options.add_table_options(parser, every_loss=True)
    models.add_problem_options(parser, tuning=False)
    add = parser.add_argument_group("grid").add_mutually_exclusive_group().add_argument
    add("--points", metavar="N", dest="grid", type=int, help="how many values (default 100)")
    add("--grid", metavar="A,B,C", type=options.numbers, help="the values themselves")
    options.add_solver_options(parser)
    options.add_output_options(parser).add_argument(
        "-o", "--output", metavar="FILE.csv", type=OutputFile, help="write every coefficient"
    )


def run(arguments: Namespace) -> int:
    keywords = options.solver_keywords(arguments)
    table, problem = models.load_problem(arguments)
    path = wb.path(problem, arguments.grid, **keywords)

    frame, outputs = path.to_frame(), problem.loss.outputs
    if arguments.output is not None:
        columns = frame.set_axis(frame.columns.map(": ".join), axis=1) if outputs else frame.copy()
        names = [f"{output}: (intercept)" for output in outputs] or ["(intercept)"]
        for k, intercepts in enumerate(path.intercepts.reshape(len(path), -1).T):
            columns.insert(k, names[k], intercepts, allow_duplicates=True)
        write_csv(arguments.output, columns)
    title = f"{options.table_name(arguments)}: the path for {table.subject}"
    write_report(arguments, path, title=title, notes=table.notes)
    record = {
        **models.problem_record(arguments, table, problem),
        "grid": path.grid,
        "penalties": path.penalties,
        "radii": path.radii,
        "intercepts": path.intercepts,
        "coefs": dict(
            zip(path.names, problem.coef_of(frame.to_numpy()).swapaxes(0, 1), strict=True)
        ),
        "backend": path.backend,
        "certificate": {
            "optimal": all(certificate.optimal for certificate in path.certificates),
            "gaps": [certificate.gap for certificate in path.certificates],
        },
        **options.table_record(table, *path.notes),
    }
    show(arguments, record, table, path)
    return CERTIFIED
