"""The least l1 norm that fits the data, exactly or to within their noise."""

from typing import TYPE_CHECKING, Any, Unpack

from problems.estimator import Options, StandardEstimator
from problems.form import Form, Role
from problems.formula import Formula, Symbols
from problems.losses.root import Root
from problems.losses.zero import Zero
from problems.penalties import L1Penalty, Penalty

if TYPE_CHECKING:
    import cvxpy as cp


class BasisPursuit(StandardEstimator):
    """The least l1 norm whose residual has a root mean square of at most `noise`.

    It is basis pursuit (Chen, Donoho and Saunders 1998), and the lasso's third form.
    """

    tuning_name, role = "noise", Role.NOISE
    equation = "l1(coef) subject to sqrt(RSS / n) <= noise"
    has_twin = True

    def __init__(self, X: Any, y: Any, noise: float | None = 0, **options: Unpack[Options]) -> None:
        super().__init__(X, y, noise, **options)

    def regulariser(self) -> Penalty:
        return L1Penalty(self.l1_weights)

    def program(self, theta: "cp.Expression", eta: "cp.Expression", noise: Any) -> Any:
        import cvxpy as cp

        root = Root.like(self.loss)
        if isinstance(noise, cp.Parameter) or noise > 0:
            fits = root.expression(eta) <= noise
        else:  # a linear program
            fits = root.weighted_residual(eta) == 0
        return cp.Problem(cp.Minimize(self.l1(theta)), [fits])

    def conditions(self) -> Form:
        return Form(self.design, Zero.like(self.loss), self.regulariser(), self.role)

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        fits = rf"\sqrt{{{symbols.mean}r_i^2}} \le \sigma"
        return Formula(symbols.l1, meanings=(r"$\sigma$ is the noise",), constraints=(fits,))

    @property
    def noise(self) -> float | None:
        return self.tuning
