"""Every error that the library raises on purpose, and how a message lists names."""

from collections.abc import Iterable
from typing import Any


class WorkbenchError(Exception):
    """The base of all of them."""


class InputError(WorkbenchError, ValueError):
    """An argument or a file is wrong. The message names it and says what to try."""


class Unsupported(WorkbenchError):
    """The request makes sense, but this backend or verb cannot take it."""


class BackendError(WorkbenchError):
    """A backend gave no point at all."""


class NotCertified(WorkbenchError):
    """No answer passed the certificate. `fit` is the best one found."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


def listed(items: Iterable[str], most: int = 8) -> str:
    """`a, b and 3 more`."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
