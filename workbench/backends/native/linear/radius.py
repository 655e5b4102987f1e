"""A loss with kinks within a radius, from its penalised solutions.

They jump at one lambda from a norm above the radius to one below it, and the answer is a mixture
of the two sides. Solving where two solutions tie finds that lambda (Eisner and Severance 1976).
"""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinked import KinkedLoss
from workbench.backends.native.linear.program import PrimalDual
from workbench.backends.native.linear.simplex import ROUNDING

MOST_SOLVES = 200  # a guard: each tie about halves the vertices that are left


@dataclass
class Vertex:
    lam: float
    answer: PrimalDual
    norm: float
    eta: Array


class WithinRadius(KinkedLoss):
    def __init__(self, form: Form, deadline: Deadline) -> None:
        super().__init__(form, deadline)
        weights = self.weights[self.weights > 0] / self.unit
        self._top = 1 / weights.min(initial=np.inf)
        self._floor = ROUNDING / weights.max(initial=1.0)
        self._known: list[Vertex] = []

    def answer(self, value: float) -> PrimalDual:
        inside = min((v for v in self._known if v.norm <= value), key=_lam, default=None)
        outside = max((v for v in self._known if v.norm > value), key=_lam, default=None)
        for _ in range(MOST_SOLVES):
            if inside and outside:
                rise = max(self.form.loss.rise(outside.eta, inside.eta), 0.0)
                lam = rise / (outside.norm - inside.norm)
            elif inside:
                lam = inside.lam / 2 if inside.lam > self._floor else 0.0
            else:
                lam = max(16 * outside.lam, self._top) if outside else self._top
            found = self._vertex(lam)
            if inside and outside and not inside.norm < found.norm < outside.norm:
                share = (value - inside.norm) / (outside.norm - inside.norm)
                theta = inside.answer.theta + share * (outside.answer.theta - inside.answer.theta)
                self._known = [inside, *(v for v in self._known if v.norm > value)]
                return found.answer._replace(theta=theta)
            self._known.append(found)
            is_on_ball = abs(found.norm - value) <= ROUNDING * value
            if is_on_ball or (not lam and found.norm <= value) or self.deadline.passed:
                break
            inside, outside = (found, outside) if found.norm <= value else (inside, found)
        return found.answer

    def _vertex(self, lam: float) -> Vertex:
        answer = super().answer(lam)
        form, theta = self.form, answer.theta
        x = theta if form.coupling is None else np.r_[theta, form.coupling @ theta]
        return Vertex(lam, answer, float(form.penalty.norm(x)), form.best_predictor(theta)[0])


def _lam(vertex: Vertex) -> float:
    return vertex.lam
