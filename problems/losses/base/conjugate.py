"""The base of the losses whose conjugate is known in closed form."""

from abc import abstractmethod
from inspect import isabstract

from problems.data.inputs import Array
from problems.errors import InputError
from problems.losses.base import Loss


class KnownConjugate(Loss):
    """It needs no tangent. A dual point z is the vector u itself, so u has no rounding."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        has_gap = any(issubclass(base, Loss) and not isabstract(base) for base in cls.__bases__)
        if has_gap and vars(cls).keys() & {"expression", "value", "residual", "of_norm"}:
            raise InputError(
                f"{cls.__name__} changes the loss but would inherit the duality gap of another. "
                "Derive it from Loss instead."
            )

    @abstractmethod
    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array: ...

    def dual_point(self, eta: Array) -> Array:
        return self.residual(eta)

    def dual_residual(self, z: Array) -> Array:
        return z

    def dual_metric(self, eta: Array, z: Array, moves: Array) -> Array:
        return self.hessian_times(eta, moves)

    def dual_step(self, eta: Array, z: Array, move: Array) -> Array:
        return z - self.dual_metric(eta, z, move)

    def dual_rounding(self, z: Array) -> Array | float:
        return 0.0
