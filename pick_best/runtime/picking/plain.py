"""Offsets and word ids of plain texts, read off their ids, with no second pick."""

from collections.abc import Callable

import numpy as np

from ..members.patterns import word_numbers
from ..ragged import Ragged
from ..threads import lazy
from .batch import Picked, TextBatch, blanked
from .picker import Picker
from .trace import Trace, anchors, foreign_trimmed


class PlainTrace:
    """Answers as a `Trace` does, and leaves the hard texts to one."""

    def __init__(self, picker: Picker, texts: list[str], picked: Picked) -> None:
        self._picker, self._originals, self.ids = picker, texts, picked.ids
        self._normalized = picker.normalize(blanked(texts, picked.hard))
        # A text may be hard to normalize even though each of its words, picked for alone, was plain.
        self._hard = sorted([*picked.hard, *self._normalized.left])
        self._normalized = self._normalized._replace(texts=blanked(self._normalized.texts, self._hard))
        self._tokens = (
            self.ids.replace(self._hard, Ragged.of([[]] * len(self._hard))) if self._hard else self.ids
        )

    def offsets(self, trim: bool) -> Ragged:
        offsets = self._normalized.restore(self._offsets)
        if self._normalized.changes and self._picker.by_span and not self._picker.pinned:
            is_foreign = self._picker.vocabulary.is_foreign(self._tokens.values)[:, None]
            offsets = np.where(is_foreign, self._normalized.restore(self._offsets, widen=True), offsets)
        own = Ragged(offsets, self._tokens.bounds)
        if trim:
            own = foreign_trimmed(self._picker, self._originals, self._tokens.values, own)
        return self._with_hard(own, lambda trace: trace.offsets(trim))

    @lazy
    def names(self) -> Ragged:
        own = Ragged(self._picker.vocabulary.name_array.take(self._tokens.values), self._tokens.bounds)
        return self._with_hard(own, lambda trace: trace.names)

    @lazy
    def words(self) -> Ragged:
        picker, texts, tokens = self._picker, self._normalized.texts, self._tokens
        patterns = [member.pattern or "" for member in picker.members]
        if not all(patterns[:1] if picker.by_span else patterns):
            return Trace(picker, TextBatch(self._originals)).words
        if picker.by_span:  # Another member may have won where the primary has an added token.
            added = picker.members[0].added_places(picker.engines[0].encode(texts)[0])
            own = word_numbers(patterns[:1] * len(texts), texts, added, anchors(texts, self._offsets))
        else:
            starts = Ragged(self._offsets.values[:, 0], tokens.bounds)
            added = picker.vocabulary.table.added_places(tokens)
            own = word_numbers([patterns[winner] for winner in self._winners], texts, added, starts)
        return self._with_hard(own, lambda trace: trace.words)

    @property
    def _winners(self) -> list[int]:
        """Under text granularity, each text's winner among the members at work."""
        (ids, bounds), picker = self._tokens, self._picker
        foreign = picker.vocabulary.is_foreign(ids).nonzero()[0]
        rows = (np.diff(firsts := foreign.searchsorted(bounds)) > 0).nonzero()[0]
        winners = np.zeros(len(bounds) - 1, np.int64)
        starts = np.take(picker.vocabulary.space.starts, picker.numbers)
        winners[rows] = starts.searchsorted(ids[foreign[firsts[rows]]], "right") - 1
        return winners.tolist()

    @lazy
    def _offsets(self) -> Ragged:
        """In the normalized texts."""
        return Ragged(self._picker.vocabulary.table.offsets(self._tokens, []), self._tokens.bounds)

    @lazy
    def _trace(self) -> Trace:
        return Trace(self._picker, TextBatch([self._originals[index] for index in self._hard]))

    def _with_hard(self, own: Ragged, ask: Callable[[Trace], Ragged]) -> Ragged:
        return own.replace(self._hard, ask(self._trace)) if self._hard else own
