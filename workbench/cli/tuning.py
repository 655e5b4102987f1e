"""The options that tune a fit and test it on held-out rows, and the fit that they lead to."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import workbench as wb
from problems.data.inputs import as_count, as_share
from problems.errors import InputError
from problems.estimator import Estimator
from problems.refit import require_adaptable, require_relaxable
from workbench.backends.candidate import Deadline
from workbench.cli import options
from workbench.tuning import assessment
from workbench.tuning.assessment import FOLDS, Assessment, Unassessed
from workbench.tuning.folds import forward_splits, splits_of
from workbench.tuning.scores import SCORES, score_for

if TYPE_CHECKING:
    from workbench.tables.table import Table


def add_tuning_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("less shrinkage").add_argument
    add("--relax", action="store_true", help="blend in the unpenalised refit, and tune the blend")
    add(
        "--gamma",
        metavar="G",
        type=options.numbers,
        help="relax, with this share of the penalised fit, or the best of several (A,B,C)",
    )
    add("--adaptive", action="store_true", help="penalise less what a first fit finds large")
    group = parser.add_argument_group("cross-validation")
    add = group.add_argument
    add("--scoring", choices=SCORES, help="what to tune by (by default the loss's own deviance)")
    add(
        "--choose",
        choices=("minimum", "one-se"),
        help="the best score (the default, and a maximum for auc and concordance), or the simplest "
        "fit within one standard error of it",
    )
    add("--folds", metavar="K", type=int, help=f"how many folds (default {FOLDS}), or 0 for none")
    one_of = group.add_mutually_exclusive_group().add_argument
    one_of("--fold-by", metavar="COLUMN", help="keep each of its groups in one fold")
    one_of("--order-by", metavar="COLUMN", help="train only on rows with an earlier time in it")
    one_of("--in-order", action="store_true", help="train only on rows further up the file")
    add("--seed", type=int, help="of the folds, --debias and --stability (default 0)")
    add("--jobs", metavar="N", type=int, help="how many cores to use, or -1 for all")


@dataclass(frozen=True)
class Tuned:
    fit: wb.Fit
    assessment: Assessment | Unassessed
    validation: "wb.CrossValidation | None" = None
    notes: tuple[str, ...] = ()


class Tuning:
    """What the options ask for. All that can be refused without solving is refused here."""

    def __init__(
        self, arguments: Namespace, table: "Table", problem: Estimator, ratios: list[float]
    ) -> None:
        self.arguments, self.problem, name = arguments, problem, problem.tuning_name
        self.seed = as_count(arguments.seed or 0, "--seed", 0)
        self.ratios = [as_share(ratio, "--l1-ratio") for ratio in ratios] if ratios[1:] else None
        self.gammas = [as_share(gamma, "--gamma") for gamma in arguments.gamma or ()]
        if arguments.relax or self.gammas:
            require_relaxable(problem)
        if arguments.adaptive:
            require_adaptable(problem)
        if arguments.jobs == 0:
            raise InputError("--jobs must be a count, or -1 for every core.")
        score_for(problem, arguments.scoring)

        shapes_folds = arguments.folds or has_dependent_rows(arguments)
        chooses = arguments.choose or arguments.scoring
        is_seeded = arguments.seed is not None and not (arguments.debias or arguments.stability)
        self.value = problem.tuning
        if self.value is None and not (shapes_folds or chooses or is_seeded):
            self.value = problem.default_tuning()
        tunes_gamma = len(self.gammas) > 1 if self.gammas else arguments.relax
        self.tunes = self.value is None or tunes_gamma or bool(self.ratios)
        needs_folds = self.tunes or arguments.adaptive or shapes_folds
        if (self.value is not None and arguments.choose) or (chooses and not self.tunes):
            raise InputError(
                f"--choose and --scoring are for cross-validation to choose the {name}, which "
                f"--{name} turns off. Give one or the other."
            )
        if arguments.folds == 0 and needs_folds:
            raise InputError(
                f"--folds 0 turns cross-validation off, so it needs --{name}, and cannot go with "
                "--adaptive, the options that make folds, or a choice of gamma or l1 ratio."
            )
        if self.tunes and np.count_nonzero(problem.weights) < 3:
            raise InputError(f"Cross-validation needs three rows or more. Give --{name}.")
        self.folds: Any = None
        self.folding = assessment.at_random(self.seed)
        if needs_folds:
            self._make_folds(table)

    def run(self, keywords: dict[str, Any]) -> Tuned:
        """`keywords` are the solver's. Their time limit is for all the steps together."""
        arguments, problem = self.arguments, self.problem
        solving = {**keywords, "time_limit": Deadline(keywords.get("time_limit"))}
        folds = {"folds": self.folds, "seed": self.seed, "n_jobs": arguments.jobs}
        tuning = {**folds, "scoring": arguments.scoring, "l1_ratio": self.ratios}
        if arguments.adaptive:
            problem = wb.adapt(wb.cross_validate(problem, **tuning, **solving).best)
        if not self.tunes:
            assert self.value is not None
            fit = wb.solve(problem.at(self.value), **solving)
            fit = wb.relax(fit, self.gammas[0], **solving) if self.gammas else fit
            if arguments.folds == 0:
                return Tuned(fit, Unassessed("--folds 0 turns that off."))
            return Tuned(
                fit, self._described(assessment.assess_if_possible(fit, **folds, **solving))
            )

        grid, relax = None if self.value is None else [self.value], self.gammas or arguments.relax
        validation = wb.cross_validate(problem, grid, relax=relax, **tuning, **solving)
        name, _, fit = validation.choices[arguments.choose == "one-se"]
        choice = "one-se" if arguments.choose == "one-se" else name
        is_ordered = arguments.order_by is not None or arguments.in_order
        seeded = "" if is_ordered else f", with folds from seed {self.seed}"
        note = f"The fit uses the {choice} choice (--choose){seeded}."
        found = assessment.assess_if_possible(fit)
        return Tuned(fit, self._described(found), validation, (note,))

    def _described(self, found: Assessment | Unassessed) -> Assessment | Unassessed:
        if isinstance(found, Unassessed):
            return found
        first = (f"first fit's {self.problem.tuning_name}",) * self.arguments.adaptive
        return replace(found, folding=self.folding, chosen=found.chosen + first)

    def _make_folds(self, table: "Table") -> None:
        problem, count, weights = self.problem, self.arguments.folds, self.problem.weights
        column = table.order_by if table.fold_by is None else table.fold_by
        labels = np.arange(problem.n) if column is None else column.to_numpy()
        units, groups = len(np.unique(labels[weights > 0])), None
        if table.order_by is not None or self.arguments.in_order:
            folds: Any = forward_splits(
                labels, weights, count or assessment.default_folds(units - 1)
            )
            earlier = (
                "further up the table" if column is None else f"with an earlier {column.name!r}"
            )
            untested = f"the first {len(folds[0][0]):,} were not tested"
            self.folding = f"Each fit saw only rows {earlier}, so {untested}."
        else:
            folds = count or assessment.default_folds(units)
            if column is not None:
                groups = labels
                self.folding = f"Rows with the same {column.name!r} were held out together."
        self.folds = splits_of(problem, folds, self.seed, groups)


def has_dependent_rows(arguments: Namespace) -> bool:
    return arguments.in_order or {arguments.fold_by, arguments.order_by} != {None}
