"""Draw the pictures of docs/gallery.md, by running the code on that page."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from PIL import Image

from workbench.plots.style import BLUE, COLOURS, GREY, PALE, axes
from workbench.reports.blocks import new_figure

PAGE = Path(__file__).parents[1] / "docs" / "gallery.md"
Model = SimpleNamespace  # the names that the page has defined so far


def models() -> Iterator[tuple[Path, Model]]:
    """Each picture's file, once the code above it has run."""
    names: dict[str, Any] = {}
    pattern = r"^```python\n(.*?)^```\s*(?:!\[.*?\]\((.*?)\))?"
    for code, picture in re.findall(pattern, PAGE.read_text("utf-8"), re.S | re.M):
        exec(code, names)
        if picture:
            yield PAGE.parent / picture, Model(**names)


def coefficients(ax: Axes, truth: Any, found: Any) -> None:
    ax.axhline(0, color=PALE, lw=1)
    ax.plot(truth.nonzero()[0], truth[truth != 0], "o", color=GREY, mfc="none", ms=8, label="true")
    ax.vlines(found.nonzero()[0], 0, found[found != 0], color=BLUE, lw=1)
    ax.plot(found.nonzero()[0], found[found != 0], "o", color=BLUE, ms=3.5, label="found")
    ax.set(xlabel="column", ylabel="coefficient", xlim=(-1, len(truth)))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def grouped(ax: Axes, m: Model) -> None:
    for group in m.groups[::2]:
        ax.axvspan(group[0] - 0.5, group[-1] + 0.5, color=PALE, alpha=0.25, lw=0)
    coefficients(ax, m.grouped, m.b.value)


def curve(ax: Axes, x: Any, y: Any, fitted: Any, xlabel: str, ylabel: str = "y") -> None:
    order = np.argsort(x)
    ax.plot(x, y, ".", color=GREY, alpha=0.55, mew=0)
    ax.plot(x[order], fitted[order], color=BLUE, lw=2)
    ax.set(xlabel=xlabel, ylabel=ylabel)


def response(ax: Axes, m: Model, mean: Callable[[Any], Any], ylabel: str) -> None:
    eta = m.X @ m.b.value + m.b0.value
    curve(ax, eta, m.y, mean(eta), "fitted predictor", ylabel)


def signal(ax: Axes, m: Model) -> None:
    curve(ax, np.arange(len(m.y)), m.y, m.x.value, "position")


def classes(ax: Axes, m: Model) -> None:
    """In the plane of the two columns that matter."""
    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 600)] * 2), axis=-1)
    colours = ListedColormap(COLOURS[:3])
    winners = (grid @ m.B.value[:2]).argmax(axis=-1)
    ax.imshow(winners, colours, alpha=0.15, origin="lower", extent=(-3, 3, -3, 3), aspect="auto")
    for members, colour, marker in zip(m.Y.T == 1, COLOURS, "os^", strict=False):
        ax.plot(*m.X[members, :2].T, marker, color=colour, ms=4)
    ax.set(xlabel="column 0", ylabel="column 1")


def tasks(ax: Axes, m: Model) -> None:
    sizes = np.ma.masked_equal(np.abs(m.B.value.T), 0)
    drawn = ax.imshow(sizes, "Blues", vmin=-1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(drawn, label="size of coefficient").ax.set_ylim(bottom=0)
    ax.set(xlabel="column", ylabel="response")


def images(ax: Axes, m: Model) -> None:
    pair = np.hstack([m.Y, np.full((len(m.Y), 3), np.nan), m.U.value])
    ax.imshow(pair, "cividis", vmin=-0.5, vmax=2.5, interpolation="nearest")
    ax.set_axis_off()


def band(ax: Axes, m: Model) -> None:
    values, kept = m.correlations.value, m.b.value != 0
    ax.axhspan(-np.abs(values).max(), np.abs(values).max(), color=PALE, alpha=0.25, lw=0)
    ax.plot((~kept).nonzero()[0], values[~kept], ".", color=GREY, label="zero")
    ax.plot(kept.nonzero()[0], values[kept], "o", color=BLUE, label="kept")
    ax.set(xlabel="column", ylabel="correlation")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def assets(ax: Axes, m: Model) -> None:
    w, risks = m.w.value, np.sqrt(m.Sigma.diagonal())
    ax.plot(risks[w == 0], m.mu[w == 0], ".", color=GREY, alpha=0.55, mew=0, label="not held")
    ax.scatter(risks[w > 0], m.mu[w > 0], 8 + 600 * w[w > 0], BLUE, label="held, by weight")
    ax.plot(np.sqrt(w @ m.Sigma @ w), m.mu @ w, "*", color=BLUE, ms=14, label="portfolio")
    ax.set(xlabel="standard deviation", ylabel="mean return")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


DRAWINGS: dict[str, Callable[[Axes, Model], None]] = {
    **dict.fromkeys(
        ("lasso", "absolute", "square-root", "basis-pursuit"),
        lambda ax, m: coefficients(ax, m.truth, m.b.value),
    ),
    **dict.fromkeys(("group", "sparse-group"), grouped),
    **dict.fromkeys(("fused", "trend", "monotone"), signal),
    "logistic": lambda ax, m: response(ax, m, lambda eta: 1 / (1 + np.exp(-eta)), "label"),
    "poisson": lambda ax, m: response(ax, m, np.exp, "count"),
    "huber": lambda ax, m: response(ax, m, lambda eta: eta, "y"),
    "quantile": lambda ax, m: curve(ax, m.t, m.y, m.y - m.r.value, "t"),
    "multinomial": classes,
    "multi-task": tasks,
    "image": images,
    "dantzig": band,
    "portfolio": assets,
}


def main() -> None:
    for path, model in models():
        canvas = FigureCanvasAgg(new_figure(2.4, width=7.0))
        DRAWINGS[path.stem](axes(canvas.figure.add_subplot()), model)
        canvas.draw()
        path.parent.mkdir(exist_ok=True)
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main()
