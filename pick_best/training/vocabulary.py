"""Which ids are trained, and which old ids spell them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from transformers import PreTrainedTokenizerFast

from ..embeddings.fitting import Adaptation
from ..embeddings.origins import NONE, Tokens, trace
from ..evaluation.scores import encode
from ..runtime.ragged import Array

_TEXTS_AT_ONCE = 200


@dataclass(frozen=True)
class Vocabulary:
    """All ids here are those of the adapted model."""

    tokenizer: PreTrainedTokenizerFast
    base: PreTrainedTokenizerFast
    moved: Array
    """The id that each id of `base` has now."""
    new_ids: Array
    pieces: list[list[int]]
    """For each of `new_ids`. A token that nothing spells has none."""

    @classmethod
    def of(cls, done: Adaptation) -> "Vocabulary":
        spellings = dict(zip(done.new_ids.tolist(), done.pieces, strict=True))
        new_ids = np.setdiff1d(np.arange(len(done.tokenizer)), done.moved)
        if len(new_ids) > len(spellings):  # Second ids of old tokens, as under "text" granularity.
            copies = trace(Tokens(done.tokenizer), Tokens(done.base), done.rows_before).copies
            spellings = {index: [copies[index]] for index in new_ids.tolist()} | spellings
        pieces = [done.moved[spellings[index]].tolist() for index in new_ids.tolist()]
        # A token that was added to the base without a row has one now, at its own id.
        moved = np.where(done.moved == NONE, np.arange(len(done.moved)), done.moved)
        return cls(done.tokenizer, done.base, moved, new_ids, pieces)


def check_teachable(new: Tokens, old: Tokens, texts: list[str]) -> None:
    """The refusals that need no weights."""
    copied, firsts = np.unique(trace(new, old, len(old)).copies, return_index=True)
    old_ids = set(firsts[copied != NONE].tolist())
    if len(old_ids) < len(old):
        raise ValueError(
            "The tokenizer lacks some of the model's tokens, so the model can no longer read as it did and "
            "cannot teach the new rows. Train with an extended, merged or composite tokenizer, and prune after."
        )
    if len(new) == len(old):
        raise ValueError(
            "The tokenizer adds no token to this model. If the model came from `adapt`, name the original model "
            "in its place: only that one can teach the new rows."
        )
    if all(map(old_ids.issuperset, each_ids(new.tokenizer, texts))):
        raise ValueError(
            "The corpus has none of the tokenizer's new tokens, so it cannot teach them; pass text in their "
            "language, or leave the tokenizer out to have one made from this corpus."
        )


def each_ids(tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> Iterator[list[int]]:
    for at in range(0, len(texts), _TEXTS_AT_ONCE):
        yield from encode(tokenizer, texts[at : at + _TEXTS_AT_ONCE])
