"""Child processes that run solvers, so that a solver can be stopped and cannot print or crash us.

They are plain subprocesses fed through pipes. Unlike multiprocessing, that neither imports the
user's script again nor forks a process that has threads. Idle workers are kept for the next job.
"""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from problems.errors import BackendError
from workbench.backends.conic.job import Job, Outcome
from workbench.backends.conic.solvers import load_solvers

LONGEST_WAIT = 4e6  # seconds; about the most that a timer takes on every platform
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class _ShapesOnly(pickle.Pickler):
    """Solvers read only the shapes of the expressions in a job, so their data stay behind."""

    def reducer_override(self, value: Any) -> Any:
        cp = sys.modules["cvxpy"]
        return (cp.Variable, (value.shape,)) if isinstance(value, cp.Expression) else NotImplemented


class Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which then stops the worker
        )
        self._jobs = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._ready = self._overdue = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def solve(self, job: Job, patience: float | None) -> Outcome:
        """Run `job`, and kill it if it has not answered within `patience` seconds."""
        alarm = threading.Timer(patience or LONGEST_WAIT, self._give_up)
        try:
            self._ready = self._ready or pickle.load(self._replies)
            _ShapesOnly(self._jobs, pickle.HIGHEST_PROTOCOL).dump(job)
            self._jobs.flush()
            alarm.start()
            reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self._overdue:
                raise BackendError(
                    f"{job.name} reached the time limit without a point. "
                    "Raise time_limit, or try another backend."
                ) from None
            raise BackendError(
                f"The process that ran {job.name} died, perhaps for lack of memory. "
                "Try another backend or a smaller problem."
            ) from None
        finally:
            alarm.cancel()
            if alarm.is_alive():
                alarm.join()
        if isinstance(reply, str):
            raise BackendError(f"{job.name} failed: {reply} Try another backend.")
        return reply

    def _give_up(self) -> None:
        self._overdue = True
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with suppress(OSError):  # half a job may be waiting in the pipe
            self._jobs.close()


# By process id, because a forked copy of this process must not share its parent's workers.
_idle: defaultdict[int, list[Worker]] = defaultdict(list)


@contextmanager
def borrow_worker() -> Iterator[Worker]:
    """A worker for this thread alone. Any exception, Ctrl-C included, kills it."""
    idle = _idle[os.getpid()]
    try:
        worker = idle.pop()
    except IndexError:
        worker = Worker()
    if not worker.alive:
        worker.stop()
        worker = Worker()
    try:
        yield worker
    except BaseException:
        worker.stop()
        raise
    idle.append(worker)


@atexit.register
def _stop_idle_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.stop()


def serve() -> None:
    """The worker's side: answer jobs until the parent goes away."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a solver prints is discarded
    load_solvers()  # on Windows, loading a library hangs while another thread waits on a pipe
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[jobs], daemon=True).start()
    memory: dict[object, dict[str, Any]] = {}
    reply: object = True
    while True:
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        try:
            reply = jobs.get().solve(memory)
        except Exception as error:
            reply = repr(error)


def _listen(jobs: queue.SimpleQueue[Job]) -> None:
    """Reading on a thread of its own notices the parent's death even during a solve."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
