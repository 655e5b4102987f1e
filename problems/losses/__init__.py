"""The losses, one file each."""

from typing import Any

from problems.errors import InputError
from problems.losses.base import Loss
from problems.losses.cox import Cox
from problems.losses.huber import Huber
from problems.losses.logistic import Logistic
from problems.losses.multinomial import Multinomial
from problems.losses.poisson import Poisson
from problems.losses.quantile import Quantile
from problems.losses.squares import Squares

# A loss that is listed here has a name for `loss=` and `--loss`, and a place in the contract tests.
LOSSES: dict[str, type[Loss]] = {
    kind.name: kind for kind in (Squares, Logistic, Multinomial, Poisson, Cox, Huber, Quantile)
}


def as_loss(loss: Any) -> Loss:
    """A loss, from itself or from its name. Anything else is refused, never taken for another."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss.lower() in LOSSES:
        return LOSSES[loss.lower()]()
    raise InputError(
        f"loss must be one of {', '.join(map(repr, LOSSES))} or an instance of Loss, "
        f"but it is {loss!r}."
    )
