"""Texts laid end to end, so that one array can describe all their characters."""

from collections.abc import Callable

import numpy as np

from ..ragged import Array, Ragged, bounds_of, code_points
from ..threads import lazy


class Page:
    """Each text is followed by one spare position, so that even an empty one has a place."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = texts
        self.starts = bounds_of([len(text) + 1 for text in texts])

    @lazy
    def text(self) -> str:
        return "\0".join([*self._texts, ""])

    @lazy
    def codes(self) -> Array:
        return code_points(self.text)

    def origins(self, rows: Ragged) -> Array:
        """Where the text of each value starts, given a row of values for each text."""
        return self.starts[:-1].repeat(rows.lengths)

    def utf8(self, starts: Array, ends: Array) -> Ragged:
        """The bytes of some stretches, less the spare position at which one may end."""
        ends = ends - (self.starts[self.starts.searchsorted(ends)] == ends)
        data, places = self._utf8
        return Ragged.cut(data, places[starts], places[ends] - places[starts])

    @staticmethod
    def skipper(is_skipped: Array) -> Callable[[Array], Array]:
        """A function that gives, from each place, the first character that is not skipped. No spare position is."""
        stops, passed = (~is_skipped).nonzero()[0], bounds_of(~is_skipped)
        return lambda places: stops.take(passed.take(places, mode="clip"), mode="clip")

    @staticmethod
    def skip_back(ends: Array, is_skipped: Array) -> Array:
        """Before each end, the end of the last character that is not skipped."""
        stops = np.append(0, (~is_skipped).nonzero()[0] + 1)
        return stops.take(bounds_of(~is_skipped).take(ends, mode="clip"))

    @lazy
    def _utf8(self) -> Ragged:
        data = np.frombuffer(self.text.encode(), np.uint8)
        return Ragged(data, np.append((data & 0xC0 != 0x80).nonzero()[0], len(data)))
