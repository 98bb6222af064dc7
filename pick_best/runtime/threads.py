"""Values of one call that are worked out when first asked for."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    """Like `cached_property`, which before Python 3.12 makes threads take turns, even on different objects."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, owner: Any, kind: type | None = None) -> _Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value


def once(compute: Callable[[], _Value]) -> Callable[[], _Value]:
    """Like `functools.cache`, which takes longer to set up than a sentence takes to encode."""
    result: list[_Value] = []

    def cached() -> _Value:
        if not result:
            result.append(compute())
        return result[0]

    return cached
