"""Choosing a table's predictors and rows, or refusing with every column that is in the way."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from problems.data.inputs import Array
from problems.errors import InputError, listed
from workbench.display import counted
from workbench.tables.cells import CellError
from workbench.tables.columns import LeftOut, read_predictor
from workbench.tables.encoding import ColumnReader, Values
from workbench.tables.limits import MANY_LEVELS
from workbench.tables.names import quoted

_MOST_CAUSES = 20  # a screenful; the advice names the other columns too
_MOST_LEVELS_PER_ROW = 0.9  # past this, eight rows in ten have a level to themselves


def select(
    reader: ColumnReader,
    places: Iterable[int],
    kept: Collection[int],
    factors: Collection[int],
    responses: Sequence[Values],
) -> tuple[list[Values], dict[LeftOut, list[str]], Array]:
    """The predictors among the columns at `places`, those left out, and the complete rows."""
    names = reader.cells.names
    chosen: dict[int, Values] = {}
    left_out: defaultdict[LeftOut, list[str]] = defaultdict(list)
    faults: dict[int, CellError] = {}
    for place in places:
        try:
            if place in factors:
                chosen[place] = reader.factor(place)
            elif place in kept:
                chosen[place] = reader.numbers(place) or reader.factor(place)
            elif isinstance(read := read_predictor(reader, place), LeftOut):
                left_out[read].append(names[place])
            else:
                chosen[place] = read
        except CellError as fault:
            faults[place] = fault

    answered = complete_rows(responses) if responses else np.ones(len(reader.cells.rows), bool)
    causes: list[CellError] = list(faults.values())
    unusable = list(faults)
    while True:  # leaving a column out brings rows back, and with them the levels of others
        chosen = {place: read for place, read in chosen.items() if place not in unusable}
        if gappy := _too_incomplete(chosen, answered):
            causes.append(_gaps_error(reader, chosen, responses, answered))
            unusable += gappy
            continue
        complete = _present(chosen.values(), answered)
        # A column may vary only in rows that are dropped. A factor needs two levels even if kept.
        varying = {
            place: read
            for place, read in chosen.items()
            if (place in kept and not read.column.levels) or _varies(read.values[complete])
        }
        complete = _present(varying.values(), answered)
        if not (faults := _factor_faults(varying, complete)):
            break
        causes += faults.values()
        unusable += faults
    if causes:
        drop = _drop_options([names[place] for place in sorted(unusable)])
        raise _refusal(
            causes,
            f"To leave out every column that is in the way, add {drop}"
            if varying
            else "There is no other predictor to go on with after --drop.",
        )
    if constant := [names[place] for place in chosen if place not in varying]:
        left_out[LeftOut.CONSTANT] += constant
    return list(varying.values()), left_out, complete


def complete_rows(columns: Sequence[Values]) -> Array:
    """For columns that cannot be left out."""
    complete = _present(columns, np.ones(len(columns[0].values), dtype=bool))
    if _are_too_few(complete):
        raise InputError(
            f"{_shortfall(complete)} Cells are missing in {gaps(columns)}. Fill them in, or "
            "remove those rows."
        )
    return complete


def gaps(columns: Iterable[Values], most: int = 8) -> str:
    counts = Counter({read.column.name: int(np.isnan(read.values).sum()) for read in columns})
    return listed((f"{quoted(name)} ({count:,})" for name, count in (+counts).most_common()), most)


def _present(columns: Iterable[Values], rows: Array) -> Array:
    """Those of the `rows` that have a cell in all the columns."""
    return rows & ~np.any([np.isnan(read.values) for read in columns], axis=0)


def _varies(values: Array) -> bool:
    return bool((values != values[0]).any())


def _are_too_few(complete: Array) -> bool:
    return bool(complete.mean() < 0.5)


def _shortfall(complete: Array) -> str:
    return f"Only {complete.sum():,} of {counted(len(complete), 'row')} are complete."


def _too_incomplete(chosen: dict[int, Values], rows: Array) -> list[int]:
    """Columns without which enough of the `rows` are complete. The fuller columns stay."""
    if not _are_too_few(_present(chosen.values(), rows)):
        return []
    gappy = []
    for place in sorted(chosen, key=lambda place: np.isnan(chosen[place].values).sum()):
        if _are_too_few(fewer := _present([chosen[place]], rows)):
            gappy.append(place)
        else:
            rows = fewer
    return gappy


def _gaps_error(
    reader: ColumnReader, chosen: dict[int, Values], responses: Sequence[Values], rows: Array
) -> CellError:
    advice = "Fill them in, or remove those rows."
    for sign in ("NA", "N/A", "n/a", "?"):  # the signs that are also used for "has none"
        columns = (
            reader.factor(place, [sign]) if read.column.levels else read
            for place, read in chosen.items()
        )
        if not _are_too_few(_present(columns, rows)):
            option = f"--not-missing {shlex.quote(sign)}"
            advice += f" If {sign} is a level in the columns of text, give {option} instead."
            break
    missing = gaps([*responses, *chosen.values()], _MOST_CAUSES)
    shortfall = _shortfall(_present(chosen.values(), rows))
    return CellError(f"{shortfall} Cells are missing in {missing}.", advice)


def _factor_faults(chosen: dict[int, Values], complete: Array) -> dict[int, CellError]:
    columns = {place: read.column_in(complete) for place, read in chosen.items()}
    uses = Counter(feature for column in columns.values() for feature in column.features)
    faults = {}
    for place, column in columns.items():
        if len(column.levels) > max(MANY_LEVELS, _MOST_LEVELS_PER_ROW * complete.sum()):
            faults[place] = CellError(
                f"Column {quoted(column.name)} has {len(column.levels):,} levels in "
                f"{complete.sum():,} rows, so it names the rows and cannot predict new ones.",
                "Merge the rare levels.",
            )
        elif column.levels and (clashes := [f for f in column.features if uses[f] > 1]):
            faults[place] = CellError(
                f"{quoted(clashes[0])} names both a column and a level.", "Rename the column."
            )
    return faults


def _refusal(faults: Sequence[CellError], last_resort: str) -> InputError:
    causes = defaultdict(list)
    for fault in faults:
        cause, advice = fault.args
        causes[advice].append(cause)
    lines = []
    for advice, alike in causes.items():
        lines += alike[:_MOST_CAUSES]
        if (rest := len(alike) - _MOST_CAUSES) > 0:
            lines.append(f"The same is true of {counted(rest, 'more column')}.")
        lines.append(advice)
    return InputError(" ".join([*lines, last_resort]))


def _drop_options(names: Sequence[str]) -> str:
    """As they are typed in a shell. A name that holds a comma needs an option to itself."""
    entries = [",".join(name for name in names if "," not in name)]
    entries += [name for name in names if "," in name]
    return " ".join(
        f"--drop{'=' if entry.startswith('-') else ' '}{shlex.quote(entry)}"
        for entry in entries
        if entry
    )
