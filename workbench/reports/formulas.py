"""A problem's objective and optimality conditions in LaTeX, with every option that it has."""

from dataclasses import dataclass
from functools import cached_property

from problems.estimator import Estimator
from problems.form import Role
from problems.formula import Formula, Symbols


@dataclass(frozen=True)
class Formulas:
    """It joins the estimator's formula and the loss's, and adds what all problems share."""

    problem: Estimator

    @cached_property
    def symbols(self) -> Symbols:
        problem = self.problem
        return Symbols(
            w="w_i " * problem.design.is_weighted,
            f="f_j " * bool((problem.penalty_factors != 1).any()),
            s="s_j " * problem.standardize,
            k="k" * bool(problem.loss.outputs),
        )

    @cached_property
    def whole(self) -> Formula | None:
        """None for a user's own estimator or loss: a formula that it inherits may be untrue."""
        problem, symbols, given = self.problem, self.symbols, self.problem.constraints
        if not all("formula" in vars(type(part)) for part in (problem, problem.loss)):
            return None
        loss = problem.loss.formula(symbols)
        own = problem.formula(symbols, loss.expression)
        column = r"\theta_{\cdot k}" if symbols.k else r"\theta"
        constraints = {
            rf"l_j \le {symbols.theta} \le u_j": given.has_bounds,
            f"A{column} = b": (given.floor == given.ceiling).any(),
            rf"G{column} \le h": (given.floor < given.ceiling).any(),
        }
        offset = problem.loss.offset
        terms = ["b_{0k}" if symbols.k else "b_0"] * problem.intercept
        if offset is not None:
            terms.append("o_{ik}" if offset.ndim > 1 else "o_i")
        terms.append(rf"\sum_j X_{{ij}}{symbols.theta}")
        weighted = "weighted " * problem.design.is_weighted
        meanings = {
            r"$\theta$ is in the data's own units": True,
            "$o$ is the offset": offset is not None,
            "$w_i$ is the weight of row $i$, as a share of the total": symbols.w,
            f"$s_j$ is the {weighted}standard deviation of column $j$": symbols.s,
            "$f_j$ is the penalty factor of column $j$": symbols.f,
            "$l_j$ and $u_j$ are the bounds": given.has_bounds,
        }
        predictor = symbols.of_row(r"\eta") + " = " + " + ".join(terms)
        return Formula(
            own.expression,
            (predictor, *loss.definitions, *own.definitions),
            (*filter(meanings.get, meanings), *loss.meanings, *own.meanings),
            (*own.constraints, *filter(constraints.get, constraints)),
        )

    @property
    def conditions(self) -> str:
        """The KKT conditions of the lasso in any form, with maths between dollar signs."""
        problem, symbols = self.problem, self.symbols
        theta, threshold = symbols.theta, rf"\lambda {symbols.weight}"
        g = theta.replace(r"\theta", "g")
        sentences = [
            rf"At a solution the correlations ${g} = {symbols.correlation}$ satisfy "
            rf"${g} = {threshold}\,\mathrm{{sign}}({theta})$ where ${theta} \ne 0$, and "
            rf"$|{g}| \le {threshold}$ elsewhere."
        ]
        if problem.role is Role.RADIUS:
            sentences.append(r"The penalty $\lambda$ is the multiplier of the radius.")
        if problem.role is Role.NOISE:
            sentences.append(r"The penalty $\lambda$ is that of the lasso with the same answer.")
        if problem.constraints.matrix is not None:
            sentences.append(
                "That holds once the gradient of each linear constraint, times its multiplier, is "
                "taken off $g$."
            )
        if problem.constraints.has_bounds:
            sentences.append("A coefficient at one of its bounds is an exception.")
        if symbols.weight:
            sentences.append(f"The picture shows ${g}$ divided by ${symbols.weight}$.")
        return " ".join(sentences)
