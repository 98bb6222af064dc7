"""What "text" and "span" share: each member encodes all of the text, and stretches of that are picked."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..members.member import MemberEncoding
from ..members.nfc import NfcNormalizer, Normalized
from ..members.texts import Texts
from ..ragged import Array, IdSet, Ragged, bounds_of, ranges
from ..threads import built_once, lazy
from ..vocabulary.decoder import Decoder
from .alignment import align
from .batch import TextBatch
from .page import Page
from .picker import Picker
from .picks import Picks, Scores
from .segments import Segments, split_at_tokens, with_dummy_prefix
from .settings import RuleSettings


class Candidates(NamedTuple):
    """The encodings of a batch's segments by some of the members at work, the primary first."""

    batch: TextBatch
    segments: Segments
    members: list[int]
    encodings: list[MemberEncoding]
    normalized: Normalized | None = None
    """Set if the segments were cut from the texts after NFC."""

    def without(self, member: int) -> "Candidates":
        members, encodings = list(self.members), list(self.encodings)
        del members[member], encodings[member]
        return self._replace(members=members, encodings=encodings)


class SegmentPicker(Picker):
    def __init__(self, decoder: Decoder, rule: RuleSettings, numbers: list[int], split_special: bool) -> None:
        super().__init__(vocabulary := decoder.vocabulary, numbers, split_special)
        self.decoder, self.rule = decoder, rule
        own = {token["id"] for token in vocabulary.own["added_tokens"] if not token["special"]}

        def stays(token: dict) -> bool:
            if token["special"]:
                return not split_special
            return token["id"] not in own or (rule.keeps_added_tokens and not token["content"].isspace())

        self._staying = IdSet(token["id"] for token in filter(stays, vocabulary.added) if numbers[1:])
        """The primary's tokens for which no other member competes."""

    @abstractmethod
    def choose(self, candidates: Candidates) -> Ragged:
        """For each segment, the positions of its winning tokens in the encodings laid end to end."""

    @abstractmethod
    def score(self, candidates: Candidates) -> Scores: ...

    def pick(self, batch: TextBatch) -> "SegmentPicks":
        return SegmentPicks(self, self._candidates(batch))

    def _ids(self, batch: TextBatch) -> Ragged:
        """If every member starts with NFC, doing that first saves aligning or decoding their tokens."""
        batch = batch._replace(texts=(texts := Texts.of(batch.texts)))
        if batch.words is None and self._nfc and (normalized := self._nfc(texts)).changes:
            candidates = self._candidates(TextBatch(normalized.texts))
            if not any(encoding.maybe_lossy for encoding in candidates.encodings):
                return SegmentPicks(self, candidates._replace(batch=batch, normalized=normalized)).ids
        return self.pick(batch).ids

    def _candidates(self, batch: TextBatch) -> Candidates:
        primary, *others = self.members
        segments = split_at_tokens(batch.texts, primary.encode(batch.texts), primary, self._staying)
        # Spans must line up with the primary's, and a list of words has nothing else to keep them apart.
        shares_prefix = others and (self.vocabulary.space.shared or batch.words is not None)
        if shares_prefix and segments.primary.maybe_lossy and self._primary_adds_prefix:
            segments = with_dummy_prefix(segments, primary)
        texts = Texts.of(segments.texts)
        encodings = [segments.primary, *(member.encode(texts) for member in others)]
        return Candidates(batch, segments, list(range(len(encodings))), encodings)

    @built_once
    def _nfc(self) -> NfcNormalizer | None:
        is_verbatim = self.vocabulary.space.shared or all(self.decoder.verbatim)
        if not (
            is_verbatim and all(member.exact and member.exact.preparation.nfc for member in self.members)
        ):
            return None
        # Normalizing never makes or breaks a run of whitespace, and texts are full of those.
        added = {token["content"] for member in self.members for token in member.added}
        return NfcNormalizer([content for content in added if content.strip(" \t\n")])

    @built_once
    def _primary_adds_prefix(self) -> bool:
        primary = self.members[0]
        firsts = [row[0] for row in primary.encode(["a", "e", "1", "的"]).tokens.lists() if row]
        return self.decoder.strips[0] or any(primary.first_byte[firsts] == ord(" "))


def winning_positions(firsts: Array, winners: Array) -> Ragged:
    """Member `m` has the tokens from `firsts[m, s]` up to `firsts[m, s + 1]` for stretch `s`."""
    cells = winners * np.int64(firsts.shape[1]) + np.arange(len(winners))
    starts = firsts.take(cells)
    return ranges(starts + bounds_of(firsts[:, -1]).take(winners), firsts.take(cells + 1) - starts)


def rank(counts: Array, qualified: Array, lost: Array) -> Array:
    """The lowest wins: those who qualify, then those who lose the least to unknown tokens, then the shortest."""
    return (np.where(qualified, 0, lost + 1) << 28) + counts


class SegmentPicks(Picks):
    def __init__(self, picker: SegmentPicker, candidates: Candidates) -> None:
        self._picker, self._candidates, self._segments = picker, candidates, candidates.segments
        self._chosen = picker.choose(candidates)
        ids = self._chosen_of(lambda member, encoding: picker.maps[member].take(encoding.tokens.values))
        tokens = Ragged(ids, self._chosen.bounds[self._segments.bounds])
        super().__init__(picker.vocabulary, candidates.batch, tokens)

    def scores(self) -> Scores:
        return self._picker.score(self._candidates)

    def count_without(self, member: int) -> int:
        return len(SegmentPicks(self._picker, self._candidates.without(member)).ids.values)

    def _chosen_of(self, column: Callable[[int, MemberEncoding], Array]) -> Array:
        columns = map(column, self._candidates.members, self._candidates.encodings)
        return np.concatenate(list(columns)).take(self._chosen.values, axis=0)

    @lazy
    def _members(self) -> Array:
        """Each token's member, among those at work."""
        return self._chosen_of(
            lambda member, encoding: np.full(len(encoding.tokens.values), member, np.uint8)
        )

    def _winners(self) -> Array:
        return np.take(self._picker.numbers, self._members)

    def _primary_tokens(self) -> tuple[MemberEncoding, Array]:
        return self._segments.primary, np.where(self._members == 0, self._chosen.values, -1)

    def _offsets(self, trim: bool) -> Array:
        segments, page = self._segments, Page(self._segments.texts)

        def own(member: int, encoding: MemberEncoding) -> Array:
            if member == 0 or not self._vocabulary.space.shared:
                return encoding.offsets
            # A shared id covers the space that it stands for, whichever member picked it.
            aligned = align(page, self._picker.members[member], encoding, False)
            return np.stack([aligned.starts, aligned.ends], axis=1) - page.origins(encoding.tokens)[:, None]

        lengths = self._chosen.lengths
        offsets = self._chosen_of(own) + segments.origins.repeat(lengths)[:, None]
        # A dummy prefix is no part of the text, and gets the offsets of the character after it.
        first = (segments.origins + 1).repeat(lengths)
        moved = segments.is_prefixed.repeat(lengths) & (offsets[:, 0] < first)
        offsets[moved] = np.maximum(offsets[moved], first[moved, None] + np.array([0, 1]))
        return offsets

    def _word_ids(self) -> Array:
        primary, encoding = self._picker.members[0], self._segments.primary
        if self._vocabulary.space.shared or not self._picker.members[1:]:
            ends = encoding.offsets[:, 1] + self._segments.origins.repeat(encoding.tokens.lengths)
            return self._primary_word_ids(primary, ends)
        return self._winners_word_ids()

    def _winners_word_ids(self) -> Array:
        """The primary reads a text whole. Another member reads its segments, and a token between is one word."""
        segments, chosen, texts = self._segments, self._chosen, self._batch.texts
        lengths, per_text = self._tokens.lengths, np.diff(segments.bounds)
        winners = np.zeros(len(texts), np.int64)
        np.maximum.at(winners, np.arange(len(texts)).repeat(lengths), self._members)
        opens = np.ones(len(chosen.values), bool)
        for member in np.unique(winners).tolist():
            won = (winners == member) & (lengths > 0)
            sources, bounds = (segments.texts, chosen.bounds) if member else (texts, self._tokens.bounds)
            rows = [row for row in (won.repeat(per_text) if member else won).nonzero()[0] if sources[row]]
            words = self._picker.members[member].word_ids([sources[row] for row in rows])
            opens[ranges(bounds[rows], words.lengths).values] = np.diff(words.values, prepend=0) != 0
        opens[chosen.bounds[:-1][(chosen.lengths > 0) & (winners > 0).repeat(per_text)]] = True
        opens[self._tokens.bounds[:-1][lengths > 0]] = True
        passed = bounds_of(opens)
        return passed[1:] - 1 - passed[self._tokens.bounds[:-1]].repeat(lengths)
