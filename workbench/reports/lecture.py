"""The page for a lecture."""

from workbench.reports.blocks import (
    Blocks,
    formula,
    heading,
    maths,
    new_figure,
    picture,
    prose,
    verdict,
)
from workbench.teaching.checks import ALLOWANCE
from workbench.teaching.result import FIGURE_SIZE, Lecture


def page(lecture: Lecture) -> Blocks:
    yield verdict(lecture.verdict(), lecture.holds)
    yield f"The experiments use {lecture.settings}. Each true coefficient is +1, -1 or 0."
    yield prose(
        r"The truth is $\theta^*$, with a support $S$ of $k$ entries, and the error is "
        r"$\Delta = \hat\theta - \theta^*$. The prediction error is $Q = \|X\Delta\|_2^2/n$. The "
        r"noise has standard deviation $\sigma$. Its correlations with the columns are "
        r"$z = X^\top\text{noise}/n$, and the largest in size is $\nu = \|z\|_\infty$."
    )
    yield (
        "Every estimate is certified optimal, and every inequality is checked on every draw, "
        f"allowing {ALLOWANCE:g} of its right side for rounding. A draw that does not meet an "
        "inequality's hypothesis is set apart: it is neither support nor a violation."
    )
    for number, part in lecture.parts.items():
        lesson, (width, height) = part.lesson, FIGURE_SIZE
        yield heading(f"{number}. {lesson.title}")
        yield verdict(lesson.claim, not any(check.violated for check in part.checks))
        for paragraph in lesson.argument:
            yield formula(paragraph.strip("$")) if paragraph.startswith("$$") else prose(paragraph)
        yield picture(part.plot(new_figure(height, width)), lesson.caption)
        yield " ".join(part.findings)
        yield part.table(lambda check: maths(check.latex))
