"""tiktoken, for a byte-level member that reads single words.

It is ready ten times as soon as fastokens. It also keeps no cache, for which many members would compete,
and which is of no use behind a table of words.
"""

import re
from importlib.metadata import version
from itertools import count

import numpy as np

from ..ragged import Ragged
from .config import MemberConfig
from .engine import SEPARATOR, Texts, split_rows
from .spec import WHITESPACE, all_from_byte_level

TIKTOKEN_VERSIONS = ("0.13.0", "0.14.0")
try:
    import tiktoken

    if version("tiktoken") not in TIKTOKEN_VERSIONS:
        tiktoken = None
except ImportError:
    tiktoken = None

# A word has none of these after its first character, and no other than a space there.
_NOT_IN_WORDS = re.compile(r"[ -~](?<![A-Za-z])(?<!^ )|[\t\n\r]")
_LOOK_AHEAD = re.compile(r"\\s\+\(\?![^)]*\)\|")


class WordEngine:
    """What it leaves to `tokenizers` gets an id past the separator's: an added token, or a byte that it lacks."""

    def __init__(self, config: MemberConfig, pattern: str, unreachable: set[str]) -> None:
        vocab, self._separator = config.spec["model"]["vocab"], len(config.bytes) + 1
        names = [name for name in vocab if name not in unreachable]
        self.reachable = list(map(vocab.__getitem__, names))
        ranks = dict(zip(all_from_byte_level(names), self.reachable, strict=True))
        self._lacking = [bytes([byte]) for byte in range(256) if bytes([byte]) not in ranks]
        ranks.update(zip(self._lacking, count(self._separator + 1)))
        # Looking ahead takes a third of the time, and matters only where two whitespace characters meet.
        pattern, spaces = _LOOK_AHEAD.sub("", pattern), ["  ", *WHITESPACE.replace(" ", "")]
        unread = [*spaces, *(token["content"] for token in config.spec["added_tokens"])]
        added = dict(zip(unread, count(self._separator + 257)))
        self._encoding = tiktoken.Encoding(
            config.name,
            pat_str=pattern,
            mergeable_ranks=ranks,
            special_tokens={**added, SEPARATOR: self._separator},
        )

    @staticmethod
    def start(config: MemberConfig, pattern: str) -> "WordEngine | None":
        """None if tiktoken is not at hand or would merge otherwise, or if a word may hold an added token."""
        contents = (token["content"] for token in config.spec["added_tokens"])
        if not all(_NOT_IN_WORDS.search(text) and set(text).isdisjoint(SEPARATOR) for text in contents):
            return None
        if tiktoken is None or config.unreachable is None:
            return None
        return WordEngine(config, pattern, set(config.unreachable))

    def encode(self, words: Texts) -> tuple[Ragged, list[int]]:
        """The ids of each word, and the words that it did not read, whose rows mean nothing."""
        ids = self._encoding.encode_to_numpy(words.joined, allowed_special="all")
        if (rows := split_rows(ids, self._separator, len(words))) is None:
            return Ragged.of([[]] * len(words)), list(range(len(words)))
        return rows, rows.rows_at(np.flatnonzero(rows.values > self._separator))

    def encode_one(self, word: str) -> list[int] | None:
        """For a word in which the primary has no unknown token. None if it did not read it."""
        ids = self._encoding.encode_ordinary(word)
        return None if self._lacking and max(ids) > self._separator else ids
