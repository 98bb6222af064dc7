"""The rule from end to end: texts in, the composite's ids out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .pick_best_decoding import Decoder
from .pick_best_fast import is_nfc, plan
from .pick_best_ids import NO_ID, Vocabulary
from .pick_best_member import Member, Reading, marking_losses, without_control_tokens
from .pick_best_pieces import unknown_id
from .pick_best_ragged import Array, Ragged, bounds_of, ranges
from .pick_best_segments import Segments, cut_out, with_dummy_prefix
from .pick_best_spans import Contest, Spans, contest, exact_spans
from .pick_best_wholes import Tally

MAX_CHARACTERS = 100_000_000
# Texts are picked in blocks of about this many characters, which bounds memory and suits the CPU's cache.
_BLOCK = 500_000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Batch(NamedTuple):
    texts: list[str]
    words: Array | None = None
    """If the texts are words, list `i` has those from `words[i]` up to `words[i + 1]`."""

    @property
    def units(self) -> Array:
        return np.arange(len(self.texts) + 1) if self.words is None else self.words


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
        self.members = [self._member(number, split_special) for number in self.numbers]

        maps = [np.append(vocabulary.maps[number], np.uint32(NO_ID)) for number in self.numbers]
        self._to_composite, self._shifts = np.concatenate(maps), bounds_of([len(ids) for ids in maps]).tolist()
        ordinary = [token for token in vocabulary.own["added_tokens"] if not token["special"]]
        own = {token["id"] for token in ordinary}
        cut = [t["id"] for t in vocabulary.added if (not split_special if t["special"] else t["id"] not in own)]
        self._is_cut = np.zeros(len(self.members[0].bytes), bool)
        self._is_cut[cut] = True
        self._needs_nfc = any((how := plan(member.spec)) and how.nfc for member in self.members)

    def _member(self, number: int, split_special: bool) -> Member:
        blueprint = self.vocabulary.space.blueprints[number]
        if number == 0:
            spec, table = self.vocabulary.primary, self.vocabulary.primary_bytes
        else:
            spec, table = without_control_tokens(blueprint.spec), blueprint.bytes
        if spec["model"].get("dropout"):
            spec = {**spec, "model": {**spec["model"], "dropout": None}}
        if not self.pinned and unknown_id(spec) is None:
            spec = marking_losses(spec, len(table))
        return Member(blueprint, spec, table, split_special and number == 0)

    def encode(self, batch: Batch) -> Ragged:
        """The ids of each unit: a text, or a list of words."""
        with readable(batch.texts) as size:
            if size <= _BLOCK:
                return self._encode_block(batch)
            return Ragged.stack([self._encode_block(block) for block in _blocks(batch)])

    def _encode_block(self, batch: Batch) -> Ragged:
        texts = batch.texts
        odd = [index for index, text in enumerate(texts) if not is_nfc(text)] if self._needs_nfc else []
        if batch.words is None and 0 < len(odd) < len(texts):  # Keep the few from slowing the many.
            plain = sorted(set(range(len(texts))).difference(odd))
            parts = [self._ids(Batch([texts[index] for index in rows]), rows is plain) for rows in (plain, odd)]
            return Ragged.interleave(parts, [plain, odd])
        return self._ids(batch, not odd)

    def _ids(self, batch: Batch, known_nfc: bool) -> Ragged:
        picks = self.pick(batch, known_nfc, False)
        bounds = picks.chosen.bounds.take(picks.segments.bounds)
        ids = Ragged(self.composite_ids(picks), bounds if batch.words is None else bounds[batch.words])
        if any(reading.unproved for reading in picks.readings) and (ids.values == NO_ID).any():
            return ids.where(ids.values != NO_ID)
        return ids

    def composite_ids(self, picks: Picks) -> Array:
        """These include NO_ID where even the winner dropped some text."""
        pool = np.concatenate([r.tokens.values + shift for r, shift in zip(picks.readings, self._shifts, strict=False)])
        return self._to_composite.take(pool.take(picks.chosen.values))

    def pick(self, batch: Batch, known_nfc: bool, in_detail: bool) -> Picks:
        segments, readings = self.read(batch, known_nfc)
        if self.pinned:
            return _by_segment(segments, readings, np.full(len(segments.texts), len(readings) - 1))
        if not self.by_span:
            tally = self.tally(batch, segments, readings)
            return _by_segment(segments, readings, tally.winners().repeat(tally.bounds[1:] - tally.bounds[:-1]))
        if in_detail or any(reading.unproved for reading in readings):
            result = contest(segments.texts, self.members, readings, batch.words is not None, False)
            return Picks(segments, readings, _by_span(result.spans), result)
        return Picks(segments, readings, _by_span(exact_spans(self.members, readings, self._sizes_between_cuts)))

    def read(self, batch: Batch, known_nfc: bool) -> tuple[Segments, list[Reading]]:
        primary, *others = self.members
        if not others:
            count = len(batch.texts)
            reading = primary.read(batch.texts, known_nfc)
            return Segments(batch.texts, reading, np.arange(count + 1), np.zeros(count, np.int64)), [reading]
        segments = cut_out(batch.texts, primary, self._is_cut, known_nfc)
        if self.by_span and segments.primary.unproved and self._primary_adds_prefix:
            segments = with_dummy_prefix(segments, primary)
        return segments, [segments.primary, *(member.read(segments.texts, known_nfc) for member in others)]

    def tally(self, batch: Batch, segments: Segments, readings: list[Reading]) -> Tally:
        rules = (self.fidelity, batch.words is not None, self.decoder.verbatim)
        decode = partial(self._decode_as, segments, readings)
        return Tally(batch.texts, batch.units, segments, self.members, readings, *rules, decode)

    def _decode_as(self, segments: Segments, readings: list[Reading], member: int, text: int) -> str:
        ids: list[int] = []
        for segment in range(segments.bounds[text], segments.bounds[text + 1]):
            reader = member if segments.texts[segment] else 0
            ids += self._to_composite.take(readings[reader].tokens.row(segment) + self._shifts[reader]).tolist()
        return self.decoder.decode(ids)

    @cached_property
    def _sizes_between_cuts(self) -> Array:
        return self.members[0].sizes * ~self._is_cut

    @cached_property
    def _primary_adds_prefix(self) -> bool:
        primary = self.members[0]
        firsts = [row[0] for row in primary.read(["a", "e", "1", "的"]).tokens.lists() if row]
        return self.decoder.strips[0] or any(primary.first_byte[firsts] == ord(" "))


@contextmanager
def readable(texts: list[str]) -> Iterator[int]:
    """Yield the number of characters. Refuse a text that is too long, and explain one that the engines refuse."""
    size = sum(map(len, texts))
    if size > MAX_CHARACTERS and (longest := max(map(len, texts))) > MAX_CHARACTERS:
        raise ValueError(f"A text has {longest:,} characters and the limit is {MAX_CHARACTERS:,}; split it up.")
    try:
        yield size
    except (TypeError, UnicodeEncodeError):
        for text in texts:
            if found := _SURROGATE.search(text):
                raise ValueError(
                    f"The text {text[:30]!a} has the lone surrogate {found[0]!a} at character {found.start()}, "
                    "which is not Unicode; read its file with the right encoding, or with errors='replace'."
                ) from None
        raise


def _blocks(batch: Batch) -> Iterator[Batch]:
    units = batch.units
    block = bounds_of(list(map(len, batch.texts)))[units[:-1]] // _BLOCK
    edges = [0, *(np.diff(block).nonzero()[0] + 1).tolist(), len(block)]
    for low, high in pairwise(edges):
        words = None if batch.words is None else units[low : high + 1] - units[low]
        yield Batch(batch.texts[units[low] : units[high]], words)


def _by_segment(segments: Segments, readings: list[Reading], winners: Array) -> Picks:
    if len(segments.texts) >= len(segments.bounds):
        winners = winners * np.array([bool(text) for text in segments.texts])
    firsts = np.array([reading.tokens.bounds for reading in readings])
    return Picks(segments, readings, _gather(firsts, winners))


def _by_span(spans: Spans) -> Ragged:
    index, bounds = _gather(spans.firsts, spans.winners)
    return Ragged(index, bounds.take(spans.bounds))


def _gather(firsts: Array, winners: Array) -> Ragged:
    """For each stretch of text, where its winner's tokens are."""
    cells = winners * np.int64(firsts.shape[1])
    cells += np.arange(len(winners))
    starts = firsts.take(cells)
    return ranges(starts + bounds_of(firsts[:, -1]).take(winners), firsts.take(cells + 1) - starts)
