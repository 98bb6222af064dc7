"""Keep text that is not in NFC from slowing the rest. No id changes.

For a member that normalizes, only `tokenizers` can read such text, and Indic and Arabic documents often
have a word of it.
"""

import re
from collections.abc import Callable
from itertools import chain

from .pick_best_batch import Batch
from .pick_best_fast import around_odd_words, is_nfc
from .pick_best_member import Member
from .pick_best_ragged import Ragged, bounds_of

Pick = Callable[[Batch, bool], Ragged]
"""Gives the ids of a batch, and is told whether all of it is in NFC."""


class Nfc:
    def __init__(self, members: list[Member]) -> None:
        normalizes = [bool(member.fast and member.fast.plan.nfc) for member in members]
        self._members, self._any, self._all = members, any(normalizes), all(normalizes)
        early = {
            t["content"] for member in members for t in member.spec["added_tokens"] if not t["normalized"]
        }
        self._early_token = "|".join(map(re.escape, early)) or "(?!)"

    def odd(self, texts: list[str]) -> list[int]:
        """The texts that are not in NFC, if a member needs to know."""
        return [index for index, text in enumerate(texts) if not is_nfc(text)] if self._any else []

    def encode(self, batch: Batch, pick: Pick, is_local: bool) -> Ragged:
        """With `is_local`, no pick reaches from one word into the next."""
        texts, odd = batch.texts, self.odd(batch.texts)
        if not odd or batch.words is not None:
            return pick(batch, not odd)
        if not all(member.is_splittable for member in self._members):
            return _apart(texts, odd, pick)
        if is_local:
            rows = [[text] for text in texts]
            for index in odd:
                rows[index] = around_odd_words(texts[index])
            parts = list(chain.from_iterable(rows))
            ids, bounds = _apart(parts, self.odd(parts), pick)
            return Ragged(ids, bounds[bounds_of(list(map(len, rows)))])
        normalized = list(texts)
        for index in odd:
            if not self._all or (text := self._normalized(texts[index])) is None:
                return _apart(texts, odd, pick)
            normalized[index] = text
        return pick(Batch(normalized, originals=texts), True)

    def _normalized(self, text: str) -> str | None:
        """None if it has an added token that is matched before normalizing, or would get one."""
        normalize = self._members[0].normalize
        normalized = "".join(part if is_nfc(part) else normalize(part) for part in around_odd_words(text))
        return (
            None if re.search(self._early_token, text + normalized) or not is_nfc(normalized) else normalized
        )


def _apart(texts: list[str], odd: list[int], pick: Pick) -> Ragged:
    plain = sorted(set(range(len(texts))).difference(odd))
    groups = [rows for rows in (plain, odd) if rows]
    parts = [pick(Batch([texts[index] for index in rows]), rows is plain) for rows in groups]
    return Ragged.interleave(parts, groups)
