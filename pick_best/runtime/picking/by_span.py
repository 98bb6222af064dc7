"""Span granularity: cut wherever every member has a token boundary, and keep the shortest for each span."""

from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..ragged import Array, bounds_of
from .alignment import Page, Placed, place


class Spans(NamedTuple):
    firsts: Array
    """Member `m` reads span `s` as its tokens from `firsts[m, s]` up to `firsts[m, s + 1]`."""
    winners: Array
    bounds: Array
    """Segment `i` is made of the spans from `bounds[i]` up to `bounds[i + 1]`."""


class Contest(NamedTuple):
    spans: Spans
    page: Page
    cuts: Array
    placed: list[Placed]
    qualified: Array


def exact_spans(
    members: list[Member], readings: list[MemberEncoding], primary_sizes: Array, glued: Array | None = None
) -> Spans:
    """For members that all spell every segment exactly: their boundaries meet where their byte counts do.

    `primary_sizes` has 0 for the tokens that were cut out, which the other members never saw.
    No span starts at the primary's `glued` tokens.
    """
    ids, token_bounds = readings[0].tokens
    edges = bounds_of(primary_sizes.take(ids))
    firsts = np.empty((len(members), len(edges)), np.int32)
    firsts[0] = np.arange(len(edges))
    passed = np.empty(edges[-1] + 1, np.int32)  # After so many bytes, so many tokens; -1 inside a token.
    for row, member, reading in zip(firsts[1:], members[1:], readings[1:], strict=True):
        own = reading.tokens.values
        ends = member.sizes.take(own)
        passed[0], passed[1:] = 0, -1
        passed[ends.cumsum(out=ends)] = np.arange(1, len(own) + 1, dtype=np.int32)
        passed.take(edges, out=row, mode="clip")
    meet = firsts.min(axis=0) >= 0
    meet[:-1] &= ~members[0].inside_character.take(ids)
    if glued is not None:
        meet[glued] = False
    firsts = firsts.compress(meet, axis=1)
    # One number orders members by count and then by rank. A count of 0, at a cut-out token, wraps to the last.
    scores = (firsts[:, 1:] - firsts[:, :-1] - 1).view(np.uint32)
    if len(ids) >= 1 << 24 or firsts[:, -1].max() >= 1 << 24:
        scores = scores.astype(np.uint64)
    scores <<= 8
    scores |= np.arange(len(members), dtype=np.uint8)[:, None]
    return Spans(firsts, scores.min(axis=0).astype(np.uint8), firsts[0].searchsorted(token_bounds))


def contest(
    texts: list[str], members: list[Member], readings: list[MemberEncoding], words: bool, judge_all: bool
) -> Contest:
    """For any members, aligned by their offsets. Only those that could win are judged, unless `judge_all`."""
    page = Page(texts)
    placed = [
        place(page, *pair, index == 0) for index, pair in enumerate(zip(members, readings, strict=True))
    ]
    meet = np.logical_and.reduce([tokens.boundaries(len(page.codes) + 1) for tokens in placed])
    meet[page.starts[1:] - 1] = False
    meet[page.starts] = True
    cuts = meet.nonzero()[0]
    span_at = meet.cumsum() - 1
    counts = np.array([np.bincount(span_at[tokens.starts], minlength=len(cuts) - 1) for tokens in placed])
    firsts = np.array([bounds_of(row) for row in counts])
    lost = np.array(
        [np.diff(bounds_of(tokens.lost)[row]) for tokens, row in zip(placed, firsts, strict=True)]
    )
    bounds = cuts.searchsorted(page.starts)
    opens_segment = np.zeros(len(cuts), bool)
    opens_segment[bounds] = True
    cut_out = np.zeros(len(cuts) - 1, bool)
    cut_out[bounds[:-1][np.diff(page.starts) == 1]] = True

    qualified = lost == 0
    qualified[1:, cut_out] = False
    for index in range(1, len(members)):
        if not readings[index].maybe_lossy:
            continue
        # A lossy member is short because it drops text, so faithfulness outranks length.
        hopeful = judge_all | (counts[index] < counts[0]) | ~qualified[0]
        spans = (qualified[index] & hopeful).nonzero()[0]
        loose = opens_segment[spans] & words
        own = placed[index].spelling(firsts[index, spans], counts[index, spans]).without_space(loose)
        faithful = own.equals(page.spelling(cuts[spans], cuts[spans + 1]).without_space(loose))
        if readings[0].maybe_lossy:
            primary = placed[0].spelling(firsts[0, spans], counts[0, spans]).without_space(loose)
            faithful |= own.equals(primary) & qualified[0, spans]
        qualified[index] = False
        qualified[index, spans] = faithful
    return Contest(
        Spans(firsts, rank(counts, qualified, lost).argmin(axis=0), bounds), page, cuts, placed, qualified
    )


def rank(counts: Array, qualified: Array, lost: Array) -> Array:
    """The lowest wins: those who qualify, then those who lose the least to unknown tokens, then the shortest."""
    return (np.where(qualified, 0, lost + 1) << 32) + counts
