"""Run one problem on every solver, and set what each claims beside what the certificate finds."""

from argparse import ArgumentParser, Namespace

import workbench as wb
from workbench.cli import CERTIFIED, NOT_CERTIFIED, models, options
from workbench.cli.output import show, write_report


def add_arguments(parser: ArgumentParser) -> None:
    options.add_table_options(parser, every_loss=True)
    models.add_problem_options(parser)
    add = parser.add_argument_group("comparison (--time-limit is for each run)").add_argument
    add(
        "--backend",
        metavar="NAMES",
        dest="backends",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",")],
        help="only these, joined by commas, such as ecos,fista (default all)",
    )
    add("--seed", type=int, default=0, help="of the report's synthetic problems (default 0)")
    options.add_solver_options(parser, backend=False)
    options.add_output_options(parser)


def run(arguments: Namespace) -> int:
    keywords = options.solver_keywords(arguments)
    table, problem = models.load_problem(arguments)
    notes = []
    if problem.tuning is None and problem.default_tuning() is None:
        from workbench.tuning.grids import DefaultGrid

        problem = problem.at(DefaultGrid.of(problem, 3, "auto").values[1])
        name = problem.tuning_name
        notes.append(f"There is no --{name}, so the {name} is the middle of the default path.")
    comparison = wb.compare(problem, arguments.backends, seed=arguments.seed, **keywords)

    write_report(
        arguments,
        comparison,
        title=f"Solvers compared on {options.table_name(arguments)}",
        notes=[*table.notes, *notes],
    )
    certified = any(row.certified for row in comparison)
    record = {
        **models.problem_record(arguments, table, problem),
        problem.tuning_name: problem.required_tuning(),
        "solvers": [row.record() for row in comparison],
        "certificate": {"optimal": certified},
        **options.table_record(table, *notes),
    }
    show(arguments, record, table, *notes, comparison)
    return CERTIFIED if certified else NOT_CERTIFIED
