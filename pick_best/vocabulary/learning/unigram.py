"""Score new Unigram pieces on the base's scale.

A score is a log-probability in the base's training data. A piece is more frequent in the new corpus than it
would be there. That difference is measured on the base's own pieces, and subtracted from the new scores.
"""

import zlib
from collections.abc import Mapping

import numpy as np

from ...runtime.members.spec import BYTE_PIECE, Spec, unknown_id
from ..editing.spec import append_pieces
from .segment import segment

# How far a piece must outscore its own parts, well above the rounding of SentencePiece's 32-bit sums.
_MARGIN = 0.25
_TRIAL_SCORE = -10.0


def add_by_frequency(spec: Spec, words: Mapping[str, int], candidates: list[str], budget: int) -> list[str]:
    """Append the `budget` candidates that these words use most, and return them."""
    if not candidates:
        return []
    vocab, size = spec["model"]["vocab"], len(spec["model"]["vocab"])

    def uses(pieces: list[str]) -> np.ndarray:
        """With equal scores, words are cut into the fewest pieces."""
        trial = [[piece, _TRIAL_SCORE] for piece in [*(piece for piece, _ in vocab), *pieces]]
        ids, lengths = segment({**spec, "model": {**spec["model"], "vocab": trial}}, list(words))
        return np.bincount(ids, np.repeat(list(words.values()), lengths), len(trial))

    used = dict(zip(candidates, uses(candidates)[size:].tolist(), strict=True))
    # Characters come first: without one, every word that holds it is lost.
    pieces = sorted(candidates, key=lambda piece: (len(piece) > 1, len(piece) > 1 and -used[piece]))[:budget]
    counts = uses(pieces)
    frequencies = np.log((counts + 0.5) / counts.sum())
    seen = [index for index in _ordinary_ids(spec) if counts[index] >= 5]
    shift = np.median([vocab[index][1] - frequencies[index] for index in seen]) if seen else 0.0
    add_scored(spec, dict(zip(pieces, (frequencies[size:] + min(shift, 0.0)).tolist(), strict=True)))
    return pieces


def ordinary_scores(spec: Spec) -> list[float]:
    """The scores of the pieces that stand for text, highest first."""
    return sorted((spec["model"]["vocab"][index][1] for index in _ordinary_ids(spec)), reverse=True)


def add_scored(spec: Spec, proposed: Mapping[str, float]) -> None:
    """Append pieces. Each score is moved into the base's range, and raised until the piece beats its own parts."""
    scale = ordinary_scores(spec)
    lowest, highest = (scale[-1], scale[0]) if scale else (-np.inf, 0.0)
    scores = dict(spec["model"]["vocab"])
    for piece in sorted(proposed, key=len):
        # Equal scores make ties, which `sentencepiece` and `tokenizers` break differently.
        spread = _MARGIN * zlib.crc32(piece.encode()) / 2**32
        score = max(
            min(proposed[piece], highest - _MARGIN), lowest, _best_split_score(piece, scores) + _MARGIN
        )
        scores[piece] = float(np.float32(score + spread))
    append_pieces(spec, proposed, [scores[piece] for piece in proposed])


def _best_split_score(text: str, scores: Mapping[str, float]) -> float:
    best = [0.0]
    for end in range(1, len(text) + 1):
        best.append(max(best[start] + scores.get(text[start:end], -np.inf) for start in range(end)))
    return best[-1]


def _ordinary_ids(spec: Spec) -> list[int]:
    control = {unknown_id(spec), *(token["id"] for token in spec["added_tokens"])}
    return [
        index
        for index, (piece, score) in enumerate(spec["model"]["vocab"])
        if score < 0 and index not in control and not BYTE_PIECE.fullmatch(piece)
    ]
