"""What a vocabulary tool did, and the documents held out from training to measure it."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from transformers import PreTrainedTokenizerFast

from .editing.spec import plain_backend

_EVERY = 50
_HELD_CHARACTERS = 32_000


@dataclass(frozen=True)
class Gain:
    documents: int
    tokens_before: int
    tokens_after: int
    unknown_before: int = 0
    """How many of the tokens are the unknown one, which is short only because it loses the text."""
    unknown_after: int = 0


@dataclass
class CurvePoint:
    size: int
    """New tokens for `extend`, and the whole vocabulary for `train`."""
    tokens: int
    """On the held-out documents, or on the start of the corpus if none could be held out."""
    rarest: int | None
    """How often the corpus shows the rarest of the learned tokens."""
    chosen: bool = False


@dataclass
class Summary:
    size_before: int
    size_after: int
    gain: Gain | None = None
    """On held-out documents; None without a corpus, or with too few documents to spare one."""
    notes: list[str] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    """The sizes that were tried; empty if the caller gave one."""


class HeldOut:
    """Passes a corpus on to training, except for every 50th document, up to 32,000 characters in all."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts
        self.documents: list[str] = []
        self.opening: list[str] = []
        """As much text from the start of the corpus, which training does see."""

    def __iter__(self) -> Iterator[str]:
        room = opening_room = _HELD_CHARACTERS
        for number, text in enumerate(self._texts, 1):
            if number % _EVERY == 0 and 0 < len(text) <= room:
                self.documents.append(text)
                room -= len(text)
                continue
            if opening_room > 0:
                self.opening.append(text[:opening_room])
                opening_room -= len(text)
            yield text

    def gain(self, before: PreTrainedTokenizerFast, after: PreTrainedTokenizerFast) -> Gain | None:
        if not self.documents:
            return None
        (was, was_unknown), (now, now_unknown) = self._tokens(before), self._tokens(after)
        return Gain(len(self.documents), was, now, was_unknown, now_unknown)

    def _tokens(self, tokenizer: PreTrainedTokenizerFast) -> tuple[int, int]:
        """How many tokens the documents take, and how many of those stand for lost text."""
        rows = plain_backend(tokenizer).encode_batch_fast(self.documents, add_special_tokens=False)
        ids, unknown = [index for row in rows for index in row.ids], tokenizer.unk_token
        if unknown is None:
            return len(ids), 0
        typed = sum(text.count(unknown) for text in self.documents)  # GPT-2's is also its end of text.
        return len(ids), max(ids.count(tokenizer.unk_token_id) - typed, 0)


def warn_if_short(found: int, wanted: int | None, source: str) -> None:
    if wanted is not None and found < wanted:
        warnings.warn(
            f"Only {found:,} of the {wanted:,} tokens asked for were found: {source}.", stacklevel=3
        )
