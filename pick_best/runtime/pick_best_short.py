"""One short text that every member spells exactly: the rule on plain lists.

The array code takes some 200 µs to get going, which is twice what a stock tokenizer needs for a sentence.
"""

from itertools import accumulate, count

from .pick_best_fast import FastEngine
from .pick_best_member import Member
from .pick_best_ragged import Array
from .pick_best_wholes import among_tied

MAX_SHORT = 1000


class Short:
    def __init__(
        self, members: list[Member], engines: list[FastEngine], maps: list[Array], is_cut: Array
    ) -> None:
        self._engines, self._maps = engines, maps
        self._cut = frozenset(is_cut.nonzero()[0].tolist() if members[1:] else ())
        self._sizes = [member.sizes.tolist() for member in members]
        self._inside_character = members[0].inside_character.tolist()

    def encode(self, text: str, by_span: bool) -> Array | list[int] | None:
        """`text` must be in NFC if a member needs that. None if the text is not plain enough."""
        rows = []
        for engine in self._engines:
            if (ids := engine.encode_one(text)) is None:
                return None
            rows.append(ids)
        if not self._cut.isdisjoint(rows[0]):
            return None
        if by_span and rows[1:]:
            return self._by_span(rows)
        winner = among_tied(list(map(len, rows)), text)
        return self._maps[winner].take(rows[winner])

    def _by_span(self, rows: list[list[int]]) -> list[int]:
        # For each member: after so many bytes, so many tokens.
        own, *others = (
            dict(zip(accumulate(map(sizes.__getitem__, ids)), count(1)))
            for sizes, ids in zip(self._sizes, rows, strict=True)
        )
        primary, picked, start, first = rows[0], [], 0, 0
        for end in sorted(set(own).intersection(*others)):
            last = own[end]
            if last < len(primary) and self._inside_character[primary[last]]:
                continue
            best = primary[first:last]
            if len(best) > 1:
                for member, passed in enumerate(others, 1):
                    low, high = passed.get(start, 0), passed[end]
                    if high - low < len(best):
                        best = list(map(self._maps[member].item, rows[member][low:high]))
            picked += best
            start, first = end, last
        return picked
