"""The rule of granularity "word" for one short text, on lists. `by_word.py` has it on arrays."""

import re
from collections.abc import Callable
from operator import itemgetter

import numpy as np

from ..members.config import dumps
from ..members.member import Member
from ..members.nfc import is_nfc
from ..members.spec import to_byte_level
from ..ragged import Array, IdSet
from .settings import WordSettings
from .words import KEPT, SPLIT, WordCutter, continues

MAX_REMEMBERED = 100_000

_Ids = tuple[int, ...]
# A chunk's ids, what each member saves on it if it is a word, and the respellings that are shorter, best first.
_Chunk = tuple[_Ids, _Ids, tuple[tuple[int, int, _Ids], ...]]
_Splitter = Callable[[str], tuple[list[str], bool]]


class ShortTextRule:
    def __init__(
        self,
        cutter: WordCutter,
        members: list[Member],
        maps: list[Array],
        settings: WordSettings,
        special: IdSet,
    ) -> None:
        self._cutter, self._members, self._window = cutter, members, settings.window
        self._maps, self._flags = [ids.data for ids in maps], cutter.flags.tobytes()
        self._needed = settings.lead_needed(np.arange(settings.window + 1)).tolist()
        self._continues = continues(np.arange(2 * SPLIT)[:, None], np.arange(2 * SPLIT)).tolist()
        splitters: dict[str, _Splitter] = {}
        self._others = [
            (
                splitters.setdefault(_pipeline_key(member), _splitter(member)),
                member.engine.model.tokenize,
                {*special.places(ids).tolist(), *member.unknown.nonzero()[0].tolist()},
            )
            for member, ids in zip(members[1:], maps[1:], strict=True)
        ]
        """For each other member: how it splits a word, how it encodes a part, and its ids that disqualify it."""
        self._known: dict[_Ids, _Chunk] = {}

    def pick(self, own: list[int]) -> list[int]:
        """The composite's ids, given the primary's own, among which is no unknown token."""
        flags = bytes(map(self._flags.__getitem__, own))
        if max(flags, default=0) >= SPLIT:
            flags = self._cutter.flags_of(np.array(own)).tobytes()
        picked: list[int] = []
        history: list[_Ids] = []
        tokens, start, joins, known = tuple(own), 0, self._continues, self._known
        for end, (before, after) in enumerate(zip(flags, flags[1:] + b"\0", strict=False), 1):
            if joins[before][after]:
                continue
            chunk = tokens[start:end]
            ids, savings, shorter = known.get(chunk) or self._remember(chunk, flags[start:end])
            if savings:
                history.append(savings)
                for _, member, respelled in shorter:
                    recent = history[-self._window :]
                    if sum(map(itemgetter(member), recent)) >= self._needed[len(recent)]:
                        ids = respelled
                        break
            elif not self._cutter.special.ids.isdisjoint(chunk):
                history = []
            picked += ids
            start = end
        return picked

    def _remember(self, chunk: _Ids, flags: bytes) -> _Chunk:
        savings, shorter = [], []
        if not any(map(KEPT.__and__, flags)) and (chunk[1:] or not self._cutter.is_space[chunk[0]]):
            data = b"".join(map(self._members[0].pieces.__getitem__, chunk))
            word, savings = data.decode(errors="replace"), [0]
            last_split = None
            for number, (split, tokenize, barred) in enumerate(self._others, 1):
                if split is not last_split:
                    last_split, (parts, is_exact) = split, split(word)
                member = self._members[number]
                own = [token.id for part in parts for token in tokenize(part)] or member.engine.encode(
                    word
                ).ids
                qualifies = is_exact or b"".join(map(member.pieces.__getitem__, own)) == data
                savings.append(saved := len(chunk) - len(own) if qualifies and barred.isdisjoint(own) else 0)
                if saved > 0:
                    shorter.append((len(own), number, tuple(map(self._maps[number].__getitem__, own))))
        if len(self._known) > MAX_REMEMBERED:
            self._known.clear()
        ids = tuple(map(self._maps[0].__getitem__, chunk))
        self._known[chunk] = result = ids, tuple(savings), tuple(sorted(shorter))
        return result


def _pipeline_key(member: Member) -> str:
    return dumps(
        [member.spec["normalizer"], member.spec["pre_tokenizer"], [t["content"] for t in member.added]]
    )


def _splitter(member: Member) -> _Splitter:
    """The parts that the member's model gets for a word, and whether they are known to spell it exactly.

    There are none if an added token may be in the word. Calling the model itself costs a third of an
    `encode`, and members with one pipeline share this step.
    """
    normalize, pre_tokenizer, pattern = member.normalize, member.engine.pre_tokenizer, member.pattern
    contents = {form for token in member.added for form in (token["content"], normalize(token["content"]))}
    find_added = re.compile("|".join(map(re.escape, contents)) or "(?!)").search

    def split(word: str) -> tuple[list[str], bool]:
        if find_added(word):
            return [], False
        # No known pattern splits a word of Latin, Greek or Cyrillic letters.
        if pattern and word.removeprefix(" ").isalpha() and max(word) < "\u0530" and is_nfc(word):
            return [to_byte_level(word.encode())], True
        if find_added(text := normalize(word)):
            return [], False
        parts = [part for part, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]
        return parts, bool(pattern) and text == word

    return split
