"""Group the primary's tokens into chunks. A chunk is a word, or else text that always keeps its tokens.

A word is a run of letters and marks, or of other signs outside ASCII, with the one space before it. It is
cut only where the primary has a token boundary, so the ends of each token are enough to find the chunks.
"""

from typing import NamedTuple

import numpy as np

from ..members.engine import Texts
from ..members.member import Member, MemberEncoding
from ..members.pipeline import MARK_SPACES, PREPEND_MARK
from ..members.spec import WHITESPACE, family, steps, unknown_id
from ..ragged import Array, IdSet, Ragged, code_points
from ..threads import lazy
from .page import Page

# The kinds of character. Whitespace, and all of ASCII but its letters, is of neither kind.
LETTER, SIGN = 1, 2
# A token's flags are the kind that it starts with, the kind that it ends with, shifted, and these three.
# `KEPT` is for a token that no word may hold, and `SPLIT` for one that holds a part of a character.
INSIDE_CHARACTER, END_SHIFT, KEPT, SPLIT = 4, 3, 32, 64
_START, _END = LETTER | SIGN, (LETTER | SIGN) << END_SHIFT
# With errors="surrogateescape", a byte that is no whole character decodes to this plus the byte.
_ESCAPED = 0xDC00
_TEXT_IN_KEY = 1 << 31


def continues(before: Array, flags: Array) -> Array:
    """Whether a token is in the same chunk as the one before it. This takes numbers as well as arrays."""
    return flags & (before >> END_SHIFT & _START | INSIDE_CHARACTER) != 0


class WordCutter:
    def __init__(self, primary: Member, letters: tuple[int, ...], split_special: bool) -> None:
        self.primary, spec = primary, primary.spec
        self.kinds = np.resize(np.array([SIGN, LETTER], np.uint8), len(letters) + 1).repeat(
            np.diff([0, *letters, 0x110000])
        )
        self.kinds[:128] &= LETTER
        self.kinds[code_points(WHITESPACE)], self.kinds[_ESCAPED : _ESCAPED + 256] = 0, SIGN
        self.split_flags = np.array([KEPT, LETTER | LETTER << END_SHIFT, SIGN | SIGN << END_SHIFT], np.uint8)
        """By kind, the flags that a split character gives to the tokens that hold it."""

        changes = [step for step in steps(spec["normalizer"]) if step not in (MARK_SPACES, PREPEND_MARK)]
        is_bpe = spec["model"]["type"] == "BPE"
        self.keeps_text = is_bpe and all(step["type"] == "NFC" for step in changes)
        """Whether a word is what the primary's tokens spell. If not, it is read from the original text."""
        self.spaces_words = family(spec) == "WordPiece"
        self.unknown = unknown_id(spec)
        names = [token["content"] for token in primary.added if token["id"] == self.unknown]
        self.typed_unknown = names[0] if names and not split_special else None
        self.special = IdSet(
            token["id"] for token in primary.added if token["special"] or token["id"] == self.unknown
        )
        self.notable = IdSet({*self.special.ids, self.unknown} - {None})  # type: ignore[arg-type]
        self._describe_tokens()

    def _describe_tokens(self) -> None:
        """Set each id's `flags`, its `fragments` of split characters, and the `open_flags` that depend on those."""
        pieces = [(piece or b"").replace(b"\xff", b"\xfe") for piece in self.primary.bytes]
        if self.unknown is not None:  # It may stand for the first byte of a character.
            pieces[self.unknown] = b"\xfe"
        codes = code_points(b"\xff".join([*pieces, b""]).decode(errors="surrogateescape"))
        is_end = codes == _ESCAPED + 0xFF
        tokens = Ragged(codes, np.append(0, is_end.nonzero()[0] + 1))
        first, last = codes[tokens.bounds[:-1]], codes[tokens.bounds[1:] - 2]
        is_spaced, is_fragment = first == ord(" "), (codes >> 8 == _ESCAPED >> 8) & ~is_end

        is_kept = (Ragged(self.kinds[codes] == 0, tokens.bounds).sums() > is_spaced) | (tokens.lengths == 1)
        is_kept[list(self.primary.added_ids.ids - {self.unknown})] = True
        is_inside = (first >> 6 == (_ESCAPED + 0x80) >> 6) & ~self.primary.unknown
        is_inside[list(self.primary.added_ids.ids)] = False
        self.is_space = is_spaced & (tokens.lengths == 2)
        ends = np.where(self.is_space, _START, self.kinds[last]) << END_SHIFT
        self.fragments = Ragged(codes.astype(np.uint8), tokens.bounds).where(is_fragment)
        self.opens = Ragged(self.fragments.values >= 0xC0, self.fragments.bounds).sums()
        """How many split characters begin in each id."""

        starts_open, ends_open = (first >> 8 == _ESCAPED >> 8) & ~is_inside, last >> 8 == _ESCAPED >> 8
        open_flags = (starts_open * _START | ends_open * _END) * ~is_kept | (self.opens > 0) * KEPT
        flags = np.where(is_kept, KEPT, np.where(is_inside, 0, self.kinds[first]) | ends) & ~(
            open_flags & ~KEPT
        )
        self.flags = (flags | is_inside * INSIDE_CHARACTER | (self.fragments.lengths > 0) * SPLIT).astype(
            np.uint8
        )
        self.open_flags = open_flags.astype(np.uint8)

    def flags_of(self, ids: Array) -> Array:
        """Each token's flags, now that its neighbours tell which characters it has parts of."""
        flags = self.flags.take(ids)
        if len(places := (flags >= SPLIT).nonzero()[0]):
            split = ids.take(places)
            codes = code_points(self.fragments.take(split).values.tobytes().decode(errors="surrogateescape"))
            kinds = self.kinds.take(codes[codes >> 6 != (_ESCAPED + 0x80) >> 6])
            latest = self.split_flags.take(np.append(0, kinds)).take(self.opens.take(split).cumsum())
            flags[places] |= latest & self.open_flags.take(split)
        return flags


class NewWords(NamedTuple):
    """Some chunks, as the other members need them. One that is no word has the empty text."""

    texts: Texts
    is_word: Array
    has_unknown: Array
    counts: Array
    """How many tokens the primary has for each."""
    decoded: Ragged
    """The bytes that those tokens stand for. With an unknown token, the word as the primary normalizes it."""


class Chunks:
    """The chunks of one block of texts."""

    def __init__(self, cutter: WordCutter, page: Page, encoding: MemberEncoding) -> None:
        self._cutter, self._page, self._encoding = cutter, page, encoding
        ids, text_bounds = encoding.tokens
        self._flags = cutter.flags_of(ids)
        self.specials = cutter.notable.places(ids)
        """The positions of the special tokens."""
        self._unknown = self.specials[:0]
        if cutter.unknown is not None and (ids[self.specials] == cutter.unknown).any():
            self._read_unknown_tokens()
        if not cutter.keeps_text:
            self._follow_offsets()

        is_start = np.ones(len(ids) + 1, bool)
        is_start[1:-1] = ~continues(self._flags[:-1], self._flags[1:])
        is_start[text_bounds] = True
        self.tokens = Ragged(ids, is_start.nonzero()[0])
        """The primary's own ids for each chunk."""
        self.text_bounds = self.tokens.bounds.searchsorted(text_bounds)
        self.with_unknown = np.array(self.tokens.rows_at(self._unknown), np.int64)

    def keys(self, ids: Array) -> Ragged:
        """All that decides each chunk's respellings: its `ids`, and its text where they do not tell it."""
        keys, count = Ragged(ids, self.tokens.bounds), len(self.tokens.bounds) - 1
        chunks = self.with_unknown if self._cutter.keeps_text else np.arange(count)
        if not len(chunks):
            return keys
        starts, lengths = np.zeros((2, count), np.int64)
        starts[chunks], ends = self.extents(chunks)
        lengths[chunks] = ends - starts[chunks]
        return keys.followed_by(Ragged.cut(self._page.codes + np.uint32(_TEXT_IN_KEY), starts, lengths))

    def describe(self, chunks: Array) -> NewWords:
        cutter, tokens = self._cutter, self.tokens.take(chunks)
        is_word = Ragged(self._flags & KEPT > 0, self.tokens.bounds).take(chunks).sums() == 0
        is_word &= ~cutter.is_space[tokens.values[tokens.bounds[:-1]]] | (tokens.lengths > 1)
        decoded = cutter.primary.bytes_of(tokens.where(is_word.repeat(tokens.lengths)))
        lines = np.insert(decoded.values, decoded.bounds[1:-1], ord("\n")).tobytes().decode(errors="replace")
        texts, has_unknown = Texts(lines.split("\n")), np.isin(chunks, self.with_unknown)

        if len(rows := (is_word & (has_unknown | (not cutter.keeps_text))).nonzero()[0]):
            places = (
                column.tolist()
                for column in (rows, self.is_spaced(chunks[rows]), *self.extents(chunks[rows]))
            )
            meant = []
            for row, is_spaced, start, end in zip(*places, strict=True):
                space, original = " " * is_spaced, self._page.text[start:end]
                parts = cutter.primary.normalize(original).replace("▁", " ").split()
                if has_unknown[row]:
                    texts[row] = space + original
                    meant.append((texts[row] if cutter.keeps_text else space + " ".join(parts)).encode())
                elif "".join(parts) == texts[row].replace(
                    " ", ""
                ):  # A normalizer can put offsets out of step.
                    texts[row] = space + original
            decoded = decoded.replace(rows[has_unknown[rows]].tolist(), Ragged.of_bytes(meant))
        return NewWords(texts, is_word, has_unknown, tokens.lengths, decoded)

    def is_spaced(self, chunks: Array) -> Array:
        """Whether the primary's tokens put a space before each chunk, which the text may not have."""
        firsts = self.tokens.values[self.tokens.bounds[chunks]]
        is_spaced = self._cutter.primary.first_byte[firsts] == ord(" ")
        return is_spaced | (self._cutter.spaces_words & (firsts == self._cutter.unknown))

    def extents(self, chunks: Array) -> tuple[Array, Array]:
        """Where on the page each chunk starts, after its space, and where it ends."""
        (starts, ends), codes = self.places, self._page.codes
        firsts, afters = self.tokens.bounds[chunks], self.tokens.bounds[chunks + 1]
        # No token's offsets cover the marks that a normalizer removes or composes at the end of a word.
        is_letter = self._cutter.kinds.take(codes) == LETTER
        widest = np.minimum(
            Page.skip_forward(ends[afters - 1], is_letter), np.append(starts, len(codes))[afters]
        )
        last = np.maximum(ends[afters - 1], widest)
        solid = Page.skip_forward(starts[firsts], np.isin(codes, code_points(WHITESPACE), kind="table"))
        return np.minimum(np.where(self.is_spaced(chunks), solid, starts[firsts]), last), last

    @lazy
    def places(self) -> Array:
        """Where on the page each of the primary's tokens starts and ends, as two rows."""
        return self._encoding.offsets.T + self._page.origins(self._encoding.tokens)

    def _read_unknown_tokens(self) -> None:
        """An unknown token gets its flags from the text that it stands for. One that was typed is special."""
        cutter, (starts, ends), text = self._cutter, self.places, self._page.text
        is_unknown = self._encoding.tokens.values[self.specials] == cutter.unknown
        if cutter.typed_unknown and cutter.typed_unknown in text:
            typed = (cutter.typed_unknown in text[starts[at] : ends[at]] for at in self.specials)
            is_unknown &= ~np.fromiter(typed, bool)
        self._unknown, self.specials = self.specials[is_unknown], self.specials[~is_unknown]
        self._flags[self.specials] = KEPT
        at, kinds = self._unknown, cutter.kinds.take(self._page.codes)
        first, last = (np.where(kinds[place] == LETTER, LETTER, SIGN) for place in (starts[at], ends[at] - 1))
        is_inside = starts[at] < np.append(0, ends)[at]
        self._flags[at] = first * (not cutter.spaces_words) | last << END_SHIFT | is_inside * INSIDE_CHARACTER

    def _follow_offsets(self) -> None:
        """Tokens that come from one character stay together. So do those that only WordPiece sets apart."""
        (starts, ends), flags = self.places, self._flags[1:]
        is_added = np.isin(self._encoding.tokens.values, list(self._cutter.primary.added_ids.ids))
        is_added[self._unknown] = False
        flags[(starts[1:] < ends[:-1]) & ~is_added[1:] & ~is_added[:-1]] |= INSIDE_CHARACTER
        if self._cutter.spaces_words:
            at = ((starts[1:] == ends[:-1]) & (flags & (KEPT | _START) == 0)).nonzero()[0]
            flags[at] |= self._cutter.kinds.take(self._page.codes[starts[1:][at]])
