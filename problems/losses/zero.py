"""No loss at all, for a problem whose data enter through a limit on the residual."""

from typing import TYPE_CHECKING

from problems.data.inputs import Array
from problems.formula import Formula, Symbols
from problems.losses.base.norm import Norm

if TYPE_CHECKING:
    import cvxpy as cp


class Zero(Norm):
    """Its only dual point is zero."""

    name, equation, power, is_smooth = "zero", "0", 0, False

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        import cvxpy as cp

        return cp.Constant(0.0)

    def formula(self, symbols: Symbols) -> Formula:
        return Formula("0", (r"r_i = y_i - \eta_i",))

    def of_norm(self, norm: Array) -> Array:
        return 0 * norm

    def dual_point(self, eta: Array) -> Array:
        return 0 * eta

    def dual_residual(self, z: Array) -> Array:
        return 0 * z

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        return 0 * scale

    def intercept_cost(self, eta: Array, value: Array, shift: Array) -> Array:
        return value

    def gain(self, correlation: Array, value: Array) -> float:
        return 0.0

    def curved_part(self, eta: Array, moves: Array) -> Array:
        return 0 * moves
