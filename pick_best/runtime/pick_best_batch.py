"""The texts of one call: their limits, and the blocks that they are picked in."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from .pick_best_ragged import Array, bounds_of

MAX_CHARACTERS = 50_000_000
# Texts are picked in blocks of about this many characters. That bounds memory; smaller blocks are slower.
_BLOCK = 3_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Batch(NamedTuple):
    texts: list[str]
    words: Array | None = None
    """If the texts are words, list `i` has those from `words[i]` up to `words[i + 1]`."""
    originals: list[str] | None = None
    """If the texts were normalized, what they were. Ties go by these."""

    @property
    def units(self) -> Array:
        return np.arange(len(self.texts) + 1) if self.words is None else self.words

    def text_of(self, unit: int) -> str:
        if self.words is None:
            return (self.originals or self.texts)[unit]
        return " ".join(self.texts[self.words[unit] : self.words[unit + 1]])


@contextmanager
def readable(texts: list[str]) -> Iterator[int]:
    """Yield the number of characters. Refuse a text that is too long, and explain one that the engines refuse."""
    size = sum(map(len, texts))
    if size > MAX_CHARACTERS and (longest := max(map(len, texts))) > MAX_CHARACTERS:
        raise ValueError(
            f"A text has {longest:,} characters and the limit is {MAX_CHARACTERS:,}; split it up."
        )
    try:
        yield size
    except (TypeError, UnicodeEncodeError):
        for text in texts:
            if found := _SURROGATE.search(text):
                raise ValueError(
                    f"The text {text[:30]!a} has the lone surrogate {found[0]!a} at character {found.start()}, "
                    "which is not Unicode; read its file with the right encoding, or with errors='replace'."
                ) from None
        raise


def blocks(batch: Batch, size: int) -> list[Batch]:
    step = min(_BLOCK, size // 2 + 1) if size > _BLOCK // 3 and _may_use_threads() else _BLOCK
    if size <= step:
        return [batch]
    units, parts = batch.units, []
    block = bounds_of(list(map(len, batch.texts)))[units[:-1]] // step
    edges = [0, *(np.diff(block).nonzero()[0] + 1).tolist(), len(block)]
    for low, high in pairwise(edges):
        words = None if batch.words is None else units[low : high + 1] - units[low]
        parts.append(Batch(batch.texts[units[low] : units[high]], words))
    return parts


def side_by_side(work: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    """Two at a time, so that Python's part of one overlaps an engine's part of the other."""
    if len(items) == 1 or not _may_use_threads():
        return list(map(work, items))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))


def _may_use_threads() -> bool:
    """Python starts no pool once the main thread has ended."""
    is_wanted = os.environ.get("TOKENIZERS_PARALLELISM", "").lower() not in ("false", "0")
    return is_wanted and threading.main_thread().is_alive()
