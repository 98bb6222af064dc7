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
_SAMPLE, _MARGIN = 0.04, 1.2

# The first bytes of all whitespace characters.
_MAY_BE_WHITESPACE = list(b"\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\xe1\xe2\xe3")


class Outcome(NamedTuple):
    tokens: list[Ragged]
    abandoned: Array
    """For each member and text, whether the member gave up. Its row for that text is then empty."""


def pays(primary: Reading) -> bool:
    ids, bounds = primary.tokens
    return not primary.unproved and len(ids) >= max(MIN_TOKENS, MIN_TOKENS_PER_TEXT * (len(bounds) - 1))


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
        second_byte = data.take(bounds[:-1] + 1, mode="clip")
        self._opens_word = (
            (primary.first_byte == ord(" ")) & (primary.sizes > 1) & ~np.isin(second_byte, _MAY_BE_WHITESPACE)
        )

    def run(self, texts: list[str], primary: Ragged) -> Outcome | None:
        """None if some member's tokens turn out not to spell the text."""
        ids, bounds = primary
        # Places in a text are numbered by the primary's tokens.
        sure = np.zeros(len(ids) + 1, bool)
        sure[1:-1] = self._apart.take(
            self._last_byte.take(ids[:-1]) | self._members[0].first_byte.take(ids[1:])
        )
        may_stop = np.append(sure[:-1] & self._opens_word.take(ids), True)
        sure[bounds] = may_stop[bounds] = True
        stops, floor = may_stop.nonzero()[0], bounds_of(sure)
        characters = bounds_of(self._members[0].characters.take(ids))

        starts, ends, best = bounds[:-1], bounds[1:], primary.lengths
        shape = (len(self._members) - 1, len(texts))
        reached, used = np.broadcast_to(starts, shape).copy(), np.zeros(shape, np.int64)
        parts: list[list[tuple[Array, Ragged]]] = [[] for _ in self._members[1:]]
        goal = np.broadcast_to(starts + 12 + (best * _SAMPLE).astype(np.int64), shape)
        running, sampled = reached < ends, False
        while running.any():
            goal = stops[stops.searchsorted(np.minimum(goal, ends))]
            lows, highs = characters[reached] - characters[starts], characters[goal] - characters[starts]
            for index, member in enumerate(self._members[1:]):
                rows = (running[index] & (goal[index] > reached[index])).nonzero()[0]
                if len(rows):
                    stretches = zip(
                        rows.tolist(), lows[index, rows].tolist(), highs[index, rows].tolist(), strict=True
                    )
                    reading = member.read(
                        [texts[row][low:high] for row, low, high in stretches], known_nfc=True
                    )
                    if reading.unproved:
                        return None
                    used[index, rows] += reading.tokens.lengths
                    reached[index, rows] = goal[index, rows]
                    parts[index].append((rows, reading.tokens))
            best = np.where(reached == ends, used, best).min(axis=0, initial=best.max()).clip(max=best)
            least = used + floor[ends] - floor[reached]
            running = (reached < ends) & (least <= best)
            # The tokens that a member has needed beyond the floor tell how far it must read to fall behind.
            pace = (used - floor[reached] + floor[starts] + 1) / np.maximum(reached - starts, 1)
            if sampled:
                goal = reached + 8 + ((best + 1 - least) / pace * _MARGIN).astype(np.int64)
            else:  # The likely winner finishes first, to give the others a total to fall behind.
                likely = used == used.min(axis=0)
                likely &= (likely.cumsum(axis=0) == 1) & (used < reached - starts)
                goal, sampled = np.where(likely, ends, reached), True
        abandoned = np.vstack([np.zeros(len(texts), bool), (reached < ends) | (used > best)])
        tokens = [_joined(own, ~lost) for own, lost in zip(parts, abandoned[1:], strict=True)]
        return Outcome([primary, *tokens], abandoned)


def _joined(parts: list[tuple[Array, Ragged]], kept: Array) -> Ragged:
    """The parts of each kept text, end to end."""
    if not parts:
        return Ragged.of([[]] * len(kept))
    rows = np.concatenate([rows for rows, _ in parts])
    wanted = kept[rows].nonzero()[0]
    order = wanted[rows[wanted].argsort(kind="stable")]
    values, bounds = Ragged.stack([tokens for _, tokens in parts]).take(order)
    return Ragged(values, bounds[rows[order].searchsorted(np.arange(len(kept) + 1))])
