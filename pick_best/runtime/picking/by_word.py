"""Granularity "word": the primary encodes the text, and a member that is ahead may respell a word of it.

Only earlier text decides a word. So text that the primary is best at keeps the primary's very ids, and a
prompt keeps its ids when a completion follows.
"""

from collections.abc import Callable

import numpy as np

from ..members.member import Member, MemberEncoding
from ..ragged import Array, IdSet, Ragged, bounds_of, ranges
from ..threads import built_once, exclusive, lazy
from ..vocabulary.ids import NO_ID, Vocabulary
from .batch import TextBatch
from .chunks import Chunks, NewWords
from .picker import Picker
from .picks import Picks, Scores
from .settings import WordSettings
from .short_text import ShortTextRule
from .word_table import Respellings, WordTable
from .words import WordCutter

# A saving and a member's number share 32 bits, so a larger saving on one word counts as this.
_MAX_SAVING = 1 << 22
# Inside a longer word whose length the normalizer changes, offsets are approximate.
_MAX_REALIGNED = 500


class WordPicker(Picker):
    reads_words = True

    def __init__(self, vocabulary: Vocabulary, settings: WordSettings, split_special: bool) -> None:
        super().__init__(vocabulary, list(range(len(vocabulary.maps))), split_special)
        self.settings, self._special = settings, IdSet(vocabulary.special_ids)
        self.cutter = WordCutter(self.members[0], settings.letters, split_special)
        self._table, self.has_short_form = WordTable(len(self.members)), self.cutter.keeps_text

    def pick(self, batch: TextBatch) -> "WordPicks":
        with exclusive(self):
            if self._table.is_full:
                self._table = WordTable(len(self.members))
            table = self._table
        return WordPicks(self, table, batch)

    def _pick_short(self, own: list[int]) -> list[int] | None:
        return None if self.cutter.unknown in own else self._short.pick(own)

    def respell(self, words: NewWords, keys: Ragged) -> Respellings:
        """Have every other member encode some words."""
        counts, qualified, kept = [words.counts], [~words.has_unknown], [keys]
        for member, to_composite in zip(self.members[1:], self.maps[1:], strict=True):
            own, maybe_lossy = member.encode_ids(words.texts)
            tokens, is_faithful = Ragged(to_composite.take(own.values), own.bounds), words.is_word.copy()
            if maybe_lossy:
                is_faithful[maybe_lossy] &= _decodes_to(member, own, words, np.array(maybe_lossy))
            is_faithful[tokens.rows_at(self._special.places(tokens.values))] = False
            can_win = is_faithful & ((own.lengths < words.counts) | words.has_unknown)
            counts.append(own.lengths)
            qualified.append(is_faithful)
            kept.append(Ragged.cut(tokens.values, tokens.bounds[:-1], own.lengths * can_win))
        ids, bounds = Ragged.stack(kept)
        savings = np.clip(counts[0] - np.array(counts), -_MAX_SAVING, _MAX_SAVING) * qualified * qualified[0]
        columns = (
            np.transpose(each) for each in (counts, qualified, savings, bounds[:-1].reshape(len(kept), -1))
        )
        return Respellings(words.is_word, *columns, ids)  # type: ignore[call-arg]

    @built_once
    def _short(self) -> ShortTextRule:
        return ShortTextRule(self.cutter, self.members, self.maps, self.settings, self._special)


def _decodes_to(member: Member, tokens: Ragged, words: NewWords, rows: Array) -> Array:
    """Whether the member's tokens stand for exactly the word, or for what the primary's stand for."""
    tokens = tokens.take(rows)
    own, text = member.bytes_of(tokens), Ragged.of_bytes([words.texts[row].encode() for row in rows.tolist()])
    is_faithful = own.equals(text) | own.equals(words.decoded.take(rows))
    is_faithful[tokens.rows_at(member.unknown.take(tokens.values).nonzero()[0])] = False
    return is_faithful


def _undo_normalizing(offsets: Array, word: str, normalize: Callable[[str], str]) -> None:
    """Turn offsets in the normalized word into offsets in `word`, in place."""
    if len(word) <= _MAX_REALIGNED:
        passed = np.maximum.accumulate(
            [len(normalize(word[:end]).lstrip(" ▁")) for end in range(len(word) + 1)]
        )
        offsets[:, 0] = passed.searchsorted(offsets[:, 0], "right") - 1
        offsets[:, 1] = (
            passed.searchsorted(passed.take(passed.searchsorted(offsets[:, 1]), mode="clip"), "right") - 1
        )


class WordPicks(Picks):
    def __init__(self, picker: WordPicker, table: WordTable, batch: TextBatch) -> None:
        self._picker, self._batch = picker, batch
        self._encoding = encoding = picker.members[0].encode(batch.texts)
        self._chunks = chunks = Chunks(picker.cutter, self._page, encoding)
        keys = chunks.keys(picker.maps[0].take(encoding.tokens.values))
        self._entries = table.find(keys, lambda rows: picker.respell(chunks.describe(rows), keys.take(rows)))
        self._known = table.entries
        self._word_chunks = self._known.is_word.take(self._entries).nonzero()[0]
        """The chunks that are words."""
        self._chunk_winners = self._choose(list(range(1, len(picker.members))))
        self._picked = self._tokens_of(self._chunk_winners)
        """The ids of each chunk."""
        ids, bounds = self._picked
        super().__init__(picker.vocabulary, batch, Ragged(ids, bounds.take(chunks.text_bounds)))

    def _choose(self, members: list[int]) -> Array:
        """The winner of each chunk, if these members compete with the primary."""
        chunks, settings, words = self._chunks, self._picker.settings, self._word_chunks
        # A lead counts the last words, but none from before the last special token or from another unit.
        restarts = np.append(chunks.specials, self._encoding.tokens.bounds[self._batch.units])
        firsts = words.searchsorted(chunks.tokens.bounds.searchsorted(np.sort(restarts)))
        upto = np.arange(1, len(words) + 1)
        since = np.maximum(firsts[:-1].repeat(np.diff(firsts)), upto - settings.window)
        needed = settings.lead_needed((upto - since).astype(np.int32))

        savings = self._known.savings.take(self._entries.take(words), axis=0)
        # An offer is the tokens saved, and in its last byte 255 less the member. So the largest is the best.
        best = np.full(len(words), 255, np.int32)
        for member in members:
            own = savings[:, member].copy()
            saved = bounds_of(own, np.int32)
            own *= saved[1:] - saved.take(since) >= needed
            np.maximum(best, (own << 8) + (255 - member), out=best)
        winners = np.zeros(len(self._entries), np.uint8)
        winners[words] = 255 - (best & 255)

        # Where the primary has an unknown token, a member need not be ahead.
        entries, competing = self._entries[chunks.with_unknown][:, None], np.array([0, *members])
        costs = np.where(
            self._known.qualified[entries, competing], self._known.counts[entries, competing], np.inf
        )
        winners[chunks.with_unknown] = competing[costs.argmin(axis=1)]
        return winners

    def _tokens_of(self, winners: Array) -> Ragged:
        known, cells = self._known, self._entries * len(self._picker.members) + winners
        return Ragged.cut(known.ids, known.starts.take(cells), known.counts.take(cells))

    def scores(self) -> Scores:
        words, entries = self._word_chunks, self._entries[self._word_chunks]
        counts, qualified = self._known.counts[entries].T, self._known.qualified[entries].T

        def places() -> Array:
            edges = [
                self._chunks.places[0, self._chunks.tokens.bounds[words]],
                self._chunks.extents(words)[1],
            ]
            return (edges - self._page.starts[self._chunks.text_bounds.searchsorted(words, "right") - 1]).T

        uncontested = len(self._encoding.tokens.values) - int(counts[0].sum())
        return Scores(counts, qualified, self._chunk_winners[words], places, uncontested)

    def count_without(self, member: int) -> int:
        winners = self._choose([other for other in range(1, len(self._picker.members)) if other != member])
        return int((self._tokens_of(winners).values != NO_ID).sum())

    def _winners(self) -> Array:
        return self._chunk_winners.repeat(self._picked.lengths)

    def _primary_tokens(self) -> tuple[MemberEncoding, Array]:
        return self._encoding, self._positions

    @lazy
    def _positions(self) -> Array:
        positions = ranges(self._chunks.tokens.bounds[:-1], self._picked.lengths).values
        return np.where(self._winners() == 0, positions, -1)

    def _offsets(self, trim: bool) -> Array:
        return self._all_offsets

    @lazy
    def _all_offsets(self) -> Array:
        """A respelled word covers what the primary's tokens did. Its tokens share that by their lengths."""
        offsets, won = self._encoding.offsets.take(self._positions, axis=0), self._chunk_winners.nonzero()[0]
        if not len(won):
            return offsets
        chunks, tokens = self._chunks, self._picked.take(won)
        origins = self._page.starts[chunks.text_bounds.searchsorted(won, "right") - 1]
        solid, high = (places - origins for places in chunks.extents(won))
        low, table = chunks.places[0, chunks.tokens.bounds[won]] - origins, self._vocabulary.table
        is_spaced = table.first_byte[tokens.values[tokens.bounds[:-1]]] == ord(" ")
        own = table.offsets(tokens, []) - is_spaced.repeat(tokens.lengths)[:, None]
        for word in (own[tokens.bounds[1:] - 1, 1] != high - solid).nonzero()[0].tolist():
            text = self._page.text[origins[word] + solid[word] : origins[word] + high[word]]
            _undo_normalizing(Ragged(own, tokens.bounds).row(word), text, self._picker.members[0].normalize)
        own += solid.repeat(tokens.lengths)[:, None]
        own[tokens.bounds[:-1], 0], own[tokens.bounds[1:] - 1, 1] = low, high
        low, high = low.repeat(tokens.lengths), high.repeat(tokens.lengths)
        own[:, 0] = np.maximum(np.minimum(own[:, 0], high - 1), low)
        own[:, 1] = np.minimum(np.maximum(own[:, 1], low + 1), high)
        offsets[self._positions < 0] = own
        return offsets

    def _word_ids(self) -> Array:
        ends = self._chunks.places[1] - self._page.origins(self._encoding.tokens)
        return self._primary_word_ids(self._picker.members[0], ends)
