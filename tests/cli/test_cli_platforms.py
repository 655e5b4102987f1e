"""Encodings as Windows has them, and a folder with the user's own modules."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from cli_support import DATA, PLOTS, record

SAVED = DATA / "saved_fit_v1.json"


def test_a_pipe_gets_utf8_whatever_the_code_page(tmp_path):
    frame = pd.read_csv(PLOTS).assign(plot="Łódź 北", soil="żwir")
    frame.to_csv(tmp_path / "t.csv", index=False)
    command = ["-m", "workbench", "predict", SAVED, tmp_path / "t.csv", "--unseen", "reference"]
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, *command], capture_output=True, env=environment)
    assert "Łódź 北".encode() in done.stdout and "żwir".encode() in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_with_a_byte_order_mark(tmp_path, encoding):
    file, table = tmp_path / "f.json", (PLOTS, "--target", "yield")
    file.write_text(SAVED.read_text(), encoding=encoding)
    assert record("predict", file, PLOTS) == record("predict", SAVED, PLOTS)
    file.write_text(json.dumps(record("fit", *table, "--penalty", 0.1)), encoding=encoding)
    assert record("audit", file, *table)["penalty"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("file", "culprit"),
    [
        ("problems.py", "problems.py"),
        ("problems/__init__.py", "problems"),
        ("problems/week1.py", None),
    ],
)
def test_a_users_own_problems_module_is_named(tmp_path, file, culprit):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("answer = 1\n")
    command = [sys.executable, "-c", "from workbench import Lasso"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if culprit is None:  # a plain folder hides nothing
        assert done.returncode == 0, done.stderr
    else:
        assert f"{tmp_path / culprit} hides the package 'problems'" in done.stderr
        assert "Rename it" in done.stderr
