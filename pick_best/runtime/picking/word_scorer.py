"""Work out what the table of words holds: how many tokens each member needs for a word, and whether it qualifies."""

import numpy as np

from ..members.member import Member
from ..members.texts import Texts
from ..ragged import Array, IdSet, Ragged
from .chunks import Words
from .estimates import TokenEstimates
from .word_table import Entries, MemberCells

# A saving and a member's number share 32 bits, so a larger saving on one word counts as this.
_MAX_SAVING = 1 << 22


class WordScorer:
    """`maps` give the composite's id for each member's own. With `keeps_text`, a word is what its tokens decode to."""

    def __init__(self, members: list[Member], maps: list[Array], reserved: IdSet, keeps_text: bool) -> None:
        self._members, self._maps, self._reserved = members, maps, reserved
        self.estimates = TokenEstimates(members[0], members[1:]) if keeps_text else None
        """Under a primary that changes its text there are none, since a member may decode to either form of a word."""

    def new_entries(self, keys: Ragged, tokens: Ragged, is_word: Array, has_unknown: Array) -> Entries:
        """The table's entries for some chunks that only the primary has encoded."""
        shape = (len(is_word), len(self._members))
        is_encoded, qualified = np.zeros((2, *shape), bool)
        counts, savings, starts = np.zeros((3, *shape), np.int32)
        counts[:, 0], qualified[:, 0], starts[:, 0] = tokens.lengths, ~has_unknown, keys.bounds[:-1]
        fewest = self.estimates.fewest(tokens) if self.estimates else 1
        savings[:, 1:] = (counts[:, :1] - fewest).clip(0, _MAX_SAVING) * (is_word & ~has_unknown)[:, None]
        return Entries(is_word, is_encoded, counts, qualified, savings, starts, keys.values)

    def member_cells(self, number: int, words: Words) -> MemberCells:
        """Have one of the other members encode some words."""
        member = self._members[number]
        own, maybe_lossy = member.encode_ids(words.texts)
        tokens, qualified = Ragged(self._maps[number].take(own.values), own.bounds), words.is_word.copy()
        if maybe_lossy:
            qualified[maybe_lossy] &= _decodes_to(member, own, words, np.array(maybe_lossy))
        qualified[tokens.rows_at(self._reserved.places(tokens.values))] = False
        savings = np.clip(words.counts - own.lengths, -_MAX_SAVING, _MAX_SAVING)
        savings *= qualified & ~words.has_unknown
        can_win = (savings > 0) | (qualified & words.has_unknown)
        kept = Ragged.cut(tokens.values, tokens.bounds[:-1], own.lengths * can_win)
        return MemberCells(own.lengths, qualified, savings, kept)


def _decodes_to(member: Member, tokens: Ragged, words: Words, rows: Array) -> Array:
    """Whether the member's tokens stand for exactly the word, or for what the primary's stand for."""
    tokens = tokens.take(rows)
    own, text = member.bytes_of(tokens), Texts(map(words.texts.__getitem__, rows.tolist())).utf8()
    is_faithful = own.equals(text) | own.equals(words.decoded.take(rows))
    is_faithful[tokens.rows_at(member.unknown.take(tokens.values).nonzero()[0])] = False
    return is_faithful
