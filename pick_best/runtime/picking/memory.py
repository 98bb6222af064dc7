"""Span granularity with a slow member: pick once for each word, and remember the ids. No id changes.

Here a word runs from one lone space to the next. If every member reads such a word alike wherever it
stands, and the primary spells it exactly, then the pick for it is the same wherever it stands too.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import chain, filterfalse, pairwise

import numpy as np

from ..members.member import Member
from ..members.nfc import is_nfc
from ..members.spec import steps
from ..ragged import Array, Ragged, bounds_of
from .batch import Picked
from .rule import Rule

MIN_CHARACTERS = 1000
# When the words in memory have this many characters, they are forgotten. That is about 50 MB.
_CAPACITY = 3_000_000
# `tokenizers` takes as long to start on a text as to read a word, so new words go to it in runs.
_RUN_LENGTH = 100
# Put before a word, so that no member takes it for the start of a text. It is one byte, and so one token.
_LEAD = "a"
# A word does not end with a special token, since what follows one is the start of a text to other members.
# Nearly all special tokens end in one of these, and `can_remember` checks that.
_CUT_ENDS = ">]"
_LONE_SPACE = re.compile(rf" (?<=[^\s{re.escape(_CUT_ENDS)}] )(?=\S)")

_BY_CHARACTER = {
    "BertNormalizer",
    "Lowercase",
    "NFC",
    "NFD",
    "NFKC",
    "NFKD",
    "Precompiled",
    "Strip",
    "StripAccents",
}
_AT_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}


def can_remember(rule: Rule) -> bool:
    primary, *others = rule.members
    if all(member.is_splittable for member in rule.members):
        return rule.by_span or rule.pinned
    ends = {token["content"][-1] for token in primary.added if token["id"] in rule.cuts.ids}
    is_fit = rule.by_span and not rule.pinned and primary.is_splittable and ends <= set(_CUT_ENDS)
    return is_fit and all(member.is_splittable or _stays_within_words(member) for member in others)


def _stays_within_words(member: Member) -> bool:
    spec = member.spec
    if member.added:
        return False
    if member.fast and member.fast.plan.space == "▁":
        return "▁" in (vocab := spec["model"]["vocab"]) and not re.search("[^▁\n]▁", "\n".join(vocab))
    first, *rest = list(steps(spec["pre_tokenizer"])) or [{"type": None}]
    return (
        (first["type"] in _AT_SPACES or (first["type"] == "Metaspace" and first["split"]))
        and all(step["type"] == "Metaspace" for step in rest)
        and all(step.get("replacement", "▁") == "▁" for step in (first, *rest))
        and all(
            step["type"] in _BY_CHARACTER or step.get("pattern") == {"Regex": " {2,}"}
            for step in steps(spec["normalizer"])
        )
    )


def _new(rows: list[list[str]], known: dict[str, bytes]) -> list[str]:
    return list(dict.fromkeys(filterfalse(known.__contains__, chain.from_iterable(rows))))


class Memory:
    """`pick` is the ordinary way. With `has_plain`, a text with a word that it calls hard goes to it whole."""

    def __init__(self, rule: Rule, pick: Callable[[list[str]], Picked], has_plain: bool) -> None:
        self._encode, self._has_plain, self._table = pick, has_plain, rule.vocabulary.table
        self._normalizers = [member.normalize for member in rule.members if not member.is_splittable]
        self._primary_normalizes = rule.members[0].spec["normalizer"] is not None
        self._is_risky = cache(self._blurs_words)
        self._words: dict[str, bytes] = {}
        """The ids of each word and its space, or none if a text with that word is picked for as a whole."""
        self._size = 0

    def encode(self, texts: list[str]) -> Picked:
        if self._size > _CAPACITY:
            self._words, self._size = {}, 0
        known, rows = self._words, list(map(_LONE_SPACE.split, texts))
        heads = [row.pop(0) for row in rows]
        new = _new(rows, known)
        if self._normalizers and (risky := set(filter(self._is_risky, set("".join(new + heads))))):
            for index, text in enumerate(texts):
                if any(map(text.__contains__, risky)):
                    heads[index], rows[index] = text, []
            new = _new(rows, known)
        if new:
            known.update(self._pick(new))
            self._size += sum(map(len, new))

        tails = []
        for index, row in enumerate(rows):
            if not all(words := list(map(known.__getitem__, row))):
                heads[index], words = texts[index], []
            tails.append(b"".join(words))
        firsts, hard = self._encode(heads)
        rest = Ragged(np.frombuffer(b"".join(tails), np.uint32), bounds_of(list(map(len, tails))) // 4)
        ids, bounds = Ragged.interleave(
            [firsts, rest], [range(0, 2 * len(rows), 2), range(1, 2 * len(rows), 2)]
        )
        return Picked(Ragged(ids, bounds[::2]), hard)

    def _pick(self, words: list[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        inner = [word for word in words if not word[-1].isspace() and word[-1] not in _CUT_ENDS]
        if self._primary_normalizes:
            inner = list(filter(is_nfc, inner))
        runs = [[_LEAD, *inner[start : start + _RUN_LENGTH]] for start in range(0, len(inner), _RUN_LENGTH)]
        for run, ids in zip(runs, self._rows(list(map(" ".join, runs))), strict=True):
            if ids is not None:
                data, passed = self._table.spelled.take(ids)
                edges = passed.searchsorted(bounds_of([len(word.encode()) + 1 for word in run])[1:] - 1)
                if data.tobytes() == " ".join(run).encode():  # Or else bytes do not tell where words end.
                    flat = ids.tobytes()
                    found.update(
                        zip(run[1:], [flat[a:b] for a, b in pairwise((edges * 4).tolist())], strict=True)
                    )
        alone = list(filterfalse(found.__contains__, words))
        for word, ids in zip(alone, self._rows([f"{_LEAD} {word}" for word in alone]), strict=True):
            is_led = ids is not None and len(ids) and self._table.bytes[ids[0]] == _LEAD.encode()
            found[word] = ids[1:].tobytes() if ids is not None and is_led else b""
        return found

    def _rows(self, texts: list[str]) -> list[Array | None]:
        if not texts:
            return []
        ids, hard = self._encode(texts)
        left = set(hard) if self._has_plain else set()
        return [None if row in left else ids.row(row) for row in range(len(texts))]

    def _blurs_words(self, character: str) -> bool:
        """Whether some member removes it, or makes a space of it. Either can reach beyond its word."""
        for normalize in self._normalizers:
            if character.isspace():
                if len(normalize(f"1{character}1")) <= len(normalize("11")):
                    return True
                continue
            around = normalize("1 1")
            if not re.fullmatch(rf"{around[:-2]}[^\s▁]+{around[-2:]}", normalize(f"1{character} 1")):
                return True
        return False
