"""The pieces of a page. A plain string is a paragraph, and is always escaped."""

import base64
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import matplotlib
from latex2mathml.converter import convert
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from problems.data.inputs import Array
from workbench.display import Grid
from workbench.plots.fits import MOST_BARS

Blocks: TypeAlias = Iterator[str | Grid]

# Text stays text, so that the browser finds a font for any script. The salt fixes the SVG's ids.
_SVG: dict = {"svg.fonttype": "none", "svg.hashsalt": "workbench"}
_BAR = re.compile(r"<mo[^>]*>(&#x02016;|&#x0007C;|&#x0002F;)</mo>")


def heading(text: str, level: int = 2) -> Markup:
    return Markup("<h{0}>{1}</h{0}>").format(level, text)


def verdict(text: str, is_good: bool) -> Markup:
    return Markup('<p class="verdict{}">{}</p>').format("" if is_good else " failed", text)


def lead(text: str) -> Markup:
    return Markup('<p class="lead">{}</p>').format(text)


def small(text: str) -> Markup:
    return Markup('<p class="notes">{}</p>').format(text)


def bullets(texts: Iterable[str], *, are_notes: bool = True) -> Markup:
    items = Markup().join(Markup("<li>{}</li>").format(text) for text in texts)
    return Markup('<ul class="{}">{}</ul>').format("notes" if are_notes else "", items)


def wide(grid: Grid) -> Markup:
    return Markup('<div class="scroll wide">{}</div>').format(Markup(grid))


def folded(summary: str, content: Markup) -> Markup:
    """What the reader opens with a click."""
    return Markup("<details><summary>{}</summary>{}</details>").format(summary, content)


def maths(latex: str, display: str = "inline") -> Markup:
    """MathML, which browsers typeset with no script. Never give this a user's text."""
    latex = re.sub(r"(?<=\w)\\log", r"\\,\\log", latex)  # the space that TeX would add
    typeset = re.sub(r' xmlns="[^"]*"', "", convert(latex, display=display))
    # As operators, a slash and the bars of a norm would get the wide spacing of a relation.
    return Markup(_BAR.sub(r'<mi mathvariant="normal">\1</mi>', typeset))


def formula(latex: str) -> Markup:
    return Markup('<div class="scroll">{}</div>').format(maths(latex, "block"))


def with_maths(text: str) -> Markup:
    """Words of our own, with maths between dollar signs."""
    return Markup().join(maths(part) if k % 2 else part for k, part in enumerate(text.split("$")))


def prose(text: str) -> Markup:
    return Markup("<p>{}</p>").format(with_maths(text))


def new_figure(height: float = 4.0, width: float = 10.0) -> Figure:
    """A figure that pyplot does not know of."""
    return Figure(figsize=(width, height), layout="constrained")


def new_axes(height: float = 4.0) -> Axes:
    return new_figure(height, width=8.0).add_subplot()


def bar_axes(values: Array) -> Axes:
    """Axes that are tall enough for a bar for each non-zero value."""
    return new_axes(1.2 + 0.22 * min(len(values.nonzero()[0]), MOST_BARS))


def picture(drawn: Figure | Axes, caption: str) -> Markup:
    figure = drawn.get_figure(root=True)
    assert figure is not None
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg := io.BytesIO(), format="svg", dpi=200, metadata={"Date": None})
    return Markup(
        '<figure><img alt="{0}" src="data:image/svg+xml;base64,{1}">'
        "<figcaption>{0}</figcaption></figure>"
    ).format(caption, base64.b64encode(svg.getvalue()).decode())
