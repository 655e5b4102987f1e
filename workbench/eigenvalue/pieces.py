"""Best-first branch and bound (Land and Doig 1960): advance or halve the lowest piece."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Self

import numpy as np

from problems.data.inputs import Array
from workbench.eigenvalue.backends.admm import Admm
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.declared import DeclaredSdp
from workbench.eigenvalue.certificates.certificate import Checker
from workbench.eigenvalue.cone import Dual, Piece
from workbench.eigenvalue.problem import MAX_ENTRIES, MAX_PIECES

PATIENCE = 16  # rounds on one piece before it can be said to have stalled
WORTHWHILE = 2e-3  # the least gain, as a share of the upper bound, that is worth as long again
ROUND_OVERHEAD = 3  # the shortest possible round, counted in checks
OVERSHOOT = 0.1  # of the upper bound, at first, so that easy pieces pass it and do not creep to it
CLOSE = 1.25  # times the upper bound: a piece with such a vector cannot reach that far past it
BRISK = 0.3  # a piece whose last round closed less of its gap than this is halved

PieceSolver = Admm | DeclaredSdp


@dataclass(eq=False)
class Node:
    """One piece's solver and its best dual, which may be that of a piece that holds it."""

    solver: PieceSolver
    dual: Dual | None = None
    bound: float = -np.inf
    history: list[float] = field(default_factory=list)  # the solver's own best, round by round
    exhausted: bool = False

    def __lt__(self, other: Self) -> bool:
        return self.bound < other.bound

    def slowing(self, upper: float) -> bool:
        if len(self.history) < 2:
            return self.exhausted
        before, now = self.history[-2:]
        return self.exhausted or now - before < BRISK * (upper - before)

    def stalled(self, upper: float) -> bool:
        return self.exhausted or (len(self.history) > PATIENCE and _stalled(self.history, upper))


def _stalled(history: Sequence[float], upper: float) -> bool:
    """Whether the later half of the work gained little, and did not even halve the gap."""
    now, halfway = history[-1], history[len(history) // 2]
    return now - halfway <= min(WORTHWHILE * upper, upper - now)


class BranchAndBound:
    """Raises the least of the pieces' checked bounds towards `upper`."""

    def __init__(
        self, checker: Checker, upper: float, check_seconds: float, guides: Mapping[Piece, Array]
    ) -> None:
        self.guides = guides
        self.checker, self.upper, self.check_seconds = checker, upper, check_seconds
        self.nodes: list[Node] = []
        self.most_pieces = min(MAX_PIECES, MAX_ENTRIES // checker.cone.columns**2)

    def run(
        self, first: PieceSolver, others: Sequence[Piece], target: float, clock: Clock
    ) -> tuple[dict[Piece, Dual], float]:
        """Duals that cover the pieces, and their least bound. Nothing, if time ran out first."""
        if not self._sweep(first, others, clock):
            return {}, -np.inf
        nodes = self.nodes
        heapq.heapify(nodes)
        overall = [nodes[0].bound]
        while nodes[0].bound < target and not self._before_last_check(clock).expired:
            lowest, halves = nodes[0], nodes[0].solver.piece.halves()
            if halves and len(nodes) < self.most_pieces and lowest.slowing(self.upper):
                heapq.heappop(nodes)
                for half in halves:
                    child = Node(lowest.solver.branch(half), lowest.dual, lowest.bound)
                    heapq.heappush(nodes, child)
                continue
            # Many pieces can each be gaining while the least of their bounds hardly moves.
            all_had_turns = len(overall) > 4 * (PATIENCE + len(others)) + 2 * len(nodes)
            if lowest.stalled(self.upper) or (all_had_turns and _stalled(overall, self.upper)):
                break
            self._advance(lowest, self._before_last_check(clock))
            heapq.heapreplace(nodes, lowest)
            overall.append(nodes[0].bound)
        return {each.solver.piece: each.dual for each in nodes if each.dual}, nodes[0].bound

    def _sweep(self, first: PieceSolver, others: Sequence[Piece], clock: Clock) -> bool:
        """One round on every piece, each starting from the one before."""
        for waiting in range(len(others) + 1, 0, -1):
            solver = self.nodes[-1].solver.branch(others[-waiting]) if self.nodes else first
            node = Node(solver)
            overheads = (waiting - 1) * ROUND_OVERHEAD * self.check_seconds
            spare = self._before_last_check(clock).earlier(overheads)
            self._advance(node, spare.share(1 / waiting))
            self.nodes.append(node)
            if node.dual is None or (waiting > 1 and self._before_last_check(clock).expired):
                return False
        return True

    def _advance(self, node: Node, clock: Clock) -> None:
        dual = node.solver.advance(self.upper - max(node.bound, 0), self._ceiling(node), clock)
        if dual is None:
            node.exhausted = True
            return
        start = perf_counter()
        bound = self.checker.dual_bound(node.solver.piece, dual)
        # A running mean that one slow check, on a busy machine, cannot throw far.
        seconds = min(perf_counter() - start, 4 * self.check_seconds)
        self.check_seconds += 0.1 * (seconds - self.check_seconds)
        node.history.append(max([bound, *node.history[-1:]]))
        if bound > node.bound:
            node.dual, node.bound = dual, bound

    def _ceiling(self, node: Node) -> float:
        """The most to aim for: past the upper bound, unless that is known to be out of reach."""
        D = self.guides.get(node.solver.piece)
        if D is not None and D @ self.checker.Sigma @ D < CLOSE * self.upper * (D @ D):
            return self.upper
        return self.upper * (1 + OVERSHOOT * BRISK ** len(node.history))

    def _before_last_check(self, clock: Clock) -> Clock:
        """The last step and its check cannot be cut short."""
        return clock.earlier(ROUND_OVERHEAD * self.check_seconds)
