"""Choose WordPiece's new pieces. It has no merges: it takes the longest piece that fits, from the left."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ...runtime.members.spec import Spec
from ..editing.spec import append_pieces
from ..editing.words import word_splitter
from .segment import segment


def add_most_used(spec: Spec, words: Mapping[str, int], candidates: list[str], budget: int) -> list[str]:
    """Append the `budget` candidates that these words use most, characters first, and return them."""
    model, first = spec["model"], max(spec["model"]["vocab"].values()) + 1
    prefix, weights = model["continuing_subword_prefix"], list(words.values())
    characters = [piece for piece in candidates if len(piece.removeprefix(prefix)) == 1]
    longer = [piece for piece in candidates if len(piece.removeprefix(prefix)) != 1]
    trial = model["vocab"] | {piece: index for index, piece in enumerate([*longer, *characters], first)}
    ids, lengths = segment({**spec, "model": {**model, "vocab": trial}}, list(words))
    uses = np.bincount(ids, np.repeat(weights, lengths), first + len(longer))[first : first + len(longer)]
    pieces = [*characters, *(longer[index] for index in np.argsort(-uses, kind="stable"))][:budget]
    append_pieces(spec, pieces)
    return pieces


def character_counts(spec: Spec, words: Mapping[str, int]) -> Counter[str]:
    """Count how often the words need each one-character piece.

    One missing piece makes a whole word unknown. So each character is listed both as a word's start and as a
    continuation, unless the pre-tokenizer always separates it.
    """
    prefix, split, counts = spec["model"]["continuing_subword_prefix"], word_splitter(spec), Counter[str]()
    for word, count in words.items():
        for piece in (word[0], *(prefix + char for char in word[1:])):
            counts[piece] += count
    for char in dict.fromkeys(piece[-1] for piece in counts):
        for piece in (char, prefix + char) if split("a" + char) == ["a" + char] else (char,):
            counts.setdefault(piece, 1)
    return counts


def pieces_that_change(spec: Spec, words: Iterable[str]) -> Iterator[str]:
    """Yield every piece that would change the ids of these words, by matching more text where a token starts."""
    vocab, prefix = spec["model"]["vocab"], spec["model"]["continuing_subword_prefix"]
    for word in words:
        start = 0
        while start < len(word) <= spec["model"]["max_input_chars_per_word"]:
            for end in range(len(word), start, -1):
                piece = (prefix if start else "") + word[start:end]
                if piece in vocab:
                    break
                yield piece
            else:
                break  # The word is unknown, and stays so.
            start = end
