"""Every error that the library raises on purpose."""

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
