"""Where each picked token lies in its text, and in which word. Worked out only when someone asks."""

from functools import cached_property

import numpy as np

from .pick_best_batch import Batch, readable
from .pick_best_ids import NO_ID
from .pick_best_picker import Picker
from .pick_best_ragged import Array, Ragged, bounds_of, ranges


class Trace:
    """Each result has a row for each unit of the batch."""

    def __init__(self, picker: Picker, batch: Batch) -> None:
        self._picker, self._batch = picker, batch
        self._known_nfc = not picker.nfc.odd(batch.texts)
        with readable(batch.texts):
            self._picks = picks = picker.pick(batch, self._known_nfc)
        self._ids = picker.composite_ids([reading.tokens for reading in picks.readings], picks.chosen)
        self._pools = bounds_of([len(reading.tokens.values) for reading in picks.readings])
        self._members = self._pools.searchsorted(picks.chosen.values, "right") - 1
        self._text_bounds = picks.chosen.bounds[picks.segments.bounds]

    def _rows(self, values: Array) -> Ragged:
        rows = Ragged(values, self._text_bounds[self._batch.units])
        return rows.where(self._ids != NO_ID) if (self._ids == NO_ID).any() else rows

    @property
    def ids(self) -> Ragged:
        return self._rows(self._ids)

    @property
    def members(self) -> Ragged:
        return self._rows(np.array(self._picker.numbers)[self._members])

    def offsets(self, trim: bool) -> Ragged:
        """With `trim`, other members' tokens leave out their spaces; the post-processor does the primary's."""
        offsets = self._offsets
        if trim:
            foreign = self._members > 0
            offsets = np.where(foreign[:, None], self._without_spaces, offsets)
        return self._rows(offsets)

    @cached_property
    def _offsets(self) -> Array:
        segments, readings, chosen, contest = self._picks
        pools = [segments.primary.offsets()]
        for index, reading in enumerate(readings[1:], 1):
            if contest is None:
                offsets = reading.offsets()
            else:
                placed, origins = (
                    contest.placed[index],
                    contest.page.starts[:-1].repeat(reading.tokens.lengths),
                )
                offsets = np.stack([placed.starts - origins, placed.ends - origins], axis=1)
            pools.append(offsets)
        offsets = np.concatenate(pools).take(chosen.values, axis=0)
        offsets += segments.origins.repeat(chosen.lengths)[:, None]
        # A dummy prefix is no part of the text, and gets the offsets of the character after it.
        prefixed = np.array([text[:1] == " " for text in segments.texts], bool) & self._before_text()
        if prefixed.any():
            first = (segments.origins + 1).repeat(chosen.lengths)
            moved = prefixed.repeat(chosen.lengths) & (offsets[:, 0] < first)
            offsets[moved] = np.maximum(offsets[moved], first[moved, None] + np.array([0, 1]))
        return offsets

    def _before_text(self) -> Array:
        """Whether each segment starts with a character that its text does not have there."""
        segments, texts = self._picks.segments, self._batch.texts
        owners = np.arange(len(texts)).repeat(np.diff(segments.bounds)).tolist()
        places = zip(owners, segments.origins.tolist(), strict=True)
        return np.array(
            [origin < 0 or texts[owner][origin : origin + 1] != " " for owner, origin in places], bool
        )

    @cached_property
    def _without_spaces(self) -> Array:
        texts = self._batch.texts
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
        solid = np.concatenate([[-1], (codes != ord(" ")).nonzero()[0], [len(codes)]])
        origins = bounds_of([len(text) for text in texts])[:-1].repeat(np.diff(self._text_bounds))
        starts, ends = (self._offsets + origins[:, None]).T
        starts = np.minimum(solid[solid.searchsorted(starts)], ends)
        ends = np.maximum(solid[solid.searchsorted(ends) - 1] + 1, starts)
        return np.stack([starts - origins, ends - origins], axis=1)

    @cached_property
    def words(self) -> Ragged:
        lengths, lists = np.diff(self._text_bounds), self._batch.words
        if lists is not None:
            return self._rows((np.arange(len(lengths)) - lists[:-1].repeat(np.diff(lists))).repeat(lengths))
        if len(self._picker.members) == 1:
            return self._word_ids(0, self._batch.texts)
        return self._rows(self._primary_words() if self._picker.by_span else self._winners_words())

    def _word_ids(self, member: int, texts: list[str]) -> Ragged:
        return self._picker.members[member].words(texts, self._known_nfc)

    def _primary_words(self) -> Array:
        """Another member's token is in the primary's word that holds its first character other than a space."""
        texts, (segments, _, chosen, _) = self._batch.texts, self._picks
        words, bounds = self._word_ids(0, texts)
        origins = bounds_of([len(text) + 1 for text in texts])[:-1]
        tokens = segments.primary.tokens
        ends = segments.primary.offsets()[:, 1] + segments.origins.repeat(tokens.lengths)
        ends = np.maximum.accumulate(ends + origins.repeat(np.diff(bounds)))
        starts, stops = self._without_spaces.T
        lengths = np.diff(self._text_bounds)
        anchors = np.where(starts < stops, starts, self._offsets[:, 0]) + origins.repeat(lengths)
        holders = np.minimum(ends.searchsorted(anchors, "right"), (bounds[1:] - 1).repeat(lengths))
        holders[holders < bounds[:-1].repeat(lengths)] = len(words)  # The primary has no token in that text.
        return np.append(words, 0)[np.where(self._members == 0, chosen.values, holders)]

    def _winners_words(self) -> Array:
        """The primary reads a text whole. Another member reads its segments, and a cut-out token is one word."""
        segments, _, chosen, _ = self._picks
        texts, lengths = self._batch.texts, np.diff(self._text_bounds)
        winners = np.zeros(len(texts), np.int64)
        np.maximum.at(winners, np.arange(len(texts)).repeat(lengths), self._members)
        opens = np.ones(len(chosen.values), bool)
        for member in np.unique(winners).tolist():
            won = (winners == member) & (lengths > 0)
            sources, bounds, won = (
                (segments.texts, chosen.bounds, won.repeat(np.diff(segments.bounds)))
                if member
                else (texts, self._text_bounds, won)
            )
            rows = np.array([row for row in won.nonzero()[0].tolist() if sources[row]], np.int64)
            words = self._word_ids(member, [sources[row] for row in rows.tolist()])
            opens[ranges(bounds[rows], words.lengths).values] = np.diff(words.values, prepend=0) != 0
        opens[chosen.bounds[:-1][(chosen.lengths > 0) & (winners > 0).repeat(np.diff(segments.bounds))]] = (
            True
        )
        opens[self._text_bounds[:-1][lengths > 0]] = True
        passed = bounds_of(opens)
        return passed[1:] - 1 - passed[self._text_bounds[:-1]].repeat(lengths)

    def names(self) -> list[list[str]]:
        names = self._picker.vocabulary.name_array.take(self._ids, mode="clip")
        # An `Encoding` shows some tokens as they were typed: unknown text, and the spaces that a token strips.
        primary = self._picks.segments.primary
        own = (self._members == 0).nonzero()[0]
        if typed := primary.typed():
            for at, source in zip(own.tolist(), self._picks.chosen.values[own].tolist(), strict=True):
                if source in typed:
                    names[at] = typed[source]
        return self._rows(names).lists()
