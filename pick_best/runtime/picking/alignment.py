"""Find where members' token boundaries meet, and whose tokens spell the spans in between."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..members.nfc import combining
from ..ragged import Array, Ragged, bounds_of, ranges

_SPACE = ord(" ")
_RUN = re.compile(b"\1+")


class Page:
    """Segments laid end to end, each followed by one spare position so that even an empty one has a place."""

    def __init__(self, texts: list[str]) -> None:
        self.text = "\0".join([*texts, ""])
        self.starts = bounds_of([len(text) + 1 for text in texts])
        self.codes = np.frombuffer(self.text.encode("utf-32-le"), "<u4")

    @cached_property
    def _utf8(self) -> Ragged:
        data = np.frombuffer(self.text.encode(), np.uint8)
        return Ragged(data, np.append((data & 0xC0 != 0x80).nonzero()[0], len(data)))

    @cached_property
    def _is_combining(self) -> bytes:
        return combining().take(self.codes, mode="clip").view(np.uint8).tobytes()

    def clusters(self, segments: list[int]) -> Iterator[tuple[int, int]]:
        """In those segments, each character that has combining characters after it, with those."""
        starts = self.starts.tolist()
        for segment in segments:
            for found in _RUN.finditer(self._is_combining, starts[segment], starts[segment + 1]):
                yield max(found.start() - 1, starts[segment]), found.end()

    def spelling(self, starts: Array, ends: Array) -> "Spelling":
        ends = ends - (self.starts[self.starts.searchsorted(ends)] == ends)
        data, at = self._utf8
        return Spelling(data, at[starts], at[ends] - at[starts])


class Spelling(NamedTuple):
    """The bytes of some spans, as stretches of one buffer."""

    data: Array
    starts: Array
    sizes: Array

    def without_space(self, marked: Array) -> "Spelling":
        spaced = marked & (self.sizes > 0) & (np.append(self.data, np.uint8(0))[self.starts] == _SPACE)
        return Spelling(self.data, self.starts + spaced, self.sizes - spaced)

    def equals(self, other: "Spelling") -> Array:
        same = self.sizes == other.sizes
        sizes = self.sizes[same]
        index, bounds = ranges(self.starts[same], sizes)
        theirs = other.data[index + (other.starts - self.starts)[same].repeat(sizes)]
        same[same] = Ragged(self.data[index] != theirs, bounds).sums() == 0
        return same


class Placed(NamedTuple):
    """Where a member's tokens lie on a page."""

    member: Member
    ids: Array
    starts: Array
    ends: Array
    lost: Array
    """How many characters each token loses by being the unknown token."""

    def spelling(self, firsts: Array, counts: Array) -> Spelling:
        index, bounds = ranges(firsts, counts)
        data, token_bounds = self.member.spelled.take(self.ids[index])
        span_bounds = token_bounds[bounds]
        return Spelling(data, span_bounds[:-1], np.diff(span_bounds))

    def boundaries(self, size: int) -> Array:
        """Whether each position is outside all tokens or between two."""
        reach = np.zeros(size, np.int64)
        reach[self.starts] = self.ends  # Of tokens that start together, the last reaches furthest.
        return np.append(True, np.maximum.accumulate(reach)[:-1] <= np.arange(1, size))


def place(page: Page, member: Member, reading: MemberEncoding, is_primary: bool) -> Placed:
    ids, lengths = reading.tokens.values, reading.tokens.lengths
    origin, limit = page.starts[:-1].repeat(lengths), (page.starts[1:] - 1).repeat(lengths)
    starts, ends = (np.clip(column + origin, origin, limit) for column in reading.offsets().T)
    lost = member.unknown.take(ids) * (ends - starts)
    if reading.maybe_lossy:
        if member.spec["normalizer"] is not None:
            starts, ends = _around_fused_clusters(page, member, reading.maybe_lossy, starts, ends)
        starts, ends = _over_gaps(page, member, ids, (starts, ends, origin), is_primary)
    return Placed(member, ids, starts, np.maximum(ends, starts + 1), lost)


def _around_fused_clusters(
    page: Page, member: Member, segments: list[int], starts: Array, ends: Array
) -> tuple[Array, Array]:
    """Where a normalizer composes or reorders marks, offsets do not say which token holds which mark."""

    @lru_cache(None)
    def fuses(cluster: str) -> bool:
        return member.normalize(cluster) != "".join(map(member.normalize, cluster))

    fused = [(start, end) for start, end in page.clusters(segments) if fuses(page.text[start:end])]
    if not fused:
        return starts, ends
    floor, ceiling = np.arange(len(page.text) + 1), np.arange(len(page.text) + 1)
    for start, end in fused:
        floor[start:end], ceiling[start + 1 : end] = start, end
    return floor[starts], ceiling[ends]


def _over_gaps(
    page: Page, member: Member, ids: Array, positions: tuple[Array, Array, Array], is_primary: bool
) -> tuple[Array, Array]:
    """Give a token the space before it, which some members' offsets leave out.

    The primary's token gets the whole gap. It may spell a newline as a space, and were that gap a span
    of its own, the primary would win it with no token at all and join two words.
    """
    starts, ends, origin = positions
    before = np.maximum(np.maximum.accumulate(np.append(0, ends))[:-1], origin)
    after_gap = starts > before
    spaced = after_gap & (member.first_byte.take(ids) == _SPACE) & (page.codes[starts] != _SPACE)
    # A bare `▁` has the offsets of the letter after it, but stands for the space alone.
    bare = spaced & (member.sizes.take(ids) == 1) & (np.append(starts, -1)[1:] == starts)
    ends = np.where(bare, starts, ends)
    if is_primary:
        return np.where(after_gap, before, starts), ends
    return starts - (bare | (spaced & (page.codes[starts - 1] == _SPACE))), ends
