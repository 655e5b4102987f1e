import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from cli_support import PLOTS
from regression_truth import BACKENDS

import workbench as wb

main = runpy.run_path(str(Path(__file__).parents[2] / "scripts/verify_optimality.py"))["main"]


def test_every_backend_passes(capsys):
    assert main([]) == 0
    printed = capsys.readouterr().out
    skipped = printed.count(": skipped.")  # those with no quadratic objective
    assert printed.count("The mapping holds") + skipped == len(wb.available_backends())
    assert not any(f"{name}: skipped." in printed for name in BACKENDS)


def test_it_fails_when_an_answer_is_not_certified(capsys):
    assert main(["--tol", "1e-300", "--backends", "native"]) == 1
    assert "FAILED on native" in capsys.readouterr().out


def test_it_fails_when_the_mapping_does(monkeypatch):
    check = wb.check_mapping
    monkeypatch.setattr(wb, "check_mapping", lambda *given: replace(check(*given), holds=False))
    assert main(["--backends", "native"]) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--penalty", "-1"], "penalty must be"), ([str(PLOTS)], "which column to predict")],
)
def test_bad_input_has_its_own_status(capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert cause in capsys.readouterr().err
