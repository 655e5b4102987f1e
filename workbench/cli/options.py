"""Options that several commands share, and the table that they describe."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from problems.data.inputs import as_number
from problems.errors import InputError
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


def add_table_options(parser: ArgumentParser, *, every_loss: bool = False) -> None:
    """TABLE, how it was written, and the roles of its columns."""
    add = parser.add_argument_group("columns (COLUMNS are names joined by commas)").add_argument
    if every_loss:
        add("--target", metavar="COLUMNS", action="append", help="the column or columns to predict")
        add("--event", metavar="COLUMN", help="1 if the target's time ends in an event, else 0")
        add("--offset", metavar="COLUMN", help="is added to the linear predictor")
        add("--exposure", metavar="COLUMN", help="its logarithm is added to the linear predictor")
    else:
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


def table_name(arguments: Namespace) -> str:
    """The table, as a title names it."""
    return "standard input" if arguments.table == "-" else Path(arguments.table).name


def load_table(arguments: Namespace, *, needs_target: bool = True, **roles: Any) -> "Table":
    """Without `roles`, which are keywords of `read_table`, the target is one column of numbers."""
    from workbench.tables.sources import DIABETES
    from workbench.tables.table import read_table

    if needs_target and arguments.target is None and arguments.table != DIABETES:
        raise InputError("Say which column to predict with --target COLUMN.")
    table = read_table(
        arguments.table,
        arguments.target,
        weights=arguments.weights,
        drop=arguments.drop,
        keep=arguments.keep,
        factor=arguments.factor,
        missing=arguments.missing,
        not_missing=arguments.not_missing,
        **vars(file_format(arguments)),
        **(roles or {"classes": False}),
    )
    if not roles and len(table.encoding.targets) > 1:
        raise InputError("This command takes one column as its --target.")
    return table


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def solver_keywords(arguments: Namespace) -> dict[str, Any]:
    """The solver options that were given, so that the library's defaults hold for the rest."""
    keywords = {"backend": arguments.backend} if "backend" in arguments else {}
    for name in ("tol", "time_limit"):
        if (value := getattr(arguments, name, None)) is not None:
            keywords[name] = as_number(value, f"--{name.replace('_', '-')}", positive=True)
    return keywords


def features_named(table: "Table", entries: list[str], option: str) -> list[str]:
    """The columns of X that an option names. A factor's name stands for all its levels."""
    from workbench.tables.names import NameIndex

    meant = {column.name: column.features for column in table.encoding.predictors}
    meant |= {feature: [feature] for feature in table.encoding.features}
    known, features = (
        NameIndex([*meant], "A column that was left out needs --keep."),
        [*meant.values()],
    )
    places = known.positions(entries, f"among the predictors, for {option}")
    return [feature for place in places for feature in features[place]]


def table_record(table: "Table", *notes: str) -> dict[str, Any]:
    """What every JSON output says about the table."""
    return {
        "rows": table.rows_used,
        "rows_dropped": table.rows_dropped,
        "notes": table.notes + notes,
    }
