"""Hold a number for each of the other members in one Python integer, so that one addition serves them all.

Each member has its own *lane* of bits. A set of members is an integer too, in which each has the top bit of
its lane. A loop over the members at each word would take longer than a stock tokenizer needs for a sentence.
"""

from collections.abc import Iterable

import numpy as np

from ..ragged import Array

# A short text has at most 60,000 bytes after NFC, and so as many tokens. Narrow lanes are quicker to add.
LANE_BITS = 18
TOP_BIT = 1 << (LANE_BITS - 1)


class Lanes:
    """
    >>> lanes = Lanes(3)
    >>> savings = 5 * lanes.units[0] - 2 * lanes.units[1] + 7 * lanes.units[2]
    >>> [number for number in range(3) if (savings + lanes.handicap(5)) & lanes.units[number] * TOP_BIT]
    [0, 2]
    >>> lanes.largest(savings, lanes.everyone)
    2
    """

    def __init__(self, count: int) -> None:
        self.units = [1 << (LANE_BITS * lane) for lane in range(count)]
        self.ones = sum(self.units)
        self.everyone = self.ones * TOP_BIT

    def handicap(self, least: int) -> int:
        """Added to some numbers, it sets the top bit of each lane that holds `least` or more."""
        return self.everyone - self.ones * least

    def largest(self, numbers: int, members: int) -> int:
        """Which of a set of members has the largest number."""
        best, most, numbers = 0, -1, numbers + self.everyone
        while members:
            shift = members.bit_length() - LANE_BITS
            members -= TOP_BIT << shift
            if (number := numbers >> shift & (2 * TOP_BIT - 1)) >= most:
                best, most = shift, number
        return best // LANE_BITS

    def table(self, size: int, places: Iterable[Array]) -> list[int]:
        """A list that has a 1 in each member's lane at that member's places. Equal items share their memory."""
        kinds, values = np.zeros(size, np.intp), [0]
        for unit, own in zip(self.units, places, strict=True):
            old, which = np.unique(kinds[own], return_inverse=True)
            kinds[own] = len(values) + which
            values += [values[kind] + unit for kind in old.tolist()]
        return np.array(values, object)[kinds].tolist()
