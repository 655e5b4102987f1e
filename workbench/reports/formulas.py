"""A problem's objective and optimality conditions in LaTeX, with every option that it has."""

from dataclasses import dataclass

import problems
from problems.estimator import Estimator


@dataclass(frozen=True)
class Formulas:
    """A symbol appears only if its option is in use, so a plain lasso reads as in a textbook."""

    problem: Estimator

    @property
    def objective(self) -> str | None:
        """None for a user's own estimator."""
        loss, root = self._losses
        counted = f"({self.weight}\\theta_j)" if self.weight else ""
        group = rf"{counted}_{{j \in g}}" if counted else r"\theta_g"
        every = f"{counted}_j" if counted else r"\theta"
        squares = self._factor + self._scale.replace("s_j", "s_j^2")
        ridge = rf"\sum_j {squares}\theta_j^2" if squares else r"\|\theta\|_2^2"
        objectives: dict[type, str] = {
            problems.Lasso: rf"{loss} + \lambda {self.l1}",
            problems.ConstrainedLasso: loss,
            problems.ElasticNet: (
                rf"{loss} + \lambda\rho {self.l1} + \frac{{\lambda(1-\rho)}}{{2}}{ridge}"
            ),
            problems.GroupLasso: rf"{loss} + \lambda\sum_g \sqrt{{|g|}}\,\|{group}\|_2",
            problems.SqrtLasso: rf"{root} + \lambda {self.l1}",
            problems.GeneralizedLasso: rf"{loss} + \lambda\|D{every}\|_1",
            problems.DantzigSelector: self.l1,
        }
        return objectives.get(type(self.problem))

    @property
    def constraints(self) -> list[str]:
        problem, given = self.problem, self.problem.constraints
        is_dantzig = isinstance(problem, problems.DantzigSelector)
        applying = {
            rf"{self.l1} \le R": isinstance(problem, problems.ConstrainedLasso),
            rf"|{self._correlation}| \le \lambda {self._scale}": is_dantzig,
            rf"\sum_i {self._row_weight}r_i = 0": is_dantzig and problem.intercept,
            r"l_j \le \theta_j \le u_j": given.has_bounds,
            r"A\theta = b": (given.floor == given.ceiling).any(),
            r"G\theta \le h": (given.floor < given.ceiling).any(),
        }
        return [constraint for constraint, applies in applying.items() if applies]

    @property
    def legend(self) -> str:
        """What the symbols stand for, with maths between dollar signs."""
        problem = self.problem
        residual = r"y - b_0 - X\theta" if problem.intercept else r"y - X\theta"
        meanings = {
            "$w_i$ is the weight of row $i$, as a share of the total": self._row_weight,
            f"$s_j$ is the {'weighted ' * problem.design.is_weighted}standard deviation of column "
            "$j$": self._scale,
            "$f_j$ is the penalty factor of column $j$": self._factor,
            "$l_j$ and $u_j$ are the bounds": problem.constraints.has_bounds,
        }
        clauses = [rf"$\theta$ is in the data's own units, and the residual is $r = {residual}$"]
        clauses += [meaning for meaning, applies in meanings.items() if applies]
        if isinstance(problem, problems.ElasticNet):
            clauses.append(rf"$\rho$ is the l1 ratio, {problem.l1_ratio:g}")
        return f"Here {'; '.join(clauses)}."

    @property
    def conditions(self) -> str:
        """The KKT conditions of the lasso in either form, with maths between dollar signs."""
        problem, level = self.problem, rf"\lambda {self.weight}"
        sentences = [
            rf"At a solution the correlations $g_j = {self._correlation}$ satisfy "
            rf"$g_j = {level}\,\mathrm{{sign}}(\theta_j)$ where $\theta_j \ne 0$, and "
            rf"$|g_j| \le {level}$ elsewhere."
        ]
        if problem.tuning_name == "radius":
            sentences.append(r"The penalty $\lambda$ is the multiplier of the radius.")
        if problem.constraints.matrix is not None:
            sentences.append(
                "That holds once the pull of the linear constraints, each row times its "
                "multiplier, is taken off $g$."
            )
        if problem.constraints.has_bounds:
            sentences.append("A coefficient at one of its bounds is an exception.")
        if self.weight:
            sentences.append(f"The picture shows $g_j$ divided by ${self.weight}$.")
        return " ".join(sentences)

    @property
    def weight(self) -> str:
        """How much coefficient j counts in the l1 norm, or nothing if each counts once."""
        return self._factor + self._scale

    @property
    def l1(self) -> str:
        return rf"\sum_j {self.weight}|\theta_j|" if self.weight else r"\|\theta\|_1"

    @property
    def _losses(self) -> tuple[str, str]:
        """Half the mean square of the residuals, and the root of their mean square."""
        if self._row_weight:
            return r"\frac{1}{2}\sum_i w_i r_i^2", r"\sqrt{\sum_i w_i r_i^2}"
        return r"\frac{1}{2n}\|r\|_2^2", r"\frac{1}{\sqrt{n}}\|r\|_2"

    @property
    def _correlation(self) -> str:
        return r"\sum_i w_i X_{ij} r_i" if self._row_weight else r"X_j^\top r / n"

    @property
    def _row_weight(self) -> str:
        return "w_i " if self.problem.design.is_weighted else ""

    @property
    def _factor(self) -> str:
        return "f_j " if (self.problem.penalty_factors != 1).any() else ""

    @property
    def _scale(self) -> str:
        return "s_j " if self.problem.standardize else ""
