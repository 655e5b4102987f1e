"""Predict every row of a table from a saved fit, as CSV. Columns are matched by name."""

import sys
from argparse import ArgumentParser, Namespace

import numpy as np

from workbench.cli import CERTIFIED, options
from workbench.cli.output import OutputFile, as_text, csv_text, show, write_csv


def add_arguments(parser: ArgumentParser) -> None:
    options.add_saved_fit_options(parser)
    parser.add_argument(
        "--unseen",
        choices=("error", "skip", "reference"),
        default="error",
        help="a level that the fit has not seen is an error (the default), a missing cell, or the "
        "factor's reference level",
    )
    options.add_output_options(parser, report=False).add_argument(
        "-o", "--output", metavar="FILE.csv", type=OutputFile, help="write the CSV to a file"
    )


def run(arguments: Namespace) -> int:
    from workbench.cli.saved import SavedFit
    from workbench.display import listed
    from workbench.tables.names import counted
    from workbench.tables.table import read_new_rows

    saved = SavedFit.load(arguments.fit)
    encoding = saved.encoding_with(arguments.missing)
    new = read_new_rows(arguments.table, encoding, options.file_format(arguments), arguments.unseen)
    coef = saved.coef_vector
    used = np.flatnonzero(coef)  # a gap in any other column does not matter
    predictions = saved.intercept + new.X.to_numpy()[:, used] @ coef[used]

    columns = new.labels.map(as_text)
    columns.insert(columns.shape[1], "prediction", predictions, allow_duplicates=True)
    # Empty rows keep their places, so that the output can be pasted beside the input.
    columns = columns.reindex(range(columns.index[0], columns.index[-1] + 1))
    predictions = columns.iloc[:, -1].to_numpy()

    notes = list(new.notes)
    if (unknown := columns.index[np.isnan(predictions)]).size:
        skipped = " or unseen levels" if new.has_unseen and arguments.unseen == "skip" else ""
        rows = f"{counted(unknown.size, 'row')} with missing cells{skipped}"
        notes.append(f"There is no prediction for {rows}: {listed(map(str, unknown))}.")
    if arguments.output is not None:
        write_csv(arguments.output, columns)
    if arguments.json:
        show(arguments, {"row": columns.index.tolist(), "prediction": predictions, "notes": notes})
        return CERTIFIED
    if arguments.output is None:
        print(csv_text(columns), end="")
    for note in notes:
        print(note, file=sys.stderr)
    return CERTIFIED
