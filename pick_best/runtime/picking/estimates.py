"""The fewest tokens that a member could need for a word, found without encoding the word.

A member that is not ahead even by these estimates need not see the words. So a member that has no token in a
text's script never reads that text.
"""

import numpy as np

from ..members.member import Member
from ..ragged import Array, Ragged

# Any well-mixed numbers will do, since a collision only weakens an estimate. One slot in 16 is taken.
_PAIR_HASHES = (np.arange(1 << 16) * 2654435761 % (1 << 31)) ** 2 >> 30
_SLOTS_A_TOKEN = 16


class TokenEstimates:
    """Two bytes that are side by side in none of a member's tokens always have a token boundary between them.

    And a word needs two tokens or more if its hash, a sum over its pairs of bytes, is that of no token.
    """

    def __init__(self, primary: Member, others: list[Member]) -> None:
        self.is_boundary, self._is_token = np.ones((len(others), 1 << 16), bool), []
        """For each other member, by pair of bytes and by hash."""
        for is_boundary, member in zip(self.is_boundary, others, strict=True):
            pairs = _byte_pairs(member.flat_pieces)
            self._is_token.append(is_token := np.zeros(_SLOTS_A_TOKEN * len(member.bytes), bool))
            is_boundary[pairs.values], is_token[_sums(_PAIR_HASHES, pairs) % len(is_token)] = False, True
        pairs, (data, bounds) = _byte_pairs(primary.flat_pieces), primary.flat_pieces
        self._first, self._last = primary.first_byte, data.take(bounds[1:] - 1).astype(np.intp)
        self._inside = [_sums(values, pairs) for values in (_PAIR_HASHES, *self.is_boundary)]
        """For each of the primary's tokens: its hash, and how many boundaries each other member has inside it."""

    def fewest(self, words: Ragged) -> Array:
        """A row for each word, which is given as the primary's own ids, and a column for each other member."""
        ids = words.values.astype(np.intp)
        joints = self._last.take(ids) << 8 | self._first.take(np.roll(ids, -1))

        def total(by_pair: Array, inside: Array) -> Array:
            between = by_pair.take(joints)
            between[words.bounds[1:] - 1] = 0
            return Ragged(inside.take(ids) + between, words.bounds).sums()

        hashes, *boundaries = map(total, (_PAIR_HASHES, *self.is_boundary), self._inside)
        is_split = [~is_token.take(hashes % len(is_token)) for is_token in self._is_token]
        return 1 + np.maximum(boundaries, is_split).T


def _sums(by_pair: Array, pairs: Ragged) -> Array:
    return Ragged(by_pair.take(pairs.values), pairs.bounds).sums()


def _byte_pairs(rows: Ragged) -> Ragged:
    """
    >>> _byte_pairs(Ragged.of_bytes([b"abc", b"", b"d"])).lists()
    [[24930, 25187], [], []]
    """
    pairs = rows.values[:-1].astype(np.intp) << 8 | rows.values[1:]
    return Ragged.cut(pairs, rows.bounds[:-1], np.maximum(rows.lengths - 1, 0))
