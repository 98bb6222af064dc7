"""Learn new pieces from counted words, by going on merging where a model stops."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...progress import tracked
from ...runtime.members.spec import BYTE_PIECE, Spec, spellings, unknown_id
from ..editing.spec import Spelling, append_pieces, is_byte_level, is_wordpiece, piece_ids
from .limits import Limits, nearly_none_ascii
from .pairs import GAP, best_merges
from .segment import segment
from .unigram import add_by_frequency
from .wordpiece import add_most_used, character_counts

# Without byte fallback a missing character is lost text, which outweighs any saving.
_LOST = 10**12
# Many merged pieces are only steps towards longer ones. Unigram and WordPiece need none, and pick from more.
_SURPLUS = 2


class Merge(NamedTuple):
    left: str
    right: str
    piece: str
    occurrences: int


@dataclass
class Learned:
    merges: list[Merge]
    pieces: list[str]
    """The characters, and then what each merge makes."""
    rarest: int | None
    """How often the words hold the rarest piece, leaving out the characters that text is lost without."""


class Learner:
    """Learns only as far as it is asked to, so that several sizes cost no more than the largest.

    `spec` has its added tokens folded in, and is not changed.
    """

    def __init__(self, spec: Spec, words: Mapping[str, int], limits: Limits) -> None:
        self._spec, self._words, self._limits = spec, words, limits
        self._characters = _missing_characters(spec, words, limits)
        self.essential = 0 if spec["model"].get("byte_fallback") else len(self._characters)
        """How many of the first pieces are characters that would otherwise be unknown."""
        trial = _editable(spec)
        append_pieces(trial, self._characters, [-20.0] * len(self._characters))
        self._merges: list[Merge] = []
        self._more = _merges(trial, words, limits)

    def best(self, budget: int) -> Learned:
        if (wanted := min(budget, sys.maxsize) - len(self._merges)) > 0:
            self._merges += tracked(islice(self._more, wanted), "Learning tokens", wanted)
        # Characters and merges compete for the budget. A character saves at least as much as any merge that
        # needs it, and wins a tie, so no merge loses its parts.
        gains = [_saving(self._spec, *character) for character in self._characters.items()]
        gains += (merge.occurrences for merge in self._merges[:budget])
        winners = sorted(range(len(gains)), key=lambda index: -gains[index])[:budget]
        characters = list(self._characters)[: sum(index < len(self._characters) for index in winners)]
        merges = self._merges[: len(winners) - len(characters)]
        counts = [
            *map(self._characters.__getitem__, characters[self.essential :]),
            *(m.occurrences for m in merges),
        ]
        return Learned(merges, [*characters, *(merge.piece for merge in merges)], min(counts, default=None))

    def grown(self, budget: int) -> tuple[Spec, list[str]]:
        """The spec with up to `budget` more pieces, and those pieces."""
        spec = _editable(self._spec)
        if spec["model"]["type"] == "Unigram":
            return spec, add_by_frequency(spec, self._words, self.best(_SURPLUS * budget).pieces, budget)
        if is_wordpiece(spec):
            allowed = [
                piece
                for piece in self.best(_SURPLUS * budget).pieces
                if piece not in self._limits.kept.pieces
            ]
            return spec, add_most_used(spec, self._words, allowed, budget)
        learned = self.best(budget)
        append_pieces(spec, learned.pieces)
        spec["model"]["merges"] += ([merge.left, merge.right] for merge in learned.merges)
        return spec, learned.pieces

    def grown_sparing_ascii(self, budget: int) -> tuple[Spec, list[str]]:
        """As `grown`; but a few ASCII pieces among many others are not worth changing the ids of English."""
        spec, pieces = self.grown(budget)
        tokens = [] if self._limits.keep_ascii else list(map(Spelling(spec).read, pieces))
        if not (nearly_none_ascii(tokens) and any(map(bytes.isascii, tokens))):
            return spec, pieces
        return Learner(self._spec, self._words, replace(self._limits, keep_ascii=True)).grown(budget)


def _editable(spec: Spec) -> Spec:
    return {**spec, "model": {key: copy(value) for key, value in spec["model"].items()}}


def _missing_characters(spec: Spec, words: Mapping[str, int], limits: Limits) -> dict[str, int]:
    """The characters worth a piece of their own, with their counts, best first."""
    if is_byte_level(spec):
        return {}
    counts = Counter[str]()
    if is_wordpiece(spec):
        counts = character_counts(spec, words)
    else:
        for word, count in words.items():
            for char in word:
                counts[char] += count
    # `sentencepiece` refuses a model that has NUL in a piece.
    read, barred = Spelling(spec).read, {*piece_ids(spec), *limits.kept.words, *limits.kept.pieces, "\0"}
    savings = {
        piece: _saving(spec, piece, count)
        for piece, count in counts.items()
        if piece not in barred and not (limits.keep_ascii and read(piece).isascii())
    }
    return {
        piece: counts[piece] for piece in sorted(savings, key=lambda p: (-savings[p], p)) if savings[piece]
    }


def _saving(spec: Spec, character: str, count: int) -> int:
    return count * (len(character.encode()) - 1 if spec["model"].get("byte_fallback") else _LOST)


def _merges(spec: Spec, words: Mapping[str, int], limits: Limits) -> Iterator[Merge]:
    """The merges that the limits allow, best first."""
    names = [name or "" for name in spellings(spec)]
    taken, read = set(names), Spelling(spec).read
    prefix = spec["model"].get("continuing_subword_prefix") or ""
    kept_pairs = limits.kept.pairs
    kept_words = limits.kept.words if spec["model"]["type"] == "Unigram" else ""

    def accept(left: int, right: int) -> bool:
        piece = names[left] + names[right].removeprefix(prefix)
        if piece in taken or (left, right) in kept_pairs or piece in kept_words:
            return False
        if not limits.allow(read(piece)):
            return False
        names.append(piece)
        taken.add(piece)
        return True

    for left, right, count in best_merges(*_laid_out(spec, words, names), len(names), accept):
        yield Merge(names[left], names[right], names[-1], count)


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
