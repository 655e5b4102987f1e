"""The verdict on one answer to a regression problem."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from problems.data.inputs import Array
from problems.derived import cached_property
from problems.errors import InputError, listed
from workbench.certificates.support.record import SupportProof

DEFAULT_TOL = 1e-8
FEASIBLE = 1e-9  # the relative violation of a constraint that still counts as rounding
OBJECTIVE_FLOOR = 1e-12  # of the empty model's loss, so that a perfect fit can be certified
QUICK_WORK = 2e10  # multiplications, which is about a second's worth
MOST_WORK = 1e12  # on a proof that is asked for. Its matrices then take about 2 GB.
NOT_COVERED = "the proof covers only the lasso and the elastic net"
LEFT_BEHIND = "it is large, and was pickled without its data before `support_proven` was read"
BEFORE_PROOFS = "it was pickled by a release that had no such proof"


class Uniqueness(NamedTuple):
    verdict: bool | None
    columns: tuple[str, ...] = ()  # those in which solutions differ

    def __str__(self) -> str:
        if self.verdict is None:
            return "Whether the solution is unique is undecided."
        if self.verdict:
            return "The solution is unique."
        columns = listed(self.columns) or "some coefficients"
        return f"The solution is not unique: other values for {columns} are as good."


@dataclass(frozen=True)
class Certificate:
    """`optimal` means feasible, with `gap` at most `tol` times the objective.

    `gap` bounds objective minus optimum, in the objective's units, unless `is_bound` is false.
    The three KKT residuals have no units. `penalty` and `radius` are the two forms' tuning values
    as this answer implies them. `rounding` is the part of `gap` that comes from storing the answer
    in doubles, which the verdict leaves out.

    Uniqueness and the support's proof need factorisations that the verdict does not, so they are
    worked out on first use. That raises `InputError` if X has been edited since.
    """

    optimal: bool
    gap: float
    objective: float
    tol: float
    stationarity: float
    feasibility: float
    complementarity: float
    worst_column: str | None
    penalty: float
    radius: float
    is_bound: bool = True
    rounding: float = 0.0
    _decide: Callable[[], Uniqueness] | None = field(default=None, repr=False, compare=False)
    _prove: Callable[[float], SupportProof] | None = field(default=None, repr=False, compare=False)
    _obstacle: str = field(default=NOT_COVERED, repr=False, compare=False)  # if it cannot prove

    @property
    def unique(self) -> bool | None:
        """Whether no other coefficients are optimal, or None if that is undecided."""
        return self._uniqueness().verdict

    @property
    def tied_columns(self) -> tuple[str, ...]:
        """If the solution is not unique, the names of the columns in which solutions differ."""
        return self._uniqueness().columns

    @property
    def support_proven(self) -> bool:
        """Whether it is proven that there is one exact optimum, with the same zeros as here."""
        return self._proof.errors is not None

    @property
    def coef_error(self) -> Array | None:
        """If the support is proven, a bound on each coefficient's distance from the optimum."""
        return self._proof.coef_error

    @property
    def columns_in_doubt(self) -> tuple[str, ...]:
        """The names of the columns that stand in the way of the support's proof."""
        return self._with_ties(self._proof, self._uniqueness()).in_doubt

    @property
    def feasible(self) -> bool:
        return self.feasibility <= FEASIBLE or self.optimal

    @property
    def relative_gap(self) -> float:
        return self.gap / abs(self.objective) if self.objective else self.gap

    @cached_property
    def _ties(self) -> Uniqueness:
        return self._decide() if self._decide else Uniqueness(None)

    @cached_property
    def _quick_proof(self) -> SupportProof:
        return self._prove(QUICK_WORK) if self._prove else SupportProof(self._obstacle)

    @cached_property
    def _proof(self) -> SupportProof:
        if self._quick_proof.is_postponed and self._prove:
            vars(self)["_quick_proof"] = replace(self._prove(MOST_WORK), is_postponed=False)
        return self._quick_proof

    def _uniqueness(self) -> Uniqueness:
        """A proof overrules the test for ties, which has tolerances, and spares its work."""
        if not self.optimal:
            return Uniqueness(None)
        if "_quick_proof" not in vars(self) and self._ties.verdict:
            return self._ties
        return Uniqueness(True) if self._quick_proof.is_unique else self._ties

    @staticmethod
    def _with_ties(proof: SupportProof, ties: Uniqueness) -> SupportProof:
        """The proof sees one side of a tie, and the columns on the other are as much in doubt."""
        if proof.in_doubt and ties.columns:
            return SupportProof("there are several solutions", ties.columns)
        return proof

    def _settled(self) -> tuple[SupportProof, Uniqueness]:
        """What is quick to find, for printing and pickling, which must not fail."""
        proof = SupportProof("X has changed since the problem was declared")
        uniqueness = vars(self).get("_ties", Uniqueness(None))
        with suppress(InputError):
            proof = self._quick_proof
            uniqueness = self._uniqueness()
        return proof, uniqueness

    def without_proof(self, obstacle: str) -> "Certificate":
        """For coefficients or a problem that the support's proof would not be about."""
        return replace(self, _prove=None, _obstacle=obstacle)

    def beside_data(self) -> "Certificate":
        """A copy for a pickle that holds the data anyway, in which the proof can go on waiting."""
        with suppress(InputError):
            self._uniqueness()
        copy = object.__new__(Certificate)
        vars(copy).update(vars(self), _is_beside_data=True)
        return copy

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if state.pop("_is_beside_data", False):
            return state
        # On its own, a pickle holds the answers, not the data that they would be worked out from.
        proof, ties = self._settled()
        proof = SupportProof(LEFT_BEHIND) if proof.is_postponed else proof
        return {**state, "_quick_proof": proof, "_ties": ties, "_decide": None, "_prove": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_uniqueness" in state:  # the first release's pickle, which has only that verdict
            del state["_uniqueness"]
            state.update(_ties=Uniqueness(state.pop("unique")), _obstacle=BEFORE_PROOFS)
        vars(self).update(state)

    def __str__(self) -> str:
        worst = f" (worst column: {self.worst_column})" if self.worst_column else ""
        lines = [
            self.verdict(),
            f"KKT residuals: stationarity {self.stationarity:.1e}{worst}, "
            f"feasibility {self.feasibility:.1e}, "
            f"complementary slackness {self.complementarity:.1e}.",
        ]
        if self.optimal:
            lines.append(str(self._settled()[1]))
        return "\n".join([*lines, self.support_verdict()])

    def quick_findings(self) -> dict[str, Any]:
        """The fields that are worked out on first use, with None for a proof that would be slow."""
        proof, ties = self._settled()
        return {
            "unique": ties.verdict,
            "tied_columns": ties.columns,
            "support_proven": None if proof.is_postponed else proof.errors is not None,
            "columns_in_doubt": self._with_ties(proof, ties).in_doubt,
        }

    def support_verdict(self) -> str:
        """The support's proof in one sentence, or why there is none."""
        proof = self._with_ties(*self._settled())
        if proof.is_postponed:
            return "The support is large, so its proof waits until you read `support_proven`."
        return str(proof)

    def verdict(self) -> str:
        """The finding in one sentence."""
        if not self.is_bound:
            outcome = "Passed" if self.optimal else "NOT passed"
            return (
                f"{outcome}: the solver's residuals were recomputed against a tolerance of "
                f"{self.tol:g}. They are residuals, not a bound on the error."
            )
        distance = f"the objective {self.objective:.10g} is within {self.gap:.1e} of the optimum"
        if self.optimal and self.gap > self.tol * abs(self.objective) < 2 * self.rounding:
            return (
                f"Certified optimal but for rounding: {distance}, and {self.rounding:.1e} of that "
                "comes from storing the coefficients in double precision."
            )
        if self.optimal:
            return f"Certified optimal: {distance}."
        if not self.feasible:
            return f"NOT certified: a constraint is violated by {self.feasibility:.1e} of its size."
        return (
            f"NOT certified: all that can be shown is that {distance}, "
            f"and the tolerance is {self.tol:g} of the objective."
        )
