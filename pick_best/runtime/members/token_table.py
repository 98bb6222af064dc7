"""The bytes of a vocabulary's ids, as arrays. They give the offsets of tokens that decode to their text."""

import numpy as np

from ..ragged import Array, IdSet, Ragged, bounds_of
from ..threads import built_once
from .spec import Spec


class TokenTable:
    """`pieces` gives the bytes of each id, and `added` describes the added tokens among them."""

    def __init__(self, pieces: list[bytes | None], added: list[Spec]) -> None:
        self.bytes, self.added = pieces, added

    @built_once
    def pieces(self) -> list[bytes]:
        """The bytes of each id, which are none for one that stands for no text."""
        return [piece or b"" for piece in self.bytes]

    @built_once
    def flat_pieces(self) -> Ragged:
        return Ragged.of_bytes(self.pieces)

    def bytes_of(self, tokens: Ragged) -> Ragged:
        """The bytes that each row of tokens stands for."""
        data, bounds = self.flat_pieces.take(tokens.values)
        return Ragged(data, bounds[tokens.bounds])

    @built_once
    def sizes(self) -> Array:
        return self.flat_pieces.lengths

    @built_once
    def first_byte(self) -> Array:
        padded = np.append(self.flat_pieces.values, np.uint8(0))
        return padded[self.flat_pieces.bounds[:-1]] * (self.sizes > 0)

    @built_once
    def unknown(self) -> Array:
        """Whether an id stands for no text."""
        return np.array([piece is None for piece in self.bytes])

    @built_once
    def inside_character(self) -> Array:
        """Whether an id begins with a UTF-8 continuation byte."""
        return self.first_byte & 0xC0 == 0x80

    @built_once
    def added_ids(self) -> IdSet:
        return IdSet(token["id"] for token in self.added)

    @built_once
    def characters(self) -> Array:
        """How many characters begin in each id."""
        counts = Ragged(self.flat_pieces.values & 0xC0 != 0x80, self.flat_pieces.bounds).sums()
        for token in self.added:
            if token["special"]:
                counts[token["id"]] = len(token["content"])
        return counts

    @built_once
    def character_list(self) -> list[int]:
        return self.characters.tolist()

    @built_once
    def anchors(self) -> list[int]:
        """For each id, the characters from its start to its first that is no space; -1 if it starts inside one."""
        spaces = [len(piece) - len(piece.lstrip(b" ") or piece) if piece else 0 for piece in self.bytes]
        return (spaces - self.inside_character.astype(np.int64)).tolist()

    def offsets(self, tokens: Ragged, prefixed: list[int]) -> Array:
        """Each token's first and past-the-last character. The `prefixed` rows have a dummy prefix."""
        passed = bounds_of(self.characters.take(tokens.values))
        origin = passed[tokens.bounds[:-1]]
        origin[prefixed] += 1
        origin = origin.repeat(tokens.lengths)
        offsets = np.empty((len(tokens.values), 2), np.int64)
        # A dummy prefix has the offsets of the first character.
        np.maximum(passed[:-1] - origin - self.inside_character.take(tokens.values), 0, out=offsets[:, 0])
        np.maximum(passed[1:] - origin, 1, out=offsets[:, 1])
        return offsets
