"""Text granularity, faster: stop reading a text with a member once it cannot win. No id changes.

Where two bytes meet that no token of any member holds side by side, every member has a boundary. So a
member needs at least the tokens that it has used so far, plus one for each such place in the rest.
"""

from typing import NamedTuple

import numpy as np

from .pick_best_member import Member, Reading
from .pick_best_ragged import Array, Ragged, bounds_of

# Below these sizes, in the primary's tokens, the extra calls cost more than the reading that they save.
MIN_TOKENS, MIN_TOKENS_PER_TEXT = 12_000, 120
_SAMPLE, _MARGIN = 0.05, 1.1

# The first bytes of all whitespace characters.
_MAY_BE_WHITESPACE = list(b"\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\xe1\xe2\xe3")


class Outcome(NamedTuple):
    tokens: list[Ragged]
    abandoned: Array
    """For each member and text, whether the member gave up. Its row for that text is then empty."""


def pays(primary: Reading) -> bool:
    ids, bounds = primary.tokens
    return not primary.unproved and len(ids) >= max(MIN_TOKENS, MIN_TOKENS_PER_TEXT * (len(bounds) - 1))


class _Course(NamedTuple):
    """Texts laid end to end, with places numbered by the primary's tokens."""

    texts: list[str]
    bounds: Array
    stops: Array
    """The places where a text may be cut."""
    floor: Array
    """How many boundaries every member has before each place."""
    characters: Array
    """How many characters come before each place."""

    def stop_at(self, goals: Array) -> Array:
        return self.stops[self.stops.searchsorted(np.minimum(goals, self.bounds[1:]))]

    def stretches(self, rows: Array, starts: Array, ends: Array) -> list[str]:
        origins = self.characters[self.bounds[rows]]
        lows, highs = ((self.characters[places[rows]] - origins).tolist() for places in (starts, ends))
        return [self.texts[row][low:high] for row, low, high in zip(rows.tolist(), lows, highs, strict=True)]


class Race:
    """For members that can each be given a text in parts, if it is cut just before a word's space."""

    def __init__(self, members: list[Member]) -> None:
        self._members, primary = members, members[0]
        self._apart = np.ones(1 << 16, bool)
        for data, bounds in (member.spelled for member in members):
            inside = np.ones(len(data) + 1, bool)
            inside[bounds] = False
            self._apart[(data[:-1].astype(np.intp) << 8 | data[1:])[inside[1:-1]]] = False
        data, bounds = primary.spelled
        self._last_byte = data.take(bounds[1:] - 1, mode="clip").astype(np.uint16) << 8
        self._characters = primary.characters.astype(np.int32)
        second_byte = data.take(bounds[:-1] + 1, mode="clip")
        self._opens_word = (
            (primary.first_byte == ord(" ")) & (primary.sizes > 1) & ~np.isin(second_byte, _MAY_BE_WHITESPACE)
        )

    def run(self, texts: list[str], primary: Ragged) -> Outcome | None:
        """None if some member's tokens turn out not to spell the text. Arrays are by rival and text."""
        course, rivals = self._course(texts, primary), self._members[1:]
        starts, ends, floor, best = primary.bounds[:-1], primary.bounds[1:], course.floor, primary.lengths
        reached = np.tile(starts, (len(rivals), 1))
        used = np.zeros_like(reached)
        parts: list[list[tuple[Array, Ragged]]] = [[] for _ in rivals]
        goal, running, is_sample = reached + 12 + (best * _SAMPLE).astype(np.int64), reached < ends, True
        while running.any():
            goal = np.where(running, course.stop_at(goal), reached)
            for index, member in enumerate(rivals):
                rows = (goal[index] > reached[index]).nonzero()[0]
                reading = member.read(course.stretches(rows, reached[index], goal[index]), known_nfc=True)
                if reading.unproved:
                    return None
                used[index, rows] += reading.tokens.lengths
                parts[index].append((rows, reading.tokens))
            reached = goal
            best = np.minimum(best, np.where(reached == ends, used, best).min(axis=0))
            least = used + floor[ends] - floor[reached]
            running = (reached < ends) & (least <= best)
            if is_sample:  # The likely winner finishes first, to give the others a total to fall behind.
                likely = np.arange(len(rivals))[:, None] == used.argmin(axis=0)
                goal, is_sample = np.where(likely & (used < reached - starts), ends, reached), False
            else:  # The tokens that a rival has needed beyond the floor tell how far it must read to lose.
                pace = (used - floor[reached] + floor[starts] + 1) / np.maximum(reached - starts, 1)
                goal = reached + 8 + ((best + 1 - least) / pace * _MARGIN).astype(np.int64)
        lost = (reached < ends) | (used > best)
        tokens = [_joined(own, ~gone) for own, gone in zip(parts, lost, strict=True)]
        return Outcome([primary, *tokens], np.vstack([np.zeros(len(texts), bool), lost]))

    def _course(self, texts: list[str], primary: Ragged) -> _Course:
        ids, bounds, member = primary.values.astype(np.intp), primary.bounds, self._members[0]
        sure = np.zeros(len(ids) + 1, bool)
        sure[1:-1] = self._apart.take(self._last_byte.take(ids[:-1]) | member.first_byte.take(ids[1:]))
        may_stop = np.append(sure[:-1] & self._opens_word.take(ids), True)
        sure[bounds] = may_stop[bounds] = True
        characters = bounds_of(self._characters.take(ids), np.int32)
        return _Course(texts, bounds, may_stop.nonzero()[0], bounds_of(sure, np.int32), characters)


def _joined(parts: list[tuple[Array, Ragged]], kept: Array) -> Ragged:
    """The parts of each kept text, end to end."""
    if not parts:
        return Ragged.of([[]] * len(kept))
    rows = np.concatenate([rows for rows, _ in parts])
    wanted = kept[rows].nonzero()[0]
    order = wanted[rows[wanted].argsort(kind="stable")]
    values, bounds = Ragged.stack([tokens for _, tokens in parts]).take(order)
    return Ragged(values, bounds[rows[order].searchsorted(np.arange(len(kept) + 1))])
