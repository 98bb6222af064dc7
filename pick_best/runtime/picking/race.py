"""Text granularity, faster: stop reading a text with a member once it cannot win. No id changes.

Where two bytes meet that no token of any member holds side by side, every member has a boundary. So a
member needs at least the tokens that it has used so far, plus one for each such place in the rest.
"""

import re
from typing import NamedTuple

import numpy as np

from ..members.member import Member
from ..members.pipeline import FULL_STOP, FastEngine
from ..members.token_table import IdSet
from ..ragged import Array, Ragged, bounds_of

# Below these sizes, in characters, the extra calls cost more than the reading that they save.
MIN_RACED, MIN_PER_TEXT = 150_000, 300
# Every member first reads this share of each text, and a few bytes more.
_SAMPLE, _HEAD = 0.04, 40
_MARGIN = 1.1

# The first bytes of all whitespace characters.
_MAY_BE_WHITESPACE = np.isin(np.arange(256), list(b"\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\xe1\xe2\xe3"))
# Chinese and Japanese have no spaces, but a word ends where a full stop follows an ideograph or hiragana.
_SENTENCE_END = re.compile(
    FULL_STOP.encode() + rb"(?<=(?:[\xe5-\xe8]..|\xe9[\x80-\xbd].|\xe3\x81[^\x80]|\xe3\x82[\x80-\x96])...)"
)


class Outcome(NamedTuple):
    tokens: list[Ragged]
    lost: Array
    """For each member and text, whether the member lost. Its row for that text is then empty."""


def pays(texts: list[str]) -> bool:
    return sum(map(len, texts)) >= max(MIN_RACED, MIN_PER_TEXT * len(texts))


class _Course(NamedTuple):
    """Texts laid end to end, and the stops, at which they may be cut."""

    data: bytes
    bounds: Array
    """Text `i` runs from stop `bounds[i]` to stop `bounds[i + 1]`."""
    places: Array
    """How many bytes come before each stop."""
    floor: Array
    """How many boundaries every member has before each stop."""

    def samples(self) -> Array:
        """For each text, the stop up to which every member reads it."""
        origins = self.places[self.bounds]
        return self.places.searchsorted(origins[:-1] + _HEAD + (_SAMPLE * np.diff(origins)).astype(np.int64))

    def stretches(self, starts: Array, ends: Array) -> list[str]:
        data, edges = self.data, zip(self.places[starts].tolist(), self.places[ends].tolist(), strict=True)
        return [data[low:high].decode() for low, high in edges]


class Race:
    """For members that can each be given a text in parts. `cuts` are the tokens that stay the primary's."""

    def __init__(self, members: list[Member], engines: list[FastEngine], cuts: IdSet) -> None:
        self._engines, self._cuts = engines, cuts
        self._cut_starts = {token["content"][0] for token in members[0].added if token["id"] in cuts.ids}
        self._apart = np.ones(1 << 16, bool)
        for data, bounds in (member.spelled for member in members):
            inside = np.ones(len(data) + 1, bool)
            inside[bounds] = False
            self._apart[_pairs(data.tobytes())[inside[1:-1]]] = False

    def run(self, texts: list[str]) -> Outcome | list[int]:
        """Or else some texts that cannot be raced: they hold a cut, or are not plain."""
        course, count = self._course(texts), len(self._engines)
        starts, ends, floor = course.bounds[:-1], course.bounds[1:], course.floor
        # These arrays are by member and text.
        reached, goal = np.tile(starts, (count, 1)), np.tile(course.samples(), (count, 1))
        used, running, is_sample = np.zeros_like(reached), reached < ends, True
        parts: list[list[tuple[Array, Ragged]]] = [[] for _ in range(count)]
        may_hold_cut = [row for start in self._cut_starts for row, text in enumerate(texts) if start in text]
        goal[0, may_hold_cut] = ends[may_hold_cut]
        while is_sample or running.any():
            goal = np.where(running, np.minimum(goal, ends), reached)
            for member, engine in enumerate(self._engines):
                rows = (goal[member] > reached[member]).nonzero()[0]
                tokens, refused = engine.encode(course.stretches(reached[member, rows], goal[member, rows]))
                if is_sample and member == 0:
                    refused += tokens.rows_at(self._cuts.places(tokens.values))
                if refused:
                    return rows[refused].tolist()
                used[member, rows] += tokens.lengths
                parts[member].append((rows, tokens))
            reached = goal
            best = np.where(reached == ends, used, np.inf).min(axis=0)
            least = used + floor[ends] - floor[reached]
            running = (reached < ends) & (least <= best)
            # The tokens that a member has needed beyond the floor tell how far it must read to lose.
            pace = (used - floor[reached] + floor[starts] + 1) / np.maximum(reached - starts, 1)
            if is_sample:  # The likely winner finishes first, to give the others a total to fall behind.
                is_likely = np.arange(count)[:, None] == pace.argmin(axis=0)
                goal, is_sample = np.where(is_likely, ends, reached), False
            else:
                goal = reached + 2 + ((best + 1 - least) / pace * _MARGIN).astype(np.int64)
        lost = (reached < ends) | (used > best)
        return Outcome([_joined(own, ~gone) for own, gone in zip(parts, lost, strict=True)], lost)

    def _course(self, texts: list[str]) -> _Course:
        encoded = list(map(str.encode, texts))
        data, origins = b"".join(encoded), bounds_of(list(map(len, encoded)))
        values = np.frombuffer(data + b"  ", np.uint8)
        sure = np.ones(len(data) + 1, bool)
        self._apart.take(_pairs(data), out=sure[1:-1], mode="clip")
        forced = np.append(origins, np.array([end.start() for end in _SENTENCE_END.finditer(data)], np.int64))
        sure[forced] = True
        places = sure.nonzero()[0]
        is_stop = (values.take(places) == ord(" ")) & ~_MAY_BE_WHITESPACE.take(values[1:].take(places))
        is_stop[places.searchsorted(forced)] = True
        floor = is_stop.nonzero()[0]
        places = places.take(floor)
        return _Course(data, places.searchsorted(origins), places, floor)


def _pairs(data: bytes) -> Array:
    """Each two neighbouring bytes, as one number."""
    return np.ndarray(max(len(data) - 1, 0), "<u2", data, strides=1)


def _joined(parts: list[tuple[Array, Ragged]], kept: Array) -> Ragged:
    """The parts of each kept text, end to end."""
    rows = np.concatenate([rows for rows, _ in parts])
    wanted = kept[rows].nonzero()[0]
    order = wanted[rows[wanted].argsort(kind="stable")]
    values, bounds = Ragged.stack([tokens for _, tokens in parts]).take(order)
    return Ragged(values, bounds[rows[order].searchsorted(np.arange(len(kept) + 1))])
