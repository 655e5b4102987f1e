"""What commands print and write. A file is replaced whole or not at all, and never an input."""

import json
import math
import os
from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.errors import InputError
from workbench.certificates.certificate import Certificate
from workbench.files import is_device, resolved, write_file

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


class InputFile(str):
    """The `type` of an argument that names a file to read."""


class OutputFile(str):
    """The `type` of an argument that names a file to write. It is checked before any work."""


def check_outputs(arguments: Iterable[object]) -> None:
    arguments = list(arguments)
    inputs = {_identity(name) for name in arguments if isinstance(name, InputFile)}
    outputs = set()
    for name in arguments:
        if not isinstance(name, OutputFile) or is_device(path := resolved(name)):
            continue
        if os.path.isdir(path) or name.endswith(("/", os.sep)):
            fault = "it is a folder"
        elif not os.path.isdir(path.parent):
            fault = f"there is no folder {path.parent}"
        elif _identity(path) in inputs:
            fault = "it is an input of this command"
        elif path in outputs:
            fault = "it is given for two outputs"
        elif not all(os.access(p, os.W_OK) for p in (path.parent, path) if os.path.exists(p)):
            fault = "it or its folder is read-only"
        else:
            outputs.add(path)
            continue
        raise InputError(f"Cannot write {name}: {fault}. Choose another file.")


def write_csv(name: str, frame: "pd.DataFrame") -> None:
    text = csv_text(frame)
    # Excel takes a file for UTF-8 only if it starts with this mark.
    write_file(name, text if text.isascii() else "\ufeff" + text)


def csv_text(frame: "pd.DataFrame") -> str:
    """Cells of text must have been through `as_text`."""
    return frame.rename(columns=as_text).to_csv(lineterminator="\n")


def as_text(cell: str) -> str:
    """The cell on one line, and behind an apostrophe if a spreadsheet would run it as a formula."""
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
    parts = " ".join(cell.split()).split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(_FORMULA_STARTS) else p for p in parts)


def write_report(arguments: Namespace, *results: Any, **keywords: Any) -> None:
    """Write the page that --report asks for, if it does. The arguments are those of `render`."""
    if arguments.report is not None:
        from workbench.reports import render

        write_file(arguments.report, render(*results, **keywords))


def show(arguments: Namespace, record: Mapping[str, Any], *sections: object) -> None:
    """Print the record if --json is given, and otherwise the sections."""
    if arguments.json:
        print(json.dumps(_plain(record), indent=2))
    else:
        print(*filter(None, map(str, sections)), sep="\n\n")


def _plain(value: Any) -> Any:
    """The value in JSON's own types, which have no infinity or NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Certificate):
        names = [field.name for field in fields(value) if not field.name.startswith("_")]
        value = {name: getattr(value, name) for name in names} | value.quick_findings()
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _identity(name: str | Path) -> object:
    """Equal for all names of one file: links, and standard input that is redirected from it."""
    try:
        status = os.fstat(0) if name == "-" else os.stat(os.path.expanduser(name))
    except OSError:
        return object()
    return status.st_dev, status.st_ino
