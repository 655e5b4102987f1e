"""How an estimator or a loss puts one of its keywords on the command line."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Setting:
    """A keyword that the command line offers as an option, and that a saved fit records."""

    name: str
    parse: Callable[[str], Any]
    help: str


L1_RATIO = Setting("l1_ratio", float, "the l1 share of the penalty (default 0.5, or 0 for groups)")
