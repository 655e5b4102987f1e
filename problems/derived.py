"""What is derived from the data is held in cached properties, so that a copy can leave it out."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's holds one lock for all instances, which makes folds in threads queue."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


def underived(owner: Any) -> dict[str, Any]:
    """Its attributes but for the cached properties."""
    derived = _cached_names(type(owner))  # type: ignore[arg-type]
    return {name: value for name, value in vars(owner).items() if name not in derived}


@functools.cache
def _cached_names(kind: type) -> set[str]:
    return {n for n in dir(kind) if isinstance(getattr(kind, n, None), functools.cached_property)}
