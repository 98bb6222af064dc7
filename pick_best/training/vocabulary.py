"""The ids that are trained, and the pieces of each: the old tokens that make up its text."""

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
    """The old and the new vocabulary. All ids here are those of the adapted model."""

    tokenizer: PreTrainedTokenizerFast
    base: PreTrainedTokenizerFast
    moved: Array
    """The id that each id of `base` has now."""
    new_ids: Array
    pieces: list[list[int]]
    """The pieces of each of `new_ids`. A token that the old tokenizer cannot encode has none."""

    @classmethod
    def from_adaptation(cls, done: Adaptation) -> "Vocabulary":
        pieces_of = dict(zip(done.new_ids.tolist(), done.pieces, strict=True))
        new_ids = np.setdiff1d(np.arange(len(done.tokenizer)), done.moved)
        if len(new_ids) > len(pieces_of):
            # Some old tokens have a second id, as they do in a composite with "text" granularity.
            copies = trace(Tokens(done.tokenizer), Tokens(done.base), done.rows_before).copies
            pieces_of = {index: [copies[index]] for index in new_ids.tolist()} | pieces_of
        pieces = [done.moved[pieces_of[index]].tolist() for index in new_ids.tolist()]
        # A token that was added to the base without a row has one now, at its own id.
        moved = np.where(done.moved == NONE, np.arange(len(done.moved)), done.moved)
        return cls(done.tokenizer, done.base, moved, new_ids, pieces)


def check_trainable(new: Tokens, old: Tokens, texts: list[str]) -> None:
    """Refuse a tokenizer or a corpus that cannot be trained with. This check needs no weights."""
    copied, firsts = np.unique(trace(new, old, len(old)).copies, return_index=True)
    old_ids = set(firsts[copied != NONE].tolist())
    if len(old_ids) < len(old):
        raise ValueError(
            "The tokenizer lacks some of the model's tokens, and training needs them all to "
            "run the original model. Train with an extended, merged or composite tokenizer, and prune afterwards."
        )
    if len(new) == len(old):
        raise ValueError(
            "The tokenizer adds no token to this model. If the model came from `adapt`, name the original model "
            "in its place: the new rows learn from the original."
        )
    if all(map(old_ids.issuperset, iter_ids(new.tokenizer, texts))):
        raise ValueError(
            "The corpus has none of the tokenizer's new tokens, so they cannot be trained; pass text in their "
            "language, or leave the tokenizer out to have one made from this corpus."
        )


def iter_ids(tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> Iterator[list[int]]:
    for at in range(0, len(texts), _TEXTS_AT_ONCE):
        yield from encode(tokenizer, texts[at : at + _TEXTS_AT_ONCE])
