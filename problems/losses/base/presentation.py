"""What users see of a loss: its predictions, its description and its held-out scores."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from problems.data.inputs import Array
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.losses.base.rows import LossOnRows

if TYPE_CHECKING:
    from problems.data.survival import Baseline


class Presentation(LossOnRows):
    """No solver and no certificate depends on any of this."""

    equation: ClassVar[str] = "the mean loss"
    default_scoring: ClassVar[str] = "deviance"
    scorings: ClassVar[tuple[str, ...]] = ("deviance", "mse", "mae")  # those that make sense
    measures: ClassVar[tuple[str, ...]] = ("loss", "rmse", "mae")  # that a report opens with
    ratio: ClassVar[str] = ""  # the name of exp(coefficient), if it has one
    predicted_quantile: float | None = None  # the level, if `mean` aims at a quantile instead

    def mean(self, eta: Array) -> Array:
        """The response that this predictor expects."""
        return eta

    def finite_mean(self, eta: Array) -> Array:
        """`mean` as it is given to users, who get an error in place of an infinity."""
        if np.isinf(mean := self.mean(eta)).any():
            raise InputError(
                f"A row's eta has the size {eta.max():.4g}, so no double holds its mean. Predict "
                'the kind "link" instead, or measure the columns from an origin nearer the data.'
            )
        return mean

    def classify(self, eta: Array) -> Array:
        """The likeliest label of each row."""
        raise InputError(f'The {self.name} loss has no classes. Ask for kind="mean" or "link".')

    def baseline(self, eta: Array) -> "Baseline":
        """What survival curves need to know of the rows that were fitted with this eta."""
        raise InputError(f'The {self.name} loss has no survival curves. They need loss="cox".')

    def describe(self) -> list[str]:
        """What a reader of the coefficients must know, such as which class is the positive one."""
        return []

    def describe_mean(self) -> str:
        """What `mean` gives, unless it is just the response."""
        return ""

    def formula(self, symbols: Symbols) -> Formula:
        """`value` and `residual` in LaTeX. Without it a report uses `equation`."""
        raise NotImplementedError

    # Cross-validation.

    @property
    def codes(self) -> Array:
        """For a classifier, each row's place in `classes`."""
        return self.y.argmax(axis=0) if self.outputs else self.y.astype(int)

    def strata(self) -> dict[str, Array]:
        """The kinds of row that every fit needs, which folds share out evenly. Each has a mask."""
        labels = [] if self.classes is None else self.classes.tolist()
        return {f"class {label!r}": self.codes == k for k, label in enumerate(labels)}

    def among(self, rows: Array) -> Self:
        """The loss on rows that are only scored, so that nothing is centred by them."""
        weights = self.weights[rows]
        return self.on_rows(rows, weights / weights.sum(), intercept=False)

    def deviance(self, eta: Array) -> Array:
        """Twice the loss."""
        return 2 * self.value(eta)

    def fold_deviance(self, fitted: Callable[[Array], Array], train: Array, test: Array) -> Array:
        """The deviance of the test rows, where `fitted(rows)` is their intercept + X theta."""
        tested = self.among(test)
        return tested.deviance(tested.plus_offset(fitted(test)))
