"""The rule from end to end: texts in, the composite's ids out."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .pick_best_batch import Batch, blocks, readable, side_by_side
from .pick_best_decoding import Decoder
from .pick_best_distinct import MIN_CHARACTERS, once_per_word
from .pick_best_edits import marking_losses, without_control_tokens
from .pick_best_ids import NO_ID, Vocabulary
from .pick_best_member import Member, Reading
from .pick_best_nfc import Nfc
from .pick_best_pieces import unknown_id
from .pick_best_race import Outcome, Race, pays
from .pick_best_ragged import Array, Ragged, bounds_of, ranges
from .pick_best_segments import Segments, cut_out, has_text, uncut, with_dummy_prefix
from .pick_best_short import MAX_SHORT, Short
from .pick_best_spans import Contest, Spans, contest, exact_spans
from .pick_best_wholes import Tally, break_ties


class Picks(NamedTuple):
    """The winning tokens, as positions in the members' readings laid end to end."""

    segments: Segments
    readings: list[Reading]
    chosen: Ragged
    """A row for each segment."""
    contest: Contest | None = None


class Picker:
    """With `pinned`, that member wins everything. With `split_special`, special tokens are plain text."""

    def __init__(
        self, vocabulary: Vocabulary, decoder: Decoder, fidelity: str, pinned: int | None, split_special: bool
    ) -> None:
        self.vocabulary, self.decoder, self.fidelity = vocabulary, decoder, fidelity
        self.by_span, blueprints = vocabulary.space.shared, vocabulary.space.blueprints
        self.pinned = pinned is not None or len(blueprints) == 1
        self.numbers = sorted({0, pinned or 0}) if self.pinned else list(range(len(blueprints)))
        """Which of the composite's members are at work."""
        self.members = side_by_side(partial(self._member, split_special=split_special), self.numbers)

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
        self._is_cut = np.zeros(len(self.members[0].bytes), bool)
        self._is_cut[cut] = True
        self.nfc = Nfc(self.members)

    def _member(self, number: int, split_special: bool) -> Member:
        blueprint = self.vocabulary.space.blueprints[number]
        if number == 0:
            spec, table = self.vocabulary.primary, self.vocabulary.primary_bytes
        else:
            spec, table = without_control_tokens(blueprint.spec), blueprint.bytes
        if spec["model"].get("dropout"):
            spec = {**spec, "model": {**spec["model"], "dropout": None}}
        if not self.pinned:
            spec = marking_losses(spec, len(table))
        return Member(blueprint, spec, table, split_special and number == 0)

    def encode(self, batch: Batch) -> Ragged:
        """The ids of each unit: a text, or a list of words."""
        texts = batch.texts
        if len(texts) == 1 and batch.words is None and len(texts[0]) <= MAX_SHORT and (short := self._short):
            ids = None if self.nfc.odd(texts) else short.encode(texts[0], self.by_span)
            if ids is not None:
                return Ragged(np.asarray(ids, np.uint32), np.array([0, len(ids)]))
        with readable(texts) as size:
            return Ragged.stack(side_by_side(partial(self._encode_block, size=size), blocks(batch, size)))

    def _encode_block(self, batch: Batch, size: int) -> Ragged:
        is_local = self.by_span or self.pinned
        if is_local and batch.words is None and size >= MIN_CHARACTERS and self._reads_words_once:
            return once_per_word(
                batch.texts, lambda texts: self.nfc.encode(Batch(texts), self._ids, True), self._sizes
            )
        return self.nfc.encode(batch, self._ids, is_local)

    @cached_property
    def _reads_words_once(self) -> bool:
        blueprints = self.vocabulary.space.blueprints
        slow = all(m.is_splittable and m.fast and not m.fast.has_fastokens for m in self.members)
        return slow and all(unknown_id(blueprints[number].spec) is None for number in self.numbers)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([len(self.decoder.table.get(index, b"")) for index in range(self.vocabulary.size)])

    def _ids(self, batch: Batch, known_nfc: bool) -> Ragged:
        segments = self._segments(batch, known_nfc)
        if known_nfc and batch.words is None and (raced := self._race(segments)):
            counts = np.where(raced.abandoned, np.inf, [tokens.lengths for tokens in raced.tokens])
            chosen = _gather(_firsts(raced.tokens), break_ties(counts, batch.text_of))
            return Ragged(self.composite_ids(raced.tokens, chosen), chosen.bounds)
        _, readings, chosen, _ = self._pick(batch, segments, self._readings(segments, known_nfc))
        bounds = chosen.bounds.take(segments.bounds)
        values = self.composite_ids([reading.tokens for reading in readings], chosen)
        ids = Ragged(values, bounds if batch.words is None else bounds[batch.words])
        if any(reading.unproved for reading in readings) and (values == NO_ID).any():
            return ids.where(values != NO_ID)
        return ids

    @cached_property
    def _short(self) -> Short | None:
        engines = [member.fast for member in self.members if member.fast]
        exact = len(self.members) == 1 or (not self.pinned and (self.by_span or all(self.decoder.verbatim)))
        if not exact or len(engines) < len(self.members):
            return None
        return Short(self.members, engines, self.vocabulary.maps, self._is_cut)

    def _race(self, segments: Segments) -> Outcome | None:
        if (
            self.by_span
            or self.pinned
            or segments.has_cuts
            or not pays(segments.primary)
            or self._racers is None
        ):
            return None
        return self._racers.run(segments.texts, segments.primary.tokens)

    @cached_property
    def _racers(self) -> Race | None:
        # A token that strips spaces would need fewer tokens than the race's floor allows for.
        strips = any(token["lstrip"] for member in self.members[1:] for token in member.spec["added_tokens"])
        able = all(self.decoder.verbatim) and all(member.is_splittable for member in self.members)
        return Race(self.members) if able and not strips else None

    def composite_ids(self, tokens: list[Ragged], chosen: Ragged) -> Array:
        """These include NO_ID where even the winner dropped some text."""
        pool = np.concatenate([own.values + shift for own, shift in zip(tokens, self._shifts, strict=False)])
        return self._to_composite.take(pool.take(chosen.values))

    def pick(self, batch: Batch, known_nfc: bool) -> Picks:
        return self._pick(batch, *self.read(batch, known_nfc))

    def _pick(self, batch: Batch, segments: Segments, readings: list[Reading]) -> Picks:
        if self.pinned:
            return _by_segment(segments, readings, np.full(len(segments.texts), len(readings) - 1))
        if not self.by_span:
            tally = self.tally(batch, segments, readings)
            return _by_segment(
                segments, readings, tally.winners().repeat(tally.bounds[1:] - tally.bounds[:-1])
            )
        if any(reading.unproved for reading in readings):
            result = contest(segments.texts, self.members, readings, batch.words is not None, False)
            return Picks(segments, readings, _by_span(result.spans), result)
        return Picks(
            segments, readings, _by_span(exact_spans(self.members, readings, self.sizes_between_cuts))
        )

    def read(self, batch: Batch, known_nfc: bool) -> tuple[Segments, list[Reading]]:
        segments = self._segments(batch, known_nfc)
        return segments, self._readings(segments, known_nfc)

    def _segments(self, batch: Batch, known_nfc: bool) -> Segments:
        primary, *others = self.members
        whole = primary.read(batch.texts, known_nfc)
        if not others:
            return uncut(batch.texts, whole)
        segments = cut_out(batch.texts, whole, primary, self._is_cut)
        # Spans must line up with the primary's, and a list of words has nothing else to keep them apart.
        shares_prefix = self.by_span or batch.words is not None
        if shares_prefix and segments.primary.unproved and self._primary_adds_prefix:
            return with_dummy_prefix(segments, primary)
        return segments

    def _readings(self, segments: Segments, known_nfc: bool) -> list[Reading]:
        return [segments.primary, *(member.read(segments.texts, known_nfc) for member in self.members[1:])]

    def tally(self, batch: Batch, segments: Segments, readings: list[Reading]) -> Tally:
        decode = partial(self._decode_as, segments, readings)
        return Tally(batch, segments, self.members, readings, self.fidelity, self.decoder.verbatim, decode)

    def _decode_as(self, segments: Segments, readings: list[Reading], member: int, text: int) -> str:
        ids: list[int] = []
        for segment in range(segments.bounds[text], segments.bounds[text + 1]):
            reader = member if segments.texts[segment] else 0
            ids += self._to_composite.take(
                readings[reader].tokens.row(segment) + self._shifts[reader]
            ).tolist()
        return self.decoder.decode(ids)

    @cached_property
    def sizes_between_cuts(self) -> Array:
        return self.members[0].sizes * ~self._is_cut

    @cached_property
    def _primary_adds_prefix(self) -> bool:
        primary = self.members[0]
        firsts = [row[0] for row in primary.read(["a", "e", "1", "的"]).tokens.lists() if row]
        return self.decoder.strips[0] or any(primary.first_byte[firsts] == ord(" "))


def _by_segment(segments: Segments, readings: list[Reading], winners: Array) -> Picks:
    if segments.has_cuts:
        winners = winners * has_text(segments.texts)
    return Picks(segments, readings, _gather(_firsts([reading.tokens for reading in readings]), winners))


def _firsts(tokens: list[Ragged]) -> Array:
    return np.array([own.bounds for own in tokens])


def _by_span(spans: Spans) -> Ragged:
    index, bounds = _gather(spans.firsts, spans.winners)
    return Ragged(index, bounds.take(spans.bounds))


def _gather(firsts: Array, winners: Array) -> Ragged:
    """For each stretch of text, where its winner's tokens are."""
    cells = winners * np.int64(firsts.shape[1])
    cells += np.arange(len(winners))
    starts = firsts.take(cells)
    return ranges(starts + bounds_of(firsts[:, -1]).take(winners), firsts.take(cells + 1) - starts)
