"""Where each picked token lies in its text, and in which word. Worked out only when someone asks."""

import numpy as np

from ..ragged import Array, Ragged, bounds_of, ranges
from ..threads import lazy
from ..vocabulary.ids import NO_ID
from .batch import TextBatch, readable
from .rule import Rule


class Trace:
    """Each result has a row for each unit of the batch."""

    def __init__(self, picker: Rule, batch: TextBatch) -> None:
        self._picker, self._batch = picker, batch
        with readable(batch.texts):
            self._picks = picks = picker.pick(batch)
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
        """With `trim`, other members' ids leave out their spaces; the post-processor does the primary's."""
        offsets = Ragged(self._offsets, self._text_bounds)
        if trim:
            offsets = foreign_trimmed(self._picker, self._batch.texts, self._ids, offsets)
        return self._rows(offsets.values)

    @lazy
    def _offsets(self) -> Array:
        segments, readings, chosen, _, contest = self._picks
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

    @lazy
    def words(self) -> Ragged:
        lengths, lists = np.diff(self._text_bounds), self._batch.words
        if lists is not None:
            return self._rows((np.arange(len(lengths)) - lists[:-1].repeat(np.diff(lists))).repeat(lengths))
        if len(self._picker.members) == 1:
            return self._picker.members[0].words(self._batch.texts)
        return self._rows(self._primary_words() if self._picker.by_span else self._winners_words())

    def _primary_words(self) -> Array:
        """Another member's token is in the primary's word that holds its first character other than a space."""
        texts, (segments, _, chosen, *_) = self._batch.texts, self._picks
        words, bounds = self._picker.members[0].words(texts)
        origins = bounds_of([len(text) + 1 for text in texts])[:-1]
        tokens = segments.primary.tokens
        ends = segments.primary.offsets()[:, 1] + segments.origins.repeat(tokens.lengths)
        ends = np.maximum.accumulate(ends + origins.repeat(np.diff(bounds)))
        lengths = np.diff(self._text_bounds)
        places = anchors(texts, Ragged(self._offsets, self._text_bounds)).values + origins.repeat(lengths)
        holders = np.minimum(ends.searchsorted(places, "right"), (bounds[1:] - 1).repeat(lengths))
        holders[holders < bounds[:-1].repeat(lengths)] = len(words)  # The primary has no token in that text.
        return np.append(words, 0)[np.where(self._members == 0, chosen.values, holders)]

    def _winners_words(self) -> Array:
        """The primary reads a text whole. Another member reads its segments, and a cut-out token is one word."""
        segments, _, chosen, *_ = self._picks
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
            words = self._picker.members[member].words([sources[row] for row in rows.tolist()])
            opens[ranges(bounds[rows], words.lengths).values] = np.diff(words.values, prepend=0) != 0
        opens[chosen.bounds[:-1][(chosen.lengths > 0) & (winners > 0).repeat(np.diff(segments.bounds))]] = (
            True
        )
        opens[self._text_bounds[:-1][lengths > 0]] = True
        passed = bounds_of(opens)
        return passed[1:] - 1 - passed[self._text_bounds[:-1]].repeat(lengths)

    @lazy
    def names(self) -> Ragged:
        names = self._picker.vocabulary.name_array.take(self._ids, mode="clip")
        # An `Encoding` shows some tokens as they were typed: unknown text, and the spaces that a token strips.
        primary = self._picks.segments.primary
        own = (self._members == 0).nonzero()[0]
        if typed := primary.typed():
            for at, source in zip(own.tolist(), self._picks.chosen.values[own].tolist(), strict=True):
                if source in typed:
                    names[at] = typed[source]
        return self._rows(names)


def foreign_trimmed(picker: Rule, texts: list[str], ids: Array, offsets: Ragged) -> Ragged:
    """A post-processor trims by a token's name, and finds no space at the start of `[1]Ġx`."""
    is_foreign = picker.vocabulary.is_foreign(ids)[:, None]
    return Ragged(np.where(is_foreign, _without_spaces(texts, offsets), offsets.values), offsets.bounds)


def anchors(texts: list[str], offsets: Ragged) -> Ragged:
    """Each token's first character other than a space, or else its first."""
    starts, ends = _without_spaces(texts, offsets).T
    return Ragged(np.where(starts < ends, starts, offsets.values[:, 0]), offsets.bounds)


def _without_spaces(texts: list[str], offsets: Ragged) -> Array:
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    is_solid = codes != ord(" ")
    solid, passed = np.concatenate([[-1], is_solid.nonzero()[0], [len(codes)]]), bounds_of(is_solid, np.int32)
    origins = bounds_of(list(map(len, texts)))[:-1].repeat(offsets.lengths)
    starts, ends = offsets.values[:, 0] + origins, offsets.values[:, 1] + origins
    starts = np.minimum(solid.take(passed.take(starts, mode="clip") + 1), ends)
    ends = np.maximum(solid.take(passed.take(ends, mode="clip")) + 1, starts)
    return np.stack([starts - origins, ends - origins], axis=1)
