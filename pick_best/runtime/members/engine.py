"""The two libraries that turn texts into ids, each called in the way that it is quickest.

`tokenizers` starts three times as fast as fastokens, and reads many times slower. So it does the first
few sentences, and fastokens starts once there is more to do.
"""

import os
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ..ragged import Ragged
from ..threads import lazy
from .config import MemberConfig
from .spec import Spec

try:
    import fastokens
except ImportError:
    fastokens = None

SEPARATOR = "\0\x1f"
"""Texts go to fastokens joined by this, so that it keeps its cache of words; see `_Recent`."""
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A thread's cached words are dropped each time it has read this many characters. That bounds memory.
_KEPT, _CACHE_LIFE = 4, 100_000_000
_SMALLEST = """{"added_tokens": [], "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},
"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true}}"""


class Texts(list[str]):
    """Texts that several engines will read."""

    @lazy
    def joined(self) -> str:
        return SEPARATOR.join(self)


class _Recent(threading.local):
    """For one text at a time, fastokens keeps the words of the last four models that a thread used.

    That halves its work, but a fifth model costs a millisecond at every switch. For a batch it keeps none.
    """

    def __init__(self) -> None:
        self._engines: deque[int] = deque(maxlen=_KEPT)
        self._read = 0

    def has(self, engine: int, characters: int) -> bool:
        self._read += characters
        if self._read > _CACHE_LIFE:
            self._read = 0
            for _ in range(_KEPT):  # Nothing but other models makes fastokens let go of its words.
                fastokens.Tokenizer.from_json_str(_SMALLEST).encode("a")
        if engine in self._engines:
            return True
        self._engines.append(engine)
        return False


_recent = _Recent()


class Engines:
    def __init__(self, config: MemberConfig, spec: Spec) -> None:
        self._config, self._spec = config, spec
        self._separator = max(*spec["model"]["vocab"].values(), *(t["id"] for t in spec["added_tokens"])) + 1
        self.fastokens: Any = None

    def start(self) -> None:
        """Start fastokens, unless it is not installed or does not take this pipeline."""
        flags = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized", "special"), False)
        added = [*self._spec["added_tokens"], {"id": self._separator, "content": SEPARATOR, **flags}]
        if fastokens is not None and self.fastokens is None:
            with suppress(ValueError):
                spec = self._config.to_json({**self._spec, "added_tokens": added})
                self.fastokens = fastokens.Tokenizer.from_json_str(spec)
                self.__dict__.pop("_tokenizers", None)

    @cached_property
    def _tokenizers(self) -> Tokenizer:
        return Tokenizer.from_str(self._config.to_json(self._spec))

    def encode(self, texts: Texts) -> tuple[Ragged, list[int]]:
        """The ids of each text, and the texts whose rows are void because fastokens cannot read them."""
        if not texts:
            return Ragged.of([]), []
        # One text gets one core, so a long batch does better as a batch where there are many cores.
        as_one = self.fastokens is not None and (_CORES <= 4 or len(texts.joined) < 50_000)
        if as_one and _recent.has(id(self), len(texts.joined)) and (rows := self._flat([texts.joined])):
            is_separator = rows.values == self._separator
            ends = is_separator.nonzero()[0]
            if len(ends) == len(texts) - 1:
                ids = rows.values[~is_separator]
                return Ragged(ids, np.concatenate([[0], ends - np.arange(len(ends)), [len(ids)]])), []
        return self._batch(texts)

    def encode_one(self, text: str) -> list[int] | None:
        """None if fastokens cannot read it."""
        if self.fastokens is None or SEPARATOR in text or not _recent.has(id(self), len(text)):
            rows, void = self._batch([text])
            return None if void else rows.values.tolist()
        try:
            return self.fastokens.encode(text).ids
        except ValueError:
            return None

    def _batch(self, texts: Sequence[str]) -> tuple[Ragged, list[int]]:
        if self.fastokens is None:
            encodings = self._tokenizers.encode_batch_fast(texts, add_special_tokens=False)
            return Ragged.of([encoding.ids for encoding in encodings]), []
        if rows := self._flat([*texts, ""]):  # The empty text makes even one a batch, which evicts no cache.
            void = rows.rows_at((rows.values == self._separator).nonzero()[0])
            return Ragged(rows.values, rows.bounds[:-1]), void
        if len(texts) == 1:
            return Ragged.of([[]]), [0]
        half = len(texts) // 2
        (first, early), (second, late) = self._batch(texts[:half]), self._batch(texts[half:])
        return Ragged.stack([first, second]), early + [half + row for row in late]

    def _flat(self, texts: list[str]) -> Ragged | None:
        """None if some text has a byte that the vocabulary lacks."""
        try:
            ids, bounds = self.fastokens.encode_batch_flat(texts)
        except UnicodeEncodeError:
            raise
        except ValueError:
            return None
        return Ragged(np.frombuffer(ids, "<u4"), np.frombuffer(bounds, "<i8"))
