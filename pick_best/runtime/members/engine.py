"""fastokens, called in the ways that it is quickest. It reads tens of times faster than `tokenizers`."""

import os
import threading
from collections import deque
from collections.abc import Sequence
from importlib.metadata import version
from operator import attrgetter

import numpy as np

from ..ragged import Ragged
from ..threads import lazy
from .config import MemberConfig
from .spec import Spec

# A saved folder outlives every pin, so it uses only the versions that were compared with `tokenizers`.
FASTOKENS_VERSIONS = ("0.3.5",)
try:
    import fastokens

    if version("fastokens") not in FASTOKENS_VERSIONS:
        fastokens = None
except ImportError:
    fastokens = None

SEPARATOR = "\0\x1f"
"""Texts go to fastokens joined by this, so that it keeps its cache of words; see `_RecentEngines`."""
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A thread's cached words are dropped each time it has read this many characters. That bounds memory.
CACHED_ENGINES, _CACHE_LIFE = 4, 100_000_000
_SMALLEST = """{"added_tokens": [], "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},
"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true}}"""
_IDS = attrgetter("ids")
BARE_TOKEN = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized"), False)


class Texts(list[str]):
    """Texts that several engines will read."""

    @lazy
    def joined(self) -> str:
        return SEPARATOR.join(self)

    def utf8(self) -> Ragged:
        return Ragged.of_bytes(list(map(str.encode, self)))


class _RecentEngines(threading.local):
    """For one text at a time, fastokens keeps the words of the last four models that a thread used.

    That halves its work, but a fifth model costs a millisecond at every switch. For a batch it keeps none.
    """

    def __init__(self) -> None:
        self._engines: deque[int] = deque(maxlen=CACHED_ENGINES)
        self._read = 0

    def has(self, engine: int, characters: int) -> bool:
        self._read += characters
        if self._read > _CACHE_LIFE:
            self._read = 0
            for _ in range(CACHED_ENGINES):  # Nothing but other models makes fastokens let go of its words.
                fastokens.Tokenizer.from_json_str(_SMALLEST).encode("a")
        if engine in self._engines:
            return True
        self._engines.append(engine)
        return False


_recent = _RecentEngines()


class FastEngine:
    def __init__(self, config: MemberConfig, spec: Spec) -> None:
        added = spec["added_tokens"]
        self._separator = max(*spec["model"]["vocab"].values(), *(token["id"] for token in added)) + 1
        added = [*added, {"id": self._separator, "content": SEPARATOR, "special": False, **BARE_TOKEN}]
        self._tokenizer = fastokens.Tokenizer.from_json_str(config.to_json({**spec, "added_tokens": added}))

    @staticmethod
    def start(config: MemberConfig, spec: Spec) -> "FastEngine | None":
        """None if fastokens is not at hand, or does not take this pipeline."""
        try:
            return None if fastokens is None else FastEngine(config, spec)
        except ValueError:
            return None

    def encode(self, texts: Texts) -> tuple[Ragged, list[int]]:
        """The ids of each text, and the texts that fastokens cannot read, whose rows mean nothing."""
        if not texts:
            return Ragged.of([]), []
        # One text gets one core, so a long batch does better as a batch where there are many cores.
        as_one = _CORES <= 4 or len(texts.joined) < 50_000
        if as_one and _recent.has(id(self), len(texts.joined)) and (rows := self._flat([texts.joined])):
            is_separator = rows.values == self._separator
            ends = is_separator.nonzero()[0]
            if len(ends) == len(texts) - 1:
                ids = rows.values[~is_separator]
                return Ragged(ids, np.concatenate([[0], ends - np.arange(len(ends)), [len(ids)]])), []
        return self._batch(texts)

    def encode_few(self, texts: list[str], characters: int) -> list[list[int]] | None:
        """None if fastokens cannot read them, or would have to make a new cache for them."""
        try:
            return (
                [*map(_IDS, map(self._tokenizer.encode, texts))]
                if _recent.has(id(self), characters)
                else None
            )
        except ValueError:
            return None

    def _batch(self, texts: Sequence[str]) -> tuple[Ragged, list[int]]:
        if rows := self._flat([*texts, ""]):  # The empty text makes even one a batch, which evicts no cache.
            unread = rows.rows_at((rows.values == self._separator).nonzero()[0])
            return Ragged(rows.values, rows.bounds[:-1]), unread
        if len(texts) == 1:
            return Ragged.of([[]]), [0]
        half = len(texts) // 2
        (first, early), (second, late) = self._batch(texts[:half]), self._batch(texts[half:])
        return Ragged.stack([first, second]), early + [half + row for row in late]

    def _flat(self, texts: list[str]) -> Ragged | None:
        """None if some text has a byte that the vocabulary lacks."""
        try:
            ids, bounds = self._tokenizer.encode_batch_flat(texts)
        except UnicodeEncodeError:
            raise
        except ValueError:
            return None
        return Ragged(np.frombuffer(ids, "<u4"), np.frombuffer(bounds, "<i8"))
