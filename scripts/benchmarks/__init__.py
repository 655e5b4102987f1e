"""The parts of scripts/benchmark.py. The other benchmarks share `markdown` and `stopwatch`.

`task`, `peers` and `worker` also run in adelie's interpreter, which does not have the library.
"""
