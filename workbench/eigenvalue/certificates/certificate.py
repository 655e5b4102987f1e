"""The bracket that some evidence proves for the restricted eigenvalue, from Sigma and NumPy alone.

docs/restricted-eigenvalue.md proves each bound. They are computed in floating point with an
allowance for rounding, not in interval arithmetic.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from problems.data.inputs import EPS, Array, as_array, as_frame, is_pandas, require_finite
from problems.data.labels import Names, with_rows_as_columns
from problems.errors import InputError
from workbench.eigenvalue.cone import Cone, Dual, Evidence, Piece, Relaxation, Shift
from workbench.eigenvalue.gram import Gram, WideGram

LARGEST_ENTRY = 1e135  # of any evidence: past this a sum of squares may overflow
FAINT = 10  # times what rounding hides, since other columns can cancel most of a column
LEEWAY = 0.01  # of the cone's budget: faint entries of columns of one length never hold so much


class Verdict(StrEnum):
    """Whether the restricted eigenvalue is positive."""

    HOLDS = "holds"
    FAILS = "fails"
    UNDECIDED = "undecided"


@dataclass(frozen=True, eq=False)
class Bracket:
    """lower <= the true value <= upper. `witness` is a unit vector of the cone that gives upper."""

    lower: float
    upper: float
    witness: Array = field(repr=False)

    @property
    def ratio(self) -> float:
        """lower / upper: 1 when the value is known exactly, and 0 without a positive bound."""
        return self.lower / self.upper if self.lower else 0.0


@dataclass(frozen=True, eq=False)
class EigenvalueCertificate:
    """The evidence, and what it proves. `bounds` has the lower bound from each argument."""

    cone: Cone
    evidence: Evidence = field(repr=False)
    eigenvalue: Bracket
    compatibility: Bracket
    verdict: Verdict
    bounds: Mapping[Relaxation, float]
    names: tuple[str, ...] | None = field(default=None, repr=False)  # of the columns

    @property
    def lower(self) -> float:
        return self.eigenvalue.lower

    @property
    def upper(self) -> float:
        return self.eigenvalue.upper

    def check(self, Sigma: Any) -> "EigenvalueCertificate":
        """What the same evidence proves for `Sigma`, with every bound computed afresh."""
        Sigma = with_rows_as_columns(as_frame(Sigma, "Sigma"), "Sigma")
        if is_pandas(Sigma) and Sigma.shape == (self.cone.columns,) * 2:
            labelled = Sigma.set_axis(Sigma.columns, axis=0)
            by_name = Names(self.names, self.cone.columns)
            Sigma = by_name.along(by_name.along(labelled, "Sigma", 1), "Sigma", 0)
        matrix = as_array(Sigma, "Sigma")
        if matrix.shape != (self.cone.columns,) * 2:
            raise InputError(
                f"This certificate is for a Sigma of {self.cone.columns} rows and columns, "
                f"but the shape given is {matrix.shape}."
            )
        require_finite(matrix, "Sigma")
        checked = Checker(_symmetric(matrix), self.cone).certify(self.evidence)
        return replace(checked, names=self.names)


class Checker:
    """Turns evidence into bounds. Each method is valid for any evidence whatever."""

    def __init__(self, Sigma: Gram, cone: Cone) -> None:
        self.Sigma, self.cone = Sigma, cone
        self.lengths = np.sqrt(np.abs(Sigma.diagonal()))
        # A relative error that covers a sum of d terms, and the rounding in X'X/n itself.
        self.rounding = 4 * (cone.columns + 64) * EPS
        self._checked: WeakKeyDictionary[Dual, dict[Piece, float]] = WeakKeyDictionary()

    def certify(self, evidence: Evidence) -> EigenvalueCertificate:
        cone = self.cone
        phi2 = self.compatibility_bound(evidence.points)
        bounds = {Relaxation.SPECTRUM: self.spectrum_bound}
        if evidence.points:
            bounds[Relaxation.QP] = self.qp_bound(phi2)
        if evidence.shift:
            bounds[Relaxation.SHIFT] = self.shift_bound(evidence.shift, phi2)
        if (whole := Piece()) in evidence.duals:
            bounds[Relaxation.ALL_SUPPORTS] = self.dual_bound(whole, evidence.duals[whole])
        if pieces := self._partition(evidence.duals):
            bounds[Relaxation.of(pieces)] = min(
                self.dual_bound(piece, evidence.duals[piece]) for piece in pieces
            )
        bounds = {relaxation: max(0.0, float(bound)) for relaxation, bound in bounds.items()}
        lower = max(bounds.values())

        witnesses = self.witnesses(evidence.witnesses)
        quotients, compatibilities = self.quotients(witnesses)
        best, most_compatible = quotients.argmin(), compatibilities.argmin()
        verdict = Verdict.HOLDS if lower > 0 else Verdict.UNDECIDED
        if lower == 0 and (cancelling := self.refutes(witnesses)).any():
            verdict, best = Verdict.FAILS, np.where(cancelling, quotients, np.inf).argmin()
        kappa = Bracket(lower, float(quotients[best]), witnesses[best])
        upper, witness = float(compatibilities[most_compatible]), witnesses[most_compatible]
        compatibility = Bracket(max(phi2, lower), upper, witness)
        return EigenvalueCertificate(cone, evidence, kappa, compatibility, verdict, bounds)

    def witnesses(self, vectors: tuple[Array, ...]) -> Array:
        """Unit vectors of the cone, one a row: the shortest column, and these, moved inside."""
        cone = self.cone
        shortest = np.zeros(cone.columns)
        shortest[min(cone.support or range(cone.columns), key=self.lengths.__getitem__)] = 1
        D = np.array([shortest, *(vector for vector in vectors if _usable(vector, shortest.shape))])
        inside = cone.inside(D)
        largest = np.abs(D * inside).max(axis=1)
        keep = largest > 1 / LARGEST_ENTRY
        D, inside = D[keep] / largest[keep, None], inside[keep]
        budget = (1 - self.rounding) * cone.alpha * np.abs(D * inside).sum(axis=1)
        used = np.abs(D * ~inside).sum(axis=1)
        shrink = np.divide(budget, used, out=np.ones(len(D)), where=used > budget)
        D = np.where(inside, D, D * shrink[:, None])
        return D / np.linalg.norm(D, axis=1, keepdims=True)

    def quotients(self, witnesses: Array) -> tuple[Array, Array]:
        """The upper bounds on kappa and on phi2 that each witness gives."""
        Q, error = self._quadratic_form(witnesses)
        on_support = np.abs(witnesses * self.cone.inside(witnesses)).sum(axis=1)
        upper = np.maximum(Q, 0) + error
        return upper, self.cone.size * upper / on_support**2

    def cancels(self, witnesses: Array) -> Array:
        """Whether XD is zero to rounding, measured against the columns that D combines."""
        Q, error = self._quadratic_form(witnesses)
        return error >= Q

    def refutes(self, witnesses: Array) -> Array:
        """Whether each cancels, and owes its place in the cone to columns that take part in that.

        Else a column of the support that is lost in the rounding would let in any two copies.
        """
        sizes, inside = np.abs(witnesses), self.cone.inside(witnesses)
        blur = FAINT * np.sqrt(self.rounding) * (sizes @ self.lengths)[:, None]
        is_faint = (sizes * self.lengths < blur) & (self.lengths > 0)
        seen, others = ((sizes * (side & ~is_faint)).sum(axis=1) for side in (inside, ~inside))
        is_held = (seen > 0) & ((1 - LEEWAY) * others <= self.cone.alpha * seen)
        return self.cancels(witnesses) & is_held

    @cached_property
    def spectrum_bound(self) -> float:
        """The smallest eigenvalue, through the inverse so that units do not cost accuracy."""
        if self._least_correlation_eigenvalue <= 0:
            return 0.0
        values, vectors = np.linalg.eigh(self._correlations)
        values -= self.rounding * len(values)
        if values[0] <= 0:
            return 0.0
        root = vectors / np.sqrt(values) / self.lengths[:, None]
        return float((1 - self.rounding) / np.linalg.eigvalsh(root @ root.T)[-1])

    def compatibility_bound(self, points: Mapping[Piece, Array]) -> float:
        """A lower bound on phi2 from one point for each sign pattern."""
        pieces = list(self.cone.cover(Relaxation.QP)) if points else []
        if not pieces or not all(piece in points for piece in pieces):
            return 0.0
        return float(self.point_bounds(pieces, [points[piece] for piece in pieces]).min())

    def point_bounds(self, pieces: Sequence[Piece], points: Iterable[Array]) -> Array:
        """For each sign pattern, a lower bound on its part of phi2 from its point."""
        alpha, zero = self.cone.alpha, np.zeros(self.cone.columns)
        D = np.array([each if _usable(each, zero.shape) else zero for each in points], np.float64)
        largest = np.abs(D).max(axis=1, keepdims=True)
        np.divide(D, largest, out=D, where=largest > 0)
        inside = np.arange(len(D))[:, None], np.array([piece.support for piece in pieces])
        # Cauchy-Schwarz needs a semidefinite matrix: add a ridge, and pay for it at the end.
        ridge = max(0.0, -self._least_correlation_eigenvalue) * self.scales**2
        g = D @ self.Sigma + ridge * D
        reach = np.abs(D) @ self.lengths
        error = self.rounding * np.outer(reach, self.lengths)
        on_support = (np.array([piece.signs for piece in pieces]) * g[inside] - error[inside]).min(
            1
        )
        off_support, costs = np.abs(g) + error, np.tile(ridge, (len(D), 1))
        off_support[inside] = costs[inside] = 0
        m = np.maximum(on_support - alpha * off_support.max(axis=1), 0)
        Q = np.vecdot(g, D) + self.rounding * reach**2
        cost = ridge[inside[1]].max(axis=1) + alpha**2 * costs.max(axis=1)
        return self.cone.size * np.maximum(np.divide(m, Q, out=0 * m, where=m > 0) * m - cost, 0)

    def qp_bound(self, phi2: float) -> float:
        """The lower bound on kappa that one on phi2 implies by itself."""
        return phi2 / (self.cone.size * (1 + self.cone.alpha**2))

    def dual_bound(self, piece: Piece, dual: Dual) -> float:
        """A lower bound on the quotient over one piece. It may be negative."""
        bounds = self._checked.setdefault(dual, {})
        if piece not in bounds:
            bounds[piece] = self._dual_bound(piece, dual)
        return bounds[piece]

    def _dual_bound(self, piece: Piece, dual: Dual) -> float:
        d = self.cone.columns
        usable = _usable(dual.G, (d, d)) and _usable(dual.H, (d, d))
        if not (usable and _usable(dual.weights, (d if piece.support else 1,))):
            return -np.inf
        # On the cone |D|' limits |D| <= 0.
        w = np.maximum(dual.weights, 0, dtype=np.float64)
        if piece.support:
            n = np.full(d, -1.0)
            n[list(piece.support)] = self.cone.alpha
            limits = -np.outer(n, w) - np.outer(w, n)
        else:
            limits = w * (1 - self.cone.spread * np.eye(d))
        # On the piece D'GD <= |D|' worst |D|. H may have only what that leaves of the limits.
        G = _symmetric(dual.G)
        worst = np.abs(G)
        np.fill_diagonal(worst, G.diagonal())
        fixed = np.ix_(*[piece.support[: len(piece.signs)]] * 2)
        worst[fixed] = G[fixed] * np.outer(piece.signs, piece.signs)
        H = np.minimum(_symmetric(dual.H), limits - worst)
        size = np.sqrt(d) * (np.linalg.norm(H) + np.linalg.norm(limits))
        return self._smallest_eigenvalue(G) + float(np.linalg.eigvalsh(H)[0] - self.rounding * size)

    def shift_bound(self, shift: Shift, phi2: float) -> float:
        """A lower bound on kappa from a lower bound on phi2."""
        cone = self.cone
        a = shift.weight if cone.support else 1.0
        if not (phi2 > 0 and EPS < a < 1 / EPS and _usable(shift.matrix, (cone.columns,) * 2)):
            return 0.0
        E = _symmetric(shift.matrix)
        w = np.ones(cone.columns)
        w[list(cone.support or ())] = a
        rho = float(np.abs(E / np.outer(w, w)).max())
        return self._smallest_eigenvalue(E) / (1 + rho * (a + cone.alpha) ** 2 * cone.size / phi2)

    def _smallest_eigenvalue(self, G: Array) -> float:
        """A lower bound on the smallest eigenvalue of Sigma + G."""
        size = self.lengths @ self.lengths + np.sqrt(len(G)) * np.linalg.norm(G)
        return float(np.linalg.eigvalsh(np.asarray(self.Sigma) + G)[0] - self.rounding * size)

    def _quadratic_form(self, D: Array) -> tuple[Array, Array]:
        """D' Sigma D for each row, and the most that rounding can have changed it."""
        return np.vecdot(D @ self.Sigma, D), self.rounding * (np.abs(D) @ self.lengths) ** 2

    @cached_property
    def scales(self) -> Array:
        """The columns' lengths, with the shortest standing in for those of length zero."""
        nonzero = self.lengths > 0
        return np.where(nonzero, self.lengths, min(self.lengths[nonzero], default=1.0))

    @cached_property
    def _correlations(self) -> Array:
        return np.asarray(self.Sigma) / np.outer(self.scales, self.scales)

    @cached_property
    def _least_correlation_eigenvalue(self) -> float:
        """A lower bound on it, which is not positive if Sigma may be singular."""
        if isinstance(self.Sigma, WideGram):
            return 0.0
        values = np.linalg.eigvalsh(self._correlations)
        return float(values[0] - self.rounding * max(len(values), np.abs(values).max()))

    def _partition(self, duals: Mapping[Piece, Dual]) -> list[Piece]:
        """Pieces with duals that between them cover the cone, or none if any part is missing."""
        found = []
        for root in self.cone.cover(Relaxation.SINGLE):
            waiting = [root]
            while waiting:
                if (piece := waiting.pop()) in duals:
                    found.append(piece)
                elif halves := piece.halves():
                    waiting += halves
                else:
                    return []
        return found


def _usable(array: Array, shape: tuple[int, ...]) -> bool:
    if np.shape(array) != shape or np.iscomplexobj(array):
        return False
    return float(np.abs(array).max()) < LARGEST_ENTRY


def _symmetric(matrix: Array) -> Array:
    return np.add(matrix, np.transpose(matrix), dtype=np.float64) / 2
