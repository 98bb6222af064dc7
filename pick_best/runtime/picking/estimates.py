"""The fewest tokens that a member could need for a word, found without encoding the word.

A member that is not ahead even by these estimates need not see the words. So a member that has no token in a
text's script never reads that text.
"""

import numpy as np

from ..members.member import Member
from ..ragged import Array, Ragged


class TokenEstimates:
    """Two bytes that are side by side in none of a member's tokens always have a token boundary between them."""

    def __init__(self, primary: Member, others: list[Member]) -> None:
        self.is_boundary = np.ones((len(others), 1 << 16), bool)
        """For each other member, by pair of bytes."""
        for is_boundary, member in zip(self.is_boundary, others, strict=True):
            is_boundary[_byte_pairs(member.flat_pieces).values] = False
        pairs, bounds = _byte_pairs(primary.flat_pieces)
        self._inside = [Ragged(row.take(pairs), bounds).sums().astype(np.int32) for row in self.is_boundary]
        """For each other member, how many such boundaries are inside each of the primary's tokens."""
        self._first, self._last = (
            primary.first_byte,
            primary.flat_pieces.values.take(primary.flat_pieces.bounds[1:] - 1),
        )

    def fewest(self, words: Ragged) -> Array:
        """A row for each word, which is given as the primary's own ids, and a column for each other member."""
        ids = words.values.astype(np.intp)
        joints = self._last.take(ids).astype(np.intp) << 8 | self._first.take(np.roll(ids, -1))
        counts = np.empty((len(words.lengths), len(self._inside)), np.int32)
        for member, (is_boundary, inside) in enumerate(zip(self.is_boundary, self._inside, strict=True)):
            is_end = is_boundary.take(joints)
            is_end[words.bounds[1:] - 1] = True
            counts[:, member] = Ragged(inside.take(ids) + is_end, words.bounds).sums()
        return counts


def _byte_pairs(rows: Ragged) -> Ragged:
    """
    >>> _byte_pairs(Ragged.of_bytes([b"abc", b"", b"d"])).lists()
    [[24930, 25187], [], []]
    """
    pairs = rows.values[:-1].astype(np.intp) << 8 | rows.values[1:]
    return Ragged.cut(pairs, rows.bounds[:-1], np.maximum(rows.lengths - 1, 0))
