"""The cone of the restricted eigenvalue, its pieces, and what a backend may offer as evidence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import combinations, product

import numpy as np

from problems.data.inputs import Array


class Relaxation(StrEnum):
    """The arguments that bound the restricted eigenvalue from below."""

    SPECTRUM = "smallest eigenvalue"
    QP = "sign-pattern QP"
    SHIFT = "sign-pattern QP with the shift"
    ALL_SUPPORTS = "single SDP for all supports"
    SINGLE = "single SDP"
    SIGN_PATTERNS = "sign-pattern SDP"

    @classmethod
    def of(cls, pieces: Sequence["Piece"]) -> "Relaxation":
        """The name of the semidefinite relaxation over these pieces."""
        if not pieces[0].support:
            return cls.ALL_SUPPORTS
        undivided = all(len(piece.signs) == 1 < len(piece.support) for piece in pieces)
        return cls.SINGLE if undivided else cls.SIGN_PATTERNS


@dataclass(frozen=True)
class Piece:
    """The vectors of the cone whose first entries on this support have these signs.

    The first sign is +1, which loses nothing because D and -D have the same quotient.
    With no support, the piece is the whole cone.
    """

    support: tuple[int, ...] = ()
    signs: tuple[int, ...] = ()

    def halves(self) -> list["Piece"]:
        """The two pieces that fix one more sign, or none if every sign is fixed."""
        if len(self.signs) == len(self.support):
            return []
        return [Piece(self.support, (*self.signs, sign)) for sign in (1, -1)]

    def arrange(self, matrix: Array) -> Array:
        """`matrix` with the support's rows and columns first, flipped to make the signs +1."""
        order, flips = self.layout(len(matrix))
        return matrix[order][:, order] * np.outer(flips, flips)

    def layout(self, columns: int) -> tuple[Array, Array]:
        """The columns with the support first, and the sign of each."""
        outside = np.ones(columns, dtype=bool)
        outside[list(self.support)] = False
        flips = np.ones(columns, dtype=np.int8)
        flips[: len(self.signs)] = self.signs
        return np.array([*self.support, *np.flatnonzero(outside).tolist()]), flips


@dataclass(frozen=True)
class Cone:
    """The vectors D with l1(D off S) <= alpha l1(D on S).

    S is `support`, or where that is None, any `size` of the columns.
    """

    columns: int
    size: int
    alpha: float
    support: tuple[int, ...] | None

    @property
    def normal(self) -> Array:
        """n such that the cone is n'|D| >= 0, once the support's entries come first."""
        return np.where(np.arange(self.columns) < self.size, self.alpha, -1.0)

    @property
    def spread(self) -> float:
        """The largest l1(D)^2 / l2(D)^2 in the cone."""
        k, rest = self.size, self.columns - self.size
        if rest == 0:
            return k
        share = min(self.alpha, rest / k)
        return (1 + share) ** 2 / (1 / k + share**2 / rest)

    @property
    def patterns(self) -> int:
        """How many sign patterns one support has, counting D and -D as one."""
        return 2 ** (self.size - 1)

    def count(self, relaxation: Relaxation) -> int:
        """How many pieces `cover` yields."""
        if relaxation is Relaxation.ALL_SUPPORTS:
            return 1
        supports = 1 if self.support else math.comb(self.columns, self.size)
        return supports if relaxation is Relaxation.SINGLE else supports * self.patterns

    def cover(self, relaxation: Relaxation) -> Iterator[Piece]:
        """Pieces that between them hold D or -D, for every D in the cone."""
        if relaxation is Relaxation.ALL_SUPPORTS:
            yield Piece()
            return
        supports = [self.support] if self.support else combinations(range(self.columns), self.size)
        for support in supports:
            if relaxation is Relaxation.SINGLE:
                yield Piece(support, (1,))
            else:
                for signs in product((1, -1), repeat=self.size - 1):
                    yield Piece(support, (1, *signs))

    def inside(self, vectors: Array) -> Array:
        """A mask of S for each row. Where S is free, the largest entries are the best choice."""
        mask = np.zeros(vectors.shape, dtype=bool)
        if self.support:
            mask[..., list(self.support)] = True
        else:
            largest = np.argpartition(np.abs(vectors), -self.size)[..., -self.size :]
            np.put_along_axis(mask, largest, True, axis=-1)
        return mask


@dataclass(frozen=True, eq=False)
class Dual:
    """A point near the dual solution of one piece's SDP.

    `G` acts on D and is added to Sigma, `H` acts on |D|, and `weights` has one entry for each cut.
    """

    G: Array
    H: Array
    weights: Array

    @classmethod
    def from_arranged(cls, piece: Piece, G: Array, H: Array, weights: Array) -> "Dual":
        """From the order and signs of `piece.arrange` back to those of Sigma."""
        order, flips = piece.layout(len(G))
        back = np.argsort(order)
        G = (G * np.outer(flips, flips))[back][:, back]
        return cls(G, H[back][:, back], weights[back] if piece.support else weights)


@dataclass(frozen=True, eq=False)
class Shift:
    """A matrix to add to Sigma, whose rows on the support may be `weight` times larger."""

    matrix: Array
    weight: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a bracket rests on. None of it is trusted: wrong evidence proves a wider bracket.

    Vectors and matrices are in the order, signs and units of Sigma.
    """

    witnesses: tuple[Array, ...] = ()
    """Vectors of the cone, for the upper bounds."""
    points: Mapping[Piece, Array] = field(default_factory=dict)
    """For each sign pattern, a point near the minimiser of its QP."""
    duals: Mapping[Piece, Dual] = field(default_factory=dict)
    shift: Shift | None = None
