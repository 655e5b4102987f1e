"""A lesson on adapting to unknown sparsity, as seeded experiments. Each part is one module."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from problems.data.inputs import as_count
from problems.errors import InputError
from workbench.teaching import (
    correlated_columns,
    inequalities,
    penalty_and_radius,
    rates,
    sample_size,
    selection,
    sequence_model,
    wrong_radius,
)
from workbench.teaching.result import Lecture
from workbench.teaching.settings import Settings

PARTS = (
    sequence_model,
    inequalities,
    rates,
    wrong_radius,
    penalty_and_radius,
    correlated_columns,
    sample_size,
    selection,
)


def run_lecture(parts: int | Iterable[int] | None = None, **settings: Any) -> Lecture:
    """Run the parts with these numbers, by default all. The keywords are those of `Settings`.

    A violated inequality raises nothing: it shows in the result's `holds` and `checks`.
    """
    chosen = Settings.checked(**settings)
    given = range(1, len(PARTS) + 1) if parts is None else parts
    numbers = {as_count(k, "Each of parts") for k in (given if np.iterable(given) else [given])}
    if not numbers or max(numbers) > len(PARTS):
        raise InputError(f"parts must be numbers from 1 to {len(PARTS)}, but it is {parts!r}.")
    return Lecture(chosen, {k: PARTS[k - 1].run(chosen) for k in sorted(numbers)})
