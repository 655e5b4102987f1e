"""The order in which a sweep visits the blocks.

In a fixed order, correlated columns converge slowly and momentum can make them diverge. In a wholly
new order, some blocks come round too soon. So each sweep moves every block only part of the way.
"""

from typing import NamedTuple

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import helper

REACH = 0.3  # how far apart two that swap places can be, as a share of all; tuned on the benchmark
# Short columns are read twice as fast in order, so while descent goes well they move in runs.
RUN_ENTRIES = 1024  # a 4 kB page of them
FEWEST_RUNS = 128  # with fewer, a shuffle does too little


class Order(NamedTuple):
    blocks: Array
    runs: Array  # the block that each starts with
    run: int  # blocks
    is_moving: Array  # for each block: whether it is anywhere but at rest at zero
    is_slow: Array  # one flag, which breaks up the runs
    visits: Array  # space for a list of blocks


def new_order(count: int, sparse_entries: int, is_slow: Array) -> Order:
    run = min(count // FEWEST_RUNS, RUN_ENTRIES * count // sparse_entries) if sparse_entries else 1
    blocks = np.arange(count)
    runs = blocks[::run].copy() if run > 1 else blocks
    is_moving, visits = np.zeros(count, bool), np.empty(count, np.uint32)
    return Order(blocks, runs, max(run, 1), is_moving, is_slow, visits)


@helper
def list_visits(order: Order, sweep: int, is_full: bool) -> int:
    """List all blocks, or those that are moving, and count them. The shuffle is repeatable."""
    firsts, run = (order.blocks, 1) if order.is_slow[0] else (order.runs, order.run)
    count, seed = 0, sweep * 2_654_435_761
    reach = int(REACH * len(firsts)) + 2 if sweep else len(firsts)
    for here in range(len(firsts)):
        seed = (seed % 2**32 * 1_664_525 + 1_013_904_223) % 2**32  # Press et al. (1992)
        there = here + (seed * min(reach, len(firsts) - here) >> 32)
        firsts[here], firsts[there] = firsts[there], firsts[here]
        for block in range(firsts[here], min(firsts[here] + run, len(order.visits))):
            order.visits[count] = block
            count += int(is_full | order.is_moving[block])
    return count
