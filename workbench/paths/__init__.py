"""Solutions over many tuning values: on a grid, or exactly."""
