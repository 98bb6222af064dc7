"""The texts of one call: their limits, and the blocks that they are picked in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .pick_best_ragged import Array, bounds_of

MAX_CHARACTERS = 100_000_000
# Texts are picked in blocks of about this many characters. That bounds memory; smaller blocks are slower.
_BLOCK = 3_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")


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


def blocks(batch: Batch, size: int) -> Iterator[Batch]:
    if size <= _BLOCK:
        yield batch
        return
    units = batch.units
    block = bounds_of(list(map(len, batch.texts)))[units[:-1]] // _BLOCK
    edges = [0, *(np.diff(block).nonzero()[0] + 1).tolist(), len(block)]
    for low, high in pairwise(edges):
        words = None if batch.words is None else units[low : high + 1] - units[low]
        yield Batch(batch.texts[units[low] : units[high]], words)
