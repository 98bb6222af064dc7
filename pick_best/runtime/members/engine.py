"""fastokens, called in the ways that it is quickest. It reads tens of times faster than `tokenizers`."""

import os
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from ..ragged import Ragged
from .config import MemberConfig
from .spec import Spec
from .texts import SEPARATOR, Texts, split_rows

# A saved folder outlives every pin, so it uses only the versions that were compared with `tokenizers`.
FASTOKENS_VERSIONS = ("0.3.5",)
try:
    import fastokens

    if version("fastokens") not in FASTOKENS_VERSIONS:
        fastokens = None
except ImportError:
    fastokens = None

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CACHED_ENGINES = 4
"""fastokens keeps the words of so many models for each thread, which halves its work. One more would cost a
millisecond at every switch. It keeps them only if it gets one text at a time, and none for a batch."""
BARE_TOKEN = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized"), False)


class FastEngine:
    def __init__(self, config: MemberConfig, spec: Spec, is_cached: bool) -> None:
        added, self._is_cached = spec["added_tokens"], is_cached
        self._separator = max(*spec["model"]["vocab"].values(), *(token["id"] for token in added)) + 1
        added = [*added, {"id": self._separator, "content": SEPARATOR, "special": False, **BARE_TOKEN}]
        self._tokenizer = fastokens.Tokenizer.from_json_str(config.to_json({**spec, "added_tokens": added}))

    @staticmethod
    def start(config: MemberConfig, spec: Spec, is_cached: bool) -> "FastEngine | None":
        """None if fastokens is not at hand, or does not take this pipeline."""
        try:
            return None if fastokens is None else FastEngine(config, spec, is_cached)
        except ValueError:
            return None

    def encode(self, texts: Texts) -> tuple[Ragged, list[int]]:
        """The ids of each text, and the texts that fastokens cannot read, whose rows mean nothing."""
        if not texts:
            return Ragged.of([]), []
        # One text gets one core, so a long batch does better as a batch where there are many cores.
        as_one = self._is_cached and (_CORES <= 4 or len(texts.joined) < 50_000)
        whole = self._flat([texts.joined]) if as_one else None
        if whole and (rows := split_rows(whole.values, self._separator, len(texts))):
            return rows, []
        return self._batch(texts)

    def encode_one(self, text: str) -> list[int] | None:
        """None if fastokens cannot read it, or would have to drop a cache for it."""
        try:
            return self._tokenizer.encode(text).ids if self._is_cached else None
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
