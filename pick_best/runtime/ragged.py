"""Rows of differing length in two flat arrays, so that no token needs a Python object."""

from collections.abc import Sequence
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
    def of(rows: Sequence[Sequence[int]]) -> "Ragged":
        bounds = bounds_of([len(row) for row in rows])
        return Ragged(np.fromiter(chain.from_iterable(rows), np.uint32, bounds[-1]), bounds)

    @staticmethod
    def stack(parts: Sequence["Ragged"]) -> "Ragged":
        """The rows of every part, in order."""
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([part.lengths for part in parts])
        return Ragged(np.concatenate([part.values for part in parts]), bounds_of(lengths))

    @staticmethod
    def interleave(parts: Sequence["Ragged"], rows: Sequence[Sequence[int]]) -> "Ragged":
        """Undo a split, in which `parts[k]` got the rows numbered `rows[k]`."""
        return Ragged.stack(parts).take(np.concatenate(rows).argsort())

    @property
    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def row(self, index: int) -> Array:
        return self.values[self.bounds[index] : self.bounds[index + 1]]

    def take(self, rows: Array) -> "Ragged":
        starts = self.bounds.take(rows)
        index = ranges(starts, self.bounds[1:].take(rows) - starts)
        return Ragged(self.values.take(index.values, axis=0), index.bounds)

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
    index = (starts - bounds[:-1]).repeat(lengths)
    index += np.arange(len(index))
    return Ragged(index, bounds)
