"""A lecture's parts, with what they claimed, checked and measured."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array
from workbench.display import Displayed, Grid, wrapped
from workbench.teaching.checks import Check
from workbench.teaching.proof import Proof
from workbench.teaching.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FIGURE_SIZE = (10.0, 4.2)
QUESTION = (
    "Only k of d coefficients are not zero, and we know neither which nor how many. From n noisy "
    "observations, perhaps far fewer than d, can we estimate them almost as well as if we knew?"
)
NOTATION = (
    "D = estimate - truth, with u on the true support and v off it. Q = l2(X D)^2 / n is the "
    "prediction error, z = X'noise / n, and nu = max |z|."
)
_HEADER = ("for", "inequality", "held", "violated", "set apart", "largest left/right")


@dataclass(frozen=True, eq=False)
class Curve:
    """A quantity's mean over the draws at each value of `x`."""

    name: str
    against: str
    x: Array
    mean: Array
    standard_error: Array

    @classmethod
    def of(cls, name: str, against: str, x: Any, draws: Any) -> "Curve":
        """`draws` has one row per draw and one column per value."""
        draws = np.array(draws, dtype=float)
        spread = draws.std(axis=0, ddof=1) / np.sqrt(len(draws))
        return cls(name, against, np.array(x), draws.mean(axis=0), spread)

    def at(self, x: float) -> float:
        return float(self.mean[np.abs(self.x - x).argmin()])

    def draw(self, ax: "Axes", colour: str, look: str) -> None:
        spread = 2 * self.standard_error
        ax.errorbar(self.x, self.mean, spread, fmt=look, color=colour, ms=4, label=self.name)
        ax.set_xlabel(self.against)


@dataclass(frozen=True)
class Lesson:
    """The words that do not depend on the data. `argument` has LaTeX between dollar signs."""

    title: str
    claim: str
    argument: Sequence[str | Proof[Any]]  # a paragraph between double dollars is displayed
    caption: str


@dataclass(frozen=True, eq=False, repr=False)
class Part(Displayed):
    lesson: Lesson
    checks: Sequence[Check]
    findings: Sequence[str]
    draw: Callable[["Figure"], None] = field(repr=False)
    curves: Sequence[Curve] = ()

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draw the part on an empty figure, or on a new one from pyplot."""
        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(figsize=FIGURE_SIZE, layout="constrained")
        self.draw(figure)
        return figure

    def table(self, statement: Callable[[Check], str] = lambda check: check.text) -> Grid:
        rows = [
            (
                check.subject,
                statement(check),
                *(f"{count:,}" for count in (check.held, check.violated, check.set_apart)),
                "-" if check.tightest is None else f"{check.tightest:.2g}",
            )
            for check in self.checks
        ]
        return Grid(_HEADER, rows, words=(0, 1))

    def blocks(self) -> Iterator[str | Grid]:
        yield from (self.lesson.title, wrapped(self.lesson.claim))
        yield from (wrapped(*self.findings), self.table())


@dataclass(frozen=True, eq=False, repr=False)
class Lecture(Displayed):
    """`parts` maps each number, counted from one, to its part."""

    settings: Settings
    parts: Mapping[int, Part]

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def checks(self) -> list[Check]:
        return [check for part in self.parts.values() for check in part.checks]

    @property
    def holds(self) -> bool:
        return not any(check.violated for check in self.checks)

    def verdict(self) -> str:
        checks = self.checks
        held, violated = sum(c.held for c in checks), sum(c.violated for c in checks)
        outcome = f"{violated:,} found it VIOLATED" if violated else "none found it violated"
        sentences = [f"Of {held + violated:,} checks of an inequality on a draw, {outcome}."]
        if set_apart := sum(check.set_apart for check in checks):
            sentences.append(f"Set apart for not meeting a hypothesis: {set_apart:,}.")
        if untested := sum(not check.left.size for check in checks):
            sentences.append(f"Inequalities whose hypothesis no draw met: {untested}.")
        return " ".join(sentences)

    def table(self, statement: Callable[[Check], str] = lambda check: check.text) -> Grid:
        tables = {number: part.table(statement) for number, part in self.parts.items()}
        rows = [(str(number), *row) for number, table in tables.items() for row in table.rows]
        return Grid(("part", *_HEADER), rows, words=(0, 1, 2))

    def to_frame(self) -> "pd.DataFrame":
        """One row per inequality."""
        import pandas as pd

        return pd.DataFrame(
            {"part": k, **check.record()} for k, part in self.parts.items() for check in part.checks
        )

    def blocks(self) -> Iterator[str | Grid]:
        yield from ("Adapting to unknown sparsity", wrapped(QUESTION), str(self.settings))
        for number, part in self.parts.items():
            title, *words, _ = part.blocks()
            yield from (f"{number}. {title}", *words)
        yield from ("What was checked", wrapped(NOTATION), self.table())
        yield wrapped(self.verdict())
