"""The texts of one call: their form, their limits, and the blocks that they are picked in."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..ragged import Array, Ragged, bounds_of

MAX_CHARACTERS = 50_000_000
# Texts are picked in blocks of about this many characters. That bounds memory; smaller blocks are slower.
_BLOCK = 3_000_000
# From this size, two threads take half each.
_HALVED = 30_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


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


class Picked(NamedTuple):
    ids: Ragged
    """A row for each unit: a text, or a list of words."""
    hard: list[int]
    """The units that are not known to be plain."""

    @staticmethod
    def stack(parts: list["Picked"]) -> "Picked":
        if len(parts) == 1:
            return parts[0]
        firsts = accumulate((len(part.ids.bounds) - 1 for part in parts), initial=0)
        hard = [first + row for first, part in zip(firsts, parts, strict=False) for row in part.hard]
        return Picked(Ragged.stack([part.ids for part in parts]), hard)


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


def blanked(texts: list[str], rows: Iterable[int]) -> list[str]:
    texts = list(texts)
    for row in rows:
        texts[row] = ""
    return texts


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
    step = min(_BLOCK, size // 2 + 1) if size > _HALVED and _may_use_threads() else _BLOCK
    if size <= step:
        return [batch]
    units, parts = batch.units, []
    block = bounds_of(list(map(len, batch.texts)))[units[:-1]] // step
    edges = [0, *(np.diff(block).nonzero()[0] + 1).tolist(), len(block)]
    for low, high in pairwise(edges):
        words = None if batch.words is None else units[low : high + 1] - units[low]
        parts.append(TextBatch(batch.texts[units[low] : units[high]], words))
    return parts


def side_by_side(work: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    """Two at a time, since the engines and numpy let go of the interpreter."""
    if len(items) < 2 or not _may_use_threads():
        return list(map(work, items))
    pool, turn = _pool(os.getpid())
    if not turn.acquire(blocking=False):  # No caller waits behind another's work.
        return list(map(work, items))
    try:
        return list(pool.map(work, items))
    finally:
        turn.release()


@lru_cache(1)
def _pool(process: int) -> tuple[ThreadPoolExecutor, threading.Lock]:
    """Kept, since fastokens caches words for each thread. Threads do not survive a fork."""
    # glibc maps every large array anew, which costs a fifth of the time, until it has freed a larger one.
    np.empty(31 << 20, np.uint8)
    return ThreadPoolExecutor(2, "pick_best"), threading.Lock()


def _may_use_threads() -> bool:
    """Python runs no pool once the main thread has ended."""
    is_wanted = os.environ.get("TOKENIZERS_PARALLELISM", "").lower() not in ("false", "0")
    return is_wanted and threading.main_thread().is_alive()
