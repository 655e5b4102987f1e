"""The order in which a sweep visits the blocks.

In a fixed order, correlated columns converge slowly and momentum can make them diverge. In a wholly
new order, some blocks come round too soon. So each sweep moves every block only part of the way.
"""

from typing import NamedTuple

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import helper

SPARSE_RUNS = 128  # short columns are read faster in order, so they move in this many runs
REACH = 0.3  # how far apart two runs that swap places can be, as a share of all runs


class Order(NamedTuple):
    firsts: Array  # the block that each run starts with
    run: int  # blocks
    is_moving: Array  # for each block: whether it is anywhere but at rest at zero
    visits: Array  # room for a list of blocks


def new_order(blocks: int, is_sparse: bool) -> Order:
    run = blocks // SPARSE_RUNS + 1 if is_sparse else 1
    return Order(
        np.arange(0, blocks, run), run, np.zeros(blocks, bool), np.empty(blocks, np.uint32)
    )


@helper
def list_visits(order: Order, sweep: int, is_full: bool) -> int:
    """List all blocks, or those that are moving, and count them. The shuffle is repeatable."""
    firsts, count, seed = order.firsts, 0, sweep * 2_654_435_761
    reach = int(REACH * len(firsts)) + 2 if sweep else len(firsts)
    for here in range(len(firsts)):
        seed = (seed % 2**32 * 1_664_525 + 1_013_904_223) % 2**32
        there = here + (seed * min(reach, len(firsts) - here) >> 32)
        firsts[here], firsts[there] = firsts[there], firsts[here]
        for block in range(firsts[here], min(firsts[here] + order.run, len(order.visits))):
            order.visits[count] = block
            count += int(is_full | order.is_moving[block])
    return count
