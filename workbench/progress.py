"""A progress bar for long work, shown on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(total: float, label: str, *, show: bool = True) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances the bar. Work that ends within a second shows nothing."""
    if not (show and sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=total, desc=label, delay=1, leave=False, bar_format=layout) as bar:
        yield bar.update
