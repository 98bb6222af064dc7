"""Encode a few words with one member, without the cost of a batch."""

import re

from .config import shell
from .member import Member
from .spec import to_byte_level


class WordEncoder:
    def __init__(self, member: Member, may_use_fastokens: bool) -> None:
        self._member, self._may_use_fastokens = member, may_use_fastokens
        self._pre_tokenizer = shell(pre_tokenizer=member.spec["pre_tokenizer"]).pre_tokenizer
        contents = [token["content"] for token in member.added]
        forms = {*contents, *map(member.normalize, contents)}
        self._find_added = re.compile("|".join(map(re.escape, forms)) or "(?!)").search

    def __call__(self, words: list[str]) -> list[list[int]]:
        """The member's ids for each word. They are none if they do not decode to it."""
        if self._may_use_fastokens and (rows := self._member.encode_few(words)):
            return rows
        return list(map(self._encode, words))

    def _encode(self, word: str) -> list[int]:
        """Calling the model itself costs a third of an `encode`, which is needed only for added tokens."""
        member = self._member
        text = member.normalize(word)
        if self._find_added(word) or (text != word and self._find_added(text)):
            ids = member.engine.encode(word).ids
        else:
            tokenize = member.engine.model.tokenize
            ids = [token.id for part in self._split(text) for token in tokenize(part)]
        pieces = [member.bytes[index] for index in ids]
        return ids if None not in pieces and b"".join(filter(None, pieces)) == word.encode() else []

    def _split(self, text: str) -> list[str]:
        # No known pattern splits a word of Latin, Greek or Cyrillic letters.
        if self._member.pattern and text.removeprefix(" ").isalpha() and max(text) < "\u0530":
            return [to_byte_level(text.encode())]
        if self._pre_tokenizer is None:
            return [text]
        return [part for part, _ in self._pre_tokenizer.pre_tokenize_str(text)]
