"""The record of a fit, and the check that a table is the one that it was made from."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from problems import ESTIMATORS
from problems.data.inputs import Array, as_codes, as_matrix, as_weights
from problems.errors import InputError
from problems.estimator import Estimator
from problems.losses import LOSSES
from problems.refit import refit_columns
from workbench.fit import Fit, RelaxedFit
from workbench.saving.arguments import Arguments, own_arguments
from workbench.saving.record import (
    Record,
    SavedAnswer,
    SavedBaseline,
    SavedCertificate,
    SavedRelaxation,
)
from workbench.tables.declaring import loss_record
from workbench.tables.design import checksum
from workbench.tables.encoding import Column, Encoding
from workbench.tables.limits import MAX_COLUMNS
from workbench.tables.table import Table

_LOOSE_BITS = 32  # of a double, which leaves six digits, far from the 16th that spreadsheets change


def record_of(fit: Fit, table: Table | None) -> Record:
    problem, loss = fit.problem, fit.problem.loss
    if not fit.certificate.optimal:
        raise InputError(f"Only a certified fit is saved. {fit.certificate.verdict()}")
    if problem.d > MAX_COLUMNS:
        raise InputError(f"A saved fit has at most {MAX_COLUMNS:,} columns, not {problem.d:,}.")
    if table is not None:
        _require_source(table, problem)
    known = table.encoding if table else Encoding(tuple(map(Column, problem.names())))
    encoding = _with_roles(known, problem)
    names = encoding.features

    estimator = next((name for name, kind in ESTIMATORS.items() if kind is type(problem)), None)
    settings: dict[str, Any] = {}
    arguments = Arguments()
    if estimator:
        settings = {name: x for name, x in own_arguments(problem).items() if np.isscalar(x)}
        arguments = Arguments.of(problem, names, as_codes(encoding.groups, "groups", problem.d, ""))
    is_library_loss = problem.own_loss or LOSSES.get(loss.name) is type(loss)
    own_loss: dict[str, Any] = {"loss": None, "loss_settings": {}}
    is_whole = table is not None and len(known.roles) == len(encoding.roles)
    return Record(
        format="lasso-workbench fit",
        version=2,
        estimator=estimator,
        settings=settings,
        arguments=arguments,
        **(loss_record(problem) if is_library_loss else own_loss),
        tuning=problem.required_tuning(),
        standardize=problem.standardize,
        fit_intercept=problem.intercept,
        rows=problem.n,
        digest=digest(table, problem) if table and is_whole else None,
        certificate=SavedCertificate.of(fit.certificate),
        outputs=loss.outputs,
        classes=() if loss.classes is None else tuple(map(_label, loss.classes.tolist())),
        **_answer(fit.intercept, fit.coef, names),
        relaxation=_relaxation(fit, names) if isinstance(fit, RelaxedFit) else None,
        baseline=SavedBaseline.of(problem, fit.coef) if encoding.event else None,
        named=table is not None or problem.design.names is not None,
        encoding=encoding,
    )


def digest(table: Table, problem: Estimator) -> str:
    """Equal for two tables with the same rows, in any order and any file format."""
    y = problem.y if problem.loss.classes is None else problem.loss.codes
    X = as_matrix(table.X, "X")
    if sparse.issparse(X):  # a factor's indicators become one column of its codes
        groups = as_codes(table.groups, "groups", problem.d, "")
        codes = np.arange(problem.d) - groups.searchsorted(groups) + 1
        X = (X @ sparse.csc_array((codes, (np.arange(problem.d), groups)))).toarray()
    parts = [part for part in (X, y, table.weights, table.offset) if part is not None]
    rows = np.ascontiguousarray(np.column_stack(parts), "<f8")
    rows += 0.0  # which makes 0 of -0
    bits = rows.view("<u8")
    bits += 2 ** (_LOOSE_BITS - 1)
    bits >>= _LOOSE_BITS
    bits.view(f"V{rows[0].nbytes}").sort(axis=0)
    return hashlib.sha256(bits.data).hexdigest()


def not_its_table(part: str) -> InputError:
    return InputError(
        f"This is not the table that the fit was made from: they differ in their {part}. To "
        "transform a column or choose rows, do that before read_table. Nothing was saved."
    )


def _require_source(table: Table, problem: Estimator) -> None:
    """The table must have the problem's X, and whatever else it has must be the problem's too."""
    loss, X = problem.measured_again().loss, as_matrix(table.X, "table.X")
    features = tuple(table.encoding.features)
    if len(features) != problem.d or problem.design.names not in (None, features):
        raise not_its_table("columns")
    if X.shape != problem.X.shape or (X != problem.X).sum():
        raise not_its_table("rows")
    if checksum(table.X) != table.checksum:
        raise InputError(
            "table.X was edited after it was read, and new rows would not get the same edit. Make "
            "the change before read_table, or save the fit without the table. Nothing was saved."
        )
    y = problem.y if loss.classes is None else loss.classes[loss.codes]
    is_misread = table.encoding.event and loss.takes != "times"
    if table.y is not None and (is_misread or not np.array_equal(np.asarray(table.y), y)):
        raise not_its_table("targets")
    shares = as_weights(table.weights, problem.n)
    if table.weights is not None and not np.allclose(shares, problem.weights, 1e-12, 0):
        raise not_its_table("weights")
    if table.offset is not None and not np.array_equal(table.offset, np.asarray(loss.offset)):
        raise not_its_table("offsets")


def _with_roles(encoding: Encoding, problem: Estimator) -> Encoding:
    """With the loss's classes, and a name for each column that the problem had from elsewhere."""
    loss, taken = problem.loss, {column.name for column in encoding.columns}

    def unused(name: str) -> Column:
        return unused(f"{name}_") if name in taken else Column(name)

    names = loss.outputs if loss.outputs and loss.classes is None else ["y"]
    targets = list(encoding.targets or map(unused, names))
    if loss.takes == "times" and len(targets) == 2:
        targets, encoding = targets[:1], replace(encoding, event=targets[1])
    levels = () if loss.classes is None else tuple(map(str, loss.classes.tolist()))
    is_needed = {
        "event": loss.takes == "times" and not encoding.event,
        "weights": problem.design.is_weighted and not encoding.weights,
        "offset": loss.offset is not None and not (encoding.offset or encoding.exposure),
    }
    added: dict[str, Any] = {role: unused(role) for role, needed in is_needed.items() if needed}
    return replace(encoding, targets=tuple(replace(t, levels=levels) for t in targets), **added)


def _answer(intercept: Any, coef: Array, names: list[str]) -> dict[str, Any]:
    by_name = dict(zip(names, coef.tolist(), strict=True))
    return {"intercept": np.asarray(intercept, float).tolist(), "coef": by_name}


def _relaxation(fit: RelaxedFit, names: list[str]) -> SavedRelaxation:
    penalised, refit, columns = fit.penalised, fit.refit, refit_columns(fit.penalised.support)
    used = [names[j] for j in columns]
    return SavedRelaxation(
        gamma=fit.gamma,
        penalised=SavedAnswer(**_answer(penalised.intercept, penalised.coef[columns], used)),
        refit=SavedAnswer(**_answer(refit.intercept, refit.coef, used)),
    )


def _label(label: Any) -> bool | int | float | str:
    return label if type(label) in (bool, int, float) else str(label)
