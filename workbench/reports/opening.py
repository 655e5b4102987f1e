"""The sentences that open the page for a fit: the client's question, and its answer."""

from collections.abc import Iterator

import numpy as np

from workbench.display import counted, with_and
from workbench.fit import Fit
from workbench.tables.importance import Coefficients
from workbench.tables.table import Table
from workbench.tuning.assessment import Assessment, Unassessed
from workbench.tuning.measures import KINDS


def question(fit: Fit, table: Table | None, count: int) -> str:
    loss = fit.problem.loss
    target = table.subject if table and table.target else "the response"
    if loss.takes == "times":
        target = "the time to the event" + f", {target!r}," * bool(table)
    elif loss.classes is not None and not loss.outputs:
        target = f"whether {target} is {loss.classes.tolist()[1]!r}"
    elif loss.predicted_quantile is not None:
        target = f"the {loss.predicted_quantile:g} quantile of {target}"
    return (
        f"How well can we predict {target} from {counted(count, 'predictor')} in "
        f"{counted(fit.problem.n, 'row')}, and which of them matter?"
    )


def answer(found: Assessment | Unassessed, coefficients: Coefficients) -> str:
    names = [variable.column.name for variable in coefficients.used]
    sentences: list[str] = []
    if isinstance(found, Assessment) and found.measures:
        sentences += _accuracy(found)
    count = len(coefficients.variables)
    if not names:
        return " ".join([*sentences, "The model uses none of the predictors."])
    leaders = f"{', above all' if names[3:] else ':'} {with_and(names[:3])}"
    share = f"{len(names):,} of the {count:,}" if len(names) < count else "all the"
    sentences.append(f"It uses {share} predictors{leaders}.")
    if intervals := coefficients.intervals:
        sure = [
            variable.column.name
            for variable in coefficients.variables
            if np.isin(variable.places, intervals.significant).any()
        ]
        some = with_and(sure) if 0 < len(sure) <= 5 else counted(len(sure), "predictor")
        sentences.append(f"The evidence of an effect is clear for {some if sure else 'none'}.")
        if unknown := len(intervals.unidentified):
            sentences.append(f"It cannot be judged for {counted(unknown, 'coefficient')}.")
    return " ".join(sentences)


def _accuracy(found: Assessment) -> Iterator[str]:
    first, quantile = found.measures[0], found.loss.predicted_quantile
    shown = found.measures[: 2 if quantile is None else 1]
    # Of several responses, the best and the worst, by the measure that has no units.
    if each_r2 := [m for m in found.measures if m.name == "r2" and m.output is not None]:
        ranked = sorted(each_r2, key=lambda measure: -measure.model)
        shown = tuple(dict.fromkeys([ranked[0], ranked[-1]]))
    figures = [
        "{}{} is {}, against {}".format(
            KINDS[each.name].label, f" for {each.output}" * bool(each.output), *each.figures()
        )
        for each in shown
    ]
    figures[0] += " with no predictors"
    yield f"On rows that it had not seen, the model's {', and its '.join(figures)}."
    if len(each_r2) > 2:
        yield "The other responses lie between these two."
    sign = 1 if first.better == "lower" else -1
    if sign * first.model >= sign * first.empty and first.output is None:
        yield "By the first measure, the predictors are of no help."
    below = next((each for each in found.measures if each.name == "below"), None)
    if below and quantile:
        yield (
            f"Of those rows, {below.figures()[0]} were at or below their prediction, where "
            f"{100 * quantile:g}% should be."
        )
