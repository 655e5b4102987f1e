"""Reading and writing the file of a saved fit, in today's version or an earlier one."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from problems.errors import InputError
from workbench.files import write_file
from workbench.saving.record import Record
from workbench.tables.declaring import LEAST_SQUARES
from workbench.tables.limits import MAX_COLUMNS

MAX_BYTES = 2**26
MAX_ENTRIES = 7 * MAX_COLUMNS  # a column takes six
_MOST_FAULTS = 10_000  # more take seconds to list


def read_record(name: str) -> Record:
    try:
        with Path(name).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the saved fit {name}: {error.strerror}.") from None
    _require_size(content, name)
    try:
        saved = from_json(content.decode(json.detect_encoding(content)))
        return Record.model_validate_json(json.dumps(_migrated(saved)))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text, so it is not a saved fit.") from None
    except ValidationError as error:
        raise InputError(f"{name} {_fault(error)}") from None
    except ValueError as error:
        raise InputError(f"{name} is damaged or is not a saved fit ({error}).") from None


def write_record(record: Record, name: str) -> None:
    text = record.model_dump_json(indent=2) + "\n"
    _require_size(text.encode(), name)
    write_file(name, text)


def _migrated(saved: Any) -> Any:
    """Version 1 in today's form. It was least squares on one target, blind to Parquet's types."""
    match saved:
        case {"version": 1, "encoding": {"target": target}}:
            encoding = {"parquet_types": False, **saved["encoding"]}
            del encoding["target"]
            encoding["targets"] = [target] if target else []
            added = {"loss": LEAST_SQUARES, "loss_settings": {}, "outputs": [], "version": 2}
            return {**saved, **added, "baseline": None, "digest": None, "encoding": encoding}
    return saved


def _require_size(content: bytes, name: str) -> None:
    # Parsing takes memory for each entry, however few bytes it has.
    if len(content) > MAX_BYTES or sum(map(content.count, b",[{")) > MAX_ENTRIES:
        raise InputError(
            f"{name} is too large: a saved fit is at most {MAX_BYTES >> 20} MiB, with "
            f"{MAX_ENTRIES:,} entries."
        )


def _fault(error: ValidationError) -> str:
    if error.error_count() > _MOST_FAULTS:
        return "is damaged or is not a saved fit. Make one with workbench fit --save."
    faults = {fault["loc"]: fault for fault in error.errors()}
    if ("format",) in faults:
        return "is not a saved fit. Make one with workbench fit --save."
    if (version := faults.get(("version",))) and type(version["input"]) is int:
        if version["input"] == 1:
            return "is damaged: it names no target. Save it again with workbench fit --save."
        return (
            f"has format version {version['input']}, and this release reads 1 and 2. "
            "Upgrade lasso-workbench."
        )
    place, fault = next(iter(faults.items()))
    where = f"{'.'.join(map(str, place))}: " if place else ""
    return (
        f"is damaged or is not a saved fit ({where}{fault['msg'].removeprefix('Value error, ')}). "
        "Save it again with workbench fit --save."
    )
