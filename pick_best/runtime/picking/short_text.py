"""The rule of granularity "word" for one short text, on lists. `by_word.py` has it on arrays.

A loop over the members at each word would take longer than a stock tokenizer needs for the whole text. So one
Python integer holds a number for every other member, each in its own *lane* of bits, and one addition serves
them all. A set of members is an integer too, in which each has the top bit of its lane.
"""

from functools import cache
from itertools import compress, count, pairwise
from operator import and_, itemgetter, not_
from typing import Any

import numpy as np

from ..members.engine import CACHED_ENGINES
from ..members.few_words import WordEncoder
from ..members.member import Member
from ..vocabulary.ids import NO_ID, Vocabulary
from .estimates import TokenEstimates
from .settings import WordSettings
from .words import KEPT, SPLIT, WordCutter, links

# All chunks are forgotten when they have this many tokens. Each counts as `_CHUNK_SIZE` more than it has.
MAX_REMEMBERED, _CHUNK_SIZE = 2_000_000, 16
_LANE = 24
_TOP_BIT = 1 << (_LANE - 1)
_LINKS = links(np.arange(256, dtype=np.uint8)).tobytes()
_WHOLE, _NOT_KEPT = bytes(range(SPLIT)), bytes(flags for flags in range(256) if not flags & KEPT)
_END_OF_LATIN = 0xCC  # In UTF-8.

_Chunk = list[Any]
"""A list, since that is the quickest to make and to read. Threads replace all its items in one step. They are:

- its ids;
- its text if it is a word, None if it has a special token, and otherwise "";
- how many tokens each member saves on it;
- the set of members that save any;
- the set of members that have not encoded it, for which those two are the most that they could be;
- the shorter encodings that are known, each as (length, member, ids), the best first.
"""
_TEXT, _ESTIMATED = itemgetter(1), 4


class ShortTextRule:
    def __init__(
        self,
        vocabulary: Vocabulary,
        members: list[Member],
        cutter: WordCutter,
        settings: WordSettings,
        estimates: TokenEstimates,
    ) -> None:
        self._cutter, self._flags, self._window = cutter, cutter.flags.tolist().__getitem__, settings.window
        self._pieces = members[0].pieces.__getitem__
        self._maps = [ids.tolist().__getitem__ for ids in vocabulary.maps]
        self._known: dict[tuple[int, ...], _Chunk] = {}
        self._size = 0

        # With more members, fastokens would drop a cache at each call.
        self._encoders = [WordEncoder(member, len(members) <= CACHED_ENGINES) for member in members[1:]]
        self._reserved = [set(vocabulary.reserved_ids.places(ids).tolist()) for ids in vocabulary.maps[1:]]

        self._units = units = [1 << (_LANE * lane) for lane in range(len(members) - 1)]
        self._ones, self._everyone = sum(units), sum(units) * _TOP_BIT
        needed = settings.lead_needed(np.arange(settings.window + 1)).tolist()
        self._handicaps = [self._everyone - self._ones * tokens for tokens in needed]
        """By the number of words. Added to the leads, it sets the top bit of each member that is ahead."""

        is_boundary = estimates.is_boundary
        self._boundaries = cache(
            lambda first, second: sum(compress(units, is_boundary[:, first << 8 | second]))
        )
        self._by_bytes, self._holders = vocabulary.space.by_bytes, np.zeros(vocabulary.size + 1, object)
        """By id, a 1 for each member that has the token. The last is for a token that none has."""
        for unit, ids in zip(units, vocabulary.maps[1:], strict=True):
            self._holders[ids[ids != NO_ID]] += unit

    def pick(self, own: list[int]) -> list[int]:
        """The composite's ids, given the primary's own, among which is no unknown token."""
        flags = bytes(map(self._flags, own))
        if flags.translate(None, _WHOLE):
            flags = self._cutter.flags_of(np.array(own)).tobytes()
        ends = compress(count(1), map(not_, map(and_, flags.translate(_LINKS), flags[1:] + b"\0")))
        tokens, known = tuple(own), self._known.get
        chunks = [
            known(tokens[start:end]) or self._remember(tokens[start:end], flags[start:end])
            for start, end in pairwise([0, *ends])
        ]
        while isinstance(picked := self._choose(chunks), int):
            self._encode(picked.bit_length() // _LANE, chunks)
        return picked

    def _choose(self, chunks: list[_Chunk]) -> list[int] | int:
        """The ids. But as soon as an offer rests on estimates, the set of members that make such an offer."""
        picked: list[int] = []
        recent: list[int] = []
        leads, words, unsure, is_long = 0, 0, 0, len(chunks) > self._window
        for ids, text, savings, savers, estimated, shorter in chunks:
            if text:
                leads += savings
                unsure |= estimated
                words += 1
                if is_long:
                    recent.append(savings)
                    if words > self._window:
                        leads, words = leads - recent.pop(0), self._window
                if savers and (offering := (leads + self._handicaps[words]) & savers):
                    if offering & unsure:
                        return offering & unsure
                    for _, member, offer in shorter:
                        if member & offering:
                            ids = offer
                            break
            elif text is None:
                recent, leads, words = [], 0, 0
            picked += ids
        return picked

    def _remember(self, own: tuple[int, ...], flags: bytes) -> _Chunk:
        """Describe a new chunk, given the primary's own ids and their flags."""
        self._size += len(own) + _CHUNK_SIZE
        if self._size > MAX_REMEMBERED:
            self._known, self._size = {}, 0
        data = b"".join(map(self._pieces, own))
        text = data.decode(errors="ignore")
        # An added token after it may stand for the rest of its last character, on which its flags then depend.
        is_whole = text.encode() == data
        chunk: _Chunk
        if flags.translate(None, _NOT_KEPT) or (len(own) == 1 and self._cutter.is_space[own[0]]):
            is_ordinary = self._cutter.special.ids.isdisjoint(own)
            chunk = [tuple(map(self._maps[0], own)), "" if is_ordinary else None, 0, 0, 0, ()]
        elif is_whole:  # A word holds no added token, so the primary's own ids are the composite's.
            savings, savers = self._most_saved(data, len(own)) if len(own) > 1 else (0, 0)
            chunk = [own, text, savings, savers, self._everyone, ()]
        else:
            chunk = [own, "\ufffd", 0, 0, 0, ()]
        if is_whole:
            self._known[own] = chunk
        return chunk

    def _most_saved(self, word: bytes, tokens: int) -> tuple[int, int]:
        """The most that each member could save on a word of so many tokens, and the set that could save any."""
        # Most members have the Latin script. But one that lacks the word as a token must still split it.
        if max(word) < _END_OF_LATIN:
            boundaries = self._ones - self._holders[self._by_bytes.get(word, -1)]
        else:
            boundaries = sum(map(self._boundaries, word, word[1:]))
        # Each lane gets its top bit, plus the saving, less one. So that bit stays if the saving is one or more.
        lanes = self._everyone + self._ones * (tokens - 2) - boundaries
        savers = lanes & self._everyone
        ones = savers >> (_LANE - 1)
        return (lanes & (savers - ones)) + ones, savers

    def _encode(self, number: int, chunks: list[_Chunk]) -> None:
        """Have a member encode the words that it has not yet encoded, and replace their estimates."""
        unit, reserved, to_composite = self._units[number - 1], self._reserved[number - 1], self._maps[number]
        member = unit * _TOP_BIT
        words = [chunk for chunk in chunks if chunk[_ESTIMATED] & member]
        for word, own in zip(words, self._encoders[number - 1]([*map(_TEXT, words)]), strict=True):
            ids, text, savings, savers, estimated, shorter = word
            if not estimated & member:  # The text has this word twice.
                continue
            saved = len(ids) - len(own) if own and reserved.isdisjoint(own) else 0
            if savers & member:
                savings -= (savings + self._everyone) & (member - unit)  # This clears the member's lane.
                if saved > 0:
                    offer = (len(own), member, tuple(map(to_composite, own)))
                    shorter = tuple(sorted([*shorter, offer])) if shorter else (offer,)
                else:
                    savers -= member
            word[:] = ids, text, savings + saved * unit, savers, estimated - member, shorter
