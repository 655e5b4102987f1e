"""How results show themselves, as text or as HTML, and how numbers and lists are written."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

LINE = 100  # the characters to which a terminal's paragraphs are wrapped
# These classes keep Jupyter from typesetting a column named $x_1$.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Grid:
    """A table of text. The columns at the positions `words` align left, and the rest right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(widths[j]) if j in self.words else cell.rjust(widths[j])
                for j, cell in enumerate(line)
            ).rstrip()
            for line in lines
        )

    def __html__(self) -> str:
        head, body = self._row("th", self.header), "".join(self._row("td", r) for r in self.rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"

    def _row(self, tag: str, cells: Sequence[str]) -> str:
        sides = ("left" if j in self.words else "right" for j in range(len(cells)))
        tagged = (
            f'<{tag} style="text-align:{side}">{as_html(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"


class Displayed:
    """A result as text, and as HTML in Jupyter. A subclass writes `__str__` or `blocks`."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.blocks()))

    def __repr__(self) -> str:
        return str(self)

    def blocks(self) -> Iterable[str | Grid]:
        """A headline, then paragraphs and tables."""
        return str(self).split("\n", 1)

    def _repr_html_(self) -> str:
        headline, *rest = self.blocks()
        body = (
            block.__html__()
            if isinstance(block, Grid)
            else f'<pre style="white-space:pre-wrap">{escape(block)}</pre>'
            for block in rest
        )
        title = f"<p><strong>{as_html(headline)}</strong></p>"
        return f'<div class="{_NO_MATHS}">{title}{"".join(body)}</div>'


def as_html(content: object) -> str:
    """Text is escaped. Only what says that it is HTML, through `__html__`, passes as it is."""
    return content.__html__() if hasattr(content, "__html__") else escape(str(content))


def rounded(number: float, digits: int = 3) -> str:
    """To this many significant digits, as people write numbers."""
    if number == 0 or math.isinf(number):
        return f"{number:zg}".replace("inf", "∞")
    if not 1e-5 <= abs(number := float(f"{number:.{digits}g}")) < 1e12:
        return f"{number:.{digits}g}"
    return f"{number:,.{max(digits - 1 - math.floor(math.log10(abs(number))), 0)}f}"


def apart_from(marks: Sequence[float], number: float, form: str, digits: int) -> str:
    """In the format `form`, with more digits if it would seem to reach a mark that it misses."""
    missed = [mark for mark in marks if not math.isclose(mark, number)]
    while (text := f"{number:z.{digits}{form}}") in [f"{m:z.{digits}{form}}" for m in missed]:
        digits += 1
    return text


def digits_for(estimate: float, width: float, least: int) -> int:
    """The significant digits that show two of its interval's width, up to those of a double."""
    if not (0 < abs(estimate) < math.inf and 0 < width < math.inf):
        return least
    further = math.floor(math.log10(abs(estimate))) - math.floor(math.log10(width))
    return min(max(further + 2, least), 15)


def with_and(words: Iterable[str]) -> str:
    """`a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def wrapped(*paragraphs: str) -> str:
    """Each on lines of its own that fit a terminal."""
    return "\n".join(textwrap.fill(each, LINE) for each in paragraphs)
