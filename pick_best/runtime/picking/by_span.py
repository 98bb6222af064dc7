"""Granularity "span": cut wherever every member has a token boundary, and keep the shortest for each span."""

from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..ragged import Array, Ragged, bounds_of
from .alignment import Aligned, align
from .by_segment import Candidates, SegmentPicker, rank, winning_positions
from .page import Page
from .picks import Scores
from .segments import has_text


class Spans(NamedTuple):
    page: Page
    boundaries: Array
    """Where on the page each span starts, and where the last one ends."""
    firsts: Array
    """Member `m` has the tokens from `firsts[m, s]` up to `firsts[m, s + 1]` for span `s`."""
    qualified: Array
    winners: Array
    bounds: Array
    """Segment `i` is made of the spans from `bounds[i]` up to `bounds[i + 1]`."""


class SpanPicker(SegmentPicker):
    def choose(self, candidates: Candidates) -> Ragged:
        spans = self._spans(candidates, judge_all=False)
        positions, bounds = winning_positions(spans.firsts, spans.winners)
        return Ragged(positions, bounds.take(spans.bounds))

    def score(self, candidates: Candidates) -> Scores:
        spans, segments = self._spans(candidates, judge_all=True), candidates.segments
        owners = np.arange(len(segments.texts)).repeat(np.diff(spans.bounds))
        is_pick, counts = has_text(segments.texts)[owners], np.diff(spans.firsts)

        def places() -> Array:
            edges = np.stack([spans.boundaries[:-1], spans.boundaries[1:]])
            edges = np.minimum(edges, spans.page.starts[owners + 1] - 1) - spans.page.starts[owners]
            return np.maximum(edges + segments.origins[owners], 0).T[is_pick]

        qualified, staying = spans.qualified[:, is_pick], int(counts[0, ~is_pick].sum())
        return Scores(counts[:, is_pick], qualified, spans.winners[is_pick], places, staying)

    def _spans(self, candidates: Candidates, judge_all: bool) -> Spans:
        """Only the members that could win a span are judged on it, unless `judge_all`."""
        page, members = Page(candidates.segments.texts), [self.members[m] for m in candidates.members]
        aligned = {
            row: align(page, members[row], encoding, row == 0)
            for row, encoding in enumerate(candidates.encodings)
            if encoding.maybe_lossy
        }
        boundaries, firsts = _shared_boundaries(page, members, candidates, aligned)
        bounds, counts = boundaries.searchsorted(page.starts), np.diff(firsts)
        lost = np.zeros(counts.shape, np.int64)
        for row, tokens in aligned.items():
            lost[row] = Ragged(tokens.lost, firsts[row]).sums()
        qualified = lost == 0
        qualified[1:, bounds[:-1][~has_text(candidates.segments.texts)]] = False

        # A lossy member is short because it drops text, so faithfulness outranks length.
        for row in sorted(aligned.keys() - {0}):
            spans = (qualified[row] & (judge_all | (counts[row] < counts[0]) | ~qualified[0])).nonzero()[0]
            own, primary = (
                _bytes_of(members[m], candidates.encodings[m], firsts[m], spans) for m in (row, 0)
            )
            text = page.utf8(boundaries[spans], boundaries[spans + 1])
            if (
                candidates.batch.words is not None
            ):  # In a list of words, a space before a word does not count.
                own, primary, text = (
                    _without_space(each, np.isin(spans, bounds)) for each in (own, primary, text)
                )
            qualified[row] = False
            qualified[row, spans] = own.equals(text) | (own.equals(primary) & qualified[0, spans])

        ranks = rank(counts, qualified, lost) << 8 | np.arange(len(members))[:, None]
        return Spans(page, boundaries, firsts, qualified, ranks.min(axis=0) & 255, bounds)


def _shared_boundaries(
    page: Page, members: list[Member], candidates: Candidates, aligned: dict[int, Aligned]
) -> tuple[Array, Array]:
    """The places that are inside no member's token, and how many tokens each member has before them."""
    places, rows = None, []
    for row, (member, encoding) in enumerate(zip(members, candidates.encodings, strict=True)):
        passed = aligned[row].passed(page) if row in aligned else _passed(page, member, encoding.tokens)
        passed[page.starts[1:] - 1], passed[page.starts] = -1, encoding.tokens.bounds
        if places is None:
            passed[_no_split_places(page, candidates)] = -1
            places = (passed >= 0).nonzero()[0]
        rows.append(passed.take(places))
    firsts = np.array(rows)
    is_shared = firsts.min(axis=0) >= 0
    return np.compress(is_shared, np.asarray(places)), firsts.compress(is_shared, axis=1)


def _passed(page: Page, member: Member, tokens: Ragged) -> Array:
    """As `Aligned.passed`, for tokens that decode to exactly their texts."""
    characters = bounds_of(member.characters.take(tokens.values))
    places = characters[:-1] + (page.starts - characters[tokens.bounds])[:-1].repeat(tokens.lengths)
    passed = np.full(page.starts[-1] + 1, -1, np.int32)
    # Of the tokens that get one place, only the last can start a character.
    passed[places] = np.where(member.inside_character.take(tokens.values), -1, np.arange(len(places)))
    return passed


def _no_split_places(page: Page, candidates: Candidates) -> Array:
    """The places inside a cluster of marks that NFC changed before the members saw it."""
    normalized, segments = candidates.normalized, candidates.segments
    if normalized is None:
        return np.empty(0, np.int64)
    texts = bounds_of(list(map(len, normalized.texts)))[:-1]
    origins, places = (
        texts.repeat(np.diff(segments.bounds)) + segments.origins,
        normalized.no_split_positions(),
    )
    owners = origins.searchsorted(places, "right") - 1
    inside = places - origins[owners]
    return (page.starts[owners] + inside)[(inside > 0) & (inside < np.diff(page.starts)[owners])]


def _bytes_of(member: Member, encoding: MemberEncoding, firsts: Array, spans: Array) -> Ragged:
    return member.bytes_of(Ragged(encoding.tokens.values, firsts).take(spans))


def _without_space(rows: Ragged, marked: Array) -> Ragged:
    is_spaced = marked & (rows.lengths > 0) & (np.append(rows.values, 0)[rows.bounds[:-1]] == ord(" "))
    return Ragged.cut(rows.values, rows.bounds[:-1] + is_spaced, rows.lengths - is_spaced)
