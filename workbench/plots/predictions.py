"""Plots of held-out predictions against what happened."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array, require_kind
from problems.errors import InputError
from problems.losses import Loss
from workbench.plots import style
from workbench.tuning.assessment import Assessment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DOTS = 3_000  # more would only hide each other. Averages use every row
BINS, FEWEST_IN_BIN = 10, 15  # tenths, as is usual, unless their averages would be mostly noise
RISKS = ("lowest", "middle", "highest")


def plot_predictions(assessment: Assessment, ax: "Axes | None" = None, output: int = 0) -> "Axes":
    """Observed against predicted, a calibration curve, or survival by third of predicted risk.

    `output` picks one of several responses.
    """
    require_kind(assessment, Assessment, "plot_predictions")
    loss, link, ax = assessment.loss, assessment.link, style.axes(ax)
    if loss.takes == "times":
        return _survival(loss, link, ax)
    if loss.classes is not None:
        return _calibration(loss, link, ax)
    observed, predicted = _one_response(loss, link, output)
    _dots(ax, predicted, observed, loss)
    ax.axline((predicted.mean(),) * 2, slope=1, color=style.BLACK, lw=0.8, ls="--")
    return _labelled(ax, "predicted", "observed")


def plot_residuals(assessment: Assessment, ax: "Axes | None" = None, output: int = 0) -> "Axes":
    """Residuals against predictions or, for classes, the chance that was given to the true one."""
    require_kind(assessment, Assessment, "plot_residuals")
    loss, link, ax = assessment.loss, assessment.link, style.axes(ax)
    if loss.classes is not None:
        return _chances(loss, link, ax)
    if loss.takes == "times":
        _dots(ax, link, loss.residual(link), loss)
        labels = "predicted log relative hazard", "events less those expected"
    else:
        observed, predicted = _one_response(loss, link, output)
        _dots(ax, predicted, observed - predicted, loss)
        labels = "predicted", "observed less predicted"
    ax.axhline(0, color=style.BLACK, lw=0.8, ls="--")
    return _labelled(ax, *labels)


def _one_response(loss: Loss, link: Array, output: int) -> tuple[Array, Array]:
    observed, predicted = np.atleast_2d(loss.y, loss.mean(link))
    if output not in range(len(observed)):
        raise InputError(f"output must be from 0 to {len(observed) - 1}, but it is {output!r}.")
    return observed[output], predicted[output]


def _dots(ax: "Axes", x: Array, y: Array, loss: Loss) -> None:
    shown = np.random.default_rng(0).permutation(len(x))[:MOST_DOTS]
    label = "a row" if len(shown) == len(x) else f"{len(shown):,} of the {len(x):,} rows"
    alpha = float(np.clip(12 / len(shown) ** 0.5, 0.2, 0.7))
    ax.scatter(x[shown], y[shown], 12, style.BLUE, alpha=alpha, lw=0, rasterized=True, label=label)
    if loss.predicted_quantile is None:  # a quantile is not meant to pass through the averages
        means = _binned(x, y, loss.weights)
        ax.plot(*means, "o-", color=style.RED, ms=4, lw=1.2, label="average of similar rows")


def _calibration(loss: Loss, link: Array, ax: "Axes") -> "Axes":
    observed, predicted = np.atleast_2d(loss.y, loss.mean(link))
    names = _class_names(loss)[-len(observed) :]
    for turn, k in enumerate(_commonest(observed @ loss.weights)):
        means = _binned(predicted[k], observed[k], loss.weights)
        ax.plot(*means, marker="o", ms=4, label=names[k], **style.line_style(turn))
    ax.plot([0, 1], [0, 1], color=style.BLACK, lw=0.8, ls="--")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    return _labelled(ax, "predicted chance", "observed share")


def _chances(loss: Loss, link: Array, ax: "Axes") -> "Axes":
    chances, codes, names = loss.mean(link), loss.codes, _class_names(loss)
    chances = chances if loss.outputs else np.array([1 - chances, chances])
    shown = _commonest(np.bincount(codes, loss.weights))
    for turn, k in enumerate(shown if loss.outputs else shown[::-1]):
        weights = loss.weights[codes == k]
        shares, edges = np.histogram(chances[k, codes == k], BINS, (0, 1), weights=weights)
        ax.stairs(shares / weights.sum(), edges, lw=1.5, label=names[k], **style.line_style(turn))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    return _labelled(ax, "chance given to the true class", "share of the class's rows")


def _survival(loss: Loss, link: Array, ax: "Axes") -> "Axes":
    """Kaplan and Meier's (1958) curves."""
    groups = list(_bins(link, loss.weights, len(RISKS)))
    names = {1: ["all rows"], 2: ["lower risk", "higher risk"]}.get(len(groups))
    names = names or [f"{risk} risk" for risk in RISKS]
    for rows, name, colour in zip(groups, names, (style.BLUE, style.GREY, style.RED), strict=False):
        (time, event), weights = loss.y[:, rows], loss.weights[rows]
        times, place = np.unique(time, return_inverse=True)
        at_risk = np.bincount(place, weights)[::-1].cumsum()[::-1]
        left = np.cumprod(1 - np.bincount(place, weights * event) / at_risk)
        label = f"{name} ({len(rows):,} rows)"
        ax.step(np.r_[0, times], np.r_[1, left], where="post", color=colour, label=label)
    ax.set_ylim(0, 1.02)
    ax.yaxis.set_major_formatter("{x:.0%}")
    return _labelled(ax, "time", "share with no event yet")


def _bins(x: Array, weights: Array, count: int) -> Iterator[Array]:
    """The rows in at most `count` groups of about equal weight, by rising x. Ties stay together."""
    place = np.unique(x, return_inverse=True)[1]
    shares = np.bincount(place, weights)
    labels = (count * (shares.cumsum() - shares / 2)).astype(int).clip(max=count - 1)[place]
    return (np.flatnonzero(labels == label) for label in np.unique(labels))


def _binned(x: Array, y: Array, weights: Array) -> Array:
    bins = _bins(x, weights, min(max(len(x) // FEWEST_IN_BIN, 1), BINS))
    return np.transpose([np.average([x[rows], y[rows]], 1, weights[rows]) for rows in bins])


def _commonest(shares: Array) -> Array:
    """The classes that get a colour, in their own order."""
    order = np.argsort(-shares, kind="stable")[: len(style.COLOURS)]
    return np.sort(order[shares[order] > 0])


def _class_names(loss: Loss) -> list[str]:
    assert loss.classes is not None
    return [style.short(str(label)) for label in loss.classes.tolist()]


def _labelled(ax: "Axes", x: str, y: str) -> "Axes":
    ax.set(xlabel=x, ylabel=y)
    for axis in (ax.xaxis, ax.yaxis):
        style.separate_thousands(axis)
    # Handed over by name, since matplotlib would pass over a class that starts with an underscore.
    labels = {each: str(each.get_label()) for each in (*ax.collections, *ax.lines, *ax.patches)}
    named = {each: label for each, label in labels.items() if not label.startswith("_child")}
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "columnspacing": 1}
    legend = ax.legend(named, named.values(), frameon=False, fontsize="small", ncols=2, **above)
    for text in legend.get_texts():
        text.set(**style.VERBATIM)
    return ax
