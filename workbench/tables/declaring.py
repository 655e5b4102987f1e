"""The problem that a table makes with an estimator and a loss that are given by name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from problems import ESTIMATORS
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.losses import LOSSES

if TYPE_CHECKING:
    from workbench.tables.table import Table

LEAST_SQUARES = "squares"


def declare(
    table: "Table", estimator: str, loss: str, loss_settings: Mapping[str, Any], **keywords: Any
) -> StandardEstimator:
    _require_suitable(table, loss)
    if loss != LEAST_SQUARES:
        keywords["loss"] = LOSSES[loss](**loss_settings)
    if table.offset is not None:
        keywords["offset"] = table.offset
    kind, groups = ESTIMATORS[estimator], keywords.pop("groups", table.groups)
    problem = kind.from_table(table.X, table.y, groups, weights=table.weights, **keywords)
    if table.encoding.classes and problem.loss.outputs and table.offset is not None:
        raise InputError("An offset that all classes share changes nothing. Use it as a predictor.")
    return problem


def loss_record(problem: Estimator) -> dict[str, Any]:
    """The loss as `--loss` names it, and its settings with the defaults filled in."""
    loss = problem.loss
    return {
        "loss": LEAST_SQUARES if problem.own_loss else loss.name,
        "loss_settings": {each.name: getattr(loss, each.name) for each in loss.settings},
    }


def _require_suitable(table: "Table", loss: str) -> None:
    """In the table's terms, where the loss would speak of positions in y."""
    encoding, takes = table.encoding, LOSSES[loss].takes
    if takes == "times" and not encoding.event:
        raise InputError(f"The {loss} loss needs --target TIME --event COLUMN.")
    if takes != "times" and encoding.event:
        raise InputError(f"The {loss} loss takes no --event. Use --loss cox, or --drop the column.")
    if len(encoding.targets) > 1 and loss != LEAST_SQUARES:
        raise InputError(f"The {loss} loss takes one target. Fit each on its own.")
    if takes in ("counts", "times"):
        y = table.y[encoding.targets[0].name] if encoding.event else table.y
        if y.min() < 0:
            raise InputError(
                f"Row {y.idxmin()}, column {y.name!r} holds {y.min():g}. "
                f"The {loss} loss takes no negative {takes}."
            )
