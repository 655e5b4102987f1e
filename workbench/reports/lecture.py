"""The page for a lecture."""

from typing import Any

from markupsafe import Markup

from workbench.display import Grid
from workbench.reports.blocks import (
    Blocks,
    bullets,
    formula,
    heading,
    lead,
    maths,
    new_figure,
    picture,
    prose,
    verdict,
    with_maths,
)
from workbench.teaching.checks import ALLOWANCE
from workbench.teaching.proof import CheckedProof, Proof
from workbench.teaching.result import FIGURE_SIZE, QUESTION, Lecture, Part

_INTRODUCTION = (
    r"We observe $y = X\theta^* + \varepsilon$. The truth $\theta^*$ is zero off a support $S$ of "
    r"$k$ entries, and the noise $\varepsilon$ has standard deviation $\sigma$. With the loss "
    r"$L(\theta) = \|y - X\theta\|_2^2/(2n)$, the lasso has a penalised and a constrained form:",
    r"$$\min_\theta\ L(\theta) + \lambda\|\theta\|_1 \qquad\text{and}\qquad "
    r"\min_\theta\ L(\theta) \quad\text{with}\quad \|\theta\|_1 \le R$$",
    r"We shall see that not knowing $S$ costs only a factor of order $\log(d)$, what that asks of "
    r"the design $X$, and why finding $S$ itself asks for more.",
    r"Throughout, the error is $\Delta = \hat\theta - \theta^*$, and $\Delta_S$ and $\Delta_{S^c}$ "
    r"are its parts on and off the support. With $\Sigma = X^\top X/n$, the prediction error is "
    r"$Q = \Delta^\top\Sigma\Delta$. The noise's correlations with the columns are "
    r"$z = X^\top\varepsilon/n$, and the largest in size is $\nu = \|z\|_\infty$.",
)


def page(lecture: Lecture) -> Blocks:
    yield lead(QUESTION)
    yield from map(_paragraph, _INTRODUCTION)
    yield f"The experiments use {lecture.settings}. Each true coefficient is +1, -1 or 0."
    for number, part in lecture.parts.items():
        yield heading(f"{number}. {part.lesson.title}")
        yield from _part(part)
    yield heading("What was checked")
    yield verdict(lecture.verdict(), lecture.holds)
    yield (
        "Every estimate is a closed form or is certified optimal. Every inequality is checked on "
        f"every draw, allowing one part in {1 / ALLOWANCE:,.0f} for rounding. A draw that does not "
        "meet an inequality's hypothesis is set apart: it is neither support nor a violation. A "
        "line that holds only in expectation is measured and not counted, since a mean over a few "
        "draws can stray by chance."
    )
    yield lecture.table(lambda check: maths(check.latex))


def _part(part: Part) -> Blocks:
    lesson, (width, height) = part.lesson, FIGURE_SIZE
    yield verdict(lesson.claim, True)
    if any(check.violated for check in part.checks):
        yield verdict("A check of this part failed. The table at the end says which.", False)
    checked = {check.subject: check for check in part.checks if isinstance(check, CheckedProof)}
    for piece in lesson.argument:
        if isinstance(piece, Proof):
            yield from _proof(piece, checked[piece.name.lower()])
        else:
            yield _paragraph(piece)
    yield picture(part.plot(new_figure(height, width)), lesson.caption)
    yield bullets(part.findings, are_notes=False)


def _paragraph(text: str) -> Markup:
    return formula(text.strip("$")) if text.startswith("$$") else prose(text)


def _proof(proof: Proof[Any], checked: CheckedProof) -> Blocks:
    yield Markup("<p><strong>{}.</strong> {}</p>").format(proof.name, with_maths(proof.statement))
    means = [f"{mean:.3g}" for mean in checked.means] or ["-"] * len(proof.lines)
    rows = [
        (str(number), maths(f"{line.relation} {line.latex}"), with_maths(line.reason), mean)
        for number, (line, mean) in enumerate(zip(proof.lines, means, strict=True), 1)
    ]
    table = Grid(("", "proof", "reason", "mean"), rows, words=(0, 1, 2))
    yield Markup('<div class="scroll proof">{}</div>').format(Markup(table))
    yield prose(proof.conclusion)
