"""What the ids of one vocabulary spell, as arrays. For tokens that spell their text, offsets follow."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..ragged import Array, Ragged, bounds_of
from .spec import Spec


class IdSet:
    """Some ids that texts seldom hold. They mostly lie at the ends of a vocabulary, which is quick to rule out."""

    def __init__(self, ids: Iterable[int]) -> None:
        self.ids = frozenset(ids)
        self._sorted = [*sorted(self.ids), 1 << 32]
        self._marked = np.isin(np.arange(max(self.ids, default=0) + 2), self._sorted[:-1])

    def places(self, values: Array) -> Array:
        if not len(values) or int(values.max()) < self._sorted[bisect_left(self._sorted, int(values.min()))]:
            return np.empty(0, np.int64)
        return self._marked.take(values, mode="clip").nonzero()[0]


class TokenTable:
    """`pieces` gives the bytes of each id, and `added` describes the added tokens among them."""

    def __init__(self, pieces: list[bytes | None], added: list[Spec]) -> None:
        self.bytes, self.added = pieces, added

    @cached_property
    def spelled(self) -> Ragged:
        """The bytes of each id."""
        pieces = [piece or b"" for piece in self.bytes]
        return Ragged(np.frombuffer(b"".join(pieces), np.uint8), bounds_of(list(map(len, pieces))))

    @cached_property
    def sizes(self) -> Array:
        return self.spelled.lengths

    @cached_property
    def first_byte(self) -> Array:
        padded = np.append(self.spelled.values, np.uint8(0))
        return padded[self.spelled.bounds[:-1]] * (self.sizes > 0)

    @cached_property
    def unknown(self) -> Array:
        """Whether an id stands for no text."""
        return np.array([piece is None for piece in self.bytes])

    @cached_property
    def inside_character(self) -> Array:
        """Whether an id begins with a UTF-8 continuation byte."""
        return self.first_byte & 0xC0 == 0x80

    @cached_property
    def added_ids(self) -> IdSet:
        return IdSet(token["id"] for token in self.added)

    @cached_property
    def characters(self) -> Array:
        """How many characters begin in each id."""
        counts = Ragged(self.spelled.values & 0xC0 != 0x80, self.spelled.bounds).sums()
        for token in self.added:
            if token["special"]:
                counts[token["id"]] = len(token["content"])
        return counts

    def offsets(self, tokens: Ragged, prefixed: list[int]) -> Array:
        """Each token's first and past-the-last character. The `prefixed` rows spell a space before their text."""
        passed = bounds_of(self.characters.take(tokens.values))
        origin = passed[tokens.bounds[:-1]]
        origin[prefixed] += 1
        origin = origin.repeat(tokens.lengths)
        offsets = np.empty((len(tokens.values), 2), np.int64)
        # A dummy prefix has the offsets of the first character.
        np.maximum(passed[:-1] - origin - self.inside_character.take(tokens.values), 0, out=offsets[:, 0])
        np.maximum(passed[1:] - origin, 1, out=offsets[:, 1])
        return offsets

    def starting_at(self, ids: Array, places: Array) -> Array:
        """Which of these tokens start at one of those characters."""
        passed = bounds_of(self.characters.take(ids))
        tokens = passed.searchsorted(places, "right") - 1
        return tokens[passed[tokens] == places]

    def added_places(self, tokens: Ragged) -> Ragged:
        """The offsets of the added tokens in each row."""
        found = self.added_ids.places(tokens.values)
        offsets = self.offsets(tokens, [])[found] if len(found) else np.empty((0, 2), np.int64)
        return Ragged(offsets, found.searchsorted(tokens.bounds))
