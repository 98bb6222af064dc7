"""The BPE trainer: merge the most frequent pair of neighbouring tokens, again and again.

A Python loop over occurrences is too slow, and so is a round of numpy calls for each merge. So a round
takes all of the most frequent pairs that cannot affect each other, and merges them all at once. Each
merge is still a most frequent pair at its turn.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

GAP = -1
"""This value separates words, and replaces tokens that must not merge."""

_SHORTLIST = 600
_NO_PAIR = 0


class Merge(NamedTuple):
    left: int
    right: int
    occurrences: int


def best_merges(
    tokens: np.ndarray, weights: np.ndarray, first_id: int, accept: Callable[[int, int], bool]
) -> Iterator[Merge]:
    """Yield merges, best first, until no pair is left. The nth makes the token `first_id + n`.

    `tokens` begins and ends with a GAP, and `weights` says how often each position's word occurs.
    `accept` is asked once about a pair, when its turn comes; a pair that it accepts is yielded next.
    """
    pairs = _Pairs(tokens, weights)
    after_refused: set[int] = set()
    before_refused: set[int] = set()
    while most_frequent := pairs.most_frequent():
        chosen: list[int] = []
        lefts: set[int] = set()
        rights: set[int] = set()
        # A new pair (x, ab) is no more frequent than (x, a) was. So nothing unseen can outrank
        # `min_count`, the count of the first pair that touches a chosen one.
        min_count = 0
        for pair, left, right, count in most_frequent:
            if count < min_count:
                break
            if left in rights or right in lefts:
                min_count = count
            elif accept(left, right):
                yield Merge(left, right, count)
                chosen.append(pair)
                lefts.add(left)
                rights.add(right)
                if left == right or left in after_refused or right in before_refused:
                    min_count = count
            else:
                pairs.count[pair] = 0
                before_refused.add(left)
                after_refused.add(right)
        if chosen:
            pairs.merge(chosen, first_id)
            first_id += len(chosen)


class _Pairs:
    """Words as linked lists, with each pair's count and places.

    All occurrences of a pair appear in the round that makes the newer of its tokens. So a pair's places are
    one slice of `places`, written once; `pair_at` tells which of them still hold it.
    """

    def __init__(self, tokens: np.ndarray, weights: np.ndarray) -> None:
        size = len(tokens)
        self.tokens, self.weights = tokens.astype(np.int32), weights
        self.next = np.arange(1, size + 1, dtype=np.int32)
        self.previous = self.next - 2
        self.pair_at = np.zeros(size, np.int32)
        # Each merged occurrence removes a token and makes two pairs at most. Untouched pages cost nothing.
        self.places = np.empty(3 * size, np.int32)
        self.key, self.count, self.start = (np.zeros(3 * size + 2, np.int64) for _ in range(3))
        self.known = _NO_PAIR + 1
        # The shortlist holds every pair whose count reaches the threshold, oldest first.
        self.shortlist, self.threshold = np.empty(0, np.intp), np.iinfo(np.int64).max
        self._record(np.arange(size - 1))

    def most_frequent(self) -> Iterator[tuple[int, int, int, int]] | None:
        """The most frequent pairs, as (pair, left, right, count), the oldest first among equals."""
        self.shortlist = self.shortlist[self.count[self.shortlist] >= self.threshold]
        if not 0 < len(self.shortlist) < 2 * _SHORTLIST:
            alive = self.shortlist if len(self.shortlist) else np.flatnonzero(self.count[: self.known] > 0)
            if not len(alive):
                return None
            counts, cut = self.count[alive], max(len(alive) - _SHORTLIST, 0)
            self.threshold = np.partition(counts, cut)[cut]
            self.shortlist = alive[counts >= self.threshold]
        order = np.argsort(-self.count[self.shortlist], kind="stable")
        return self._described(self.shortlist[order])

    def _described(self, pairs: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
        for start in range(0, len(pairs), 64):  # Most rounds end early, so convert little at a time.
            some = pairs[start : start + 64]
            for pair, key, count in zip(
                some.tolist(), self.key[some].tolist(), self.count[some].tolist(), strict=True
            ):
                yield pair, key >> 32, key & 0xFFFFFFFF, count

    def merge(self, chosen: list[int], first_id: int) -> None:
        found = [self._places_of(pair) for pair in chosen]
        sizes = list(map(len, found))
        at = np.concatenate(found, dtype=np.intp)
        current = self.pair_at[at] == np.repeat(chosen, sizes)
        at, made = at[current], np.repeat(np.arange(first_id, first_id + len(chosen)), sizes)[current]
        absorbed = self.next[at].astype(np.intp)
        self._forget(np.concatenate([at, absorbed]))
        self.tokens[at] = made
        self.next[at] = following = self.next[absorbed]
        self.previous[following] = at
        before = self.previous[at].astype(np.intp)
        before = before[self.tokens[before] < first_id]
        self._forget(before)
        self._record(np.concatenate([before, at]))

    def _places_of(self, pair: int) -> np.ndarray:
        places = self.places[self.start[pair] : self.start[pair + 1]]
        left, right = divmod(self.key.item(pair), 1 << 32)
        if left != right:
            return places
        # In "aaaaa" the occurrences overlap, and every other one merges, from the left.
        places = np.sort(places[self.pair_at[places] == pair])
        index = np.arange(len(places))
        continues = np.concatenate([[False], self.next[places[:-1]] == places[1:]])
        return places[(index - np.maximum.accumulate(np.where(continues, 0, index))) % 2 == 0]

    def _forget(self, at: np.ndarray) -> None:
        np.subtract.at(self.count, self.pair_at[at], self.weights[at])
        self.pair_at[at] = _NO_PAIR

    def _record(self, at: np.ndarray) -> None:
        """Register the pairs that start at these places; none of them has been seen before."""
        keys = self.tokens[at].astype(np.int64) << 32 | self.tokens[self.next[at]]
        real = keys >= 0  # A GAP on either side sets the sign bit.
        keys, at = keys[real], at[real]
        if not len(at):
            return
        order = np.argsort(keys)
        keys, at = keys[order], at[order]
        opens = np.concatenate([[True], keys[1:] != keys[:-1]])
        starts = np.flatnonzero(opens)
        first, end, used = self.known, self.known + len(starts), self.start[self.known]
        self.key[first:end] = keys[starts]
        self.count[first:end] = counts = np.add.reduceat(self.weights[at], starts)
        self.start[first:end], self.start[end] = starts + used, used + len(at)
        self.places[used : used + len(at)] = at
        self.pair_at[at] = np.cumsum(opens) + (first - 1)
        self.shortlist = np.concatenate([self.shortlist, np.flatnonzero(counts >= self.threshold) + first])
        self.known = end
