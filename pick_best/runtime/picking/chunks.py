"""Group the primary's tokens into chunks. A chunk is a word, or else text that always keeps its tokens."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..members.member import MemberEncoding
from ..members.spec import WHITESPACE
from ..members.texts import Texts
from ..ragged import Array, Ragged, code_points, ranges
from ..threads import lazy
from .page import Page
from .words import END_SHIFT, INSIDE_CHARACTER, KEPT, LETTER, SIGN, WordCutter, links

_TEXT_IN_KEY = 1 << 31


class Words(NamedTuple):
    """Some chunks, as the other members need them."""

    texts: Texts
    is_word: Array
    """False where no other member may take the chunk."""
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
        self.specials = cutter.special.places(ids)
        """The positions of the special tokens."""
        self._unknown = self.specials[:0]
        if cutter.unknown is not None and (ids[self.specials] == cutter.unknown).any():
            self._read_unknown_tokens()
        if not cutter.keeps_text:
            self._follow_offsets()

        is_start = np.ones(len(ids) + 1, bool)
        is_start[1:-1] = links(self._flags[:-1]) & self._flags[1:] == 0
        is_start[text_bounds] = True
        self.tokens = Ragged(ids, is_start.nonzero()[0])
        """The primary's own ids for each chunk."""
        self.text_bounds = self.tokens.bounds.searchsorted(text_bounds)
        self.with_unknown = np.array(self.tokens.rows_at(self._unknown), np.int64)

    def keys(self, ids: Array) -> Ragged:
        """All that decides the members' tokens for each chunk: its `ids`, and its text where they do not tell it."""
        keys, count = Ragged(ids, self.tokens.bounds), len(self.tokens.bounds) - 1
        if self._cutter.keeps_text:
            after_half = self.tokens.bounds.searchsorted(self._cutter.added_inside.places(self.tokens.values))
            chunks = np.append(self.with_unknown, after_half[after_half > 0] - 1)
        else:
            chunks = np.arange(count)
        if not len(chunks):
            return keys
        starts, lengths = np.zeros((2, count), np.int64)
        starts[chunks], ends = self.extents(chunks)
        lengths[chunks] = ends - starts[chunks]
        return keys.followed_by(Ragged.cut(self._page.codes + np.uint32(_TEXT_IN_KEY), starts, lengths))

    def classify(self, chunks: Array) -> tuple[Ragged, Array, Array]:
        """The primary's own ids for each of some chunks, whether it is a word, and whether it has an unknown token."""
        places = ranges(
            starts := self.tokens.bounds.take(chunks), self.tokens.bounds.take(chunks + 1) - starts
        )
        tokens = Ragged(self.tokens.values.take(places.values), places.bounds)
        is_word = Ragged(self._flags.take(places.values) & KEPT, places.bounds).sums() == 0
        is_word &= ~self._cutter.is_space.take(self.tokens.values.take(starts)) | (tokens.lengths > 1)
        has_unknown = np.isin(chunks, self.with_unknown) if len(self.with_unknown) else np.zeros_like(is_word)
        return tokens, is_word, has_unknown

    def words(self, chunks: Array) -> Words:
        cutter, (tokens, is_word, has_unknown) = self._cutter, self.classify(chunks)
        decoded = cutter.primary.bytes_of(
            tokens if is_word.all() else tokens.where(is_word.repeat(tokens.lengths))
        )
        lines = np.insert(decoded.values, decoded.bounds[1:-1], ord("\n")).tobytes().decode(errors="replace")
        texts = Texts(lines.split("\n"))
        if "\ufffd" in lines:  # An added token, such as `©` in GPT-2, may stand for the rest of a character.
            is_word &= has_unknown | texts.utf8().equals(decoded)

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
                # A normalizer can put offsets out of step, so the original must match the tokens.
                elif "".join(parts) == texts[row].replace(" ", ""):
                    texts[row] = space + original
            decoded = decoded.replace(rows[has_unknown[rows]].tolist(), Ragged.of_bytes(meant))
        elif cutter.gives_nfc:
            texts.doubtful_clusters = {}
        return Words(texts, is_word, has_unknown, tokens.lengths, decoded)

    def is_spaced(self, chunks: Array) -> Array:
        """Whether the primary's tokens put a space before each chunk, which the text may not have."""
        firsts = self.tokens.values[self.tokens.bounds[chunks]]
        is_spaced = self._cutter.primary.first_byte[firsts] == ord(" ")
        return is_spaced | (self._cutter.spaces_words & (firsts == self._cutter.unknown))

    def extents(self, chunks: Array) -> tuple[Array, Array]:
        """Where on the page each chunk starts, after its space, and where it ends."""
        starts, ends = self.places
        firsts, afters = self.tokens.bounds[chunks], self.tokens.bounds[chunks + 1]
        # No token's offsets cover the marks that a normalizer removes or composes at the end of a word.
        next_starts = np.where(afters < len(starts), starts.take(afters, mode="clip"), len(self._page.codes))
        last = ends[afters - 1]
        last = np.maximum(last, np.minimum(self._after_letters(last), next_starts))
        if self._cutter.marks_ends:  # With `</w>`, an unknown token would have held the space after its word.
            is_unknown = self.tokens.values[afters - 1] == self._cutter.unknown
            last = last + (is_unknown & (self._after_whitespace(last) > last))
        first = np.where(self.is_spaced(chunks), self._after_whitespace(starts[firsts]), starts[firsts])
        return np.minimum(first, last), last

    @lazy
    def _after_letters(self) -> Callable[[Array], Array]:
        return Page.skipper(self._cutter.kinds.take(self._page.codes) == LETTER)

    @lazy
    def _after_whitespace(self) -> Callable[[Array], Array]:
        return Page.skipper(np.isin(self._page.codes, code_points(WHITESPACE), kind="table"))

    @lazy
    def places(self) -> Array:
        """Where on the page each of the primary's tokens starts and ends, as two rows."""
        places = self._encoding.offsets.T + self._page.origins(self._encoding.tokens)
        return places + self._lags(places) if self._cutter.offsets_lag else places

    def _lags(self, places: Array) -> Array:
        """The normalizer starts anew after each added token that is matched before it, such as `</s>`."""
        primary, text, (ids, bounds) = self._cutter.primary, self._page.text, self._encoding.tokens
        contents = {token["id"]: token["content"] for token in primary.added if not token["normalized"]}
        found = primary.added_ids.places(ids).tolist()
        typed = [
            at for at in found if ids[at] in contents and contents[ids[at]] in text[slice(*places[:, at])]
        ]
        firsts = sorted([*bounds.tolist(), *typed, *(at + 1 for at in typed)])
        origins = {at + 1: places[1, at] for at in typed} | dict(
            zip(bounds.tolist(), self._page.starts, strict=True)
        )
        lags, untouched = np.zeros(len(ids), np.int64), set(typed)
        for first, after in pairwise(firsts):
            if first < after and first not in untouched:
                start = end = origins[first]
                while end < len(text) - 1 and not primary.normalize(text[end]):
                    end += 1
                lags[first:after] = end - start
        return lags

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
            at = ((starts[1:] == ends[:-1]) & (flags & (KEPT | LETTER | SIGN) == 0)).nonzero()[0]
            flags[at] |= self._cutter.kinds.take(self._page.codes[starts[1:][at]])
