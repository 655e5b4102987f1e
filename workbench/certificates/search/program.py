"""A linear program for the parts of a dual point that an answer leaves open.

They are the coupling's multipliers, the loss's slope on each row that lies at a kink, and the dual
point of a limit on the residual. Each entry of q splits into a subgradient of the norm, pushes on
the bounds, and a defect. The cost is the gap.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from problems.data.constraints import LINEAR_PROGRAM, row_sizes
from problems.data.inputs import Array
from problems.form import Role
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.limits import Limit
from workbench.certificates.search.limits import nearest_entries

PRICE_OF_DEFECT = 10.0  # per unit of the largest coefficient
DEAREST = 1e6  # times the solver's tolerance of 1e-10, it leaves four digits
LEAST_JOINING = 100  # in a round. A rough dual point calls for far more than the best one needs.
MOST_ROUNDS = 60
# Shares of the objective at which a broken line meets a quadratic cost. It stays within 4 times it.
BREAKS = 10.0 ** np.arange(-14, 1, 2)


def cheapest_duals(start: Dual, rows: Array) -> Iterator[tuple[Array | None, Array | None]]:
    """Ever better z and multipliers, from a `start` with zero multipliers. z moves only on `rows`.

    Coordinates join the program as they turn out to matter, and so do the planes that stand in for
    a curved norm (Kelley 1960).
    """
    point, penalty = start.points, start.points.penalty
    x, lam = point.x[0], start.least_lam()[0]
    included = (
        penalty.is_active(x) | (penalty.weights == 0) | (penalty.dual_norms(start.q[0]) > lam)
    )
    included[point.form.size if len(rows) or point.limit else 0 :] = True
    included[0] = True
    planes = [] if penalty.is_polyhedral else [x]
    for _ in range(MOST_ROUNDS):
        program = DualProgram(start, rows, penalty.is_active(included).nonzero()[0], planes)
        if not program.solve():
            return
        q = Dual.at(point, program.z, program.multipliers).q[0]
        strength = penalty.dual_norms(q) * ~included
        if (missing := strength > program.lam).any():
            most = min(max(LEAST_JOINING, included.sum() // 2), len(strength))
            included |= missing & (strength >= np.sort(strength)[-most])
            continue
        yield program.z, program.multipliers
        beyond = program.subgradient - penalty.project(program.subgradient, lam)
        overshoot = penalty.dual_norms(beyond).max() / (lam or 1.0)
        if not planes or overshoot * point.objective[0] <= max(program.gap, 0.0):
            return
        planes.append(beyond / np.where(penalty.weights > 0, penalty.weights**2, np.inf))


class DualProgram:
    """On some `coordinates` of x. Its tolerances are absolute, so all is brought to unit size."""

    @np.errstate(all="ignore")  # sizes near underflow leave no program to solve
    def __init__(self, start: Dual, rows: Array, coordinates: Array, planes: list[Array]) -> None:
        point, form = start.points, start.points.form
        self.start, self.rows, self.coordinates = start, rows, coordinates
        self.lam = float(start.least_lam()[0])
        self.unknowns: dict[str, tuple[Any, ...]] = {}  # effects, cost, lower and upper
        x, q, penalty, lam = point.x[0], start.q[0], form.penalty, self.lam
        # A block of a curved norm that is in the model has a gradient, not a range.
        self.gradient = lam * penalty.norm_gradient(x) * (not penalty.is_polyhedral)
        q = q - self.gradient - (0.0 if penalty.ridge is None else lam * penalty.ridge * x)
        is_curved = penalty.is_active(x) & (not penalty.is_polyhedral)
        self.reach = lam * penalty.weights * np.where(is_curved, penalty.l1_shares * (x == 0), 1)

        coupling = sparse.csr_array((0, form.size)) if form.coupling is None else form.coupling
        per_q = np.r_[point.A.units(), 1 / row_sizes(coupling.multiply(1 / point.A.units()))]
        self.q_size = np.abs(q / per_q).max() or np.abs(self.reach / per_q).max() or 1.0
        x_size, self.boost = np.abs(x * per_q).max() or form.loss.unit or 1.0, 1.0
        if len(rows):  # there is an unknown for each row, and their costs' errors add up
            self.q_size, x_size = form.design.weights.max(), max(x_size, form.loss.unit)
            self.boost = np.clip(1e3 * self.q_size * x_size / (point.stake[0] + 1e-300), 1, DEAREST)
        self.to_q, self.to_cost = 1 / (per_q * self.q_size), self.boost / (self.q_size * x_size)
        self.targets = np.r_[(q * self.to_q)[coordinates], 0.0]  # the last is the intercept's
        self.eye = sparse.eye_array(len(x), format="csc")[:, coordinates]

        to_m = self.to_q[form.size :]
        effects = sparse.vstack([coupling.T, -sparse.eye_array(len(to_m))]).multiply(
            self.to_q[:, None]
        )
        self._add("multipliers", effects.multiply(1 / to_m), 0.0, -np.inf, np.inf)
        self._add_penalty()
        self._add_curvature()
        if len(rows):
            self._add_rows()
        if point.limit is not None:
            self._add_limit(point.limit)
        self.limits = self._limits(planes)

    def solve(self) -> bool:
        """Set `z`, `multipliers`, `lam`, the norm's `subgradient` and the promised `gap`."""
        from scipy.optimize import linprog

        point, start = self.start.points, self.start
        effects, *rest = zip(*self.unknowns.values(), strict=True)
        cost, lower, upper = map(np.concatenate, rest)
        limits, ceilings = self.limits
        if not np.isfinite(np.r_[cost, self.targets, limits.data, ceilings]).all():
            return False
        program = linprog(
            cost,
            A_ub=limits,
            b_ub=ceilings,
            A_eq=sparse.hstack(effects),
            b_eq=self.targets,
            bounds=np.c_[lower, upper],
            options=LINEAR_PROGRAM,
        )
        if not program.success:
            return False
        ends = np.cumsum([each.shape[1] for each in effects])
        found = dict(zip(self.unknowns, np.split(program.x, ends[:-1]), strict=True))
        self.z = self.multipliers = None
        self.gap = program.fun / self.to_cost
        self.gap += 0.0 if self.is_radius else self.reach @ np.abs(point.x[0])
        if point.form.coupling is not None:
            self.multipliers = (found["multipliers"] / self.to_q[point.form.size :])[None]
        if "rows" in found:
            self.z, weights = start.z.copy(), point.loss.weights[self.rows]
            self.z[0, self.rows] += found["rows"] * self.q_size / weights
            self.z = self.z.clip(*point.loss.kinks[1:])  # type: ignore[index]
            self.gap += point.loss.fenchel_gap(point.fitted.eta, start.z, np.ones(1))[0]
        if "limit" in found:
            self.z = (found["limit"] @ self.directions)[None]
        moved = self.eye @ found["subgradient"] + self.turns @ found["turns"]
        self.subgradient, self.lam = self.gradient + moved / self.to_q, self.lam * found["lam"][0]
        return True

    @property
    def is_radius(self) -> bool:
        return self.start.points.form.role is Role.RADIUS

    def _add(
        self, name: str, effects: Any, *cost_and_range: Any, on_intercept: float = 0.0
    ) -> None:
        """Unknowns with these `effects` on the equations of all coordinates."""
        count = effects.shape[1]
        last = sparse.csr_array(np.full((1, count), on_intercept))
        effects = sparse.vstack([sparse.csr_array(effects)[self.coordinates], last])
        self.unknowns[name] = effects, *(np.broadcast_to(each, count) for each in cost_and_range)

    def _add_penalty(self) -> None:
        point, own, nothing = self.start.points, self.coordinates, 0 * self.eye[:, :1]
        x, (lower, upper) = point.x[0], point.form.box
        per_x = (self.to_cost / self.to_q)[own]
        self._add("subgradient", self.eye, -x[own] * per_x, -np.inf, np.inf)
        for sign, slack in ((1, upper - x), (-1, x - lower)):
            cost = slack[own].clip(0) * per_x
            is_near = cost <= DEAREST * self.boost
            self._add(f"pushes {sign}", sign * self.eye[:, is_near], cost[is_near], 0.0, np.inf)
            self._add(f"defects {sign}", sign * self.eye, PRICE_OF_DEFECT * self.boost, 0.0, np.inf)
        if self.is_radius:  # lambda is an unknown, as a multiple of its first guess
            cost = self.lam * max(point.values[0], point.norm[0]) * self.to_cost
            self._add("lam", nothing, cost, 0.0, np.inf)
        else:
            self._add("lam", nothing, 0.0, 1.0, 1.0)
        # A reward too small to matter draws idle blocks well inside their planes.
        self._add("margin", nothing, -1e-10 * point.stake[0] * self.to_cost, 0.0, 0.5)

    def _add_curvature(self) -> None:
        """Where the penalty is curved, a small defect costs only its square."""
        point, penalty = self.start.points, self.start.points.penalty
        x, curvature = point.x[0], np.zeros(len(self.to_q))
        lengths = penalty.block_norms(penalty.weights * x) * (not penalty.is_polyhedral)
        squares = (1 - penalty.l1_shares) * penalty.weights**2
        np.divide(squares, lengths, out=curvature, where=lengths > 0)
        ridge = 0 * x if penalty.ridge is None else penalty.ridge * penalty.is_active(x)
        for name, each, slope in (("turns", curvature, -x), ("ridge", ridge, 0 * x)):
            curved = (self.lam * each * point.stake[0] > 0).nonzero()[0]
            ends = np.sqrt(2 * self.lam * point.stake[0] * np.outer(BREAKS, each[curved]))
            widths = np.diff(ends, axis=0, prepend=0.0)
            prices = np.diff(BREAKS, prepend=0.0)[:, None] * point.stake[0] / widths
            cost = np.vstack([prices + slope[curved], prices - slope[curved]]) / self.to_q[curved]
            ups = sparse.eye_array(len(x), format="csc")[:, np.tile(curved, len(BREAKS))]
            effects, widths = sparse.hstack([ups, -ups]), np.ravel(widths * self.to_q[curved])
            self._add(name, effects, cost.ravel() * self.to_cost, 0.0, np.tile(widths, 2))
            if name == "turns":
                self.turns = effects

    def _add_rows(self) -> None:
        """The unknowns are the changes in weight times slope."""
        point, rows, design = self.start.points, self.rows, self.start.points.form.design
        assert point.loss.kinks is not None
        (kinks, low, high), z = point.loss.kinks, self.start.z[0]
        columns = self.coordinates[self.coordinates < design.d]
        scales = (design.norms[columns] > 0) / design.units[columns]
        block = sparse.csr_array(design.matrix[np.ix_(rows, columns)]).multiply(scales)
        cost = (point.fitted.eta[0] - kinks)[rows] * self.q_size * self.to_cost
        cost = cost.clip(-DEAREST * self.boost, DEAREST * self.boost)
        shares = design.weights[rows] / self.q_size
        ranges = ((end - z[rows]) * shares for end in (low, high))
        effects = -self.eye[:, : len(columns)] @ block.T
        self._add("rows", effects, cost, *ranges, on_intercept=float(design.is_centred))
        if design.is_centred:  # the changes' sum is known, and so is what centring takes off
            self.targets[-1] = -(z @ design.weights) / self.q_size
            self.targets[: len(columns)] -= self.targets[-1] * design.centres[columns] * scales

    def _add_limit(self, limit: Limit) -> None:
        """The unknowns are how far z goes along each of the `directions`, of which none is free."""
        A, entries = limit.A, nearest_entries(limit)[0]
        along = sparse.eye_array(len(limit.scales), format="csr")[entries]
        along = along.multiply(1 / limit.scales[entries, None])
        along, cost = [along, -along], np.ravel(limit.slacks()[:, entries] / limit.scales[entries])
        if limit.form.band is None and (norm := limit.size(limit.r)[0]):
            along.append(sparse.csr_array(limit.r / norm))
            cost = np.r_[cost, limit.slackness(limit.r / norm)]
        self.directions = sparse.vstack(along, format="csr") * self.q_size
        columns = self.coordinates[self.coordinates < A.design.d]
        block = limit.effects(A.centred_columns(columns), entries) * self.to_q[columns, None]
        effects = -self.eye[:, : len(columns)] @ sparse.csr_array(
            block @ self.directions[:, entries].T
        )
        cost = (cost * self.q_size * self.to_cost).clip(0, DEAREST)
        self._add("limit", effects, cost, 0.0, np.inf)

    def _limits(self, planes: list[Array]) -> tuple[Any, Array]:
        """The subgradient lies in a box, and beneath each block's part of each plane."""
        penalty, reach = self.start.points.penalty, (self.reach * self.to_q)[self.coordinates]
        box, ceilings = sparse.eye_array(len(reach)), [np.zeros(2 * len(reach))]
        parts = [{"subgradient": sign * box, "lam": -reach[:, None]} for sign in (1, -1)]
        if planes and self.lam:
            normals = np.array(planes)
            terms = np.abs(normals * penalty.norm_gradient(normals))
            lengths = penalty.block_norms(np.sqrt(terms)) ** 2  # each block's share of the norm
            plane, j = (normals * lengths).nonzero()
            _, cut = np.unique(plane * len(self.to_q) + penalty.blocks[j], return_inverse=True)
            entries = normals[plane, j] / lengths[plane, j] / self.lam
            cuts = sparse.csr_array(
                (entries, (cut, j)), shape=(cut.max(initial=-1) + 1, len(self.to_q))
            )
            scaled = cuts.multiply(1 / self.to_q).tocsr()
            sizes = 1 / row_sizes(scaled)[:, None]
            scaled = scaled.multiply(sizes)
            part = {"subgradient": scaled @ self.eye, "turns": scaled @ self.turns}
            parts.append(part | {"margin": (abs(cuts) @ self.reach > 0)[:, None] * sizes})
            ceilings.append((1 - cuts @ self.gradient) * sizes[:, 0])
        blocks = [
            [
                sparse.csr_array(part.get(name, (part["subgradient"].shape[0], each[0].shape[1])))
                for name, each in self.unknowns.items()
            ]
            for part in parts
        ]
        return sparse.block_array(blocks), np.concatenate(ceilings)
