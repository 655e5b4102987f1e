"""When a kernel is interpreted, loaded from numba's cache, or compiled."""

import os
import subprocess
import sys

PROGRAM = """
import sys
from workbench.backends import compiled

@compiled.helper
def doubled(x):
    return 2 * x

@compiled.Kernel
def is_compiled(x):
    return doubled(x) < 0  # only a machine integer overflows

compiled.LOADING, compiled.PATIENCE = map(float, sys.argv[1:])
print(is_compiled(True, 2**62), is_compiled(True, 2**62), "numba" in sys.modules)
"""


def test_tiny_problems_load_or_compile_once_interpreting_has_cost_as_much(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def outcome(loading, patience):
        command = [sys.executable, tmp_path / "program.py", str(loading), str(patience)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert outcome(loading=0, patience="inf") == "False False True"  # nothing to load yet
    assert outcome(loading="inf", patience=0) == "False True True"
    assert outcome(loading=0, patience="inf") == "False True True"
    assert outcome(loading="inf", patience="inf") == "False False False"


SQUARES = """
from workbench.backends import compiled

@compiled.Kernel
def square(x):
    return x * x

print(square(False, 3), square(False, 1.5), sum(square._compiled.stats.cache_hits.values()))
"""
DAMAGE = [
    ("*.nbi", lambda content: content[: len(content) // 2]),
    ("*.nb?", lambda content: b"garbage" * 50),
    ("*.nbc", lambda content: content[:400] + bytes(800) + content[1200:]),  # it still unpickles
    ("*.nbi", lambda content: content.replace(b".1.nbc", b".2.nbc")),  # the other type's code
]


def test_a_damaged_cache_is_rebuilt(tmp_path):
    (tmp_path / "program.py").write_text(SQUARES)

    def cache_hits():
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, tmp_path / "program.py"]
        *squares, hits = subprocess.check_output(command, env=environment, text=True).split()
        assert squares == ["9", "2.25"]
        return int(hits)

    assert cache_hits() == 0
    for pattern, damaged in DAMAGE:
        assert cache_hits() == 2
        for file in tmp_path.rglob(pattern):
            file.write_bytes(damaged(file.read_bytes()))
        assert cache_hits() < 2
    assert cache_hits() == 2


THREADS = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from workbench.backends import compiled

@compiled.helper
def last(values):
    return values[-1]

@compiled.InPlaceKernel
def add_last(values):
    values[0] += last(values[:3])

rows = [np.arange(4, dtype=kind) for kind in "ddff"]
list(ThreadPoolExecutor(4).map(add_last, [False] * 4, rows))
print(*(row[0] for row in rows), add_last._compiled.stats.cache_path)
"""


def test_threads_may_ask_for_a_kernel_at_once_where_nothing_can_be_cached(tmp_path):
    (program := tmp_path / "program.py").write_text(THREADS)
    (blocked := tmp_path / "__pycache__").touch()  # no folder can be made at or under a file
    folders = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    printed = subprocess.check_output(
        [sys.executable, program], env=os.environ | folders, text=True
    )
    assert printed.strip() == "2.0 2.0 2.0 2.0 None"


def test_compiling_is_announced_once_to_a_person_and_loading_is_not(tmp_path):
    (tmp_path / "program.py").write_text(SQUARES)

    def said(prelude, cache):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / cache)}
        program = f"import sys, gc; {prelude}; import program; assert gc.isenabled()"
        command = [
            sys.executable,
            "-c",
            f"import sys; sys.path.append({str(tmp_path)!r}); {program}",
        ]
        return subprocess.run(command, env=environment, capture_output=True, check=True).stderr

    assert said("sys.stderr.isatty = lambda: True", "first").count(b"Compiling") == 1
    assert said("sys.stderr.isatty = lambda: True", "first") == b""
    assert said("pass", "second") == b""
