"""Our own solver. `solver.Native` is its entry point, and the first thing here to load numba."""
