"""Granularity "word": the primary encodes the text, and a member that is ahead may take a word of it.

Only earlier text decides a word. So text that the primary is best at keeps the primary's very ids, and a
prompt keeps its ids when a completion follows.
"""

from collections.abc import Callable

import numpy as np

from ..members.member import MemberEncoding
from ..ragged import Array, Ragged, bounds_of, distinct, ranges
from ..threads import built_once, exclusive, lazy, side_by_side
from ..vocabulary.ids import NO_ID, Vocabulary
from .batch import TextBatch
from .chunks import Chunks
from .picker import Picker
from .picks import Picks, Scores
from .settings import WordSettings
from .short_text import ShortTextRule
from .short_words import ShortWords
from .word_scorer import WordScorer
from .word_table import WordTable
from .words import WordCutter

# Inside a longer word whose length the normalizer changes, offsets are approximate.
_MAX_REALIGNED = 500


class WordPicker(Picker):
    reads_words = True

    def __init__(self, vocabulary: Vocabulary, settings: WordSettings, split_special: bool) -> None:
        super().__init__(vocabulary, list(range(len(vocabulary.maps))), split_special)
        self.settings = settings
        self._table = WordTable(len(self.members), vocabulary.size)

    def pick(self, batch: TextBatch) -> "WordPicks":
        with exclusive(self):
            if self._table.is_full:
                self._table = WordTable(len(self.members), self.vocabulary.size)
            table = self._table
        return WordPicks(self, table, batch)

    @built_once
    def cutter(self) -> WordCutter:
        return WordCutter(self.members[0], self.settings.letters, self.split_special)

    @built_once
    def scorer(self) -> WordScorer:
        return WordScorer(self.members, self.maps, self.vocabulary.reserved_ids, self.cutter.keeps_text)

    def _start(self) -> None:
        """fastokens starts without the interpreter's lock, so the tables are built while the primary's does."""
        primary, *others = (member.start_fast_engine for member in self.members)
        side_by_side(lambda step: step(), [primary, lambda: self.scorer, *others])
        if estimates := self.scorer.estimates:
            words = ShortWords(self.vocabulary, self.members, self.cutter, estimates)
            self._pick_short = ShortTextRule(words, self.cutter, self.settings).pick


def _offered(savings: Array, since: Array, needed: Array) -> Array:
    """The words on which a member saves tokens and is ahead. Its lead at each counts the words from `since` on."""
    saved = bounds_of(savings, np.int32)
    return ((saved[1:] - saved.take(since) >= needed) & (savings > 0)).nonzero()[0]


def _union(starts: Array, ends: Array) -> Array:
    """The places in any of some ranges, which are in order.

    >>> _union(np.array([0, 1, 5]), np.array([2, 3, 6])).tolist()
    [0, 1, 2, 5]
    """
    starts = np.maximum(starts, np.append(0, ends)[:-1])
    return ranges(starts, ends - starts).values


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
        self._picker, self._table, self._batch = picker, table, batch
        self._encoding = encoding = picker.members[0].encode(batch.texts)
        self._chunks = chunks = Chunks(picker.cutter, self._page, encoding)
        keys = chunks.keys(picker.maps[0].take(encoding.tokens.values))
        self._entries = table.find(
            keys, lambda rows: picker.scorer.new_entries(keys.take(rows), *chunks.classify(rows))
        )
        self._word_chunks = table.entries.is_word.take(self._entries).nonzero()[0]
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

        entries = self._entries.take(words)
        is_encoded = self._table.entries.is_encoded.take(entries, axis=0)
        savings = self._table.entries.savings.take(entries, axis=0)
        # An offer is the tokens saved, and in its last byte 255 less the member. So the largest is the best.
        best = np.full(len(words), 255, np.int32)
        for member in members:
            own = savings[:, member].copy()
            offered = _offered(own, since, needed)
            # Some savings may be estimates. Only those that an offer rests on must be exact.
            counted = _union(since.take(offered), offered + 1)
            if len(estimated := counted[~is_encoded[:, member].take(counted)]):
                self._encode(member, words.take(estimated))
                own[estimated] = self._table.entries.savings[entries.take(estimated), member]
                offered = _offered(own, since, needed)
            best[offered] = np.maximum(best.take(offered), (own.take(offered) << 8) + (255 - member))
        winners = np.zeros(len(self._entries), np.uint8)
        winners[words] = 255 - (best & 255)

        # Where the primary has an unknown token, a member need not be ahead.
        if len(unknown := chunks.with_unknown):
            competing = np.array([0, *members])
            counts, qualified = self._exact_counts(unknown, competing)
            winners[unknown] = competing[np.where(qualified, counts, np.inf).argmin(axis=0)]
        return winners

    def _encode(self, member: int, chunks: Array) -> None:
        """Have a member encode those of some chunks that it has not yet encoded."""
        chunks = chunks[~self._table.entries.is_encoded[self._entries.take(chunks), member]]
        if len(chunks):
            chunks = chunks.take(distinct(self._entries.take(chunks))[0])
            cells = self._picker.scorer.member_cells(member, self._chunks.words(chunks))
            self._table.fill(self._entries.take(chunks), member, cells)

    def _exact_counts(self, chunks: Array, members: Array) -> tuple[Array, Array]:
        """A row for the primary and for each other member: its tokens for each chunk, and whether it qualifies."""
        for member in members[1:].tolist():
            self._encode(member, chunks)
        table, cells = self._table.entries, (self._entries.take(chunks), members[:, None])
        return table.counts[cells], table.qualified[cells]

    def _tokens_of(self, winners: Array) -> Ragged:
        table, cells = self._table.entries, self._entries * len(self._picker.members) + winners
        return Ragged.cut(table.ids, table.starts.take(cells), table.counts.take(cells))

    def scores(self) -> Scores:
        words = self._word_chunks
        counts, qualified = self._exact_counts(words, np.arange(len(self._picker.members)))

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
        """Another member's tokens for a word cover what the primary's did, and share that by their lengths."""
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
