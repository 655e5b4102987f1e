"""The `workbench` command.

Each command is a module of this package with `add_arguments(parser)` and `run(arguments)`, which
returns the exit status. Only the chosen one is imported, so that `--help` is instant.
"""

import argparse
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

COMMANDS = {
    "fit": "fit a sparse regression to a table, and certify it",
    "predict": "predict new rows from a saved fit",
    "verify": "certify a saved fit again from its table, without a solver",
    "audit": "find the convention and penalty behind another tool's coefficients",
    "path": "fit a whole range of penalties or radii",
    "compare": "run one problem on every solver, and check what each claims",
    "eigenvalue": "ask whether the lasso can work on a table's predictors",
    "lecture": "run the theory of sparse regression as experiments",
}

CERTIFIED, NOT_CERTIFIED, BAD_INPUT = 0, 1, 2
INTERRUPTED, PIPE_CLOSED = 128 + signal.SIGINT, 141  # as a shell reports these signals


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if argv is None:  # the process is the command's own
        # Searching the libraries' many objects for cycles, at exit too, takes a fifth of a run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would give a pipe or a file its code page, which lacks most letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except OSError as error:
        with suppress(OSError):  # or Python would flush it at exit, and report the fault again
            sys.stdout.close()
        return PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(error, BAD_INPUT)
    return status


def _dispatch(argv: list[str]) -> int:
    try:
        arguments = _parser(argv[0] if argv else None).parse_args(argv or ["--help"])
    except SystemExit as stop:  # argparse has printed the help or the mistake
        return int(stop.code or 0) if argv else BAD_INPUT

    from problems.errors import BackendError, NotCertified, WorkbenchError
    from workbench.cli.output import check_outputs

    try:
        check_outputs(vars(arguments).values())
        return arguments.run(arguments)
    except (NotCertified, BackendError) as error:
        return _fail(error, NOT_CERTIFIED)
    except WorkbenchError as error:
        return _fail(error, BAD_INPUT)
    except MemoryError:
        return _fail("There is not enough memory. Use fewer rows or columns.", BAD_INPUT)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="workbench",
        description="Sparse regression with a certificate. Try: workbench fit diabetes",
        epilog="Exit status: 0 certified, 1 not certified, 2 bad input.",
    )
    if chosen == "--version":
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=version("lasso-workbench"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, allow_abbrev=False)
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def _fail(reason: object, status: int) -> int:
    print(f"workbench: {reason}", file=sys.stderr)
    return status
