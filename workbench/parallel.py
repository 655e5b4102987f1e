"""Independent tasks through joblib, with one BLAS thread per worker."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, TypeVar

from problems.errors import InputError
from workbench.progress import tracked

Result = TypeVar("Result")


def run_all(
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    label: str,
    *,
    is_heavy: bool,
) -> list[Result]:
    """`function(*task)` for each task, in order.

    With `n_jobs=None` a surrounding `joblib.parallel_config` decides, and failing that heavy
    tasks get every core. Threads are preferred: BLAS and the kernels release the GIL.
    """
    import joblib

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a count, or -1 for every core, but it is {n_jobs!r}.")
    if n_jobs is None and is_heavy and joblib.parallel.get_active_backend()[1] is None:
        n_jobs = -1
    calls: list[Any] = [(function, *task) for task in tasks]
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    if isinstance(backend, joblib.parallel.MultiprocessingBackend):
        # It alone uses plain pickle, which cannot send an estimator defined in a function.
        wrap = partial(joblib.wrap_non_picklable_objects, keep_wrapper=False)
        calls = [(wrap(partial(*call)),) for call in calls]
    return_as = "generator" if backend.supports_return_generator else "list"
    pool = joblib.Parallel(n_jobs, prefer="threads", return_as=return_as)
    with one_blas_thread():
        results = pool(joblib.delayed(_run)(*call) for call in calls)
        return list(tracked(results, len(tasks), label))


def _run(function: Callable[..., Result], *arguments: Any) -> Result:
    with one_blas_thread():  # a worker in another process has a BLAS of its own
        return function(*arguments)


class _SharedLimit:
    """The thread count belongs to the process, so the last user to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _controller(len(sys.modules)).limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


@lru_cache(maxsize=1)
def _controller(modules: int) -> Any:
    """Finding the libraries is slow, and only an import can bring a new one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


one_blas_thread = _SharedLimit()
