"""The result for one short text, on lists. Arrays take longer to get going than a stock tokenizer needs for it."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise, repeat
from operator import add
from typing import NamedTuple

from ..members.member import Member
from ..members.patterns import word_ends
from ..members.token_table import TokenTable


class Sentence(NamedTuple):
    text: str
    ids: list[int]
    primary_ids: list[int]
    is_exact: bool
    """Whether the tokens decode to exactly the text. Only then are its offsets and word ids found here."""

    def offsets(self, table: TokenTable) -> list[tuple[int, int]]:
        is_inside, edges = table.inside_character.data, pairwise(self._passed(table))
        return [(start - is_inside[token], end) for token, (start, end) in zip(self.ids, edges, strict=True)]

    def word_ids(self, table: TokenTable, primary: Member) -> list[int] | None:
        """None if it takes more than the primary's pattern to find them."""
        if not (self.is_exact and primary.pattern and primary.added_ids.ids.isdisjoint(self.primary_ids)):
            return None
        anchors = map(add, self._passed(table), map(table.anchors.__getitem__, self.ids))
        return list(map(bisect_right, repeat(word_ends(primary.pattern, self.text)), anchors))

    def _passed(self, table: TokenTable) -> Iterator[int]:
        """How many characters have begun before each token, and after the last."""
        return accumulate(map(table.character_list.__getitem__, self.ids), initial=0)
