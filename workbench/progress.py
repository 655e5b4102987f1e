"""Signs of life during long work, for a person at a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


def _is_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


@cache
def announce(sentence: str) -> None:
    """Say why there is a wait, once in a process."""
    if _is_terminal() or "ipykernel" in sys.modules:
        from tqdm import tqdm

        tqdm.write(sentence, sys.stderr)  # above any bar


@contextmanager
def progress(total: float, label: str) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances the bar. Work that ends within a second shows nothing."""
    if not _is_terminal():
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
