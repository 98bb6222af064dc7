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
from .spec import WHITESPACE, all_from_byte_level
from .texts import SEPARATOR, Texts, split_rows

TIKTOKEN_VERSIONS = ("0.13.0", "0.14.0")
try:
    import tiktoken

    if version("tiktoken") not in TIKTOKEN_VERSIONS:
        tiktoken = None
except ImportError:
    tiktoken = None

# No known pattern splits such a word, and NFC does not change it.
is_plain_word = re.compile(" ?[A-Za-zÀ-ÖØ-öø-ʯЀ-ҁҊ-ԯء-يぁ-ゖァ-ヺー一-龥가-힣]+").fullmatch
# Of all ASCII, a word holds only letters and one space before them.
_fits_in_word = re.compile(r" ?[^\0-@\[-`{-\x7f]*").fullmatch
# This part of a split pattern takes a third of the time. It matters only in a text with one of `_SPACING`.
_LOOK_AHEAD = re.compile(r"\\s\+\(\?![^)]*\)\|")
_SPACING = ["  ", *WHITESPACE.replace(" ", "")]


class WordEngine:
    """It leaves added tokens, spacing and bytes that the member lacks to `tokenizers`.

    Those get ids past the separator's, by which they are found.
    """

    def __init__(self, config: MemberConfig, pattern: str, added: list[str], unreachable: set[str]) -> None:
        vocab, spare_ids = config.spec["model"]["vocab"], count(len(config.bytes))
        names = [name for name in vocab if name not in unreachable]
        self.reachable = list(map(vocab.__getitem__, names))
        """The ids that it can give."""
        ranks = dict(zip(all_from_byte_level(names), self.reachable, strict=True))
        self._separator = next(spare_ids)
        self._lacking = [bytes([byte]) for byte in range(256) if bytes([byte]) not in ranks]
        self._encoding = tiktoken.Encoding(
            config.name,
            pat_str=_LOOK_AHEAD.sub("", pattern),
            mergeable_ranks=ranks | dict(zip(self._lacking, spare_ids, strict=False)),
            special_tokens={
                SEPARATOR: self._separator,
                **dict(zip(_SPACING + added, spare_ids, strict=False)),
            },
        )

    @staticmethod
    def start(config: MemberConfig, pattern: str) -> "WordEngine | None":
        """None if tiktoken is not at hand, if a word may hold an added token, or if the merges do not suit it."""
        added = [token["content"] for token in config.spec["added_tokens"]]
        if tiktoken is None or any(_fits_in_word(text) or set(text) & set(SEPARATOR) for text in added):
            return None
        if config.unreachable is None:
            return None
        return WordEngine(config, pattern, added, set(config.unreachable))

    def encode(self, words: Texts) -> tuple[Ragged, list[int]]:
        """The ids of each word, and the words that it did not read, whose rows mean nothing."""
        ids = self._encoding.encode_to_numpy(words.joined, allowed_special="all")
        if (rows := split_rows(ids, self._separator, len(words))) is None:
            return Ragged.of([[]] * len(words)), list(range(len(words)))
        return rows, rows.rows_at(np.flatnonzero(rows.values > self._separator))

    def encode_plain(self, word: str) -> list[int]:
        """A plain word needs no split pattern, which is slow the first times that each member runs it."""
        return self._encoding._encode_single_piece(word)

    def encode_one(self, word: str) -> list[int] | None:
        """For a word in which the primary has no unknown token. None if it has a byte that the member lacks."""
        ids = self._encoding.encode_ordinary(word)
        return None if self._lacking and max(ids) > self._separator else ids
