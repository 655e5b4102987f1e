"""Local search for vectors of the cone on which Sigma is small."""

import numpy as np
from scipy import linalg

from problems.data.inputs import Array
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.quadratic import QuadraticSolver
from workbench.eigenvalue.cone import Cone, Piece
from workbench.eigenvalue.gram import Gram

RANDOM_STARTS, PAIRS = 64, 16
ROUNDS = ((96, 50), (24, 100), (6, 150))  # how many vectors are kept, and for how many steps
POLISHING_STEPS = 30
PROGRESS = 1 - 1e-10  # a step counts if it shrinks the quotient by this factor


def project(vectors: Array, cone: Cone) -> Array:
    """The direction of the nearest point in the cone, for each row."""
    inside, sizes = cone.inside(vectors), np.abs(vectors)
    outside = np.where(inside, 0, sizes)
    budget = cone.alpha * (sizes - outside).sum(axis=1, keepdims=True)
    # Entries off S shrink by m and those on S grow by alpha m, until the cone's inequality holds.
    totals = np.cumsum(-np.sort(-outside, axis=1), axis=1)
    counts = np.arange(1, cone.columns + 1) + cone.alpha**2 * cone.size
    m = ((totals - budget) / counts).max(axis=1, keepdims=True, initial=0)
    nearest = np.copysign(np.where(inside, sizes + cone.alpha * m, (sizes - m).clip(0)), vectors)
    lost = ~(nearest * inside).any(axis=1)
    nearest[lost] = inside[lost]
    return nearest / np.linalg.norm(nearest, axis=1, keepdims=True)


class WitnessSearch:
    """Gradient steps from many starts at once, then exact steps from the best."""

    def __init__(self, Sigma: Gram, cone: Cone) -> None:
        self.Sigma, self.cone = Sigma, cone
        self.quadratic = QuadraticSolver(Sigma, cone.alpha)
        self.random = np.random.default_rng(0)
        top = np.ones(cone.columns) + self.random.random(cone.columns)
        for _ in range(20):
            top = top @ Sigma / np.linalg.norm(top)
            if not top.any():
                top[:] = 1
        self.step = 1 / (1.1 * np.linalg.norm(top))

    def lowest_eigenvector(self) -> Array:
        """Sigma's, projected. If it was in the cone already, it is the answer."""
        lowest = linalg.eigh(np.asarray(self.Sigma), subset_by_index=(0, 0))[1]
        return project(lowest.T, self.cone)[0]

    def starts(self) -> Array:
        """Random vectors, and the differences of the columns that are most alike."""
        d, lengths = self.cone.columns, self.quadratic.lengths
        anchors = np.array(self.cone.support or range(d))
        products = self.Sigma[anchors]
        cosines = np.abs(products) / lengths / lengths[anchors, None]
        cosines[np.arange(len(anchors)), anchors] = -1
        closest = np.argsort(-cosines.max(axis=1))[:PAIRS]
        i, j, rows = anchors[closest], cosines[closest].argmax(axis=1), np.arange(len(closest))
        pairs = np.zeros((len(rows), d))
        pairs[rows, j] = -np.sign(products[closest, j]) * lengths[i] / lengths[j]
        pairs[rows, i] = 1
        shape = (RANDOM_STARTS, d)
        return np.vstack([pairs, self.random.normal(size=shape) * self.random.random(shape) ** 4])

    def descend(self, starts: Array, clock: Clock) -> Array:
        """The best few ends of accelerated projected gradient (Nesterov 1983), in order."""
        D = project(starts, self.cone)
        for count, steps in ROUNDS:
            previous = D = self._ranked(D)[:count]
            for step in range(steps):
                ahead = D + step / (step + 3) * (D - previous)
                pushed = ahead @ self.Sigma
                quotients = np.vecdot(pushed, ahead) / np.vecdot(ahead, ahead)
                ahead -= self.step * (pushed - quotients[:, None] * ahead)
                previous, D = D, project(ahead, self.cone)
                if clock.expired or np.abs(D - previous).max() < 1e-6:
                    return self._ranked(D)[: ROUNDS[-1][0]]
        return self._ranked(D)

    def polish(self, D: Array, clock: Clock) -> Array:
        """Inverse iteration within the cone, which ill conditioning does not slow."""
        for _ in range(POLISHING_STEPS):
            if clock.expired:
                break
            stepped = project(self.quadratic.minimise(self._piece(D), clock, D)[None], self.cone)[0]
            exact = project(self._lowest_on_face(stepped)[None], self.cone)[0]
            best = self._ranked(np.array([stepped, exact]))[0]
            if not 0 < self._quotient(best) < PROGRESS * self._quotient(D):
                return self._ranked(np.array([D, best]))[0]
            D = best
        return D

    def most_compatible(self, D: Array, clock: Clock) -> Array:
        """A local minimum of Q / l1(u)^2 over sign patterns, starting with that of D."""
        lowest = np.inf
        while True:
            point = project(self.quadratic.minimise(self._piece(D), clock)[None], self.cone)[0]
            value = self._quotient(point) / np.abs(point[self.cone.inside(point)]).sum() ** 2
            if not value < PROGRESS * lowest:
                return D
            D, lowest = point, value
            if value <= 0 or clock.expired:
                return D

    def _piece(self, D: Array) -> Piece:
        """D's sign pattern. A zero takes the sign that leads downhill."""
        support = np.flatnonzero(self.cone.inside(D))
        leaning = np.where(np.abs(D) > 1e-7, D, -D @ self.Sigma)[support]
        return Piece(tuple(support.tolist()), tuple(np.where(leaning < 0, -1, 1).tolist()))

    def _lowest_on_face(self, D: Array) -> Array:
        """The lowest eigenvector among vectors with D's zeros, on the boundary if D is."""
        face = np.flatnonzero(D)
        normal = (np.sign(D) * np.where(self.cone.inside(D), -self.cone.alpha, 1))[face]
        on_boundary = len(face) > 1 and -normal @ D[face] < 1e-6 * np.abs(normal) @ np.abs(D[face])
        basis = linalg.null_space(normal[None]) if on_boundary else np.eye(len(face))
        fitted = self.quadratic.root[:, face] @ basis
        restricted = fitted.T @ fitted
        lowest = np.zeros(len(D))
        lowest[face] = basis @ linalg.eigh(restricted, subset_by_index=(0, 0))[1][:, 0]
        return lowest

    def _quotient(self, D: Array) -> Array:
        return np.vecdot(D @ self.Sigma, D)

    def _ranked(self, D: Array) -> Array:
        return D[np.argsort(self._quotient(D))]
