"""The rule of granularity "word" for one short text, on lists. `by_word.py` has it on arrays."""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np

from ..members.config import dumps, shell
from ..members.engine import CACHED_ENGINES, Texts
from ..members.member import Member
from ..members.nfc import is_nfc
from ..members.spec import to_byte_level
from ..ragged import Array, IdSet
from ..threads import built_once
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
        self._barred = [
            {*special.places(ids).tolist(), *member.unknown.nonzero()[0].tolist()}
            for member, ids in zip(members, maps, strict=True)
        ]
        """For each member, its own ids that disqualify it."""
        self._known: dict[_Ids, _Chunk] = {}

    def pick(self, own: list[int]) -> list[int]:
        """The composite's ids, given the primary's own, among which is no unknown token."""
        flags = bytes(map(self._flags.__getitem__, own))
        if max(flags, default=0) >= SPLIT:
            flags = self._cutter.flags_of(np.array(own)).tobytes()
        tokens, joins, pairs = tuple(own), self._continues, zip(flags, flags[1:] + b"\0", strict=False)
        ends = [end for end, (before, after) in enumerate(pairs, 1) if not joins[before][after]]
        places = list(map(slice, [0, *ends], ends))
        chunks = list(map(tokens.__getitem__, places))
        if len(self._known) > MAX_REMEMBERED:
            self._known = {}
        known = self._known
        if new := {chunk: flags[at] for chunk, at in zip(chunks, places, strict=True) if chunk not in known}:
            known.update(self._respell(new))

        picked: list[int] = []
        history: list[_Ids] = []
        for chunk in chunks:
            ids, savings, shorter = known[chunk]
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
        return picked

    def _respell(self, flags: dict[_Ids, bytes]) -> Iterator[tuple[_Ids, _Chunk]]:
        """Describe some new chunks, given their tokens' flags."""
        words, pieces, own_id = [], self._members[0].pieces.__getitem__, self._maps[0].__getitem__
        for chunk, own in flags.items():
            if any(map(KEPT.__and__, own)) or (len(chunk) == 1 and self._cutter.is_space[chunk[0]]):
                yield chunk, (tuple(map(own_id, chunk)), (), ())
            else:
                words.append(chunk)
        texts = Texts([b"".join(map(pieces, word)).decode(errors="replace") for word in words])
        for word, *offers in zip(words, *self._encode(texts), strict=True) if words else ():
            savings, shorter = [0], []
            for number, ids in enumerate(offers, 1):
                savings.append(len(word) - len(ids) if ids and self._barred[number].isdisjoint(ids) else 0)
                if savings[-1] > 0:
                    shorter.append((len(ids), number, tuple(map(self._maps[number].__getitem__, ids))))
            yield word, (tuple(map(own_id, word)), tuple(savings), tuple(sorted(shorter)))

    def _encode(self, words: Texts) -> Iterator[list[list[int]]]:
        """Each other member's ids for each word. They are none if they do not decode to it."""
        last_split = None
        for number, member in enumerate(self._members[1:]):
            if len(self._members) <= CACHED_ENGINES:  # With more, fastokens would drop a cache at each call.
                member.expect(len(words.joined))
                if rows := member.encode_few(words):
                    yield rows
                    continue
            if (split := self._splitters[number]) is not last_split:
                last_split, all_parts = split, list(map(split, words))
            rows, tokenize = [], member.engine.model.tokenize
            for word, (parts, is_exact) in zip(words, all_parts, strict=True):
                ids = [token.id for part in parts for token in tokenize(part)] or member.engine.encode(
                    word
                ).ids
                is_faithful = is_exact or b"".join(map(member.pieces.__getitem__, ids)) == word.encode()
                rows.append(ids if is_faithful else [])
            yield rows

    @built_once
    def _splitters(self) -> list[_Splitter]:
        others = self._members[1:]
        keys = list(map(_pipeline_key, others))
        shared = {key: _splitter(member) for key, member in dict(zip(keys, others, strict=True)).items()}
        return [shared[key] for key in keys]


def _pipeline_key(member: Member) -> str:
    return dumps(
        [member.spec["normalizer"], member.spec["pre_tokenizer"], [t["content"] for t in member.added]]
    )


def _splitter(member: Member) -> _Splitter:
    """The parts that the member's model gets for a word, and whether they are known to spell it exactly.

    There are none if an added token may be in the word. Calling the model itself costs a third of an
    `encode`, and members with one pipeline share this step.
    """
    normalize, pattern = member.normalize, member.pattern
    pre_tokenizer = shell(pre_tokenizer=member.spec["pre_tokenizer"]).pre_tokenizer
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
