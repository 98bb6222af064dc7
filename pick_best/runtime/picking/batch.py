"""The texts of one call: their form, their limits, and the blocks that they are picked in."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..ragged import Array, bounds_of
from ..threads import may_use_threads

MAX_CHARACTERS = 50_000_000
# Texts are picked in blocks of about this many characters. That bounds memory, and keeps arrays in the cache.
_BLOCK = 600_000
# From this size, there is an even number of blocks, for two threads.
_HALVED = 30_000
_SURROGATE = re.compile("[\ud800-\udfff]")


class TextBatch(NamedTuple):
    texts: list[str]
    words: Array | None = None
    """If the texts are words, list `i` has those from `words[i]` up to `words[i + 1]`."""

    @property
    def units(self) -> Array:
        return np.arange(len(self.texts) + 1) if self.words is None else self.words

    def text_of(self, unit: int) -> str:
        if self.words is None:
            return self.texts[unit]
        return " ".join(self.texts[self.words[unit] : self.words[unit + 1]])


def parse(inputs: Sequence[Any], words: bool) -> tuple[TextBatch, list[int]]:
    """The sequences in some inputs, and how many each input has."""
    if not words and set(map(type, inputs)) == {str}:
        return TextBatch(list(inputs)), [1] * len(inputs)

    def is_sequence(item: Any) -> bool:
        if words:
            return isinstance(item, list | tuple) and all(isinstance(word, str) for word in item)
        return isinstance(item, str)

    sequences: list[Any] = []
    widths = []
    for item in inputs:
        halves = [item] if is_sequence(item) else item
        if halves is not item or (
            isinstance(item, list | tuple) and len(item) == 2 and all(map(is_sequence, item))
        ):
            sequences += halves
            widths.append(len(halves))
        else:
            wanted = "a list of words" if words else "a string"
            raise InputError(f"Cannot encode {item!r:.80}; each input must be {wanted}, or a pair of those.")
    if not words:
        return TextBatch(sequences), widths
    return TextBatch(list(chain.from_iterable(sequences)), bounds_of(list(map(len, sequences)))), widths


class InputError(ValueError, TypeError):
    """Stock tokenizers raise one or the other for an input of the wrong type, depending on where it is."""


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


def blocks(batch: TextBatch, size: int) -> list[TextBatch]:
    count = size // _BLOCK + 1
    if size > _HALVED and may_use_threads():
        count += count % 2
    if count == 1:
        return [batch]
    units, parts = batch.units, []
    block = bounds_of(list(map(len, batch.texts)))[units[:-1]] * count // (size + 1)
    edges = [0, *(np.diff(block).nonzero()[0] + 1).tolist(), len(block)]
    for low, high in pairwise(edges):
        words = None if batch.words is None else units[low : high + 1] - units[low]
        parts.append(TextBatch(batch.texts[units[low] : units[high]], words))
    return parts
