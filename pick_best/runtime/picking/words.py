"""Find where words start and end, from the primary's ids.

A word is a run of letters and marks, or of other signs outside ASCII, with the one space before it. It is
cut only where the primary has a token boundary, so a few flags for each id are enough.
"""

import numpy as np

from ..members.member import Member
from ..members.pipeline import MARK_SPACES, PREPEND_MARK
from ..members.spec import WHITESPACE, family, steps, unknown_id
from ..ragged import Array, IdSet, Ragged, code_points
from ..threads import built_once

# The kinds of character. Whitespace, and all of ASCII but its letters, is of neither kind.
LETTER, SIGN = 1, 2
# A token's flags are the kind that it starts with, the kind that it ends with, shifted, and these three.
# `KEPT` is for a token that no word may hold, and `SPLIT` for one that holds a part of a character.
INSIDE_CHARACTER, END_SHIFT, KEPT, SPLIT = 4, 3, 32, 64
_START, _END = LETTER | SIGN, (LETTER | SIGN) << END_SHIFT
# With errors="surrogateescape", a byte that is no whole character decodes to this plus the byte.
_ESCAPED = 0xDC00


def links(flags: Array) -> Array:
    """The next token is in the same chunk as one with these flags, if it has any of the flags that this gives."""
    return flags >> END_SHIFT & _START | INSIDE_CHARACTER


class WordCutter:
    def __init__(self, primary: Member, letters: tuple[int, ...], split_special: bool) -> None:
        self.primary, spec = primary, primary.spec
        self.kinds = np.resize(np.array([SIGN, LETTER], np.uint8), len(letters) + 1).repeat(
            np.diff([0, *letters, 0x110000])
        )
        self.kinds[:128] &= LETTER
        self.kinds[code_points(WHITESPACE)], self.kinds[_ESCAPED : _ESCAPED + 256] = 0, SIGN
        by_kind = np.array([KEPT, LETTER | LETTER << END_SHIFT, SIGN | SIGN << END_SHIFT], np.uint8)
        self._split_flags = by_kind[self.kinds]
        """By code point, the flags that a split character gives to the tokens that hold it."""
        self._split_flags[_ESCAPED + 0x80 : _ESCAPED + 0xC0] = 0

        changes = [step for step in steps(spec["normalizer"]) if step not in (MARK_SPACES, PREPEND_MARK)]
        is_bpe = spec["model"]["type"] == "BPE"
        self.keeps_text = is_bpe and all(step["type"] == "NFC" for step in changes)
        """Whether a word is what the primary's tokens decode to. If not, it is read from the original text."""
        self.gives_nfc = self.keeps_text and bool(changes)
        """Whether such a word is in NFC, so that no other member need check it."""
        self.spaces_words = family(spec) == "WordPiece"
        self.marks_ends = bool(spec["model"].get("end_of_word_suffix"))
        self.unknown = unknown_id(spec)
        names = [token["content"] for token in primary.added if token["id"] == self.unknown]
        self.typed_unknown = names[0] if names and not split_special else None
        special = [token["id"] for token in primary.added if token["special"]]
        self.special = IdSet(special if self.unknown is None else [*special, self.unknown])
        """The special tokens and the unknown one, which is special only where it was typed."""
        self._describe_tokens()

    @built_once
    def offsets_lag(self) -> bool:
        """Whether each character that the normalizer removes at a text's start moves all offsets back, as in T5."""
        return not self.keeps_text and self.primary.engine.encode("\x04a").offsets[-1:] == [(0, 1)]

    def _describe_tokens(self) -> None:
        """Set each id's `flags`, and what `flags_of` needs for those that hold a part of a character."""
        # All tokens are decoded at once, with 0xFF after each. Neither 0xFF nor 0xFE is ever valid UTF-8.
        pieces = [piece.replace(b"\xff", b"\xfe") for piece in self.primary.pieces]
        for index in self.special.ids:  # Each may stand for the first byte of a character.
            pieces[index] = b"\xfe"
        codes = _decoded(b"\xff".join([*pieces, b""]))
        is_end = codes == _ESCAPED + 0xFF
        tokens = Ragged(codes, np.append(0, is_end.nonzero()[0] + 1))
        first, last, sizes = codes[tokens.bounds[:-1]], codes[tokens.bounds[1:] - 2], tokens.lengths - 1
        is_added = np.isin(np.arange(len(pieces)), list(self.primary.added_ids.ids - {self.unknown}))

        self.is_space = (first == ord(" ")) & (sizes == 1)
        has_kept_character = Ragged(self.kinds[codes] == 0, tokens.bounds).sums() > (first == ord(" "))
        is_kept = has_kept_character | is_added | (sizes == 0)
        is_inside = _is_continuation(first) & ~is_added
        self.added_inside = IdSet((_is_continuation(first) & is_added).nonzero()[0].tolist())
        """The added tokens that may stand for the rest of a character, as `©` does in GPT-2."""
        fragments = Ragged(codes.astype(np.uint8), tokens.bounds).where(_is_fragment(codes) & ~is_end)
        self._fragments = np.zeros((len(pieces), max(fragments.lengths.max(), 1)), np.uint8)
        """The bytes of split characters in each id, padded with zeros."""
        self._fragments[np.arange(self._fragments.shape[1]) < fragments.lengths[:, None]] = fragments.values
        self._opens = (self._fragments >= 0xC0).sum(axis=1)
        """How many split characters begin in each id."""

        starts = np.where(_is_fragment(first), 0, self.kinds[first])
        ends = np.where(_is_fragment(last), 0, np.where(self.is_space, _START, self.kinds[last]))
        flags = np.where(is_kept, KEPT, starts | ends << END_SHIFT)
        flags = flags | is_inside * INSIDE_CHARACTER | (fragments.lengths > 0) * SPLIT
        # A split character decides the kind at the ends that it is on. If it is whitespace, its token is kept.
        undecided = (_is_fragment(first) & ~is_inside) * _START | _is_fragment(last) * _END
        undecided = undecided * ~is_kept | (self._opens > 0) * KEPT
        self.flags, self._undecided = flags.astype(np.uint8), undecided.astype(np.uint8)

    def flags_of(self, ids: Array) -> Array:
        """Each token's flags, now that its neighbours tell which characters it has parts of."""
        flags = self.flags.take(ids)
        if len(places := (flags >= SPLIT).nonzero()[0]):
            split = ids.take(places)
            fragments = self._fragments.take(split, axis=0).tobytes().translate(None, b"\0")
            characters = self._split_flags.take(_decoded(b" " + fragments))
            latest = characters[characters.nonzero()].take(self._opens.take(split).cumsum())
            flags[places] |= latest & self._undecided.take(split)
        return flags


def _decoded(data: bytes) -> Array:
    return code_points(data.decode(errors="surrogateescape"))


def _is_fragment(codes: Array) -> Array:
    """Whether each stands for one byte of a character that is not whole."""
    return (codes >= _ESCAPED) & (codes <= _ESCAPED + 0xFF)


def _is_continuation(codes: Array) -> Array:
    """Whether each is such a byte, and not the character's first."""
    return (codes >= _ESCAPED + 0x80) & (codes < _ESCAPED + 0xC0)
