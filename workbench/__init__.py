"""Sparse regression: write the maths, get a certified answer."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that checking an
# answer loads no solver, and asking for help loads nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
