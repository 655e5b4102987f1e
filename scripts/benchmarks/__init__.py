"""The parts of scripts/benchmark.py.

`task`, `peers` and `worker` also run in adelie's interpreter, which does not have the library.
"""
