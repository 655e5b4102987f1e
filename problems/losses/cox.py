"""Proportional hazards (Cox 1972), for survival times."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array, Matrix
from problems.data.survival import Baseline, RiskSets, as_survival
from problems.derived import cached_property
from problems.errors import InputError, Unsupported
from problems.formula import Formula, Symbols
from problems.losses.base import Loss
from problems.losses.base.regularity import ErrorBounds
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp

MOST_CONIC_ROWS = 500  # 10,000 exponential cones: twice as many take ten times as long
# Within this span of eta one unit does for all risks: the square of exp(-300) is still a double.
WIDEST_SPAN = 300.0


class Cox(Loss):
    """Minus the log partial likelihood over the total weight, counted from its least value.

    An event adds log(sum of weight * exp(eta) over the rows at risk), less its own eta. With
    `ties="efron"` (Efron 1977), the l-th of m tied events takes l / m of the tied rows out of that
    sum, and weighs their mean weight. With `"breslow"` (Breslow 1974) they all stay in.
    """

    name, equation = "cox", "-log(partial likelihood) / n"
    measures, ratio = ("concordance",), "hazard ratio"
    takes = "times"
    curvature_rate = 2.0  # the Hessian is a sum of variances, and no share of risk changes faster
    has_intercept, scorings = False, ("deviance", "concordance")
    settings = (Setting("ties", str, "how tied events count: efron (the default) or breslow"),)

    def __init__(self, ties: str = "efron") -> None:
        if not isinstance(ties, str) or ties.lower() not in ("efron", "breslow"):
            raise InputError(f'ties must be "efron" or "breslow", but it is {ties!r}.')
        self.ties = ties.lower()

    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        """The running sums of risk double their reach in each round (Hillis and Steele 1986)."""
        import cvxpy as cp

        def log_sum(logs: "cp.Expression", places: list[Array], shares: list[Array]) -> Any:
            picked = cp.reshape(logs[np.concatenate(places)], (2, len(places[0])), order="C")
            return cp.log_sum_exp(picked + np.log(shares), axis=0)

        sets, left = self.sets, self.left
        if len(sets.rows) > MOST_CONIC_ROWS:
            raise Unsupported(
                f"A conic backend takes the cox loss on at most {MOST_CONIC_ROWS:,} rows, but "
                f'this has {len(sets.rows):,}. Use backend="native".'
            )
        places = np.arange(len(sets.rows))
        logs = eta[sets.rows] + np.log(sets.weights)
        for reach in 2 ** np.arange((len(places) - 1).bit_length()):
            share = np.where(places < reach, 0.5, 1.0)  # with no partner, it is two of its halves
            logs = log_sum(logs, [places, places - reach * (places >= reach)], [share, share])
        lasts, before = sets.lasts[sets.tie_of], sets.firsts[sets.tie_of] - 1
        is_mixed = (left > 0) & (before >= 0)
        shares = np.where(is_mixed, [1 - left, left], (1 - left) / 2) / self._least_sums
        logs = log_sum(logs, [lasts, np.where(is_mixed, before, lasts)], list(shares))
        return self.event_weights @ logs - sets.weights[sets.events] @ eta[sets.rows[sets.events]]

    def value(self, eta: Array) -> Array:
        sets, risks = self.sets, _Risks(self, eta)
        own = risks.logs.take(sets.events, -1) @ sets.weights[sets.events]
        return np.maximum(np.log(risks.sums / self._least_sums) @ self.event_weights - own, 0.0)

    def residual(self, eta: Array) -> Array:
        """The martingale residual: the row's events less those expected of it."""
        expected = self.curvature(eta)
        return np.subtract(self.y[1] * (self.weights > 0), expected, out=expected)

    def curvature(self, eta: Array) -> Array:
        """The expected events. The Hessian is this diagonal less a covariance."""
        risks = _Risks(self, eta)
        expected = risks.seen(risks.hazards)
        return self.sets.by_row(np.multiply(expected, risks.risks, out=expected))

    def hessian_times(self, eta: Array, moves: Array) -> Array:
        risks, moves = _Risks(self, eta), moves.take(self.sets.rows, -1)
        means = risks.at_risk(self.sets.weights * risks.risks * moves) / risks.sums
        falls = risks.seen(risks.hazards) * moves - risks.seen(risks.hazards * means)
        return self.sets.by_row(risks.risks * falls)

    def hessian_by_prefix(self, eta: Array) -> tuple[Array, Array, Array] | None:
        """A risk set's covariance is a sum of squares (Welford 1962). It takes ties as Breslow."""
        sets, risks = self.sets, _Risks(self, eta)
        if risks.decay is not None:
            return None
        own = sets.weights * risks.risks
        totals = own.cumsum()
        seen = risks.breslow_seen(self.event_weights / totals[sets.lasts[sets.tie_of]])
        shares = own / totals
        return sets.rows, shares, np.sqrt(shares * seen * np.append(0.0, totals[:-1]))

    def error_bounds(self, eta: Array) -> ErrorBounds:
        """Two running sums are nested, and Efron's rule can cancel all but 1 / m of each."""
        rows, curvature = self.sets.rows, self.curvature(eta)
        share = 8 * EPS * (4 + len(rows) + np.ptp(eta[rows])) / (1 - self.left.max())
        of_residual = share * curvature + EPS * np.abs(self.residual(eta))
        return ErrorBounds(0.0, of_residual, curvature, 4 * share)

    def curved_part(self, eta: Array, moves: Array) -> Array:
        """Only the differences between rows that are at risk of some event count."""
        moves, weights = moves[..., self.sets.rows], self.sets.weights
        return self.sets.by_row(moves - (moves @ weights)[..., None] / weights.sum())

    @np.errstate(over="ignore")
    def mean(self, eta: Array) -> Array:
        """The hazard, relative to that of a row whose eta is zero."""
        return np.exp(eta)

    def finite_mean(self, eta: Array) -> Array:
        """Hazards are read as ratios, so one that underflows is as wrong as one that overflows."""
        super().finite_mean(np.abs(eta))
        return self.mean(eta)

    def baseline(self, eta: Array) -> Baseline:
        """Breslow's estimate, which treats ties as the loss does."""
        sets, risks = self.sets, _Risks(self, eta)
        units = np.broadcast_to(risks.units, sets.rows.shape)[sets.lasts]
        steps = np.log(sets.by_tie(risks.hazards)) - units
        return Baseline(sets.times[::-1].copy(), np.logaddexp.accumulate(steps[::-1]))

    def strata(self) -> dict[str, Array]:
        return {"an event": self.y[1] > 0}

    def fold_deviance(self, fitted: Callable[[Array], Array], train: Array, test: Array) -> Array:
        """What the test rows add to the training rows' deviance, as their own risk sets are small.

        This is from Verweij and van Houwelingen (1993). As in glmnet, ties are always Breslow's.
        """

        def total(rows: Array) -> Array:
            part = self.among(rows)
            part.ties = "breslow"
            return part.deviance(part.plus_offset(fitted(rows))) * self.weights[rows].sum()

        return (total(np.r_[train, test]) - total(train)) / self.weights[test].sum()

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets.of(self.y[0], self.y[1], self.weights)

    @cached_property
    def left(self) -> Array:
        """For each event, the share of its tie that has left the risk set."""
        sets = self.sets
        shares = (sets.events - sets.firsts[sets.tie_of]) / sets.counts[sets.tie_of]
        return shares * (self.ties == "efron")

    @cached_property
    def event_weights(self) -> Array:
        sets = self.sets
        return (sets.by_tie(sets.weights[sets.events]) / sets.counts)[sets.tie_of]

    @cached_property
    def _least_sums(self) -> Array:
        """Each event's sum of risks in the saturated model, where only its tie has any risk."""
        return (1 - self.left) * self.event_weights * self.sets.counts[self.sets.tie_of]

    def read(self, y: Any, n: int) -> Array:
        return as_survival(y, n)

    def check_response(self) -> None:
        if not self.y[1] @ self.weights:
            raise InputError(
                "y has no events in the rows that count: every time is censored, so there is "
                "nothing to fit. In its second column, 1 or True marks an event."
            )

    def recession(self) -> tuple[Matrix, Matrix]:
        """No event may lose ground to a row at risk. By transitivity one pair for each row does."""
        sets = self.sets
        places = sparse.eye_array(len(self.weights), format="csr")[sets.rows]
        leads = places[sets.lasts[sets.tie_at]] - places
        is_event = self.y[1, sets.rows] > 0
        chain = places[sets.lasts[1:]] - places[sets.lasts[:-1]]
        tied = np.setdiff1d(sets.events, sets.lasts)
        return sparse.vstack([leads[~is_event], chain], format="csr"), leads[tied]

    def describe(self) -> list[str]:
        return [f"eta is the log of the relative hazard, and ties follow {self.ties.title()}"]

    def describe_mean(self) -> str:
        return "the relative risk, exp(eta)"

    def formula(self, symbols: Symbols) -> Formula:
        share = "1 if row $i$ lasts until the time of $t$, and else 0"
        if self.ties == "efron":
            share += ", but $1 - (l - 1)/m$ for the tied events if $t$ is the $l$-th of $m$"
        return Formula(
            r"\sum_t v_t \log(\frac{S_t}{M_t}) - \sum_i w_i \delta_i \eta_i",
            (
                r"S_t = \sum_i c_{it} w_i e^{\eta_i}",
                r"r_i = \delta_i - e^{\eta_i} \sum_t \frac{c_{it} v_t}{S_t}",
            ),
            (
                "a row of weight 0 is left out" if symbols.w else "$w_i = 1/n$",
                r"$t$ runs over the events, the rows with $\delta_i = 1$",
                f"$c_{{it}}$ is {share}",
                "over the events at the time of $t$, $v_t$ is the mean of $w_i$ and $M_t$ the sum "
                "of $c_{it} w_i$",
            ),
        )


class _Risks:
    """exp(eta) at each place, and its sums over the risk sets.

    A place's risk is in units of exp(`units`), which rise along the places as the risks do. So no
    sum overflows or vanishes, however far apart the predictors are.
    """

    def __init__(self, loss: Cox, eta: Array) -> None:
        sets = self.sets = loss.sets
        self.left, eta = loss.left, eta.take(sets.rows, -1).astype(float, copy=False)
        self.has_left = np.count_nonzero(self.left) > 0
        self.units = eta.max(axis=-1, keepdims=True, initial=-np.inf)
        self.decay = self.decay_by_event = None
        if np.count_nonzero(self.units - eta[..., :1] > WIDEST_SPAN):
            by_tie = np.maximum.accumulate(eta, axis=-1).take(sets.lasts, -1)
            self.units = by_tie.take(sets.tie_at, -1)
            self.decay = np.exp(-np.diff(self.units))
            self.decay_by_event = np.exp(np.diff(by_tie.take(sets.tie_of[::-1], -1)))
        self.logs = np.subtract(eta, self.units, out=eta)
        self.risks = np.exp(self.logs)
        self.sums = self.at_risk(sets.weights * self.risks)
        self.hazards = loss.event_weights / self.sums

    def at_risk(self, terms: Array) -> Array:
        """For each event, the sum over its risk set of a term for each place."""
        sets = self.sets
        sums = _running_sums(terms, self.decay).take(sets.lasts[sets.tie_of], -1)
        if self.has_left:
            sums -= self.left * sets.by_tie(terms.take(sets.events, -1)).take(sets.tie_of, -1)
        return sums

    def seen(self, terms: Array) -> Array:
        """For each place, the sum of a term for each event in whose risk set it is."""
        sets = self.sets
        sums = self.breslow_seen(terms)
        if self.has_left:
            sums[..., sets.events] -= sets.by_tie(self.left * terms).take(sets.tie_of, -1)
        return sums

    def breslow_seen(self, terms: Array) -> Array:
        """The same if no tied event has left."""
        sums = _running_sums(terms[..., ::-1], self.decay_by_event)
        return sums.take(self.sets.events_seen - 1, -1)


def _running_sums(terms: Array, decay: Array | None) -> Array:
    """s[i] = decay[i - 1] * s[i - 1] + terms[i], by halves in linear time (Blelloch 1990)."""
    if decay is None or terms.shape[-1] == 1:
        return terms.cumsum(axis=-1)
    within, between, sums = decay[..., ::2], decay[..., 1::2], terms.copy()
    pairs = terms[..., 1::2] + within * terms[..., :-1:2]
    sums[..., 1::2] = _running_sums(pairs, within[..., 1:] * between[..., : pairs.shape[-1] - 1])
    sums[..., 2::2] += between * sums[..., 1:-1:2]
    return sums
