"""The table of words for short texts: what `word_table.py` and `word_scorer.py` do on arrays."""

from array import array
from operator import itemgetter
from typing import Any

import numpy as np

from ..members.member import Member
from ..members.word_engine import WordEngine, is_plain_word
from ..vocabulary.ids import NO_ID, Vocabulary
from .estimates import TokenEstimates
from .lanes import LANE_BITS, TOP_BIT, Lanes
from .words import KEPT, WordCutter

# All chunks are forgotten when they have this many tokens. Each counts as `_CHUNK_SIZE` more than it has.
MAX_REMEMBERED, _CHUNK_SIZE = 2_000_000, 16
_NOT_KEPT = bytes(flags for flags in range(256) if not flags & KEPT)
# Most members have the Latin script, so for a short word of it, its pairs of bytes seldom rule one out.
_LAST_LATIN, _FEW_TOKENS = "ʯ", 3

Chunk = list[Any]
"""A list, since that is the quickest to make and to read. Threads replace all its items in one step. They are:

- its ids;
- its text if it is a word, None if it has a special token, and otherwise "";
- how many tokens each member saves on it, in lanes;
- the set of members that save any;
- the set of members that have not encoded it, for which those two are the most that they could be;
- the shorter encodings that are known, the best first. Each has its length, the set of members that offer
  it, its ids, and the handicap that shows which members' savings would beat it.
"""


class ShortWords:
    def __init__(
        self, vocabulary: Vocabulary, members: list[Member], cutter: WordCutter, estimates: TokenEstimates
    ) -> None:
        self.known: dict[tuple[int, ...], Chunk] = {}
        """By the primary's own ids."""
        self.lanes = lanes = Lanes(len(members) - 1)
        self._size, self._cutter, self._others = 0, cutter, members[1:]
        self._pieces, self._by_bytes = members[0].pieces, vocabulary.space.by_bytes
        self._primary_map, self._maps, held = vocabulary.maps[0].data, [], []
        self._whole = 0
        """The set of members that encode a plain word as one token if they hold that token."""
        for unit, member, ids in zip(lanes.units, members[1:], vocabulary.maps[1:], strict=True):
            ids = np.where(member.unknown, NO_ID, np.append(ids, 0)).astype(np.uint32)
            ids[vocabulary.reserved_ids.places(ids)] = NO_ID
            self._maps.append(array("I", ids.tobytes()) + array("I", [NO_ID] * 256))  # For lacking bytes.
            if isinstance(member.fast, WordEngine):
                ids, self._whole = ids[member.fast.reachable], self._whole + unit * TOP_BIT
            held.append(ids[ids != NO_ID])
        self._holders = lanes.table(vocabulary.size + 1, held)
        """By id, a 1 in the lane of each member that holds the token. The last is for a token that none has."""
        pairs = (np.flatnonzero(row).astype(">u2").view("=u2") for row in estimates.is_boundary)
        self._boundaries = [*lanes.table(1 << 16, pairs), 0]
        """By pair of bytes, a 1 in the lane of each member that has a token boundary between the two."""

    def remember(self, own: tuple[int, ...], flags: bytes) -> Chunk:
        """Describe a new chunk, given the primary's own ids and their flags."""
        self._size += len(own) + _CHUNK_SIZE
        if self._size > MAX_REMEMBERED:
            self.known, self._size = {}, 0
        data = b"".join(itemgetter(-1, *own)(self._pieces))  # The last is empty, and makes this a tuple.
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = ""
        chunk: Chunk
        if flags.translate(None, _NOT_KEPT) or text == " ":
            is_ordinary = self._cutter.special.ids.isdisjoint(own)
            chunk = [[self._primary_map[index] for index in own], "" if is_ordinary else None, 0, 0, 0, ()]
        elif text:  # A word holds no added token, so the primary's own ids are the composite's.
            chunk = self._estimate(own, text, data)
        else:  # It counts as a word, but has a part of a character, so no other member can encode it.
            chunk = [own, "\ufffd", 0, 0, 0, ()]
        # An added token after it may stand for the rest of its last character, on which its flags then depend.
        if text or not data:
            self.known[own] = chunk
        return chunk

    def _estimate(self, own: tuple[int, ...], text: str, data: bytes) -> Chunk:
        ones, everyone, index = self.lanes.ones, self.lanes.everyone, self._by_bytes.get(data, -1)
        holders = self._holders[index]
        exact = holders * TOP_BIT & self._whole if holders and is_plain_word(text) else 0
        if len(own) == 1:
            return [own, text, 0, 0, everyone - exact, ()]
        boundaries = ones - holders  # A member that lacks the word as a token must split it.
        if len(own) > _FEW_TOKENS or text[-1] > _LAST_LATIN:
            pairs = array("H", data[:-1] + data[1:] if len(data) % 2 else data + data[1:-1])
            between = sum(itemgetter(-1, *pairs)(self._boundaries))
            has_any = (between + everyone - ones) >> (LANE_BITS - 1)
            boundaries = between + (boundaries & ~has_any)  # The larger of the two in each lane.
        # Each lane gets its top bit, plus the saving, less one. So that bit stays if the saving is one or more.
        biased = everyone + ones * (len(own) - 2) - boundaries
        savers = biased & everyone
        units = savers >> (LANE_BITS - 1)
        shorter = ((1, exact, (index,), 0),) if exact else ()
        return [own, text, (biased & (savers - units)) + units, savers, everyone - exact, shorter]

    def encode(self, lane: int, chunks: list[Chunk]) -> None:
        """Have one of the other members encode the words that it has not yet encoded, and replace their estimates."""
        lanes, member, to_composite = self.lanes, self._others[lane], self._maps[lane]
        unit = lanes.units[lane]
        # A tie goes to the earliest member, so later ones must save a token more.
        bit, beating = unit * TOP_BIT, lanes.handicap(1) + lanes.ones % unit
        engine = member.fast if isinstance(member.fast, WordEngine) else None
        for chunk in chunks:
            ids, text, savings, savers, estimated, shorter = chunk
            if not estimated & bit:
                continue
            if engine and is_plain_word(text):
                own, is_exact = engine.encode_plain(text), True
            else:
                own, is_exact = member.encode_one(text)
            offer = [to_composite[index] for index in own]
            is_exact = is_exact or b"".join([member.pieces[index] for index in own]) == text.encode()
            saved = len(ids) - len(own) if is_exact and NO_ID not in offer else 0
            if savers & bit:
                savings -= (savings + lanes.everyone) & (bit - unit)  # This clears the member's lane.
                if saved > 0:
                    new = (len(own), bit, tuple(offer), beating - saved * lanes.ones)
                    shorter = tuple(sorted((*shorter, new))) if shorter else (new,)
                else:
                    savers -= bit
            chunk[:] = ids, text, savings + saved * unit, savers, estimated - bit, shorter
