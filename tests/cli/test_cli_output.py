"""No output overwrites an input, and a failed write loses nothing."""

import os
import shutil

import pytest
from cli_support import PLOTS, refusal, run

from workbench.cli import options, output


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PLOTS, "t.csv")
    return ("t.csv", "--target", "yield", "--penalty", 0.1)


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        (["--save", "t.csv"], "an input"),
        (["--report", "./t.csv"], "an input"),
        (["--save", "soft"], "an input"),
        (["--save", "hard"], "an input"),
        (["--save", "a", "--report", "./a"], "two outputs"),
        (["--save", "."], "a folder"),
        (["--save", ""], "a folder"),
        (["--save", "absent/fit.json"], "no folder"),
    ],
)
def test_outputs_are_checked_before_any_work(table, monkeypatch, outputs, words):
    os.symlink("t.csv", "soft")
    os.link("t.csv", "hard")
    monkeypatch.delattr(options, "load_table")
    assert words in refusal("fit", *table, *outputs)


def test_predictions_do_not_replace_the_fit(table):
    run("fit", *table, "--save", "fit.json")
    assert "an input" in refusal("predict", "fit.json", "t.csv", "-o", "fit.json")


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failed_write_leaves_the_earlier_file(table, tmp_path, monkeypatch, fault, status):
    def fail(descriptor):
        raise fault

    (tmp_path / "fit.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    assert run("fit", *table, "--save", "fit.json").status == status
    assert (tmp_path / "fit.json").read_text() == "earlier"
    assert sorted(os.listdir()) == ["fit.json", "t.csv"]


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o600)
    link.symlink_to(real)
    output.write_file(str(link), "new")
    assert (real.read_text(), real.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    output.write_file(str(pipe), "text")
    assert (os.read(reading, 9), pipe.is_fifo()) == (b"text", True)
    os.close(reading)
