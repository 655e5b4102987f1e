"""One call of a solver on compiled data. It runs the same in this process and in a worker."""

import signal
import threading
import time
from dataclasses import dataclass
from typing import Any

_ECOS_INTERRUPTED, _ECOS_AT_LIMIT = -4, -1
_SCS_INTERRUPTED, _OSQP_INTERRUPTED = -5, 10


@dataclass(frozen=True)
class Outcome:
    solution: Any  # a CVXPY Solution in the cone program's own variables
    seconds: float
    ray: Any  # the direction behind a claim that the program is unbounded, if there is one


@dataclass(frozen=True)
class Job:
    name: str
    solver: Any
    data: dict[str, Any]
    inverse_data: Any
    options: dict[str, Any]
    seconds: float | None
    # Jobs with the same key may start from each other's answers. None starts cold.
    warm_key: object

    def solve(self, memory: dict[object, dict[str, Any]]) -> Outcome:
        """`memory` holds the solver's state after the last job that had a warm key."""
        state = memory.pop(self.warm_key, {})
        start = time.perf_counter()
        if self.name == "ecos" and self.seconds is not None:
            raw = self._ecos_until(self.seconds)
        else:
            raw = self._call(state)
            if self._interrupted(raw):
                raise KeyboardInterrupt
        seconds = time.perf_counter() - start
        if self.warm_key is not None:
            memory.clear()
            memory[self.warm_key] = state
        solution = self.solver.invert(raw, self.inverse_data)
        solution.attr = {"num_iters": solution.attr.get("num_iters")}  # the rest may not pickle
        return Outcome(
            solution, seconds, self._ray(raw) if "unbounded" in solution.status else None
        )

    def _call(self, state: dict[str, Any]) -> Any:
        return self.solver.solve_via_data(self.data, bool(state), False, dict(self.options), state)

    def _ray(self, raw: Any) -> Any:
        """CVXPY drops it, so it is read from the solver's own result."""
        if self.name in ("ecos", "scs"):
            return raw["x"]
        return raw.x if self.name == "clarabel" else None

    def _ecos_until(self, seconds: float) -> Any:
        """ECOS has no clock, but answers Ctrl-C with its best point. Only workers come here."""
        done = threading.Event()

        def interrupt() -> None:
            wait = seconds
            while not done.wait(wait):
                signal.raise_signal(signal.SIGINT)
                wait = 0.01  # again and again, since ECOS does not listen while it sets up

        alarm = threading.Thread(target=interrupt)
        alarm.start()
        try:
            raw = self._call({})
        finally:
            done.set()
            alarm.join()
        if self._interrupted(raw):
            raw["info"]["exitFlag"] = _ECOS_AT_LIMIT
        return raw

    def _interrupted(self, raw: Any) -> bool:
        """These solvers catch Ctrl-C themselves and report it as a failure."""
        if self.name == "ecos":
            return raw["info"]["exitFlag"] == _ECOS_INTERRUPTED
        if self.name == "scs":
            return raw["info"]["status_val"] == _SCS_INTERRUPTED
        return self.name == "osqp" and raw.info.status_val == _OSQP_INTERRUPTED
