"""Fits saved from Python or the command line, and opened by either."""

import json
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cli_support import DATA, PLOTS, TRIAL, record, refusal, run
from scipy import sparse

import workbench as wb
from problems import ESTIMATORS
from problems.losses import Poisson
from workbench.tables import design

RANDOM, ROWS = np.random.default_rng(3), 40
FRAME = pd.DataFrame(RANDOM.normal(size=(ROWS, 3)), columns=["a", "b", "noise"])
FRAME["soil"] = RANDOM.choice(["clay", "loam", "sand"], ROWS)
SIGNAL = FRAME["a"] - FRAME["b"] + 2 * (FRAME["soil"] == "sand") + FRAME.pop("noise")
SHARES = RANDOM.uniform(0.5, 2, ROWS)
TARGETS = {
    "squares": {"y": SIGNAL},
    "several": {"y": SIGNAL, "z": SIGNAL**2},
    "huber": {"y": SIGNAL},
    "quantile": {"y": SIGNAL},
    "poisson": {"y": SIGNAL.abs().round()},
    "logistic": {"y": 1 + (SIGNAL > 0)},
    "multinomial": {"y": np.array(["low", "Mid", "top"])[np.digitize(SIGNAL, [0, 1.5])]},
    "cox": {"y": np.exp(-SIGNAL), "event": SHARES < 1.7},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.fixture
def table():
    return wb.read_table(FRAME.assign(y=SIGNAL), "y")


def verifies(path, frame, *options):
    frame.to_csv(path.with_suffix(".csv"), index=False)
    outcome = run("verify", path, path.with_suffix(".csv"), *options)
    assert outcome.status < 2, outcome.err
    return outcome.status == 0


@pytest.mark.parametrize("with_table", [True, False])
@pytest.mark.parametrize("case", TARGETS)
def test_every_loss_predicts_verifies_and_is_saved_again(path, case, with_table):
    frame = FRAME.assign(**TARGETS[case], weights=SHARES)
    table = wb.read_table(frame, list(TARGETS[case]), weights="weights")
    loss = {"several": "squares", "quantile": wb.Quantile(0.3)}.get(case, case)
    fit = wb.solve(wb.Lasso(table.X, table.y, 0.03, loss=loss, weights=table.weights))
    wb.save(fit, path, table if with_table else None)
    loaded = wb.load(path)
    assert loaded.names == fit.names and loaded.certificate.verdict() == fit.certificate.verdict()
    for name in ("coef", "intercept", "support"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(fit, name))
    assert "soil=sand" in str(loaded)

    rows = frame if with_table else table.X.join(frame.drop(columns=list(FRAME)))
    assert verifies(path, rows) and not verifies(path, rows.assign(weights=1))
    csv = path.with_suffix(".csv")
    for new in (rows.iloc[:, ::-1], pl.from_pandas(rows).lazy(), csv, table.X, table.X.to_numpy()):
        np.testing.assert_allclose(loaded.predict(new), fit.predict(table.X), atol=1e-12)
    if fit.problem.loss.classes is not None:
        assert list(loaded.predict(rows, "class")) == list(fit.predict(table.X, "class"))
        assert loaded.predict(rows[:1].assign(a=np.nan), "class")[0] is None
        assert run("predict", path, csv, "--kind", "class").status == 0
    if case == "cox":
        np.testing.assert_allclose(loaded.survival(rows, [1, 2]), fit.survival(table.X, [1, 2]))
    wb.save(loaded, again := path.with_name("again.json"))
    assert again.read_text() == path.read_text()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_verifies(path, table, name):
    wb.save(wb.solve(ESTIMATORS[name].from_table(table.X, table.y, table.groups).at(1.5)), path)
    assert verifies(path, table.X.assign(price=SIGNAL), "--target", "price")


@pytest.mark.parametrize("case", ["squares", "several"])
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (wb.Lasso, {"penalty_factors": [0, 3, 1, 1]}),
        (wb.GroupLasso, {"penalty_factors": [1, 1, np.inf, 1], "groups": list("uvww")}),
        (wb.Lasso, {"lower": 0, "upper": {"a": 0.25}}),
        (wb.Lasso, {"equalities": ([1, 1, 0, 0], 1), "inequalities": ([0, 0, 1, 1], 0.1)}),
        (wb.GroupLasso, {"groups": list("uvuv")}),
        (wb.GeneralizedLasso, {"D": [[1, 0, 0, -2], [0, 1, 1, 0]]}),
    ],
)
def test_what_only_python_declares_is_saved(path, case, kind, arguments):
    table = wb.read_table(frame := FRAME.assign(**TARGETS[case]), list(TARGETS[case]))
    wb.save(wb.solve(kind(table.X, table.y, 0.1, **arguments)), path, table)
    assert verifies(path, frame)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"arguments": {}}))
    assert not verifies(path, frame)


@pytest.mark.parametrize(
    ("case", "penalty"), [("squares", 0.3), ("squares", 99), ("several", 0.3), ("cox", 0.2)]
)
def test_a_relaxed_fit_is_verified_in_its_parts(path, case, penalty):
    table = wb.read_table(frame := FRAME.assign(**TARGETS[case]), list(TARGETS[case]))
    loss = "cox" if case == "cox" else "squares"
    fit = wb.relax(wb.solve(wb.Lasso(table.X, table.y, penalty, loss=loss)), 0.25)
    wb.save(fit, path, table)
    np.testing.assert_allclose(wb.load(path).predict(frame), fit.predict(table.X))
    assert verifies(path, frame)
    text = path.read_text()
    for parts in ([], ["relaxation", "penalised"], ["relaxation", "refit"]):
        part = saved = json.loads(text)
        for key in parts:
            part = part[key]
        part["coef"]["a"] = np.add(part["coef"]["a"], 0.01).tolist()
        path.write_text(json.dumps(saved))
        assert not verifies(path, frame)


def test_a_fit_of_arrays_goes_by_position(path, table):
    X = sparse.csr_array(table.X.to_numpy())
    validation = wb.cross_validate(wb.ElasticNet(X, SIGNAL, l1_ratio=0.7, offset=SHARES), folds=3)
    with pytest.raises(wb.InputError, match="`best` or `one_se`"):
        wb.save(validation, path)
    wb.save(fit := validation.one_se, path)
    for new in (X, table.X, table.X.set_axis(fit.names, axis=1)):
        found = wb.load(path).predict(new, offset=SHARES)
        np.testing.assert_allclose(found, fit.predict(X, offset=SHARES))
    with pytest.raises(wb.InputError, match="need one"):
        wb.load(path).predict(X)
    assert verifies(path, table.X.set_axis(fit.names, axis=1).assign(y=SIGNAL, offset=SHARES))


def test_an_exposure_comes_from_the_rows_unless_an_offset_is_given(path):
    frame = FRAME.assign(**TARGETS["poisson"], years=SHARES)
    table = wb.read_table(frame, "y", exposure="years")
    fit = wb.solve(wb.Lasso(table.X, table.y, 0.03, loss="poisson", offset=table.offset))
    wb.save(fit, path, table)
    rates = fit.predict(table.X, offset=np.zeros(ROWS))
    np.testing.assert_allclose(wb.load(path).predict(frame), rates * SHARES)
    np.testing.assert_allclose(wb.load(path).predict(FRAME, offset=np.zeros(ROWS)), rates)


def test_a_users_own_loss_and_estimator_predict_but_do_not_verify(path, table):
    class Doubled(Poisson):
        def mean(self, eta):
            return 2 * np.exp(eta)

    class Mine(wb.Lasso):
        pass

    for problem in (Mine(table.X, SIGNAL, 0.1), wb.Lasso(table.X, SHARES, 0.1, loss=Doubled())):
        wb.save(fit := wb.solve(problem), path, wb.read_table(FRAME))
        found = wb.load(path).predict(FRAME, "link")
        np.testing.assert_allclose(found, fit.predict(table.X, "link"))
        assert "own estimator or loss" in refusal("verify", path, PLOTS)
    with pytest.raises(wb.InputError, match='kind="link"'):
        wb.load(path).predict(FRAME)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_unseen_levels_and_gaps_keep_their_rows(path, monkeypatch, is_sparse):
    monkeypatch.setattr(design, "MANY_LEVELS", 2 if is_sparse else 3)
    (frame := FRAME.assign(y=SIGNAL)).to_csv(csv := path.with_suffix(".csv"), index=False)
    fit = record("fit", csv, "--target", "y", "--penalty", 0.01, "--save", path)
    assert verifies(path, frame[::-1])
    assert not verifies(path, frame.replace({"clay": "sand", "sand": "clay"}), "--tol", 10)
    loaded, base, sand = wb.load(path), fit["intercept"], fit["coef"]["soil=sand"]
    new = pd.DataFrame({"soil": ["peat", "SAND", None, "clay"], "a": 0, "b": 0})
    with pytest.raises(wb.InputError, match="Row 0, column 'soil' holds 'peat'"):
        loaded.predict(new)
    for unseen, first in [("skip", np.nan), ("reference", base)]:
        found = loaded.predict(new, unseen=unseen)
        np.testing.assert_allclose(found, [first, base + sand, np.nan, base])
    unused = path.with_name("unused.json")
    record("fit", csv, "--target", "y", "--penalty", 99, "--save", unused)
    assert list(np.isnan(wb.load(unused).predict(new, unseen="skip"))) == [1, 0, 0, 0]
    csv.write_text("soil,a,b\nclay,0,0\n,,\nsand,0,0\n")
    np.testing.assert_allclose(loaded.predict(csv), [base, np.nan, base + sand])


@pytest.mark.parametrize(
    ("name", "rows"), [("v1", PLOTS), ("v2_classes", TRIAL), ("v2_cox", TRIAL)]
)
def test_earlier_files_load_and_are_saved_again(path, name, rows):
    loaded = wb.load(file := DATA / f"saved_fit_{name}.json")
    printed = pd.DataFrame(record("predict", file, rows)["prediction"], dtype=float)
    np.testing.assert_allclose(loaded.predict(pd.read_csv(rows)), printed.squeeze())
    assert loaded.certificate is None
    wb.save(loaded, path)
    assert run("verify", path, rows).status == 0


@pytest.mark.parametrize(
    ("change", "options", "part"),
    [
        (lambda f: f[1:], {}, "rows"),
        (lambda f: f.assign(a=f["a"] + 1), {}, "rows"),
        (lambda f: f.rename(columns={"a": "c"}), {}, "columns"),
        (lambda f: f.assign(y=-f["y"]), {}, "targets"),
        (lambda f: f.assign(w=SHARES), {"weights": "w"}, "weights"),
        (lambda f: f.assign(w=SHARES), {"offset": "w"}, "offsets"),
    ],
)
def test_another_table_is_refused_and_the_file_stays(path, table, change, options, part):
    path.write_text("earlier")
    other = wb.read_table(change(FRAME.assign(y=SIGNAL)), "y", **options)
    with pytest.raises(wb.InputError, match=f"differ in their {part}"):
        wb.save(wb.solve(wb.Lasso(table.X, table.y, 0.1)), path, other)
    assert path.read_text() == "earlier"


def test_a_table_that_was_edited_is_refused(path, table):
    table.X["a"] *= 10
    with pytest.raises(wb.InputError, match="edited after it was read"):
        wb.save(wb.solve(wb.Lasso(table.X, table.y, 0.1)), path, table)


def test_a_failed_write_leaves_the_earlier_file(path, table, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("earlier")
    fit = wb.solve(wb.Lasso(table.X, table.y, 0.1))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(wb.InputError, match="No space"):
        wb.save(fit, path, table)
    assert path.read_text() == "earlier" and list(path.parent.iterdir()) == [path]
