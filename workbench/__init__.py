"""Sparse regression: write the maths, get a certified answer."""

from importlib.util import find_spec as _find_spec
from pathlib import Path as _Path

import lazy_loader


def _require_own_problems() -> None:
    """Our package `problems` lies beside this one, and a user's file of that name comes first."""
    spec = _find_spec("problems")
    if spec is None or spec.origin is None:
        return
    found = _Path(spec.origin).parent if spec.submodule_search_locations else _Path(spec.origin)
    if found.resolve() != _Path(__file__).parent.with_name("problems").resolve():
        raise ImportError(
            f"{found} hides the package 'problems', which is part of lasso-workbench. Rename it, "
            f"for example to my_{found.name}, and start Python again."
        )


_require_own_problems()

# The public names are listed in __init__.pyi. Each is imported on first use, so that checking an
# answer loads no solver, and asking for help loads nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
