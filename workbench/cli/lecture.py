"""Run a lesson on adapting to unknown sparsity. A violated inequality gives exit status 1."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields

import workbench as wb
from workbench.cli import CERTIFIED, NOT_CERTIFIED, options
from workbench.cli.output import show, write_report
from workbench.teaching.settings import DESIGNS, TAILS, Settings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("experiments", argument_default=SUPPRESS).add_argument
    add("-n", "--n", type=int, help=f"rows (default {Settings.n})")
    add("-d", "--d", type=int, help=f"columns (default {Settings.d})")
    add("-k", "--k", type=int, help=f"true coefficients of +1 or -1 (default {Settings.k})")
    add("--noise", metavar="SIGMA", type=float, help=f"its size (default {Settings.noise:g})")
    add("--tails", choices=TAILS, help=f"the noise's distribution (default {Settings.tails})")
    add("--design", choices=DESIGNS, help=f"the columns (default {Settings.design})")
    add("--correlation", metavar="RHO", type=float, help="of a correlated design (default 0.5)")
    add("--draws", metavar="N", type=int, help=f"of each experiment (default {Settings.draws})")
    add("--seed", type=int, help=f"(default {Settings.seed})")
    add(
        "--jobs", metavar="N", dest="n_jobs", type=int, help="worker processes, or -1 for all cores"
    )
    add("--parts", metavar="A,B", type=numbers, default=None, help="only these, from 1 to 8")
    options.add_output_options(parser)


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def run(arguments: Namespace) -> int:
    from joblib import parallel_config

    given = {f.name: getattr(arguments, f.name) for f in fields(Settings) if f.name in arguments}
    with parallel_config("loky"):  # small draws spend their time in Python, where threads queue
        lecture = wb.run_lecture(arguments.parts, **given)
    write_report(arguments, lecture, title="Adapting to unknown sparsity")
    record = {
        "holds": lecture.holds,
        "settings": lecture.settings,
        "parts": [
            {
                "part": number,
                "title": part.lesson.title,
                "claim": part.lesson.claim,
                "checks": [check.record() for check in part.checks],
                "findings": part.findings,
                "curves": part.curves,
            }
            for number, part in lecture.parts.items()
        ],
    }
    show(arguments, record, lecture)
    return CERTIFIED if lecture.holds else NOT_CERTIFIED
