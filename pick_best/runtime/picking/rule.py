"""The rule from end to end, for any members and texts."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..members.edits import marking_losses, without_control_tokens
from ..members.engine import Engines
from ..members.member import Member, MemberEncoding
from ..members.token_table import IdSet
from ..ragged import Array, Ragged, bounds_of, ranges
from ..vocabulary.decoder import Decoder
from ..vocabulary.ids import NO_ID, Vocabulary
from .batch import TextBatch, side_by_side
from .by_span import Contest, Spans, contest, exact_spans
from .by_text import TextScores
from .segments import Segments, cut_out, has_text, uncut, with_dummy_prefix

# In characters. A call costs `tokenizers` as much as `_CALL` of them.
WORK_BEFORE_FASTOKENS, _CALL = 20_000, 50


class Picks(NamedTuple):
    """The winning tokens, as positions in the members' readings laid end to end."""

    segments: Segments
    readings: list[MemberEncoding]
    chosen: Ragged
    """A row for each segment."""
    bounds: Array
    """Unit `i` is made of the segments from `bounds[i]` up to `bounds[i + 1]`."""
    contest: Contest | None


class Rule:
    """With `pinned`, that member wins everything. With `split_special`, special tokens are plain text."""

    def __init__(
        self, vocabulary: Vocabulary, decoder: Decoder, fidelity: str, pinned: int | None, split_special: bool
    ) -> None:
        self.vocabulary, self.decoder, self.fidelity = vocabulary, decoder, fidelity
        self.by_span, configs = vocabulary.space.shared, vocabulary.space.configs
        self.pinned = pinned is not None or len(configs) == 1
        self.numbers = sorted({0, pinned or 0}) if self.pinned else list(range(len(configs)))
        """Which of the composite's members are at work."""
        self.members = [self._member(number, split_special) for number in self.numbers]
        self.has_started, self._work = False, 0

        maps = [np.append(vocabulary.maps[number], np.uint32(NO_ID)) for number in self.numbers]
        self._to_composite, self._shifts = (
            np.concatenate(maps),
            bounds_of([len(ids) for ids in maps]).tolist(),
        )
        ordinary = [token for token in vocabulary.own["added_tokens"] if not token["special"]]
        own = {token["id"] for token in ordinary}
        cut = [
            t["id"] for t in vocabulary.added if (not split_special if t["special"] else t["id"] not in own)
        ]
        self.cuts = IdSet(cut)

    def _member(self, number: int, split_special: bool) -> Member:
        config = self.vocabulary.space.configs[number]
        if number == 0:
            spec, table = self.vocabulary.primary, self.vocabulary.primary_bytes
        else:
            spec, table = without_control_tokens(config.spec), config.bytes
        if spec["model"].get("dropout"):
            spec = {**spec, "model": {**spec["model"], "dropout": None}}
        if not self.pinned:
            spec = marking_losses(spec, len(table))
        return Member(config, spec, table, split_special and number == 0)

    def expect(self, characters: int) -> None:
        """Start fastokens once there has been enough work to pay for that."""
        self._work += characters + _CALL
        if not self.has_started and self._work > WORK_BEFORE_FASTOKENS:
            side_by_side(Engines.start, [member.fast.engines for member in self.members if member.fast])
            self.has_started = True

    def ids(self, picks: Picks) -> Ragged:
        """The ids of each unit: a text, or a list of words."""
        values = self.composite_ids([reading.tokens for reading in picks.readings], picks.chosen)
        ids = Ragged(values, picks.chosen.bounds.take(picks.bounds))
        if any(reading.maybe_lossy for reading in picks.readings) and (values == NO_ID).any():
            return ids.where(values != NO_ID)
        return ids

    def composite_ids(self, tokens: list[Ragged], chosen: Ragged) -> Array:
        """These include NO_ID where even the winner dropped some text."""
        pool = np.concatenate([own.values + shift for own, shift in zip(tokens, self._shifts, strict=False)])
        return self._to_composite.take(pool.take(chosen.values))

    def pick(self, batch: TextBatch) -> Picks:
        return self.decide(batch, *self.read(batch), None)

    def decide(
        self, batch: TextBatch, segments: Segments, readings: list[MemberEncoding], glued: Array | None
    ) -> Picks:
        """No span starts at the primary's `glued` tokens."""
        tokens, result = [reading.tokens for reading in readings], None
        if self.pinned:
            chosen = _by_segment(segments, tokens, np.full(len(segments.texts), len(readings) - 1))
        elif not self.by_span:
            tally = self.tally(batch, segments, readings)
            chosen = _by_segment(segments, tokens, tally.winners().repeat(np.diff(tally.bounds)))
        elif any(reading.maybe_lossy for reading in readings):
            result = contest(segments.texts, self.members, readings, batch.words is not None, False)
            chosen = _by_span(result.spans)
        else:
            chosen = _by_span(exact_spans(self.members, readings, self.sizes_between_cuts, glued))
        bounds = segments.bounds if batch.words is None else segments.bounds[batch.words]
        return Picks(segments, readings, chosen, bounds, result)

    def read(self, batch: TextBatch) -> tuple[Segments, list[MemberEncoding]]:
        primary, *others = self.members
        self.expect(sum(map(len, batch.texts)))
        segments = self.segments(batch.texts, primary.read(batch.texts))
        # Spans must line up with the primary's, and a list of words has nothing else to keep them apart.
        shares_prefix = others and (self.by_span or batch.words is not None)
        if shares_prefix and segments.primary.maybe_lossy and self._primary_adds_prefix:
            segments = with_dummy_prefix(segments, primary)
        return segments, [segments.primary, *(member.read(segments.texts) for member in others)]

    def segments(self, texts: list[str], whole: MemberEncoding) -> Segments:
        """`whole` is the primary's reading of the texts."""
        return cut_out(texts, whole, self.members[0], self.cuts) if self.members[1:] else uncut(texts, whole)

    def tally(self, batch: TextBatch, segments: Segments, readings: list[MemberEncoding]) -> TextScores:
        decode = partial(self._decode_as, segments, readings)
        return TextScores(
            batch, segments, self.members, readings, self.fidelity, self.decoder.verbatim, decode
        )

    def _decode_as(self, segments: Segments, readings: list[MemberEncoding], member: int, text: int) -> str:
        ids: list[int] = []
        for segment in range(segments.bounds[text], segments.bounds[text + 1]):
            reader = member if segments.texts[segment] else 0
            ids += self._to_composite.take(
                readings[reader].tokens.row(segment) + self._shifts[reader]
            ).tolist()
        return self.decoder.decode(ids)

    @cached_property
    def sizes_between_cuts(self) -> Array:
        sizes = self.members[0].sizes.copy()
        sizes[list(self.cuts.ids)] = 0
        return sizes

    @cached_property
    def _primary_adds_prefix(self) -> bool:
        primary = self.members[0]
        firsts = [row[0] for row in primary.read(["a", "e", "1", "的"]).tokens.lists() if row]
        return self.decoder.strips[0] or any(primary.first_byte[firsts] == ord(" "))


def gather(tokens: list[Ragged], winners: Array) -> Ragged:
    """For each row, where its winner's tokens are."""
    return _gather(np.array([own.bounds for own in tokens]), winners)


def _by_segment(segments: Segments, tokens: list[Ragged], winners: Array) -> Ragged:
    return gather(tokens, winners * has_text(segments.texts) if segments.has_cuts else winners)


def _by_span(spans: Spans) -> Ragged:
    index, bounds = _gather(spans.firsts, spans.winners)
    return Ragged(index, bounds.take(spans.bounds))


def _gather(firsts: Array, winners: Array) -> Ragged:
    """For each stretch of text, where its winner's tokens are."""
    cells = winners * np.int64(firsts.shape[1])
    cells += np.arange(len(winners))
    starts = firsts.take(cells)
    return ranges(starts + bounds_of(firsts[:, -1]).take(winners), firsts.take(cells + 1) - starts)
