"""Granularity "text": one member encodes all of a unit, which is a text or a list of words."""

import zlib
from collections.abc import Callable

import numpy as np

from ..ragged import Array, Ragged
from .by_segment import Candidates, SegmentPicker, rank, winning_positions
from .picks import Scores
from .segments import has_text


class TextPicker(SegmentPicker):
    def choose(self, candidates: Candidates) -> Ragged:
        segments = candidates.segments
        winners = self._winners(candidates).repeat(np.diff(segments.bounds[candidates.batch.units]))
        firsts = np.array([encoding.tokens.bounds for encoding in candidates.encodings])
        return winning_positions(firsts, winners * has_text(segments.texts))

    def score(self, candidates: Candidates) -> Scores:
        scores, texts = TextScores(self, candidates), candidates.batch.texts
        places, is_pick = np.array([(0, len(text)) for text in texts]), has_text(texts)
        counts, qualified = scores.counts[:, is_pick], scores.qualified()[:, is_pick]
        return Scores(counts, qualified, self._winners(candidates)[is_pick], lambda: places[is_pick], 0)

    def _winners(self, candidates: Candidates) -> Array:
        return TextScores(self, candidates).winners()


class TextScores:
    """What is known of each member (rows) on each unit (columns). Faithfulness is found out on demand."""

    def __init__(self, picker: SegmentPicker, candidates: Candidates) -> None:
        self._picker, self._fidelity = picker, picker.rule.fidelity
        self._batch, self._segments, self._members, self._encodings, _ = candidates
        self._verbatim = np.take(picker.decoder.verbatim, self._members)
        self._bounds = self._segments.bounds[self._batch.units]
        self.counts = np.diff([encoding.tokens.bounds[self._bounds] for encoding in self._encodings])
        staying = self._encodings[0].tokens.lengths * ~has_text(self._segments.texts)
        self.counts[1:] += Ragged(staying, self._bounds).sums()

    def winners(self) -> Array:
        if self._fidelity == "any":
            return _break_ties(self.counts, self._batch.text_of)
        lost = self.lost()
        qualified, unjudged = lost == 0, self._unjudged(lost)
        while True:
            scores = rank(self.counts, qualified, lost)
            leading = unjudged & (scores == scores.min(axis=0))
            if not leading.any():
                return _break_ties(scores, self._batch.text_of)
            self._judge(leading, qualified, lost)
            unjudged &= ~leading

    def qualified(self) -> Array:
        if self._fidelity == "any":
            return np.ones(self.counts.shape, bool)
        lost = self.lost()
        qualified = lost == 0
        self._judge(self._unjudged(lost), qualified, lost)
        return qualified

    def lost(self) -> Array:
        """Characters lost to unknown tokens."""
        lost = np.zeros(self.counts.shape, np.int64)
        for row, member, encoding in zip(lost, self._members, self._encodings, strict=True):
            tokens = encoding.tokens
            if (
                encoding.maybe_lossy
                and (unknown := self._picker.members[member].unknown[tokens.values]).any()
            ):
                unknown &= has_text(self._segments.texts).repeat(tokens.lengths)
                sizes = np.maximum(np.diff(encoding.offsets)[:, 0], 1)
                row[:] = Ragged(unknown * sizes, tokens.bounds[self._bounds]).sums()
        return lost

    def _unjudged(self, lost: Array) -> Array:
        """Where only decoding can tell whether a member is faithful."""
        doubt = np.zeros(lost.shape, bool)
        if self._fidelity == "strict":
            for row, encoding in zip(doubt, self._encodings, strict=True):
                row[self._bounds.searchsorted(encoding.maybe_lossy, "right") - 1] = True
            doubt[~self._verbatim] = True
            # Around a token that stays, the primary may swallow or add a space.
            doubt[1:] |= doubt[0] & (np.diff(self._bounds) > np.diff(self._batch.units))
            doubt[0] = False
        return doubt & (lost == 0)

    def _judge(self, asked: Array, qualified: Array, lost: Array) -> None:
        units = self._batch.units
        for row, unit in zip(*(axis.tolist() for axis in asked.nonzero()), strict=True):
            texts = range(units[unit], units[unit + 1])
            qualified[row, unit] = all(self._is_faithful(row, text, not lost[0, unit]) for text in texts)

    def _is_faithful(self, row: int, text: int, primary_qualifies: bool) -> bool:
        decoded = self._decoded(row, text)
        if decoded == self._comparable(self._batch.texts[text]):
            return True
        return primary_qualifies and decoded == self._decoded(0, text)

    def _decoded(self, row: int, text: int) -> str:
        ids: list[int] = []
        for segment in range(self._segments.bounds[text], self._segments.bounds[text + 1]):
            source = row if self._segments.texts[segment] else 0
            own = self._encodings[source].tokens.row(segment)
            ids += self._picker.maps[self._members[source]].take(own).tolist()
        return self._comparable(self._picker.decoder.decode(ids))

    def _comparable(self, text: str) -> str:
        """In a list of words, a space before a word does not count."""
        return text if self._batch.words is None else text.removeprefix(" ")


def _break_ties(scores: Array, text_of: Callable[[int], str]) -> Array:
    """The member with each unit's lowest score. A checksum settles ties: it favours none, in any process."""
    is_best = scores == scores.min(axis=0)
    winners = is_best.argmax(axis=0)
    for unit in (is_best.sum(axis=0) > 1).nonzero()[0].tolist():
        tied = is_best[:, unit].nonzero()[0]
        winners[unit] = tied[zlib.crc32(text_of(unit).encode()) % len(tied)]
    return winners
