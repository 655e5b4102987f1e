"""Saving a fit, predicting from it and verifying it."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cli_support import DATA, PLOTS, record, refusal, run

from problems import ESTIMATORS
from workbench.saving.storage import MAX_BYTES, MAX_ENTRIES
from workbench.tables.limits import MAX_COLUMNS

VERSION_1 = DATA / "saved_fit_v1.json"  # every later release must open this file as it is
FRAME = pd.read_csv(PLOTS)


def by_hand(frame):
    saved = json.loads(VERSION_1.read_text())
    coef = saved["coef"]
    soil = frame["soil"].map({"clay": 0, "loam": coef["soil=loam"], "sand": coef["soil=sand"]})
    assert coef["slope"] == 0
    return saved["intercept"] + coef["rain"] * frame["rain"] + coef["ph"] * frame["ph"] + soil


def predictions(table, *options, fit=VERSION_1):
    outcome = run("predict", fit, table, *options)
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


@pytest.fixture
def altered(tmp_path):
    def alter(change):
        saved = json.loads(VERSION_1.read_text())
        change(saved)
        (tmp_path / "fit.json").write_text(json.dumps(saved))
        return tmp_path / "fit.json"

    return alter


def test_version_1_predicts_every_row_and_verifies():
    predicted = predictions(PLOTS)
    assert list(predicted) == ["row", "plot", "prediction"]
    assert list(predicted["plot"]) == list(FRAME["plot"])
    np.testing.assert_allclose(predicted["prediction"], by_hand(FRAME), rtol=1e-14)
    assert "1 row with missing cells: 7" in run("predict", VERSION_1, PLOTS).err
    assert record("predict", VERSION_1, PLOTS)["prediction"][5] is None
    assert record("verify", VERSION_1, PLOTS)["certificate"]["optimal"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_verifies_after_saving(tmp_path, write, estimator):
    saved, tuning = tmp_path / "fit.json", f"--{ESTIMATORS[estimator].tuning_name}"
    fit = record(
        "fit", PLOTS, "--target", "yield", "--estimator", estimator, tuning, 0.3, "--save", saved
    )
    assert record("verify", saved, PLOTS)["certificate"]["objective"] == pytest.approx(
        fit["objective"]
    )
    assert run("verify", saved, write(FRAME.assign(**{"yield": FRAME["ph"]}))).status == 1


def test_a_cross_validated_fit_is_saved_at_the_chosen_penalty(tmp_path):
    saved = tmp_path / "fit.json"
    fit = record("fit", PLOTS, "--target", "yield", "--choose", "one-se", "--save", saved)
    assert json.loads(saved.read_text())["tuning"] == fit["penalty"]
    assert run("verify", saved, PLOTS).status == 0
    assert "field-" not in saved.read_text()


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_columns_are_matched_by_name_in_any_file(write, rows):
    new = FRAME[:rows].drop(columns=["yield", "area", "plot"]).iloc[:, ::-1]
    shouted = new.assign(soil=new["soil"].str.upper(), other="x").rename(columns=str.upper)
    predicted = predictions(write(shouted, sep=";", decimal=","))
    np.testing.assert_allclose(predicted["prediction"], by_hand(new), rtol=1e-14)


def test_empty_rows_keep_their_places(write):
    new = FRAME[:4].reindex([0, 1, -1, 2, 3]).assign(slope=np.nan)
    predicted = predictions(write(new))
    assert list(predicted["row"]) == [2, 3, 4, 5, 6]
    np.testing.assert_allclose(predicted["prediction"], by_hand(new), rtol=1e-14)


def test_new_rows_that_do_not_match_are_named(write):
    assert "no column 'ph'" in refusal("predict", VERSION_1, write(FRAME.drop(columns="ph")))
    peat = write(FRAME.assign(soil=FRAME["soil"].mask(FRAME.index == 2, "peat")))
    for command in ("predict", "verify"):
        assert "Row 4, column 'soil' holds 'peat'" in refusal(command, VERSION_1, peat)
    assert predictions(peat, "--missing", "peat")["prediction"].isna().sum() == 2
    inches = FRAME[:3].assign(rain="12 in")
    assert "column 'rain' holds '12 in'" in refusal("predict", VERSION_1, write(inches))


def test_text_stays_text_in_a_spreadsheet(tmp_path, write):
    names = ["=1+1", " @SUM(A1)", "+x", "-x", "a;=1+1", 'Zoë, "Z"']
    run("predict", VERSION_1, write(FRAME[:6].assign(plot=names)), "-o", tmp_path / "out.csv")
    content = (tmp_path / "out.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    written = [row["plot"] for row in csv.DictReader(content.decode("utf-8-sig").splitlines())]
    assert written == ["'=1+1", "'@SUM(A1)", "'+x", "'-x", "a;'=1+1", names[-1]]

    table = write(FRAME.rename(columns={"rain": "=rain"}))
    run("path", table, "--target", "yield", "--points", 2, "-o", tmp_path / "out.csv")
    assert ",'=rain," in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    "change",
    [
        lambda saved: saved["coef"].update(ph=saved["coef"]["ph"] * 1.01),
        lambda saved: saved.update(intercept=saved["intercept"] + 0.01),
        lambda saved: saved.update(tuning=0.16),
        lambda saved: saved.update(standardize=False),
        lambda saved: saved["settings"].clear(),
        lambda saved: saved["encoding"].update(weights=None),
    ],
)
def test_verify_rejects_an_altered_fit(altered, change):
    outcome = run("verify", altered(change), PLOTS)
    assert outcome.status == 1 and "NOT certified" in outcome.out


def test_verify_notices_another_table(write):
    outcome = run("verify", VERSION_1, write(FRAME[:20]))
    assert outcome.status == 1 and "made from 35 rows" in outcome.out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda saved: saved.update(version=3, novelty=1), "version 3"),
        (lambda saved: saved.pop("format"), "not a saved fit"),
        (lambda saved: saved.pop("intercept"), "intercept"),
        (lambda saved: saved.update(tuning=-1), "tuning"),
        (lambda saved: saved.update(estimator="ridge"), "no estimator 'ridge'"),
        (lambda saved: saved.update(fit_intercept=False), "intercept"),
        (lambda saved: saved["settings"].update(lower=0), "settings"),
        (lambda saved: saved["coef"].update(ph="1"), "coef.ph"),
        (lambda saved: saved["coef"].update(ph=float("nan")), "finite"),
        (lambda saved: saved["coef"].pop("ph"), "do not match"),
        (lambda saved: saved["encoding"].update(target=None), "no target"),
        (lambda saved: saved["encoding"]["predictors"][0].update(name=3), "predictors.0.name"),
        (lambda saved: saved["encoding"]["target"].update(name="ph"), "twice"),
        (lambda saved: saved["encoding"]["target"].update(levels=["a", "b"]), "levels"),
    ],
)
def test_a_damaged_fit_is_named(altered, change, words):
    assert words in refusal("predict", altered(change), PLOTS)


@pytest.mark.parametrize(
    "content",
    [b"", VERSION_1.read_bytes()[:300], b"[" * 10**5, b"[]", b"\xff\xfe", PLOTS.read_bytes()],
    ids=["empty", "cut", "nested", "list", "binary", "table"],
)
def test_other_files_are_not_saved_fits(tmp_path, content):
    (tmp_path / "fit.json").write_bytes(content)
    assert "not a saved fit" in refusal("verify", tmp_path / "fit.json", PLOTS)


def test_an_oversized_or_absent_fit(tmp_path):
    assert "Cannot read" in refusal("verify", tmp_path / "fit.json", PLOTS)
    with (tmp_path / "fit.json").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    assert "64 MiB" in refusal("verify", tmp_path / "fit.json", PLOTS)


def test_verify_and_predict_load_no_solver():
    script = """
import sys
from workbench.cli import main
assert main(["verify", *sys.argv[1:]]) == main(["predict", *sys.argv[1:]]) == 0
solvers = {"cvxpy", "numba", "sklearn", "workbench.backends", "workbench.solving"}
assert not solvers & set(sys.modules), solvers & set(sys.modules)
"""
    command = [sys.executable, "-c", script, VERSION_1, PLOTS]
    process = subprocess.run(command, capture_output=True, check=False)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("entries", "fault"),
    [(MAX_ENTRIES, "too large"), (20_000, "is damaged or is not a saved fit.")],
)
def test_a_small_file_of_very_many_entries_is_refused(altered, entries, fault):
    fit = altered(lambda saved: saved["encoding"].update(predictors=[1] * entries))
    assert fault in refusal("predict", fit, PLOTS)


def test_the_widest_table_fits_within_the_limit_on_entries(altered):
    def entries(columns):
        def widen(saved):
            saved["coef"] = {f"x{j}": 0.5 for j in range(columns)}
            column = saved["encoding"]["target"]
            saved["encoding"]["predictors"] = [{**column, "name": name} for name in saved["coef"]]

        return sum(map(altered(widen).read_text().count, ",[{"))

    assert entries(1) + (entries(2) - entries(1)) * MAX_COLUMNS < MAX_ENTRIES


def test_every_unseen_level_is_listed_and_handled_in_its_own_column(tmp_path, write):
    train = pd.DataFrame({"roof": ["flat", "tile"] * 6, "wall": ["brick", "slate", "wood"] * 4})
    train["y"] = 2 * (train["roof"] == "tile") + 5 * (train["wall"] == "slate")
    saved = tmp_path / "fit.json"
    record("fit", write(train), "--target", "y", "--penalty", 1e-6, "--save", saved)
    strangers = [f"new {k}" for k in range(12)]
    roofs, walls = ["slate", "tile", "slate", ""], ["slate", "slate", "brick", "slate"]
    new = write(pd.DataFrame({"roof": roofs + ["tile"] * 12, "wall": walls + strangers}))

    message = refusal("predict", saved, new)
    assert "Row 2, column 'roof' holds 'slate' (2 rows in all)" in message
    assert all(repr(level) in message for level in strangers)
    assert "--unseen skip" in message and "--missing" not in message
    for choice, expected in [
        ("skip", [np.nan, 7, np.nan, np.nan] + [np.nan] * 12),
        ("reference", [5, 7, 0, np.nan] + [2] * 12),
    ]:
        predicted = predictions(new, "--unseen", choice, fit=saved)["prediction"]
        np.testing.assert_allclose(predicted, expected, atol=1e-4)
        assert "'new 11'" in run("predict", saved, new, "--unseen", choice).err


def test_a_level_of_a_saved_fit_is_never_taken_for_a_gap(write, altered):
    def rename(saved):
        saved.update(json.loads(json.dumps(saved).replace("sand", "?")))

    new = write(FRAME.replace("sand", "?"))
    predicted = predictions(new, fit=altered(rename))
    np.testing.assert_allclose(predicted["prediction"], by_hand(FRAME), rtol=1e-14)
    assert run("verify", altered(rename), new).status == 0
