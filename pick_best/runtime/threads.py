"""Build things once, and share a large call between two threads, in ways that survive a fork."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")
_locks: dict[Hashable, threading.Lock] = {}


@contextmanager
def exclusive(owner: object, task: str = "") -> Iterator[None]:
    """One thread at a time. A forked child has locks of its own, since no thread there would free the parent's."""
    key = (os.getpid(), id(owner), task)
    while True:
        with (lock := _locks.setdefault(key, threading.Lock())):
            if _locks.get(key) is lock:  # Otherwise its last holder has removed it.
                try:
                    yield
                finally:
                    del _locks[key]
                return


class lazy(Generic[_Value]):
    """An attribute that is computed on first use. It takes no lock, so it is for the objects of one call."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, owner: Any, kind: type | None = None) -> _Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self._name] = self._compute(owner)
        return value


class built_once(lazy[_Value]):
    """The same for objects that threads share: one builds it, and the others wait.

    `cached_property` will not do. Python 3.12 builds it in every thread, and before that a fork can hang on it.
    """

    def __get__(self, owner: Any, kind: type | None = None) -> _Value:
        with exclusive(owner, self._name):
            built = getattr(owner, "__dict__", {})
            return built[self._name] if self._name in built else super().__get__(owner)


def side_by_side(work: Callable[[_Item], _Value], items: list[_Item]) -> list[_Value]:
    """Two at a time, since the engines and numpy release the interpreter."""
    if len(items) < 2 or not may_use_threads():
        return list(map(work, items))
    pool, turn = _pool(os.getpid())
    if not turn.acquire(blocking=False):  # No caller waits behind another's work.
        return list(map(work, items))
    try:
        return list(pool.map(work, items))
    finally:
        turn.release()


def may_use_threads() -> bool:
    """Python runs no pool once the main thread has ended."""
    is_wanted = os.environ.get("TOKENIZERS_PARALLELISM", "").lower() not in ("false", "0")
    return is_wanted and threading.main_thread().is_alive()


@lru_cache(1)
def _pool(process: int) -> tuple[ThreadPoolExecutor, threading.Lock]:
    """The pool is kept, since fastokens caches words for each thread. Threads do not survive a fork."""
    return ThreadPoolExecutor(2, "pick_best"), threading.Lock()
