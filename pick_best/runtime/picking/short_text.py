"""The rule of granularity "word" for one short text, on lists. `by_word.py` has it on arrays."""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter

import numpy as np

from ..members.config import dumps
from ..members.member import Member
from ..ragged import Array, IdSet
from .settings import WordSettings
from .words import KEPT, SPLIT, WordCutter, continues

MAX_REMEMBERED = 100_000

# A word's ids, what each member saves on it, and the respellings that are shorter, the best first.
_Word = tuple[list[int], tuple[int, ...], list[tuple[int, int, list[int]]]]


class ShortTextRule:
    def __init__(
        self,
        cutter: WordCutter,
        members: list[Member],
        maps: list[Array],
        settings: WordSettings,
        special: IdSet,
    ) -> None:
        self._cutter, self._members, self._special = cutter, members, special.ids
        self._maps, self._window = [ids.data for ids in maps], settings.window
        self._needed = settings.lead_needed(np.arange(settings.window + 1)).tolist()
        self._flags = cutter.flags.tobytes()
        every = np.arange(2 * SPLIT)
        self._continues = continues(every[:, None], every).tolist()
        splitters: dict[str, Callable[[str], list[str] | None]] = {}
        self._splitters = [splitters.setdefault(_pipeline_key(m), _splitter(m)) for m in members[1:]]
        self._models = [member.engine.model for member in members[1:]]
        self._words: dict[tuple[int, ...], _Word] = {}

    def pick(self, own: list[int]) -> list[int]:
        """The composite's ids, given the primary's own, among which is no unknown token."""
        flags = bytes(map(self._flags.__getitem__, own))
        if max(flags, default=0) >= SPLIT:
            flags = self._cutter.flags_of(np.array(own)).tobytes()
        picked: list[int] = []
        history: list[tuple[int, ...]] = []
        tokens, start, joins, known = tuple(own), 0, self._continues, self._words
        for end, (before, after) in enumerate(zip(flags, flags[1:] + b"\0", strict=False), 1):
            if joins[before][after]:
                continue
            chunk = tokens[start:end]
            ids, savings, shorter = known.get(chunk) or self._respell(chunk, flags[start:end])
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

    def _respell(self, chunk: tuple[int, ...], flags: bytes) -> _Word:
        savings, shorter = [], []
        if not any(flag & KEPT for flag in flags) and (chunk[1:] or not self._cutter.is_space[chunk[0]]):
            data = b"".join([self._members[0].bytes[token] or b"" for token in chunk])
            text, savings = data.decode(errors="replace"), [0]
            for number, (split, model) in enumerate(zip(self._splitters, self._models, strict=True), 1):
                member, parts = self._members[number], split(text)
                if parts is None:
                    own = member.engine.encode(text).ids
                else:
                    own = [token.id for part in parts for token in model.tokenize(part)]
                pieces, ids = (
                    list(map(member.bytes.__getitem__, own)),
                    list(map(self._maps[number].__getitem__, own)),
                )
                qualifies = None not in pieces and b"".join(pieces) == data and self._special.isdisjoint(ids)  # type: ignore[arg-type]
                savings.append(len(chunk) - len(own) if qualifies else 0)
                if savings[-1] > 0:
                    shorter.append((len(own), number, ids))
        if len(self._words) > MAX_REMEMBERED:
            self._words.clear()
        word = self._words[chunk] = (
            list(map(self._maps[0].__getitem__, chunk)),
            tuple(savings),
            sorted(shorter),
        )
        return word


def _pipeline_key(member: Member) -> str:
    return dumps(
        [member.spec["normalizer"], member.spec["pre_tokenizer"], [t["content"] for t in member.added]]
    )


def _splitter(member: Member) -> Callable[[str], list[str] | None]:
    """What the member's model is given for a word; None if an added token may be in it.

    Calling the model itself costs a third of an `encode`, and members with one pipeline share this step.
    """
    contents = {
        form for token in member.added for form in (token["content"], member.normalize(token["content"]))
    }
    find_added = re.compile("|".join(map(re.escape, contents)) or "(?!)").search
    normalize, pre_tokenizer = member.normalize, member.engine.pre_tokenizer

    @lru_cache(1)
    def split(word: str) -> list[str] | None:
        text = normalize(word)
        if find_added(word) or (text != word and find_added(text)):
            return None
        return [part for part, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]

    return split
