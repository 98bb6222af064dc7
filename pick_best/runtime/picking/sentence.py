"""One short, plain text: the rule on lists and bytes.

The array code takes some 200 µs to get going, which is twice what a stock tokenizer needs for a sentence.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, compress, pairwise, repeat
from operator import add, sub
from typing import NamedTuple

from ..interface.templates import Processor
from ..members.nfc import Normalized, is_nfc
from ..members.patterns import word_ends
from ..members.pipeline import FastEngine
from .by_text import among_tied
from .rule import Rule

MAX_SHORT = 1000
_STARTS_CHARACTER = bytes(byte & 0xC0 != 0x80 for byte in range(256))


class Sentence(NamedTuple):
    text: str
    """As the members read it."""
    is_changed: bool
    ids: list[int]
    reader: int
    """The member whose words count."""
    reading: list[int]
    """That member's own ids."""


class Short:
    def __init__(
        self, rule: Rule, engines: list[FastEngine], normalize: Callable[[list[str]], Normalized]
    ) -> None:
        self._rule, self._engines, self._normalize = rule, engines, normalize
        self._maps = [rule.vocabulary.maps[number].data for number in rule.numbers]
        self._cuts = rule.cuts.ids if engines[1:] else frozenset()
        self._normalizes = any(engine.plan.nfc for engine in engines)

    def encode(self, original: str) -> Sentence | None:
        """None if the text is long, holds a cut, or is not plain."""
        if not 0 < len(original) <= MAX_SHORT:
            return None
        text, glued = original, []
        if self._normalizes and not is_nfc(text):
            if (normalized := self._normalize([text])).left:
                return None
            text, glued = normalized.texts[0], normalized.glued().tolist()
        rows = []
        for engine in self._engines:
            if (ids := engine.encode_one(text)) is None:
                return None
            rows.append(ids)
        if not self._cuts.isdisjoint(rows[0]):
            return None
        if self._rule.pinned:
            winner = len(rows) - 1
        elif self._rule.by_span:
            return Sentence(text, text != original, self._by_span(text, rows, glued), 0, rows[0])
        else:
            winner = among_tied(list(map(len, rows)), original)
        reader = 0 if self._rule.by_span else winner
        ids = list(map(self._maps[winner].__getitem__, rows[winner]))
        return Sentence(text, text != original, ids, reader, rows[reader])

    def offsets(self, sentence: Sentence, processor: Processor) -> list[tuple[int, int]]:
        """For a sentence that normalizing did not change."""
        text, ids, vocabulary = sentence.text, sentence.ids, self._rule.vocabulary
        is_inside, edges = vocabulary.table.inside_character.data, pairwise(self._passed(ids))
        offsets = [(start - is_inside[i], end) for i, (start, end) in zip(ids, edges, strict=True)]
        if processor.trims:
            foreign = range(vocabulary.space.starts[1], vocabulary.space.starts[-1])
            for index in compress(range(len(ids)), map(foreign.__contains__, ids)):
                start, end = offsets[index]
                solid = text[start:end].lstrip(" ")
                offsets[index] = (start := end - len(solid)), start + len(solid.rstrip(" "))
            processor.trim(offsets, vocabulary.name_array.take(ids).tolist())
        return offsets

    def words(self, sentence: Sentence) -> list[int] | None:
        """None if it takes more than the member's pattern to find them."""
        member = self._rule.members[sentence.reader]
        if not member.pattern or not member.added_ids.ids.isdisjoint(sentence.reading):
            return None
        anchors = map(add, self._passed(sentence.ids), map(self._anchors.__getitem__, sentence.ids))
        return list(map(bisect_right, repeat(word_ends(member.pattern, sentence.text)), anchors))

    def _passed(self, ids: list[int]) -> Iterator[int]:
        """How many characters have begun before each token, and after the last."""
        return accumulate(map(self._rule.vocabulary.table.characters.data.__getitem__, ids), initial=0)

    @cached_property
    def _anchors(self) -> list[int]:
        """For each id, how far on from there is its first character other than a space, if it has one."""
        table = self._rule.vocabulary.table
        spaces = [len(piece) - len(piece.lstrip(b" ") or piece) if piece else 0 for piece in table.bytes]
        return list(map(sub, spaces, table.inside_character.tolist()))

    def _by_span(self, text: str, rows: list[list[int]], glued: list[int]) -> list[int]:
        # For each member, a 1 at each byte of the text that starts a token.
        own, *others = marks = [b"".join(map(s.__getitem__, ids)) for s, ids in zip(self._shapes, rows)]  # noqa: B905
        meet = int.from_bytes(text.encode().translate(_STARTS_CHARACTER), "little")
        for place in glued:
            meet &= ~(1 << 8 * len(text[:place].encode()))
        for starts in marks:
            meet &= int.from_bytes(starts, "little")
        picked: list[int] = []
        primary, start, first = rows[0], 0, 0
        for rest in meet.to_bytes(len(own), "little")[1:].split(b"\1"):
            end = start + len(rest) + 1
            count = least = own.count(1, start, end)
            winner = 0
            if count > 1:
                for member, starts in enumerate(others, 1):
                    if (needed := starts.count(1, start, end)) < least:
                        winner, least = member, needed
            if winner:
                low = marks[winner].count(1, 0, start)
                picked += map(self._maps[winner].__getitem__, rows[winner][low : low + least])
            else:
                picked += primary[first : first + count]
            start, first = end, first + count
        return picked

    @cached_property
    def _shapes(self) -> list[list[bytes]]:
        sizes = [member.sizes.tolist() for member in self._rule.members]
        shapes = {size: b"\1".ljust(size, b"\0") for size in set().union(*sizes)}
        return [list(map(shapes.__getitem__, own)) for own in sizes]
