"""The measures of prediction that are shown to people. Each loss lists those that suit it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from problems.errors import InputError
from problems.losses import Loss
from workbench.display import apart_from, rounded
from workbench.tuning.scores import SCORES, HeldOut, error_rate


@dataclass(frozen=True)
class Measure:
    name: str
    output: str | None  # the response that it is of, if there are several
    model: float
    empty: float

    @property
    def label(self) -> str:
        label = KINDS[self.name].label
        return label if self.output is None else f"{self.output}: {label}"

    @property
    def better(self) -> str:
        return KINDS[self.name].better

    def figures(self) -> tuple[str, str]:
        """The model's and the empty model's, rounded."""
        return KINDS[self.name].written(self.model), KINDS[self.name].written(self.empty)


@dataclass(frozen=True)
class Description:
    label: str
    meaning: str
    # From the loss and the links. None for a ranking, since only rows of one fold are compared.
    of: Callable[[Loss, Array], Array] | None
    better: str = "lower"
    written: Callable[[float], str] = rounded


def _squared_error(loss: Loss, links: Array) -> Array:
    return (loss.y - loss.mean(links)) ** 2 @ loss.weights


def _r2(loss: Loss, links: Array) -> Array:
    variance = (loss.y - (loss.y @ loss.weights)[..., None]) ** 2 @ loss.weights
    varies = np.ptp(loss.y, axis=-1) > 0
    return 1 - _squared_error(loss, links) / np.where(varies, variance, np.nan)


def _percent(share: float) -> str:
    return f"{rounded(100 * share)}%" if 0 < share < 0.001 else apart_from([1], share, "%", 1)


def _decimal(score: float) -> str:
    """For a score of which 1 is perfect."""
    return apart_from([1], score, "f", 3) if score > -1 else rounded(score)


KINDS = {
    "rmse": Description(
        "RMSE",
        "the root mean square error, the size of a typical miss",
        lambda loss, links: np.sqrt(_squared_error(loss, links)),
    ),
    "r2": Description("R²", "the share of the variance that is predicted", _r2, "higher", _decimal),
    "mae": Description(
        "mean absolute error",
        "the average miss, which a few large ones sway less",
        lambda loss, links: np.abs(loss.y - loss.mean(links)) @ loss.weights,
    ),
    "loss": Description(
        "mean loss", "what the fit minimises, without its penalty", lambda loss, x: loss.value(x)
    ),
    "deviance": Description(
        "mean deviance",
        "how surprising the outcomes are, given the predictions",
        lambda loss, links: loss.deviance(links),
    ),
    "below": Description(
        "share at or below",
        "how many rows do not exceed their prediction",
        lambda loss, links: (loss.y <= links) @ loss.weights,
        "near the quantile",
        _percent,
    ),
    "error": Description(
        "error rate", "how often the likeliest class is wrong", error_rate, written=_percent
    ),
    "auc": Description(
        "AUC",
        "how often a row of the positive class is ranked above one of the other, and 0.5 by chance",
        None,
        "higher",
        _decimal,
    ),
    "concordance": Description(
        "concordance",
        "how often, of two rows, the one at higher risk has its event first, and 0.5 by chance",
        None,
        "higher",
        _decimal,
    ),
}


@np.errstate(over="ignore", invalid="ignore")
def measures_of(loss: Loss, links: Array, folds: Sequence[HeldOut]) -> tuple[Measure, ...]:
    """`links` holds the model's and then the empty model's. What is undefined is left out."""
    found = []
    for name in loss.measures:
        of = KINDS[name].of
        pairs = of(loss, links) if of else _within_folds(name, folds)
        outputs: Sequence[str | None] = loss.outputs if pairs.ndim > 1 else [None]
        for place, pair in enumerate(pairs.reshape(2, -1).T.tolist()):
            if not np.isnan(pair).any():
                found.append((place, Measure(name, outputs[place], *pair)))
    return tuple(measure for _, measure in sorted(found, key=lambda each: each[0]))


def _within_folds(name: str, folds: Sequence[HeldOut]) -> Array:
    """The mean over the folds that have a pair of rows to compare."""
    scores, weights = [], []
    for fold in folds:
        with suppress(InputError):
            scores.append(SCORES[name].of(fold))
            weights.append(fold.problem.weights[fold.test].sum())
    return np.average(scores, 0, weights) if scores else np.full(2, np.nan)
