"""The stages that gather evidence for a bracket. Every proposal is judged by the checker."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from time import perf_counter

import numpy as np

from problems.data.inputs import Array
from workbench.eigenvalue.backends.admm import Admm
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.declared import Declared, DeclaredSdp
from workbench.eigenvalue.backends.patterns import Patterns
from workbench.eigenvalue.backends.shift import search_shift
from workbench.eigenvalue.backends.witness import WitnessSearch
from workbench.eigenvalue.certificates.certificate import Checker
from workbench.eigenvalue.cone import Dual, Evidence, Piece, Relaxation, Shift
from workbench.eigenvalue.pieces import BranchAndBound, PieceSolver
from workbench.eigenvalue.problem import MAX_COLUMNS, RestrictedEigenvalue
from workbench.eigenvalue.result import EigenvalueResult

FEW = 16  # pieces, which there is surely time to visit
MANY = 64  # sign patterns, past which a tree that shares bounds among them does better
ROUND = 14  # the cost of ADMM's first round on a piece, counted in spectra of Sigma
ROUGH_ROUNDS = 4  # after these FISTA has done what it does well, and exact solves take over
SMALL = 100  # columns, up to which that holds for a conic solver too
SAME_DIRECTION = 0.99  # the cosine past which two vectors would polish to the same witness
WEAK = 0.3  # below this ratio the shift may beat a semidefinite relaxation that went badly


class Search:
    """The evidence so far, and the best bounds on kappa that it proves."""

    def __init__(self, problem: RestrictedEigenvalue, tol: float) -> None:
        self.problem, self.Sigma, self.cone, self.tol = problem, problem.gram, problem.cone, tol
        self.relaxations = problem.relaxations()
        self.checker = Checker(self.Sigma, self.cone)
        self.local = WitnessSearch(self.Sigma, self.cone)
        self.points: dict[Piece, Array] = {}
        self.duals: dict[Piece, Dual] = {}
        self.shift: Shift | None = None
        self.relaxation = Relaxation.SPECTRUM
        self.lower, self.upper, self.phi2 = self.checker.spectrum_bound, np.inf, 0.0
        self.witnesses: tuple[Array, ...] = ()
        self.fails, self.compatibility_upper = False, np.inf
        self._offer([])

    @property
    def decided(self) -> bool:
        return self.fails or self.lower > 0

    @property
    def settled(self) -> bool:
        return self.fails or self.lower >= (1 - self.tol) * self.upper

    @cached_property
    def spectrum_seconds(self) -> float:
        """How long Sigma's eigenvalues take, which is the unit of the semidefinite stages."""
        start = perf_counter()
        np.linalg.eigvalsh(self.problem.Sigma)
        return perf_counter() - start

    def result(self, backend: str) -> EigenvalueResult:
        proven = self.checker.certify(Evidence(self.witnesses, self.points, self.duals, self.shift))
        certificate = replace(proven, names=self.problem.given_names)
        return EigenvalueResult(self.problem, certificate, backend, self.relaxation)

    def solve_patterns(
        self, minimise: Callable[[Piece, Clock], Array | None], clock: Clock
    ) -> None:
        """One QP for each sign pattern. Together they give phi2, and so decide the question."""
        for piece in self.cone.cover(Relaxation.QP):
            if self.fails or clock.expired or (point := minimise(piece, clock)) is None:
                break
            self._accept(piece, point)
        self._conclude_patterns()

    def prune_patterns(self, clock: Clock, *, until_decided: bool = False) -> None:
        """The same natively. Rough points show that most patterns are not the least.

        Each round improves all those that still may be, and solves the likeliest exactly.
        """
        if Relaxation.QP not in self.relaxations or clock.expired:
            return
        rough = Patterns(self.Sigma, self.cone, self.local.step)
        for round_ in count():
            points = rough.advance(clock)
            self.points.update(zip(rough.pieces, map(np.copy, points), strict=True))
            bounds = self.checker.point_bounds(rough.pieces, points)
            likeliest = np.argsort(rough.values)[: 2 ** max(0, round_ - ROUGH_ROUNDS)]
            for row in likeliest:
                if bounds[row] <= self._ceiling(until_decided) and not (
                    self.fails or clock.expired
                ):
                    piece = rough.pieces[row]
                    self._accept(piece, self.local.quadratic.minimise(piece, clock))
                    bounds[row] = np.inf
            rough.keep(bounds <= self._ceiling(until_decided))
            if self.fails or clock.expired or not rough.pieces:
                break
        self._conclude_patterns()

    def _ceiling(self, until_decided: bool) -> float:
        """A pattern whose bound is above this needs no more work."""
        return 0.0 if until_decided else self.compatibility_upper

    def _accept(self, piece: Piece, point: Array) -> None:
        self.points[piece] = point
        self._offer([point])

    def _conclude_patterns(self) -> None:
        self.relaxation = Relaxation.QP
        self._offer(self.points.values())
        self.phi2 = self.checker.compatibility_bound(self.points)
        self.lower = max(self.lower, self.checker.qp_bound(self.phi2))

    def find_witnesses(self, clock: Clock) -> None:
        """Lower the upper bounds by local search, cheapest first."""
        local = self.local
        if not (self.settled or clock.expired) and self.checker.spectrum_bound > 0:
            self._offer([local.lowest_eigenvector()])
        if not (self.settled or clock.expired):
            starts = [*self.witnesses, *self.points.values(), *local.starts()]
            finalists = local.descend(np.array(starts), clock.share(0.5))
            self._offer(finalists)
            repeats = np.tril(np.abs(finalists @ finalists.T) > SAME_DIRECTION, -1).any(axis=1)
            for D in finalists[~repeats]:
                if not self.settled:
                    self._offer([local.polish(D, clock)])
        if self.phi2 < (1 - 1e-6) * self.compatibility_upper:
            for D in self.witnesses:
                if not (self.fails or clock.expired):
                    self._offer([local.most_compatible(D, clock)])

    def add_shift(self, clock: Clock) -> None:
        """The best that the QPs can do for kappa, unless an SDP has clearly done better."""
        beaten = self.duals and self.lower >= WEAK * self.upper
        if beaten or self.phi2 == 0 or not self._has_time(clock):
            return
        score = partial(self.checker.shift_bound, phi2=self.phi2)
        clock = clock.earlier(4 * self.spectrum_seconds)
        self.shift = search_shift(self.problem.Sigma, self.cone, self.phi2, score, clock)
        bound = score(self.shift)
        if bound > self.lower or not self.duals:
            self.relaxation, self.lower = Relaxation.SHIFT, max(self.lower, bound)

    def relax_natively(self, clock: Clock, *, until_decided: bool = False) -> None:
        """From the single SDP of each support, fixing signs where that raises the bound.

        Where Sigma is singular few signs can stay free, so all are fixed at once if there is time.
        """
        if self.settled or (until_decided and self.decided) or not self._has_time(clock):
            return
        patterns = self.cone.count(Relaxation.SIGN_PATTERNS)
        affordable = patterns <= MANY and patterns * ROUND * self.spectrum_seconds < clock.left
        allowed = self.cone.support and Relaxation.SIGN_PATTERNS in self.relaxations
        at_once = allowed and affordable and self.checker.spectrum_bound == 0
        solver = partial(Admm, self.problem.Sigma, self.cone, self.points, upper=self.upper)
        for relaxation, share in self._schedule(
            Relaxation.SIGN_PATTERNS if at_once else Relaxation.SINGLE
        ):
            if not (self.settled or (until_decided and self.decided)):
                target = (1e-3 if until_decided else 1 - self.tol) * self.upper
                self._relax(relaxation, solver, target, clock.share(share))

    def relax_as_declared(self, solver: Declared, clock: Clock) -> None:
        """A conic solver starts each piece cold, so a few small patterns are best taken at once."""
        few = self.cone.count(Relaxation.SIGN_PATTERNS) <= FEW and self.cone.columns <= SMALL
        wanted = Relaxation.SIGN_PATTERNS if few else Relaxation.SINGLE
        for relaxation, share in self._schedule(wanted):
            if not self.fails:
                target = (1 - self.tol) * self.upper
                self._relax(relaxation, partial(DeclaredSdp, solver), target, clock.share(share))

    def _schedule(self, wanted: Relaxation) -> list[tuple[Relaxation, float]]:
        """Which relaxations to start from, each with its share of the time that is then left."""
        if wanted not in self.relaxations:
            return [(Relaxation.ALL_SUPPORTS, 1.0)]
        if self.cone.support or self.cone.count(wanted) <= FEW:
            return [(wanted, 1.0)]
        return [(Relaxation.ALL_SUPPORTS, 0.1), (wanted, 1.0)]

    def _relax(
        self,
        relaxation: Relaxation,
        solver: Callable[[Piece], PieceSolver],
        target: float,
        clock: Clock,
    ) -> None:
        if not self._has_time(clock):
            return
        first, *others = self.cone.cover(relaxation)
        tree = BranchAndBound(self.checker, self.upper, 2 * self.spectrum_seconds, self.points)
        duals, bound = tree.run(solver(first), others, target, clock)
        if duals:
            self.relaxation = Relaxation.of(list(duals))
            self.duals |= duals
            self.lower = max(self.lower, bound)

    def _has_time(self, clock: Clock) -> bool:
        """Whether there is time for the few eigendecompositions that cannot be cut short."""
        is_small = self.cone.columns <= MAX_COLUMNS
        return is_small and not clock.expired and clock.left > 10 * self.spectrum_seconds

    def _offer(self, vectors: Iterable[Array]) -> None:
        """Keep the best witnesses of kappa and of phi2, and one that cancels if there is one."""
        candidates = (*self.witnesses, *vectors)
        D = self.checker.witnesses(candidates)
        quotients, compatibilities = self.checker.quotients(D)
        cancelling = np.flatnonzero(self.checker.refutes(D))[:1]
        best = dict.fromkeys([quotients.argmin(), compatibilities.argmin(), *cancelling])
        self.witnesses = tuple(D[list(best)])
        self.upper, self.compatibility_upper = quotients.min(), compatibilities.min()
        self.fails = self.lower == 0 and len(cancelling) > 0
