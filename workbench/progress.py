"""A progress bar for long work, shown on a terminal only."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress(total: float, label: str) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances the bar. Work that ends within a second shows nothing."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=total, desc=label, delay=1, leave=False, bar_format=layout) as bar:
        yield bar.update


def tracked(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    """The items, with a bar that advances as each is done with."""
    with progress(total, label) as advance:
        for item in items:
            yield item
            advance(1)
