"""The declared relaxations on CVXPY's solvers, with their answers turned into evidence."""

from typing import TYPE_CHECKING, Self

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError, Unsupported
from problems.restricted_eigenvalue import quadratic_program, semidefinite_program
from workbench.backends import conic
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.cone import Cone, Dual, Piece
from workbench.eigenvalue.gram import Gram

if TYPE_CHECKING:
    import cvxpy as cp

# An interior-point method factors a dense matrix with some d^4 entries; SCS only a sparse one.
MAX_COLUMNS_SCS, MAX_COLUMNS_INTERIOR_POINT, MAX_COLUMNS_QP = 400, 60, 1000
ACCURATE = 1e-9  # a tenth of the width that a bracket aims for by default


class Declared:
    """One of CVXPY's solvers, fed with Sigma in units near 1."""

    def __init__(self, Sigma: Gram, cone: Cone, backend: str) -> None:
        self.backend, self.cone = conic.solver_name(backend), cone
        self.semidefinite = conic.has_cone(self.backend, "PSD", "SvecPSD")
        limit = MAX_COLUMNS_INTERIOR_POINT if self.semidefinite else MAX_COLUMNS_QP
        limit = MAX_COLUMNS_SCS if self.backend == "scs" else limit
        if cone.columns > limit:
            raise Unsupported(
                f"On {self.backend} the restricted eigenvalue is limited to {limit:,} columns, "
                f"and this problem has {cone.columns:,}. Use the native backend."
            )
        self.unit = float(np.median(Sigma.diagonal()) or Sigma.diagonal().max() or 1)
        self.Sigma = np.asarray(Sigma) / self.unit
        self.answered = False
        self.failure: BackendError | None = None

    def point(self, piece: Piece, clock: Clock) -> Array | None:
        """The solver's minimiser of one sign pattern's QP."""
        diagonal = self.Sigma.diagonal()
        # An objective near 1 gives the most digits, but then large entries can defeat a solver.
        for unit in (diagonal[list(piece.support)].min(), diagonal.max()):
            arranged = piece.arrange(self.Sigma) / (unit or 1.0)
            program = quadratic_program(arranged, self.cone.size, self.cone.alpha)
            if self._run(program, ACCURATE, clock):
                order, flips = piece.layout(self.cone.columns)
                return (program.variables()[0].value * flips)[np.argsort(order)]
        return None

    def dual(self, piece: Piece, tol: float, clock: Clock) -> Dual | None:
        """The solver's multipliers for one piece's SDP."""
        arranged, cone = piece.arrange(self.Sigma), self.cone
        program = semidefinite_program([(arranged, len(piece.signs))], cone.normal, cone.spread)
        if not self._run(program, tol, clock):
            return None
        trace, on_Z, on_W, cuts = (row.dual_value for row in program.constraints[:4])
        G = on_Z - arranged - trace * np.eye(cone.columns)
        weights = cuts / 2 if piece.support else np.atleast_1d(cuts)
        return Dual.from_arranged(piece, self.unit * G, self.unit * on_W, self.unit * weights)

    def _run(self, program: "cp.Problem", tol: float, clock: Clock) -> bool:
        if (seconds := clock.left) <= 0:
            return False
        try:
            conic.run(program, self.backend, tol=tol, time_limit=seconds)
        except BackendError as error:
            if not clock.expired:
                self.failure = error
            return False
        self.answered = True
        return True


class DeclaredSdp:
    """One piece's SDP, solved more accurately each time that it is the weakest."""

    def __init__(self, solver: Declared, piece: Piece) -> None:
        self.solver, self.piece = solver, piece
        self.tolerances = iter((1e-3, 1e-4, 1e-6) if solver.backend == "scs" else (ACCURATE,))

    def branch(self, piece: Piece) -> Self:
        return type(self)(self.solver, piece)

    def advance(self, gap: float, ceiling: float, clock: Clock) -> Dual | None:
        """None once there is nothing more to try."""
        tol = next(self.tolerances, None)
        return None if tol is None else self.solver.dual(self.piece, tol, clock)
