"""A small table with a factor, and a way to run commands in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from workbench.cli import main

DATA = Path(__file__).parent / "data"
PLOTS = DATA / "plots.csv"  # synthetic, with an identifier, a factor, weights and a missing cell
TRIAL = DATA / "trial.csv"  # synthetic, with a target for every loss


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


def run(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def record(*arguments):
    outcome = run(*arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def refusal(*arguments):
    outcome = run(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    return outcome.err
