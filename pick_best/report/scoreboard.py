"""How a composite's members fare on many texts, and what it would cost to drop each."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ..runtime.members.member import MemberEncoding
from ..runtime.picking.batch import TextBatch, readable
from ..runtime.picking.by_span import contest, exact_spans
from ..runtime.picking.picker import Picker
from ..runtime.picking.segments import Segments, has_text
from ..runtime.ragged import Array, Ragged
from ..runtime.vocabulary.ids import NO_ID


class Scoreboard(NamedTuple):
    """What `explain` finds, summed over many texts. Each array has an entry for each member."""

    ids: Ragged
    wins: Array
    barred: Array
    tokens_won: Array
    tokens_without: Array
    """The tokens of a composite built without that member. The primary cannot go, and has 0."""


class _Round(NamedTuple):
    """The picks among some of the members."""

    firsts: Array
    """Member `m` reads stretch `s` as its tokens from `firsts[m, s]` up to `firsts[m, s + 1]`."""
    readers: Array
    """Whose tokens each stretch gets."""
    bounds: Array
    """Text `i` is made of the stretches from `bounds[i]` up to `bounds[i + 1]`."""
    winners: Array
    """Who won each pick. Special tokens and empty texts are nobody's pick."""
    barred: Array


def score(picker: Picker, texts: list[str]) -> Scoreboard:
    """For two members or more. Each reads the texts once, and the picks are then made again without each."""
    batch, everyone = TextBatch(texts), list(range(len(picker.members)))
    with readable(texts):
        segments, readings = picker.read(batch)
    play = (
        _by_span(picker, segments, readings)
        if picker.by_span
        else _by_text(picker, batch, segments, readings)
    )
    maps = (np.append(ids, np.uint32(NO_ID)) for ids in picker.vocabulary.maps)
    pools = [ids.take(reading.tokens.values) for ids, reading in zip(maps, readings, strict=True)]

    def sizes(kept: list[int], result: _Round) -> Array:
        """Tokens by member, less those that only mark dropped text."""
        counts = []
        for rank, (member, firsts) in enumerate(zip(kept, result.firsts, strict=True)):
            real = pools[member] != NO_ID
            lengths = np.diff(firsts) if real.all() else Ragged(real, firsts).sums()
            counts.append((lengths * (result.readers == rank)).sum())
        return np.array(counts)

    full = play(everyone)
    count = len(full.readers)
    offers = Ragged.stack([Ragged(pool, firsts) for pool, firsts in zip(pools, full.firsts, strict=True)])
    chosen = offers.take(full.readers.astype(np.int64) * count + np.arange(count))
    ids = Ragged(chosen.values, chosen.bounds[full.bounds]).where(chosen.values != NO_ID)
    others = [everyone[:member] + everyone[member + 1 :] for member in everyone[1:]]
    without = np.array([0, *(sizes(kept, play(kept)).sum() for kept in others)])
    wins = np.bincount(full.winners, minlength=len(everyone))
    return Scoreboard(ids, wins, full.barred, sizes(everyone, full), without)


def _by_span(
    picker: Picker, segments: Segments, readings: list[MemberEncoding]
) -> Callable[[list[int]], _Round]:
    def play(kept: list[int]) -> _Round:
        members, own = [picker.members[i] for i in kept], [readings[i] for i in kept]
        if len(kept) == 1:
            nobody = np.zeros(len(segments.texts), np.int64)
            return _Round(own[0].tokens.bounds[None], nobody, segments.bounds, nobody, nobody[:1])
        if any(reading.maybe_lossy for reading in own):
            spans, *_, qualified = contest(segments.texts, members, own, False, len(kept) == len(readings))
        else:
            spans = exact_spans(members, own, picker.sizes_between_cuts)
            qualified = np.ones((len(kept), len(spans.winners)), bool)
        is_pick = has_text(segments.texts).repeat(np.diff(spans.bounds))
        barred = (~qualified & is_pick).sum(axis=1)
        return _Round(
            spans.firsts, spans.winners, spans.bounds[segments.bounds], spans.winners[is_pick], barred
        )

    return play


def _by_text(
    picker: Picker, batch: TextBatch, segments: Segments, readings: list[MemberEncoding]
) -> Callable[[list[int]], _Round]:
    whole = picker.tally(batch, segments, readings)
    decode, is_pick = cache(whole.decode), has_text(batch.texts)
    barred = (~replace(whole, decode=decode).qualified() & is_pick).sum(axis=1)

    def play(kept: list[int]) -> _Round:
        winners = replace(
            whole,
            members=[whole.members[i] for i in kept],
            readings=[readings[i] for i in kept],
            verbatim=[whole.verbatim[i] for i in kept],
            decode=lambda member, text: decode(kept[member], text),
        ).winners()
        firsts = np.array([readings[i].tokens.bounds for i in kept])
        readers = winners.repeat(np.diff(segments.bounds)) * has_text(segments.texts)
        return _Round(firsts, readers, segments.bounds, winners[is_pick], barred[kept])

    return play
