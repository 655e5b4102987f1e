"""Raises the least of the pieces' bounds, by always working on the piece that has it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Protocol, Self

import numpy as np

from problems.eigenvalue_cone import Dual, Piece
from workbench.backends.eigenvalue.clock import Clock
from workbench.certificates.eigenvalue import Checker

PATIENCE = 12  # rounds before a piece can be said to have stalled
WORTHWHILE = 2e-3  # the least gain, as a share of the upper bound, that is worth as long again


class PieceSolver(Protocol):
    piece: Piece

    def sibling(self, piece: Piece) -> Self: ...

    def advance(self, gap: float, clock: Clock) -> Dual | None: ...


@dataclass
class Attempt:
    """One piece's solver, its best dual, and the best checked bound after each round."""

    solver: PieceSolver
    dual: Dual | None = None
    bounds: list[float] = field(default_factory=lambda: [-np.inf])
    exhausted: bool = False
    check_seconds: float = 0.0

    def __lt__(self, other: Self) -> bool:
        return self.bounds[-1] < other.bounds[-1]

    def advance(self, checker: Checker, upper: float, clock: Clock) -> None:
        dual = self.solver.advance(upper - max(self.bounds[-1], 0), clock)
        if dual is None:
            self.exhausted = True
            return
        start = perf_counter()
        bound = checker.dual_bound(self.solver.piece, dual)
        self.check_seconds = perf_counter() - start
        if bound > self.bounds[-1]:
            self.dual = dual
        self.bounds.append(max(bound, self.bounds[-1]))

    def stalled(self, upper: float) -> bool:
        """Whether the later half of the work gained little, and did not even halve the gap."""
        now, halfway = self.bounds[-1], self.bounds[len(self.bounds) // 2]
        slow = now - halfway <= min(WORTHWHILE * upper, upper - now)
        return self.exhausted or (len(self.bounds) > PATIENCE and slow)


def raise_bounds(
    first: PieceSolver,
    others: Sequence[Piece],
    checker: Checker,
    upper: float,
    target: float,
    clock: Clock,
) -> tuple[dict[Piece, Dual], float]:
    """A dual for each piece, and the least of their bounds.

    They improve until all reach `target`, the lowest stalls, or time is up.
    Time is kept back for the final check. If some piece is never reached, the rest prove nothing.
    """
    attempts: list[Attempt] = []
    for waiting in range(len(others) + 1, 0, -1):
        attempt = Attempt(attempts[0].solver.sibling(others[-waiting]) if attempts else first)
        attempt.advance(checker, upper, clock.share(1 / waiting))
        attempts.append(attempt)
        clock = clock.earlier(attempt.check_seconds)
        if attempt.dual is None or (clock.expired and waiting > 1):
            return {}, -np.inf
    heapq.heapify(attempts)
    while not (attempts[0].bounds[-1] >= target or attempts[0].stalled(upper) or clock.expired):
        attempts[0].advance(checker, upper, clock)
        heapq.heapreplace(attempts, attempts[0])
    duals = {attempt.solver.piece: attempt.dual for attempt in attempts if attempt.dual}
    return duals, attempts[0].bounds[-1]
