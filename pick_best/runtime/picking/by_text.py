"""Text granularity: one member encodes all of a unit, which is a text or a list of words."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..members.member import Member, MemberEncoding
from ..ragged import Array, Ragged
from .batch import TextBatch
from .by_span import rank
from .segments import Segments, has_text


@dataclass
class TextScores:
    """What is known of each member (rows) on each unit (columns). Faithfulness is found out on demand."""

    batch: TextBatch
    segments: Segments
    members: list[Member]
    readings: list[MemberEncoding]
    fidelity: str
    verbatim: list[bool]
    decode: Callable[[int, int], str]
    """What a text decodes to when a member encodes it."""

    def __post_init__(self) -> None:
        self.units, self.words = self.batch.units, self.batch.words is not None
        self.bounds = self.segments.bounds[self.units]
        edges = np.array([reading.tokens.bounds for reading in self.readings]).take(self.bounds, axis=1)
        self.counts = edges[:, 1:] - edges[:, :-1]
        if self.segments.has_cuts:
            cut_out = ~has_text(self.segments.texts)
            self.counts[1:] += Ragged(self.readings[0].tokens.lengths * cut_out, self.bounds).sums()

    def winners(self) -> Array:
        counts = self.counts
        if self.fidelity == "any" or (all(self.verbatim) and not any(r.maybe_lossy for r in self.readings)):
            return break_ties(counts, self.batch.text_of)
        lost = self.lost()
        qualified, unjudged = lost == 0, self._unjudged(lost)
        while True:
            scores = rank(counts, qualified, lost)
            leading = unjudged & (scores == scores.min(axis=0))
            if not leading.any():
                return break_ties(scores, self.batch.text_of)
            self._judge(leading, qualified, lost)
            unjudged &= ~leading

    def qualified(self) -> Array:
        if self.fidelity == "any":
            return np.ones(self.counts.shape, bool)
        lost = self.lost()
        qualified = lost == 0
        self._judge(self._unjudged(lost), qualified, lost)
        return qualified

    def lost(self) -> Array:
        """Characters lost to unknown tokens."""
        lost = np.zeros(self.counts.shape, np.int64)
        for row, member, reading in zip(lost, self.members, self.readings, strict=True):
            tokens = reading.tokens
            if reading.maybe_lossy and (unknown := member.unknown.take(tokens.values)).any():
                unknown &= has_text(self.segments.texts).repeat(tokens.lengths)
                sizes = np.maximum(np.diff(reading.offsets())[:, 0], 1)
                row[:] = Ragged(unknown * sizes, tokens.bounds[self.bounds]).sums()
        return lost

    def _unjudged(self, lost: Array) -> Array:
        """Where only decoding can tell whether a member is faithful."""
        doubt = np.zeros(lost.shape, bool)
        if self.fidelity == "strict":
            for row, reading in zip(doubt, self.readings, strict=True):
                row[self.bounds.searchsorted(reading.maybe_lossy, "right") - 1] = True
            doubt[~np.array(self.verbatim)] = True
            # Around a cut-out token, the primary may swallow or add a space.
            doubt[1:] |= doubt[0] & (np.diff(self.bounds) > np.diff(self.units))
            doubt[0] = False
        return doubt & (lost == 0)

    def _judge(self, asked: Array, qualified: Array, lost: Array) -> None:
        for member, unit in zip(*(axis.tolist() for axis in asked.nonzero()), strict=True):
            texts = range(self.units[unit], self.units[unit + 1])
            qualified[member, unit] = all(
                self._is_faithful(member, text, not lost[0, unit]) for text in texts
            )

    def _is_faithful(self, member: int, text: int, primary_qualifies: bool) -> bool:
        decoded, original = self._decoded(member, text), self.batch.texts[text]
        if decoded == (original.removeprefix(" ") if self.words else original):
            return True
        return primary_qualifies and decoded == self._decoded(0, text)

    def _decoded(self, member: int, text: int) -> str:
        decoded = self.decode(member, text)
        return decoded.removeprefix(" ") if self.words else decoded


def break_ties(scores: Array, text_of: Callable[[int], str]) -> Array:
    """The member with each unit's lowest score."""
    winners = scores.argmin(axis=0)
    tied = (winners + scores[::-1].argmin(axis=0) != len(scores) - 1).nonzero()[0]
    for unit, column in zip(tied.tolist(), scores.T[tied].tolist(), strict=True):
        winners[unit] = among_tied(column, text_of(unit))
    return winners


def among_tied(scores: list[int], text: str) -> int:
    """Ties go by a checksum of the text: no member is favoured, and every process agrees."""
    best = min(scores)
    if scores.count(best) == 1:
        return scores.index(best)
    tied = [member for member, score in enumerate(scores) if score == best]
    return tied[zlib.crc32(text.encode()) % len(tied)]
