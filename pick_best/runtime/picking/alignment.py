"""Find where the tokens of a member that may change its text lie in that text."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..members.nfc_check import combining
from ..ragged import Array, bounds_of
from .page import Page


class Aligned(NamedTuple):
    """Where a member's tokens lie on a page."""

    starts: Array
    ends: Array
    lost: Array
    """How many characters each token loses by being the unknown token."""

    def passed(self, page: Page) -> Array:
        """For each place on the page, the number of tokens before it; -1 inside a token."""
        size = page.starts[-1] + 1
        reach = np.zeros(size, np.int64)
        reach[self.starts] = self.ends  # Of tokens that start together, the last reaches furthest.
        is_between = np.append(True, np.maximum.accumulate(reach)[:-1] <= np.arange(1, size))
        return np.where(is_between, bounds_of(np.bincount(self.starts, minlength=size - 1)), -1)


def align(page: Page, member: Member, encoding: MemberEncoding, is_primary: bool) -> Aligned:
    ids, origins = encoding.tokens.values, page.origins(encoding.tokens)
    limits = (page.starts[1:] - 1).repeat(encoding.tokens.lengths)
    starts, ends = (np.clip(column + origins, origins, limits) for column in encoding.offsets.T)
    lost = member.unknown.take(ids) * (ends - starts)
    if encoding.maybe_lossy:
        if member.spec["normalizer"] is not None:
            starts, ends = _around_fused_clusters(page, member, starts, ends)
        starts, ends = _over_gaps(page, member, ids, (starts, ends, origins), is_primary)
    return Aligned(starts, np.maximum(ends, starts + 1), lost)


def _around_fused_clusters(page: Page, member: Member, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Where a normalizer composes or reorders marks, offsets do not say which token holds which mark."""

    @cache
    def fuses(cluster: str) -> bool:
        return member.normalize(cluster) != "".join(map(member.normalize, cluster))

    # A cluster is a run of marks, with the character before it if its text has one.
    runs = np.diff(combining().take(page.codes, mode="clip"), prepend=False).nonzero()[0].reshape(-1, 2)
    runs[:, 0] -= ~np.isin(runs[:, 0], page.starts)
    fused = [(start, end) for start, end in runs.tolist() if fuses(page.text[start:end])]
    if not fused:
        return starts, ends
    floor, ceiling = np.arange(len(page.text) + 1), np.arange(len(page.text) + 1)
    for start, end in fused:
        floor[start:end], ceiling[start + 1 : end] = start, end
    return floor[starts], ceiling[ends]


def _over_gaps(
    page: Page, member: Member, ids: Array, places: tuple[Array, Array, Array], is_primary: bool
) -> tuple[Array, Array]:
    """Give a token the space before it, which some members' offsets leave out.

    The primary's token gets the whole gap. It may decode a newline as a space, and were that gap a span
    of its own, the primary would win it with no token at all and join two words.
    """
    (starts, ends, origins), space = places, ord(" ")
    before = np.maximum(np.maximum.accumulate(np.append(0, ends))[:-1], origins)
    after_gap = starts > before
    spaced = after_gap & (member.first_byte.take(ids) == space) & (page.codes[starts] != space)
    # A bare `▁` has the offsets of the letter after it, but stands for the space alone.
    bare = spaced & (member.sizes.take(ids) == 1) & (np.append(starts, -1)[1:] == starts)
    ends = np.where(bare, starts, ends)
    if is_primary:
        return np.where(after_gap, before, starts), ends
    return starts - (bare | (spaced & (page.codes[starts - 1] == space))), ends
