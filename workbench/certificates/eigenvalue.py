"""The bracket that some evidence proves for the restricted eigenvalue, from Sigma and NumPy alone.

docs/restricted-eigenvalue.md proves each bound. They are computed in floating point with an
allowance for rounding, not in interval arithmetic.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from problems.eigenvalue_cone import Cone, Dual, Evidence, Piece, Relaxation, Shift
from problems.errors import InputError
from problems.inputs import Array, as_array, require_finite

EPS = float(np.finfo(np.float64).eps)
LARGEST_ENTRY = 1e140  # of any evidence: past this a sum of squares may overflow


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

    @property
    def lower(self) -> float:
        return self.eigenvalue.lower

    @property
    def upper(self) -> float:
        return self.eigenvalue.upper

    def check(self, Sigma: Any) -> "EigenvalueCertificate":
        """What the same evidence proves for `Sigma`, with every bound computed afresh."""
        matrix = as_array(Sigma, "Sigma")
        if matrix.shape != (self.cone.columns,) * 2:
            raise InputError(
                f"This certificate is for a Sigma of {self.cone.columns} rows and columns, "
                f"but the shape given is {matrix.shape}."
            )
        require_finite(matrix, "Sigma")
        return Checker((matrix + matrix.T) / 2, self.cone).certify(self.evidence)


class Checker:
    """Turns evidence into bounds. Each method is valid for any evidence whatever."""

    def __init__(self, Sigma: Array, cone: Cone) -> None:
        self.Sigma, self.cone = Sigma, cone
        self.lengths = np.sqrt(np.abs(Sigma.diagonal()))
        # A relative error that covers a sum of d terms, and the rounding in X'X/n itself.
        self.rounding = 4 * (cone.columns + 64) * EPS

    def certify(self, evidence: Evidence) -> EigenvalueCertificate:
        cone = self.cone
        phi2 = self.compatibility_bound(evidence.points)
        bounds = {Relaxation.SPECTRUM: self.spectrum_bound}
        if evidence.points:
            bounds[Relaxation.QP] = self.qp_bound(phi2)
        if evidence.shift:
            bounds[Relaxation.SHIFT] = self.shift_bound(evidence.shift, phi2)
        for relaxation in (Relaxation.ALL_SUPPORTS, Relaxation.SINGLE, Relaxation.SIGN_PATTERNS):
            if self._covers(evidence.duals, relaxation):
                bounds[relaxation] = min(
                    self.dual_bound(piece, evidence.duals[piece])
                    for piece in cone.cover(relaxation)
                )
        bounds = {relaxation: max(0.0, bound) for relaxation, bound in bounds.items()}
        lower = max(bounds.values())

        witnesses = self.witnesses(evidence.witnesses)
        quotients, compatibilities = self.quotients(witnesses)
        best, most_compatible = quotients.argmin(), compatibilities.argmin()
        verdict = Verdict.HOLDS if lower > 0 else Verdict.UNDECIDED
        if lower == 0 and (cancelling := self.cancels(witnesses)).any():
            verdict, best = Verdict.FAILS, np.where(cancelling, quotients, np.inf).argmin()
        return EigenvalueCertificate(
            cone,
            evidence,
            Bracket(lower, float(quotients[best]), witnesses[best]),
            Bracket(
                max(phi2, lower),
                float(compatibilities[most_compatible]),
                witnesses[most_compatible],
            ),
            verdict,
            bounds,
        )

    def witnesses(self, vectors: tuple[Array, ...]) -> Array:
        """Unit vectors of the cone, one a row: the shortest column, and these, pulled inside."""
        cone = self.cone
        shortest = np.zeros(cone.columns)
        shortest[min(cone.support or range(cone.columns), key=self.lengths.__getitem__)] = 1
        D = np.array([shortest, *(vector for vector in vectors if self._usable(vector, 1))])
        inside = cone.inside(D)
        largest = np.abs(D * inside).max(axis=1)
        keep = largest > 1 / LARGEST_ENTRY
        D, inside = D[keep] / largest[keep, None], inside[keep]
        room = (1 - self.rounding) * cone.alpha * np.abs(D * inside).sum(axis=1)
        used = np.abs(D * ~inside).sum(axis=1)
        shrink = np.divide(room, used, out=np.ones(len(D)), where=used > room)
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
        if not self._covers(points, Relaxation.QP):
            return 0.0
        pieces = self.cone.cover(Relaxation.QP)
        return min(self._point_bound(piece, points[piece]) for piece in pieces)

    def qp_bound(self, phi2: float) -> float:
        """The lower bound on kappa that one on phi2 implies by itself."""
        return phi2 / (self.cone.size * (1 + self.cone.alpha**2))

    def dual_bound(self, piece: Piece, dual: Dual) -> float:
        """A lower bound on the quotient over one piece. It may be negative."""
        if not (self._usable(dual.matrix, 2) and self._usable(dual.weights, 1)):
            return -np.inf
        G = np.array(dual.matrix, dtype=np.float64)
        G = (G + G.T) / 2
        if not piece.support:
            G -= np.abs(G).max() * self.cone.spread * np.eye(len(G))
            return self._smallest_eigenvalue(G)
        alpha, support = self.cone.alpha, list(piece.support)
        n = np.full(len(G), -1.0)
        n[support] = alpha
        w = np.maximum(dual.weights, 0, dtype=np.float64)
        w[support] = np.maximum(w[support], alpha * w[n < 0].max(initial=0))
        # |D|' limits |D| = -2 (n'|D|) (w'|D|) <= 0 on the cone, and G is cut down to stay below it.
        limits = -np.outer(n, w) - np.outer(w, n)
        block = np.ix_(support, support)
        if piece.signs:
            flips = np.outer(piece.signs, piece.signs)
            corner = flips * np.minimum(flips * G[block], limits[block])
        else:
            corner = np.diag(limits[block].sum(axis=1))
        G = np.clip(G, -limits, limits)
        G[block] = corner
        return self._smallest_eigenvalue(G)

    def shift_bound(self, shift: Shift, phi2: float) -> float:
        """A lower bound on kappa from a lower bound on phi2."""
        cone = self.cone
        a = shift.weight if cone.support else 1.0
        if not (phi2 > 0 and EPS < a < 1 / EPS and self._usable(shift.matrix, 2)):
            return 0.0
        E = np.array(shift.matrix, dtype=np.float64)
        E = (E + E.T) / 2
        w = np.ones(cone.columns)
        w[list(cone.support or ())] = a
        rho = float(np.abs(E / np.outer(w, w)).max())
        return self._smallest_eigenvalue(E) / (1 + rho * (a + cone.alpha) ** 2 * cone.size / phi2)

    def _point_bound(self, piece: Piece, point: Array) -> float:
        if not (self._usable(point, 1) and np.any(point)):
            return 0.0
        D, alpha = np.asarray(point, dtype=np.float64) / np.abs(point).max(), self.cone.alpha
        inside = np.zeros(len(D), dtype=bool)
        inside[list(piece.support)] = True
        # Cauchy-Schwarz needs a semidefinite matrix: add a ridge, and pay for it at the end.
        ridge = max(0.0, -self._least_correlation_eigenvalue) * self._scales**2
        g = self.Sigma @ D + ridge * D
        error = self.rounding * self.lengths * (self.lengths @ np.abs(D))
        on_support = (piece.signs * g[inside] - error[inside]).min()
        m = on_support - alpha * (np.abs(g) + error)[~inside].max(initial=0)
        if m <= 0:
            return 0.0
        cost = ridge[inside].max() + alpha**2 * ridge[~inside].max(initial=0)
        return max(0.0, float(self.cone.size * (m / (g @ D + error @ np.abs(D)) * m - cost)))

    def _smallest_eigenvalue(self, G: Array) -> float:
        """A lower bound on the smallest eigenvalue of Sigma + G."""
        if not self._usable(G, 2):
            return -np.inf
        size = self.lengths @ self.lengths + np.sqrt(len(G)) * np.linalg.norm(G)
        return float(np.linalg.eigvalsh(self.Sigma + G)[0] - self.rounding * size)

    def _quadratic_form(self, D: Array) -> tuple[Array, Array]:
        """D' Sigma D for each row, and the most that rounding can have changed it."""
        return np.vecdot(D @ self.Sigma, D), self.rounding * (np.abs(D) @ self.lengths) ** 2

    @cached_property
    def _scales(self) -> Array:
        """The columns' lengths, with the shortest standing in for those of length zero."""
        nonzero = self.lengths > 0
        return np.where(nonzero, self.lengths, min(self.lengths[nonzero], default=1.0))

    @cached_property
    def _correlations(self) -> Array:
        return self.Sigma / np.outer(self._scales, self._scales)

    @cached_property
    def _least_correlation_eigenvalue(self) -> float:
        """A lower bound on it, which is negative whenever Sigma may be singular."""
        values = np.linalg.eigvalsh(self._correlations)
        return float(values[0] - self.rounding * max(len(values), np.abs(values).max()))

    def _covers(self, offered: Mapping[Piece, object], relaxation: Relaxation) -> bool:
        return all(piece in offered for piece in self.cone.cover(relaxation))

    def _usable(self, array: Array, dimensions: int) -> bool:
        if np.shape(array) != (self.cone.columns,) * dimensions or np.iscomplexobj(array):
            return False
        return float(np.abs(array).max()) < LARGEST_ENTRY
