"""What a vocabulary tool did, and the documents held out from training to measure it."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from transformers import PreTrainedTokenizerFast

from .editing.spec import unpadded_backend

_EVERY = 50
_HELD_CHARACTERS = 32_000


@dataclass(frozen=True)
class Gain:
    """The tokens that the held-out documents need, with the base and with the result."""

    documents: int
    tokens_before: int
    tokens_after: int
    unknown_before: int = 0
    """How many of the tokens are the unknown token. It makes a count look low, but loses the text."""
    unknown_after: int = 0


@dataclass
class CurvePoint:
    """One vocabulary size that was tried."""

    size: int
    """The number of new tokens for `extend`, or the size of the whole vocabulary for `train`."""
    tokens: int
    """The token count of the held-out documents, or of the start of the corpus if none could be held out."""
    rarest: int | None
    """How often the rarest learned token occurs in the corpus."""
    chosen: bool = False


@dataclass
class Summary:
    """What a tool did. The tokenizer that it returns has this as its `summary`."""

    size_before: int
    size_after: int
    gain: Gain | None = None
    """None if there was no corpus, or if it had too few documents to hold one out."""
    notes: list[str] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    """The sizes that were tried. It is empty if the caller gave the size."""


class HeldOut:
    """Passes a corpus on to training, except for every 50th document, up to 32,000 characters in all."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts
        self.documents: list[str] = []
        self.first_texts: list[str] = []
        """The first 32,000 characters of the texts that were passed on to training."""

    def __iter__(self) -> Iterator[str]:
        room = first_room = _HELD_CHARACTERS
        for number, text in enumerate(self._texts, 1):
            if number % _EVERY == 0 and 0 < len(text) <= room:
                self.documents.append(text)
                room -= len(text)
                continue
            if first_room > 0:
                self.first_texts.append(text[:first_room])
                first_room -= len(text)
            yield text

    def gain(self, before: PreTrainedTokenizerFast, after: PreTrainedTokenizerFast) -> Gain | None:
        if not self.documents:
            return None
        (was, was_unknown), (now, now_unknown) = self._tokens(before), self._tokens(after)
        return Gain(len(self.documents), was, now, was_unknown, now_unknown)

    def _tokens(self, tokenizer: PreTrainedTokenizerFast) -> tuple[int, int]:
        """Count the documents' tokens, and how many of those are the unknown token."""
        rows = unpadded_backend(tokenizer).encode_batch_fast(self.documents, add_special_tokens=False)
        ids, unknown = [index for row in rows for index in row.ids], tokenizer.unk_token
        if unknown is None:
            return len(ids), 0
        typed = sum(text.count(unknown) for text in self.documents)  # In GPT-2 it is also <|endoftext|>.
        return len(ids), max(ids.count(tokenizer.unk_token_id) - typed, 0)


def warn_if_short(found: int, wanted: int | None, source: str) -> None:
    if wanted is not None and found < wanted:
        warnings.warn(
            f"Only {found:,} of the {wanted:,} tokens asked for were found: {source}.", stacklevel=3
        )
