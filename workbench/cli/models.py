"""The options that choose an estimator and a loss, and the problem that they make of a table."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from problems import ESTIMATORS, BasisPursuit, ConstrainedLasso, Lasso
from problems.errors import InputError, listed
from problems.estimator import Estimator, StandardEstimator
from problems.losses import LOSSES
from problems.setting import Setting
from workbench.cli import options
from workbench.tables.declaring import LEAST_SQUARES, declare, loss_record

if TYPE_CHECKING:
    from workbench.tables.table import Table


def add_problem_options(
    parser: ArgumentParser, *, tuning: bool = True, lists: Collection[str] = ()
) -> None:
    """The estimator and its loss, with a tuning value unless the command sweeps it.

    The settings in `lists` take several values, for the command to choose from.
    """
    group = parser.add_argument_group("problem")
    add = group.add_argument
    add(
        "--estimator",
        metavar="NAME",
        type=_estimator_name,
        help=f"{', '.join(ESTIMATORS)} (default lasso)",
    )
    add(
        "--loss",
        metavar="NAME",
        type=str.lower,
        choices=LOSSES,
        help=f"{', '.join(LOSSES)} (by default the one that suits the target)",
    )
    if tuning:
        either = group.add_mutually_exclusive_group()
        either.add_argument("--penalty", type=float, help="the weight of the penalty")
        either.add_argument("--radius", type=float, help="the largest l1 norm allowed")
        either.add_argument("--noise", type=float, help="the largest root mean square residual")
    else:
        parser.set_defaults(penalty=None, radius=None, noise=None)
    for setting, owners in [*_settings(ESTIMATORS), *_settings(LOSSES)]:
        is_list, meaning = setting.name in lists, f"for {', '.join(owners)}: {setting.help}"
        meaning += ", or several to choose from (A,B,C)" * is_list
        add(_flag(setting), type=options.numbers if is_list else setting.parse, help=meaning)
    add(
        "--unpenalised",
        "--unpenalized",
        metavar="COLUMNS",
        action="append",
        default=[],
        help="keep these in the model, with no penalty; a factor stands for all its levels",
    )
    options.add_standardize_option(group)
    add("--no-intercept", dest="intercept", action="store_false", help="fit no intercept")


def load_problem(arguments: Namespace, **roles: Any) -> tuple["Table", StandardEstimator]:
    """The table's notes also say which loss was chosen for it, and why."""
    name = estimator_name(arguments)
    kind = ESTIMATORS[name]
    for option in ("penalty", "radius", "noise"):
        if option != kind.tuning_name and getattr(arguments, option) is not None:
            raise InputError(f"{name} takes --{kind.tuning_name}, not --{option}.")
    loss = arguments.loss or (LEAST_SQUARES if kind.own_loss else None)
    table = options.load_table(
        arguments,
        event=arguments.event,
        offset=arguments.offset,
        exposure=arguments.exposure,
        classes=LOSSES[loss].takes == "classes" if loss else None,
        **roles,
    )
    if not loss:
        loss, notes = _suitable_loss(table)
        table = replace(table, notes=(*table.notes, *notes))
    keywords = estimator_settings(arguments)
    if free := _unpenalised(arguments, table):
        keywords["penalty_factors"] = dict.fromkeys(free, 0.0)
        note = f"Not penalised: {listed(map(repr, free))}."
        table = replace(table, notes=(*table.notes, note))
    problem = declare(
        table,
        name,
        loss,
        _given(arguments, LOSSES, loss, "--loss"),
        intercept=arguments.intercept,
        standardize=arguments.standardize,
        **keywords,
        **{kind.tuning_name: None},
    )
    if free and not problem.selects_columns:
        raise InputError(f"{name} does not penalise single columns, so it takes no --unpenalised.")
    tuning = getattr(arguments, kind.tuning_name)
    return table, problem if tuning is None else problem.at(tuning)


def estimator_name(arguments: Namespace) -> str:
    """The estimator's name in the registry. A radius or a noise picks that form of the lasso."""
    names = {kind: name for name, kind in ESTIMATORS.items()}
    name = arguments.estimator or names[Lasso]
    if name not in ESTIMATORS:
        raise InputError(f"There is no estimator {name!r}. Try {', '.join(ESTIMATORS)}.")
    if ESTIMATORS[name] is Lasso and arguments.radius is not None:
        return names[ConstrainedLasso]
    if ESTIMATORS[name] is Lasso and arguments.noise is not None:
        return names[BasisPursuit]
    return name


def estimator_settings(arguments: Namespace) -> dict[str, Any]:
    """The options that were given and belong to one estimator, such as --l1-ratio."""
    return _given(arguments, ESTIMATORS, estimator_name(arguments), "--estimator")


def problem_record(arguments: Namespace, table: "Table", problem: Estimator) -> dict[str, Any]:
    return {
        "estimator": estimator_name(arguments),
        **loss_record(problem),
        "classes": table.encoding.classes,
        "outputs": problem.loss.outputs,
        "problem": problem.describe(),
        "standardize": problem.standardize,
        "unpenalised": _unpenalised(arguments, table),
    }


def _unpenalised(arguments: Namespace, table: "Table") -> list[str]:
    named = arguments.unpenalised
    return named and list(dict.fromkeys(options.features_named(table, named, "--unpenalised")))


def _suitable_loss(table: "Table") -> tuple[str, list[str]]:
    """The loss for a user who names none, and what to tell them."""
    encoding, classes = table.encoding, table.encoding.classes
    if encoding.event:
        return "cox", ["The target is a time to an event, so the loss is cox."]
    if len(classes) > 2:
        return "multinomial", [
            f"The target has {len(classes)} classes, so the loss is multinomial."
        ]
    if classes:
        positive = f"The positive class is {classes[-1]!r}."
        return "logistic", [f"The target has two classes, so the loss is logistic. {positive}"]
    if encoding.exposure:
        return "poisson", ["There is an exposure, so the loss is poisson."]
    if table.y.ndim == 1 and table.y.isin([0, 1]).all():
        hint = "The target is 0 or 1, and gets least squares. For probabilities: --loss logistic."
        return LEAST_SQUARES, [hint]
    return LEAST_SQUARES, []


def _estimator_name(text: str) -> str:
    """`ElasticNet` and `elastic_net` are `elastic-net` too."""
    spellings = {name.replace("-", ""): name for name in ESTIMATORS}
    return spellings.get(text.lower().replace("-", "").replace("_", ""), text)


def _given(
    arguments: Namespace, registry: Mapping[str, Any], chosen: str, option: str
) -> dict[str, Any]:
    """The settings that were given, which must be those of the entry that `option` has chosen."""
    given = {}
    for setting, owners in _settings(registry):
        if (value := getattr(arguments, setting.name)) is not None:
            if chosen not in owners:
                raise InputError(f"{_flag(setting)} needs {option} {' or '.join(owners)}.")
            given[setting.name] = value
    return given


def _settings(registry: Mapping[str, Any]) -> list[tuple[Setting, list[str]]]:
    """Each setting, with the names of the estimators or losses that take it."""
    found: dict[str, tuple[Setting, list[str]]] = {}
    for name, kind in registry.items():
        for setting in kind.settings:
            found.setdefault(setting.name, (setting, []))[1].append(name)
    return list(found.values())


def _flag(setting: Setting) -> str:
    return f"--{setting.name.replace('_', '-')}"
