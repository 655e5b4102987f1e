"""What all figures share. Nothing here touches matplotlib's settings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The palette of Okabe and Ito, which stays distinct under the common kinds of colour blindness.
BLUE, RED, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK, GREY, PALE = "#E69F00", "#56B4E9", "#000000", "#777777", "#C8C8C8"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, BLACK)
LONGEST_NAME = 28
# For text that users wrote, in which a dollar sign is only a dollar sign.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None") -> "Axes":
    """`ax`, or new axes in a pyplot figure, with a quiet frame."""
    from matplotlib.axes import Axes

    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def line_style(position: int) -> dict[str, Any]:
    """A colour, and a dash once the colours are used up."""
    turn, place = divmod(position, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": ("-", "--", ":")[turn % 3]}


def short(name: str) -> str:
    """A column's name on one line, and short enough for a label."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def log_ticks(ax: "Axes", values: Any) -> None:
    """A logarithmic x axis that is labelled at these values alone."""
    ax.set_xscale("log")
    ax.set_xticks(values, [f"{value:g}" for value in values])
    ax.set_xticks([], minor=True)


def separate_thousands(axis: Any) -> None:
    """Label an axis as in 250,000, if its numbers are of a size that people write so."""
    low, high = axis.get_view_interval()
    if high - low > 5_000 and max(-low, high) < 1e9:
        axis.set_major_formatter("{x:,.0f}")
        axis.get_major_locator().set_params(nbins=5)


def legend_below(ax: "Axes", columns: int) -> "Axes":
    """Put the legend of `ax` under its whole figure, which needs the constrained layout."""
    entries = ax.get_legend_handles_labels()
    ax.figure.legend(*entries, loc="outside lower center", ncols=columns, frameon=False)
    return ax


def label_ends(
    ax: "Axes", ends: Sequence[tuple[float, float]], names: Sequence[str], colours: Sequence[str]
) -> None:
    """Name lines in the right margin, with the names moved apart and tied to the lines' ends."""
    bottom, top = ax.get_ylim()
    heights = np.array([(y - bottom) / (top - bottom) for _, y in ends])
    order = np.argsort(heights)
    places = _spread(heights[order], min(0.055, 1 / max(len(ends), 1)))
    for k, place in zip(order, places, strict=True):
        ax.annotate(
            names[k],
            ends[k],
            (1.04, place),
            textcoords="axes fraction",
            va="center",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "color": colours[k], "lw": 0.8, "relpos": (0, 0.5)},
            annotation_clip=False,
            **VERBATIM,
        )


def _spread(heights: Any, spacing: float) -> Any:
    """The nearest heights in [0, 1] that rise by at least `spacing` from each to the next."""
    from scipy.optimize import isotonic_regression

    steps = spacing * np.arange(len(heights))
    if not len(steps):
        return steps
    return isotonic_regression(heights - steps).x.clip(0, 1 - steps[-1]) + steps
