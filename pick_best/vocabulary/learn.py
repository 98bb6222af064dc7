"""Learn new pieces from counted words, by going on merging where a model stops."""

import sys
from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..runtime.pick_best_pieces import BYTE_PIECE, Spec, spellings, unknown_id
from .limits import Limits, nearly_none_ascii
from .pairs import GAP, best_merges
from .progress import tracked
from .segment import segment
from .spec import Spelling, append_pieces, is_byte_level, piece_ids
from .unigram import add_by_frequency

# Without byte fallback a missing character is lost text, which outweighs any saving.
_LOST = 10**12
# Many merged pieces are only steps towards longer ones. Unigram needs no steps, so it picks from more.
_UNIGRAM_SURPLUS = 2


@dataclass
class Learned:
    characters: list[str]
    merges: list[tuple[str, str]]
    pieces: list[str]
    """The characters, and then what each merge makes."""


def grow(spec: Spec, words: Mapping[str, int], budget: int, limits: Limits) -> list[str]:
    """Append up to `budget` pieces to `spec`, whose added tokens are folded in, and return them."""
    model = spec["model"]
    if model["type"] == "Unigram":
        learned = _learn(spec, words, _UNIGRAM_SURPLUS * budget, limits)
        return add_by_frequency(spec, words, learned.pieces, budget)
    learned = _learn(spec, words, budget, limits)
    append_pieces(spec, learned.pieces)
    if model["type"] == "BPE":
        model["merges"] += map(list, learned.merges)
    return learned.pieces


def grow_sparing_ascii(spec: Spec, words: Mapping[str, int], budget: int, limits: Limits) -> list[str]:
    """As `grow`; but a few ASCII pieces among many others are not worth changing the ids of English."""
    before = {key: copy(value) for key, value in spec["model"].items()}
    pieces = grow(spec, words, budget, limits)
    tokens = [] if limits.keep_ascii else list(map(Spelling(spec).read, pieces))
    if not (nearly_none_ascii(tokens) and any(map(bytes.isascii, tokens))):
        return pieces
    spec["model"] = before
    return grow(spec, words, budget, replace(limits, keep_ascii=True))


def _learn(spec: Spec, words: Mapping[str, int], budget: int, limits: Limits) -> Learned:
    savings = _missing_characters(spec, words, limits)
    trial = spec
    if savings:
        trial = {**spec, "model": {**spec["model"], "vocab": copy(spec["model"]["vocab"])}}
        append_pieces(trial, savings, [-20.0] * len(savings))
    merges = _merges(trial, words, budget, limits)
    # Characters and merges compete for the budget. A character saves at least as much as any merge that
    # needs it, and wins a tie, so no merge loses its parts.
    gains = [*savings.values(), *(count for *_, count in merges)]
    winners = sorted(range(len(gains)), key=lambda index: -gains[index])[:budget]
    characters = list(savings)[: sum(index < len(savings) for index in winners)]
    merges = merges[: len(winners) - len(characters)]
    pieces = [*characters, *(piece for _, _, piece, _ in merges)]
    return Learned(characters, [(left, right) for left, right, *_ in merges], pieces)


def _missing_characters(spec: Spec, words: Mapping[str, int], limits: Limits) -> dict[str, int]:
    """The characters worth a piece of their own, with the tokens that each saves, best first."""
    if is_byte_level(spec):
        return {}
    prefix, known = spec["model"].get("continuing_subword_prefix") or "", piece_ids(spec)
    counts = Counter[str]()
    for word, count in words.items():
        for piece in [word[0], *(prefix + char for char in word[1:])] if prefix else word:
            if piece not in known:
                counts[piece] += count
    # `sentencepiece` refuses a model that has NUL in a piece.
    read, barred = Spelling(spec).read, {*limits.kept.words, "\0"}
    savings = {
        piece: count * (len(piece.encode()) - 1 if spec["model"].get("byte_fallback") else _LOST)
        for piece, count in counts.items()
        if piece not in barred and not (limits.keep_ascii and read(piece).isascii())
    }
    return {
        piece: savings[piece] for piece in sorted(savings, key=lambda p: (-savings[p], p)) if savings[piece]
    }


def _merges(
    spec: Spec, words: Mapping[str, int], budget: int, limits: Limits
) -> list[tuple[str, str, str, int]]:
    """The best merges, as (left, right, result, count)."""
    names = [name or "" for name in spellings(spec)]
    taken, read = set(names), Spelling(spec).read
    prefix = spec["model"].get("continuing_subword_prefix") or ""
    kept_pairs = limits.kept.pairs
    kept_words = limits.kept.words if spec["model"]["type"] == "Unigram" else ""

    def accept(left: int, right: int) -> bool:
        piece = names[left] + names[right].removeprefix(prefix)
        if piece in taken or (left, right) in kept_pairs or piece in kept_words:
            return False
        if not limits.allow(read(piece.removeprefix(prefix))):
            return False
        names.append(piece)
        taken.add(piece)
        return True

    found = islice(best_merges(*_laid_out(spec, words, names), len(names), accept), min(budget, sys.maxsize))
    return [
        (names[left], names[right], names[-1], count)
        for left, right, count in tracked(found, "Learning tokens", budget)
    ]


def _laid_out(spec: Spec, words: Mapping[str, int], names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The words' tokens with a gap around each word, and each position's weight."""
    ids, lengths = segment(spec, list(words))
    # A byte piece is not the text that it is spelled with, and neither is the unknown token.
    inert = [] if (unknown := unknown_id(spec)) is None else [unknown]
    if spec["model"].get("byte_fallback"):
        inert += [index for index, name in enumerate(names) if BYTE_PIECE.fullmatch(name)]
    tokens = np.insert(np.where(np.isin(ids, inert), GAP, ids), np.cumsum([0, *lengths.tolist()]), GAP)
    weights = np.repeat(np.fromiter(words.values(), np.int64, len(words)), lengths + 1)
    return tokens, np.append(weights, 0)
