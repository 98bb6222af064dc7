"""Learn new pieces from counted words: encode them with the base, and continue BPE training from there."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...progress import tracked
from ...runtime.members.spec import BYTE_PIECE, Spec, token_names, unknown_id
from ..editing.spec import PieceCodec, append_pieces, is_byte_level, is_wordpiece, piece_ids
from .limits import Limits, nearly_none_ascii
from .pairs import GAP, best_merges
from .segment import segment
from .unigram import add_by_frequency
from .wordpiece import add_most_used, character_counts

# Without byte fallback a missing character is lost text, which outweighs any saving.
_COST_OF_UNKNOWN = 10**12
# Many merged pieces are only steps towards longer ones. Unigram and WordPiece skip those, so they need more.
_CANDIDATES_PER_PIECE = 2


class Merge(NamedTuple):
    left: str
    right: str
    piece: str
    occurrences: int


@dataclass
class Learned:
    merges: list[Merge]
    pieces: list[str]
    """The new characters, followed by the result of each merge."""
    rarest: int | None
    """How often the rarest piece occurs. Characters that would otherwise be unknown do not count."""


class Learner:
    """Learns merges on demand and remembers them, so that trying several sizes costs no more than the largest.

    `spec` must come from `editable_spec`, and is not changed.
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
        """Return the spec with up to `budget` more pieces, and those pieces."""
        spec = _editable(self._spec)
        if spec["model"]["type"] == "Unigram":
            return spec, add_by_frequency(
                spec, self._words, self.best(_CANDIDATES_PER_PIECE * budget).pieces, budget
            )
        if is_wordpiece(spec):
            allowed = [
                piece
                for piece in self.best(_CANDIDATES_PER_PIECE * budget).pieces
                if piece not in self._limits.kept.pieces
            ]
            return spec, add_most_used(spec, self._words, allowed, budget)
        learned = self.best(budget)
        append_pieces(spec, learned.pieces)
        spec["model"]["merges"] += ([merge.left, merge.right] for merge in learned.merges)
        return spec, learned.pieces

    def grown_without_stray_ascii(self, budget: int) -> tuple[Spec, list[str]]:
        """Do what `grown` does, but drop the ASCII pieces if they are few. They would change the ids of English."""
        spec, pieces = self.grown(budget)
        tokens = [] if self._limits.keep_ascii else list(map(PieceCodec(spec).read, pieces))
        if not (nearly_none_ascii(tokens) and any(map(bytes.isascii, tokens))):
            return spec, pieces
        return Learner(self._spec, self._words, replace(self._limits, keep_ascii=True)).grown(budget)


def _editable(spec: Spec) -> Spec:
    return {**spec, "model": {key: copy(value) for key, value in spec["model"].items()}}


def _missing_characters(spec: Spec, words: Mapping[str, int], limits: Limits) -> dict[str, int]:
    """Count the characters that the vocabulary lacks. Those that save the most come first."""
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
    read, excluded = PieceCodec(spec).read, {*piece_ids(spec), *limits.kept.words, *limits.kept.pieces, "\0"}
    savings = {
        piece: _saving(spec, piece, count)
        for piece, count in counts.items()
        if piece not in excluded and not (limits.keep_ascii and read(piece).isascii())
    }
    return {
        piece: counts[piece] for piece in sorted(savings, key=lambda p: (-savings[p], p)) if savings[piece]
    }


def _saving(spec: Spec, character: str, count: int) -> int:
    return count * (len(character.encode()) - 1 if spec["model"].get("byte_fallback") else _COST_OF_UNKNOWN)


def _merges(spec: Spec, words: Mapping[str, int], limits: Limits) -> Iterator[Merge]:
    """Yield the merges that the limits allow, the most frequent first."""
    names = [name or "" for name in token_names(spec)]
    taken, read = set(names), PieceCodec(spec).read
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

    for left, right, count in best_merges(*_flat_tokens(spec, words, names), len(names), accept):
        yield Merge(names[left], names[right], names[-1], count)


def _flat_tokens(spec: Spec, words: Mapping[str, int], names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the tokens of all words in one array, with a GAP around each word, and each position's weight."""
    ids, lengths = segment(spec, list(words))
    # The names of byte pieces and of the unknown token are not their text, so they cannot be joined to others.
    unmergeable = [] if (unknown := unknown_id(spec)) is None else [unknown]
    if spec["model"].get("byte_fallback"):
        unmergeable += [index for index, name in enumerate(names) if BYTE_PIECE.fullmatch(name)]
    tokens = np.insert(np.where(np.isin(ids, unmergeable), GAP, ids), np.cumsum([0, *lengths.tolist()]), GAP)
    weights = np.repeat(np.fromiter(words.values(), np.int64, len(words)), lengths + 1)
    return tokens, np.append(weights, 0)
