"""Least squares with many coupled rows: the generalised lasso, and monotone fits."""

from enum import Enum, auto

from problems.form import Form

FEW_ROWS = 16  # or an eighth of the columns: up to these, a working set of columns gains more


class Rows(Enum):
    """The methods for coupled rows, from the quickest."""

    PIECES = auto()  # where they apply, and otherwise the next
    INTERIOR = auto()
    MULTIPLIERS = auto()


def suits(form: Form) -> bool:
    """Whether the penalty is on the rows, or they are too many for the method of multipliers."""
    if form.coupling is None or form.limits_residual or not form.penalty.is_polyhedral:
        return False
    return not form.is_penalised_fit or form.coupling.shape[0] > max(FEW_ROWS, form.size / 8)
