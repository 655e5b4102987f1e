"""A proof as a chain of lines, each with its reason and its value on a draw."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal

import numpy as np

from problems.data.inputs import Array
from workbench.teaching.checks import Case, Check


@dataclass(frozen=True)
class Line(Generic[Case]):
    """`relation` ties it to the line above. With `in_mean` that holds only in expectation."""

    relation: Literal["", "=", r"\le", r"\ge"]
    latex: str
    reason: str
    value: Callable[[Case], float]
    in_mean: bool = False


@dataclass(frozen=True, eq=False)
class CheckedProof(Check):
    means: Array = field(repr=False)  # of each line, or empty if no draw met the hypothesis


@dataclass(frozen=True)
class Proof(Generic[Case]):
    """The statement, the reasons and the conclusion have LaTeX between dollar signs."""

    name: str
    statement: str
    lines: Sequence[Line[Case]]
    conclusion: str
    hypothesis: Callable[[Case], bool] = lambda case: True

    def check(self, cases: Iterable[Case]) -> CheckedProof:
        """Each line against the one above. A mean can stray by chance, so it is only measured."""
        cases = list(cases)
        met = list(filter(self.hypothesis, cases))
        values = np.array([[line.value(case) for case in met] for line in self.lines], dtype=float)
        smaller, larger = [], []
        for line, above, here in zip(self.lines[1:], values[:-1], values[1:], strict=True):
            if line.in_mean:
                continue
            if line.relation == "=":
                above, here = np.maximum(above, here), np.minimum(above, here)
            smaller.append(here if line.relation == r"\ge" else above)
            larger.append(above if line.relation == r"\ge" else here)
        return CheckedProof(
            self.name.lower(),
            "each line of its proof",
            r"\text{each line of its proof}",
            np.concatenate(smaller),
            np.concatenate(larger),
            set_apart=len(smaller) * (len(cases) - len(met)),
            means=values.mean(axis=1) if met else np.array([]),
        )
