"""A refusal's advice, typed as it stands, gets past every column that is in the way."""

import shlex

import numpy as np
import pandas as pd
import pytest
from cli_support import record, refusal

from problems.errors import InputError
from workbench.tables import selection
from workbench.tables.table import read_table

ROWS = 60


def advice_in(message):
    return shlex.split(message.rpartition(", add ")[2])


@pytest.mark.parametrize("seed", range(6))
def test_one_drop_gets_past_every_kind_of_fault(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(selection, "MANY_LEVELS", 5)
    monkeypatch.setattr(selection, "_MOST_LEVELS_PER_ROW", 0)
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=ROWS) for name in ("y", "x")}
    for k in range(30):
        columns[f"gap {k}"] = np.where(
            random.random(ROWS) < 0.8 * random.random(), np.nan, k + columns["x"] ** 2
        )
    for name in ["-minus", "a,b", "it's", "long " * 20 + "name", *(f"slip{k}" for k in range(25))]:
        columns[name] = ["oops", *random.normal(size=ROWS - 1)]
    for name in ("town", "street"):
        columns[name] = random.choice(list("abcdefghijkl"), ROWS)
    columns["g"], columns["g=v"] = random.choice(["u", "v"], ROWS), random.normal(size=ROWS)
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)

    command = ("fit", tmp_path / "t.csv", "--target", "y", "--penalty", 10)
    fit = record(*command, *advice_in(refusal(*command)))
    assert fit["rows"] >= ROWS / 2
    assert "x" in fit["coef"] and any(name.startswith("gap") for name in fit["coef"])


def test_no_drop_is_offered_where_the_target_is_at_fault(tmp_path):
    (path := tmp_path / "t.csv").write_text("y,a,b\n1,2,3\n,5,\n,1,7\n,4,4\n2,1,1\n")
    with pytest.raises(InputError, match=r"Only 2 of 5.*'y' \(3\)") as refused:
        read_table(path, "y")
    assert "--drop" not in str(refused.value)


def test_a_sign_that_is_a_level_in_text_and_a_gap_in_numbers(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "y": random.normal(size=ROWS),
            "width": np.resize([12.5, 14, 9, None], ROWS),
            "cellar": np.resize(["Dry", None, None, "Damp", None], ROWS),
            "shed": np.resize([None, None, "Wood", None, None, None, "Brick"], ROWS),
        }
    )
    frame.to_csv(path := tmp_path / "t.csv", index=False, na_rep="NA")
    with pytest.raises(InputError, match=r"--not-missing NA instead.*--drop cellar,shed$"):
        read_table(path, "y")
    table, whole = read_table(path, "y", not_missing="NA"), frame.dropna(subset="width")
    np.testing.assert_array_equal(table.X["width"], whole["width"])
    np.testing.assert_array_equal(table.X["shed=NA"], whole["shed"].isna())

    frame.to_csv(path, index=False)
    with pytest.raises(InputError, match=r"--drop cellar,shed$") as refused:
        read_table(path, "y")
    assert "--not-missing" not in str(refused.value)
