"""Predict every row of a table from a saved fit, as CSV. Columns are matched by name."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from problems.errors import InputError, listed
from workbench.cli import CERTIFIED, options
from workbench.cli.output import OutputFile, as_text, csv_text, show, write_csv
from workbench.display import counted

if TYPE_CHECKING:
    from workbench.saving.record import Record


def add_arguments(parser: ArgumentParser) -> None:
    options.add_saved_fit_options(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--kind",
        choices=("mean", "link", "class"),
        default="mean",
        help="the expected response, probability or relative risk (the default), the linear "
        "predictor, or the likeliest class",
    )
    add("--times", metavar="A,B,C", type=options.numbers, help="the chance of surviving past each")
    parser.add_argument(
        "--unseen",
        choices=("error", "skip", "reference"),
        default="error",
        help="a level that the fit has not seen is an error (the default), skips its row, or is "
        "the factor's reference level",
    )
    options.add_output_options(parser, report=False).add_argument(
        "-o", "--output", metavar="FILE.csv", type=OutputFile, help="write the CSV to a file"
    )


def run(arguments: Namespace) -> int:
    import pandas as pd

    from workbench.saving.saved_fit import load
    from workbench.tables.new_rows import read_new_rows

    saved = load(arguments.fit)
    encoding = saved.record.encoding_with(arguments.missing)
    new = read_new_rows(arguments.table, encoding, options.file_format(arguments), arguments.unseen)
    eta = saved.link(new)
    is_known = ~np.isnan(np.atleast_2d(eta)).any(axis=0)
    names, values, meaning = _predicted(saved.record, eta[..., is_known], arguments)

    # Empty rows keep their places, so that the output can be pasted beside the input.
    rows = pd.RangeIndex(new.rows[0], new.rows[-1] + 1, name="row")
    predictions = pd.DataFrame(values.T, new.rows[is_known], names or ["prediction"])
    cells = predictions.map(str).map(as_text) if arguments.kind == "class" else predictions
    columns = pd.concat([new.identifiers().map(as_text), cells], axis=1).reindex(rows)

    notes = [*new.notes, *meaning]
    if (unknown := rows.difference(predictions.index)).size:
        skipped = " or unseen levels" if new.skipped.any() else ""
        which = f"{counted(unknown.size, 'row')} with missing cells{skipped}"
        notes.append(f"There is no prediction for {which}: {listed(map(str, unknown))}.")
    if arguments.output is not None:
        write_csv(arguments.output, columns)
    if arguments.json:
        lists = predictions.reindex(rows).to_dict("list")
        prediction = lists if names else lists["prediction"]
        show(arguments, {"row": rows.tolist(), "prediction": prediction, "notes": notes})
        return CERTIFIED
    if arguments.output is None:
        print(csv_text(columns), end="")
    for note in notes:
        print(note, file=sys.stderr)
    return CERTIFIED


def _predicted(
    saved: "Record", eta: Array, arguments: Namespace
) -> tuple[list[str], Array, list[str]]:
    """The names of a row's predictions if it has several, the predictions, and what they mean."""
    loss, names = saved.bare_loss(), list(saved.outputs)
    if arguments.times is not None:
        if saved.baseline is None:
            raise InputError(f"--times needs a fit with an --event, and this one is {saved.loss}.")
        times = list(dict.fromkeys(arguments.times))
        names = [f"survival at {np.format_float_positional(time, trim='-')}" for time in times]
        return names, saved.baseline.survival(eta, times).T, []
    if saved.loss is None and arguments.kind != "link":
        raise InputError("The fit was made with a user's own loss, so give --kind link.")
    if arguments.kind == "class":
        if loss.classes is None:
            raise InputError(f"--kind class needs a classifier, and this fit is {saved.loss}.")
        return [], loss.classify(eta), []
    if arguments.kind == "link":
        return names, eta, loss.describe()
    meaning = loss.describe_mean()
    return names, loss.finite_mean(eta), [f"The prediction is {meaning}."] if meaning else []
