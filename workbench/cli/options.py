"""Options that several commands share, and the table and problem that they describe."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import TYPE_CHECKING, Any

from problems import ESTIMATORS, ConstrainedLasso, Lasso
from problems.data.inputs import as_number
from problems.errors import InputError
from problems.estimator import Estimator, Setting, StandardEstimator
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.cli.output import InputFile, OutputFile

if TYPE_CHECKING:
    from workbench.tables.cells import Format
    from workbench.tables.table import Table

TOL_HELP = f"the largest gap to certify, as a share of the objective (default {DEFAULT_TOL:g})"
_REPEATED: dict[str, Any] = {"action": "append", "default": []}


def add_saved_fit_options(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT.json", type=InputFile, help="from workbench fit --save")
    add_file_options(parser)


def add_file_options(parser: ArgumentParser) -> None:
    """TABLE, and how it was written."""
    parser.add_argument(
        "table",
        metavar="TABLE",
        type=InputFile,
        help="a CSV, TSV, xlsx or Parquet file, - for standard input, or diabetes",
    )
    add = parser.add_argument_group(
        "how the file is written (worked out unless given)"
    ).add_argument
    add("--separator", metavar="CHAR", help="between cells: a character, tab or space")
    add("--decimal", metavar="MARK", choices=(".", ","), help="the decimal mark: . or ,")
    add("--header", metavar="ROW", type=int, help="the row of column names, or 0 for none")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--missing", metavar="TEXT", help="also means a missing cell (repeatable)", **_REPEATED)


def add_table_options(parser: ArgumentParser) -> None:
    """TABLE, how it was written, and the roles of its columns."""
    add = parser.add_argument_group("columns (COLUMNS are names joined by commas)").add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--weights", metavar="COLUMN", help="a column of row weights")
    add("--drop", metavar="COLUMNS", help="leave these out", **_REPEATED)
    add(
        "--keep",
        metavar="COLUMNS",
        help="use these, even if they look like identifiers",
        **_REPEATED,
    )
    add("--factor", metavar="COLUMNS", help="treat these as categories", **_REPEATED)
    add("--not-missing", metavar="TEXT", help="is a level, such as NA (repeatable)", **_REPEATED)
    add_file_options(parser)


def add_problem_options(parser: ArgumentParser, *, tuning: bool = True) -> None:
    """The estimator, with --penalty and --radius unless the command sweeps them."""
    group = parser.add_argument_group("problem")
    group.add_argument(
        "--estimator",
        metavar="NAME",
        type=_estimator_name,
        help=f"{', '.join(ESTIMATORS)} (default lasso)",
    )
    if tuning:
        either = group.add_mutually_exclusive_group()
        either.add_argument("--penalty", type=float, help="the weight of the penalty")
        either.add_argument("--radius", type=float, help="the largest l1 norm allowed")
    else:
        parser.set_defaults(penalty=None, radius=None)
    for setting, owners in _settings().values():
        group.add_argument(
            _flag(setting), type=setting.parse, help=f"for {', '.join(owners)}: {setting.help}"
        )
    add_standardize_option(group)
    group.add_argument(
        "--no-intercept", dest="intercept", action="store_false", help="fit no intercept"
    )


def add_standardize_option(group: Any) -> None:
    group.add_argument(
        "--standardize",
        action=BooleanOptionalAction,
        default=True,
        help="penalise per standard deviation (the default), or in the columns' own units",
    )


def add_solver_options(parser: ArgumentParser, *, backend: bool = True) -> None:
    add = parser.add_argument_group("solving").add_argument
    if backend:
        add("--backend", default="auto", help="auto (default), native, or a CVXPY solver's name")
    add("--tol", type=float, help=TOL_HELP)
    add("--time-limit", metavar="SECONDS", type=float, help="stop after this long")


def add_output_options(parser: ArgumentParser, *, report: bool = True) -> Any:
    """--json and --report. Returns their group, for a command's other outputs."""
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object")
    if report:
        group.add_argument(
            "--report", metavar="FILE.html", type=OutputFile, help="write a self-contained page"
        )
    return group


def file_format(arguments: Namespace) -> "Format":
    from workbench.tables.cells import Format

    return Format(arguments.separator, arguments.decimal, arguments.header, arguments.sheet)


def load_table(arguments: Namespace, *, needs_target: bool = True) -> "Table":
    from workbench.tables.sources import DIABETES
    from workbench.tables.table import read_table

    if needs_target and arguments.target is None and arguments.table != DIABETES:
        raise InputError("Say which column to predict with --target COLUMN.")
    return read_table(
        arguments.table,
        arguments.target,
        weights=arguments.weights,
        drop=arguments.drop,
        keep=arguments.keep,
        factor=arguments.factor,
        missing=arguments.missing,
        not_missing=arguments.not_missing,
        **vars(file_format(arguments)),
    )


def solver_keywords(arguments: Namespace) -> dict[str, Any]:
    """The solver options that were given, so that the library's defaults hold for the rest."""
    keywords = {"backend": arguments.backend} if "backend" in arguments else {}
    for name in ("tol", "time_limit"):
        if (value := getattr(arguments, name, None)) is not None:
            keywords[name] = as_number(value, f"--{name.replace('_', '-')}", positive=True)
    return keywords


def estimator_name(arguments: Namespace) -> str:
    """The estimator's name in the registry. A radius turns the lasso into its constrained form."""
    names = {kind: name for name, kind in ESTIMATORS.items()}
    name = arguments.estimator or names[Lasso]
    if name not in ESTIMATORS:
        raise InputError(f"There is no estimator {name!r}. Try {', '.join(ESTIMATORS)}.")
    if ESTIMATORS[name] is Lasso and arguments.radius is not None:
        return names[ConstrainedLasso]
    return name


def estimator_settings(arguments: Namespace) -> dict[str, Any]:
    """The options that were given and belong to one estimator, such as --l1-ratio."""
    name, given = estimator_name(arguments), {}
    for setting, owners in _settings().values():
        if (value := getattr(arguments, setting.name)) is not None:
            if name not in owners:
                raise InputError(f"{_flag(setting)} needs --estimator {' or '.join(owners)}.")
            given[setting.name] = value
    return given


def declare(estimator: str, table: "Table", **keywords: Any) -> StandardEstimator:
    kind = ESTIMATORS[estimator]
    return kind.from_table(table.X, table.y, table.groups, weights=table.weights, **keywords)


def build_problem(arguments: Namespace, table: "Table") -> StandardEstimator:
    name = estimator_name(arguments)
    kind = ESTIMATORS[name]
    for option in ("penalty", "radius"):
        if option != kind.tuning_name and getattr(arguments, option) is not None:
            raise InputError(f"{name} takes --{kind.tuning_name}, not --{option}.")
    conventions = {"intercept": arguments.intercept, "standardize": arguments.standardize}
    problem = declare(name, table, **conventions, **estimator_settings(arguments))
    tuning = getattr(arguments, kind.tuning_name)
    return problem if tuning is None else problem.at(tuning)


def problem_record(arguments: Namespace, problem: Estimator) -> dict[str, Any]:
    return {
        "estimator": estimator_name(arguments),
        "problem": problem.describe(),
        "standardize": problem.standardize,
    }


def table_record(table: "Table", *notes: str) -> dict[str, Any]:
    """What every JSON output says about the table."""
    return {
        "rows": table.rows_used,
        "rows_dropped": table.rows_dropped,
        "notes": table.notes + notes,
    }


def _estimator_name(text: str) -> str:
    """`ElasticNet` and `elastic_net` are `elastic-net` too."""
    spellings = {name.replace("-", ""): name for name in ESTIMATORS}
    return spellings.get(text.lower().replace("-", "").replace("_", ""), text)


def _settings() -> dict[str, tuple[Setting, list[str]]]:
    """Each setting, with the names of the estimators that take it."""
    found: dict[str, tuple[Setting, list[str]]] = {}
    for name, kind in ESTIMATORS.items():
        for setting in kind.settings:
            found.setdefault(setting.name, (setting, []))[1].append(name)
    return found


def _flag(setting: Setting) -> str:
    return f"--{setting.name.replace('_', '-')}"
