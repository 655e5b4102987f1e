"""What commands print and write. A file is replaced whole or not at all, and never an input."""

import json
import math
import os
import secrets
import shutil
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.errors import InputError
from workbench.certificates.certificate import Certificate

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
        if not isinstance(name, OutputFile) or _is_device(path := _resolved(name)):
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


def write_file(name: str, text: str) -> None:
    """Write beside the file and then rename, so that a failure leaves the earlier one whole."""
    path, content = _resolved(name), text.encode(errors="replace")
    draft = path.parent / f".workbench-{secrets.token_hex(8)}.tmp"
    try:
        if _is_device(path):
            path.write_bytes(content)
            return
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror}. It is unchanged.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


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


def write_report(
    arguments: Namespace, *results: Any, title: str, notes: Sequence[str] = ()
) -> None:
    """Write the page that --report asks for, if it does."""
    if arguments.report is not None:
        from workbench.reports import render

        write_file(arguments.report, render(*results, title=title, notes=notes))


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
        value = {name: getattr(value, name) for name in [*names, "unique"]}
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _resolved(name: str) -> Path:
    path = Path(os.path.expanduser(name))
    return path if _is_device(path) else Path(os.path.realpath(path))


def _is_device(path: Path) -> bool:
    """A pipe or the like, which must be written to and not replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _identity(name: str | Path) -> object:
    """Equal for all names of one file: links, and standard input that is redirected from it."""
    try:
        status = os.fstat(0) if name == "-" else os.stat(os.path.expanduser(name))
    except OSError:
        return object()
    return status.st_dev, status.st_ino
