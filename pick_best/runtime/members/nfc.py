"""Put texts in NFC as `tokenizers` does, at the cost of only the few characters that change.

Indic and Arabic documents often have a word that is not in NFC. Normalizing all of such a text takes
longer than encoding it.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from ..ragged import Array, Ragged, bounds_of
from .texts import Texts


class Change(NamedTuple):
    """What becomes of a cluster, which is a character and the marks after it."""

    old: str
    new: str
    sources: list[int]
    """For each new character, the old one whose offsets it has."""
    is_fused: bool
    """Whether marks were composed or reordered, so that no character keeps a place of its own."""


class Normalized(NamedTuple):
    texts: Texts
    changes: dict[int, list[tuple[int, int, Change]]]
    """For the texts that changed: where each cluster was, where it is, and what became of it."""
    left: list[int]
    """The texts that are still not in NFC. Only `tokenizers` can read them."""

    def no_split_positions(self) -> Array:
        """The places where no span may end, counted through all the texts."""
        origins = bounds_of(list(map(len, self.texts))).tolist()
        places = [
            origins[row] + at + place
            for row, changes in self.changes.items()
            for _, at, change in changes
            for place in range(1, len(change.new))
            if change.is_fused or change.sources[place] == change.sources[place - 1]
        ]
        return np.array(places, np.int64)

    def restore(self, offsets: Ragged) -> Array:
        """Offsets into the original texts."""
        result = Ragged(offsets.values.copy(), offsets.bounds) if self.changes else offsets
        for row, changes in self.changes.items():
            shifts = np.zeros(len(self.texts[row]) + 1, np.int64)
            for _, at, change in changes:
                shifts[at + len(change.new)] = len(change.old) - len(change.new)
            starts = shifts.cumsum() + np.arange(len(shifts))
            ends = starts + 1
            for was, at, change in changes:
                for place, source in enumerate(change.sources, at):
                    starts[place], ends[place] = was + source, was + source + 1
            own = result.row(row)
            own[:, 0], own[:, 1] = starts.take(own[:, 0], mode="clip"), ends.take(own[:, 1] - 1, mode="clip")
        return result.values


class NfcNormalizer:
    """`tokens` are matched before normalizing, so a change must neither make one nor break one."""

    def __init__(self, tokens: list[str]) -> None:
        self._letters, self._token = set("".join(tokens)), "|".join(map(re.escape, tokens))

    def __call__(self, texts: Texts) -> Normalized:
        result = Normalized(Texts(texts) if texts.doubtful_clusters else texts, {}, [])
        for row, clusters in texts.doubtful_clusters.items():
            self._apply(result, row, clusters)
        return result if result.changes else result._replace(texts=texts)

    def _apply(self, result: Normalized, row: int, clusters: list[list[int]]) -> None:
        text, parts, changes, done, shift = result.texts[row], [], [], 0, 0
        for start, end in clusters:
            if change := _change(text[start:end]):
                parts += [text[done:start], change.new]
                changes.append((start, start + shift, change))
                done, shift = end, shift + len(change.new) - len(change.old)
        if not changes:
            return
        normalized = "".join(parts) + text[done:]
        is_near = not self._letters.isdisjoint("".join({c.old + c.new for _, _, c in changes}))
        if is_near and re.search(self._token, text + normalized):
            result.left.append(row)
        else:
            result.texts[row], result.changes[row] = normalized, changes


@lru_cache(4096)
def _change(cluster: str) -> Change | None:
    aligner = _aligner()
    normalize = aligner.normalizer.normalize_str
    if (new := normalize(cluster)) == cluster:
        return None
    sources = [start for start, _ in aligner.encode(cluster).offsets]
    return Change(cluster, new, sources, new != "".join(map(normalize, cluster)))


@cache
def _aligner() -> Tokenizer:
    """Makes a token of each normalized character."""
    aligner = Tokenizer(models.WordLevel({"?": 0}, "?"))
    aligner.normalizer = normalizers.NFC()
    aligner.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    return aligner
