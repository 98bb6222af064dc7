"""Rows of differing length in two flat arrays, so that no token needs a Python object."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Ragged(NamedTuple):
    """Row `i` is `values[bounds[i]:bounds[i + 1]]`."""

    values: Array
    bounds: Array

    @staticmethod
    def of(rows: Sequence[Any], read: Callable[[Any], Iterable[int]] = iter) -> "Ragged":
        """`read` gives a row's values. Holding all its results at once would set off the garbage collector."""
        bounds = bounds_of(list(map(len, rows)))
        return Ragged(np.fromiter(chain.from_iterable(map(read, rows)), np.uint32, bounds[-1]), bounds)

    @staticmethod
    def stack(parts: Sequence["Ragged"]) -> "Ragged":
        """The rows of every part, in order."""
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([part.lengths for part in parts])
        return Ragged(np.concatenate([part.values for part in parts]), bounds_of(lengths))

    @staticmethod
    def of_bytes(rows: Sequence[bytes]) -> "Ragged":
        return Ragged(np.frombuffer(b"".join(rows), np.uint8), bounds_of(list(map(len, rows))))

    @staticmethod
    def cut(values: Array, starts: Array, lengths: Array) -> "Ragged":
        """Row `i` is the `lengths[i]` values from `starts[i]` on."""
        index, bounds = ranges(starts, lengths)
        return Ragged(values.take(index, axis=0), bounds)

    @property
    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def row(self, index: int) -> Array:
        return self.values[self.bounds[index] : self.bounds[index + 1]]

    def take(self, rows: Array) -> "Ragged":
        starts = self.bounds.take(rows)
        return Ragged.cut(self.values, starts, self.bounds[1:].take(rows) - starts)

    def followed_by(self, other: "Ragged") -> "Ragged":
        """Each row, and after it the same row of `other`."""
        order = np.arange(2 * len(self.lengths)).reshape(2, -1).T.ravel()
        values, bounds = Ragged.stack([self, other]).take(order)
        return Ragged(values, bounds[::2])

    def equals(self, other: "Ragged") -> Array:
        """Whether each row is the same in both."""
        is_same = self.lengths == other.lengths
        rows = is_same.nonzero()[0]
        ours, theirs = (self, other) if is_same.all() else (self.take(rows), other.take(rows))
        is_same[rows[ours.rows_at((ours.values != theirs.values).nonzero()[0])]] = False
        return is_same

    def replace(self, rows: list[int], others: "Ragged") -> "Ragged":
        """The same, with the rows of `others` in the place of those numbered `rows`."""
        count = len(self.bounds) - 1
        if len(rows) in (0, count):
            return others if rows else self
        sources = np.arange(count)
        sources[rows] = count + np.arange(len(rows))
        return Ragged.stack([self, others]).take(sources)

    def where(self, keep: Array) -> "Ragged":
        """The same rows with only the values that `keep` marks."""
        return Ragged(self.values[keep], bounds_of(keep)[self.bounds])

    def rows_at(self, places: Array) -> list[int]:
        """The rows that hold any of the values at these places, which are in order."""
        return np.diff(places.searchsorted(self.bounds)).nonzero()[0].tolist() if len(places) else []

    def sums(self) -> Array:
        return np.diff(bounds_of(self.values)[self.bounds])

    def lists(self) -> list[list[Any]]:
        values = self.values
        return [values[start:end].tolist() for start, end in pairwise(self.bounds.tolist())]


class IdSet:
    """Some ids that texts seldom hold. They mostly lie at the ends of a vocabulary, which is quick to rule out."""

    def __init__(self, ids: Iterable[int]) -> None:
        self.ids = frozenset(ids)
        self._sorted = [*sorted(self.ids), 1 << 32]
        self._marked = np.zeros(max(self.ids, default=0) + 2, bool)
        self._marked[self._sorted[:-1]] = True

    def places(self, values: Array) -> Array:
        if not len(values) or int(values.max()) < self._sorted[bisect_left(self._sorted, int(values.min()))]:
            return np.empty(0, np.int64)
        return self._marked.take(values, mode="clip").nonzero()[0]


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


# These two import modules on first use. A process that forked in the middle of that would hang.
np.unique(code_points("a"))


def bounds_of(lengths: Sequence[int] | Array, dtype: type = np.int64) -> Array:
    """
    >>> bounds_of([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    bounds: Array = np.empty(len(lengths) + 1, dtype)
    bounds[0], bounds[1:] = 0, lengths
    return bounds.cumsum(dtype=dtype, out=bounds)


def ranges(starts: Array, lengths: Array) -> Ragged:
    """
    >>> ranges(np.array([5, 0]), np.array([2, 3])).lists()
    [[5, 6], [0, 1, 2]]
    """
    bounds = bounds_of(lengths)
    firsts, index = bounds[:-1], np.ones(bounds[-1], np.int64)
    if not lengths.all():
        starts, firsts = starts[lengths > 0], firsts[lengths > 0]
    # Each value is one more than the last, but for a jump where a row starts. This is quicker than `repeat`.
    jumps = starts - firsts
    jumps[1:] -= jumps[:-1] - 1
    index[firsts] = jumps
    return Ragged(index.cumsum(out=index), bounds)


def distinct(values: Array) -> tuple[Array, Array]:
    """One place of each distinct value, and which of those each value is. `np.unique` sorts far more slowly for this.

    >>> [each.tolist() for each in distinct(np.array([7, 3, 5]))]
    [[1, 2, 0], [2, 0, 1]]
    """
    order, which = values.argsort(), np.empty(len(values), np.intp)
    in_order, is_new = values.take(order), np.ones(len(values), bool)
    is_new[1:] = in_order[1:] != in_order[:-1]
    which[order] = is_new.cumsum() - 1
    return order[is_new], which
