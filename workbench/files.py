"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from problems.errors import InputError


def write_file(name: str, text: str) -> None:
    """Write beside the file and then rename, so that a failure leaves the earlier one whole."""
    path, content = resolved(name), text.encode(errors="replace")
    draft = path.parent / f".workbench-{secrets.token_hex(8)}.tmp"
    try:
        if is_device(path):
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


def resolved(name: str) -> Path:
    path = Path(os.path.expanduser(name))
    return path if is_device(path) else Path(os.path.realpath(path))


def is_device(path: Path) -> bool:
    """A pipe or the like, which must be written to and not replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
