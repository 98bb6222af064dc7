"""Put texts in NFC as `tokenizers` does, at the cost of only the few characters that change.

Indic and Arabic documents often have a word that is not in NFC. Normalizing all of such a text, or even
checking it with `unicodedata`, takes longer than encoding it.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from ..ragged import Array, Ragged, bounds_of, code_points

# Up to this many characters, `unicodedata` is the quicker check.
_FEW_CHARACTERS = 500
# Normalization affects no character from here on.
_END_OF_NORMALIZED = 0x2FA20
_SAFE = 255


class Change(NamedTuple):
    """What becomes of a cluster, which is a character and the marks after it."""

    old: str
    new: str
    sources: list[int]
    """For each new character, the old one whose offsets it has."""
    is_fused: bool
    """Whether marks were composed or reordered, so that no character keeps a place of its own."""


class Normalized(NamedTuple):
    texts: list[str]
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

    def __call__(self, texts: list[str]) -> Normalized:
        is_safe = is_nfc if sum(map(len, texts)) <= _FEW_CHARACTERS else str.isascii
        doubtful = {} if all(map(is_safe, texts)) else _doubtful_clusters(texts)
        result = Normalized(list(texts) if doubtful else texts, {}, [])
        for row, clusters in doubtful.items():
            self._apply(result, row, clusters)
        return result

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


def is_nfc(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text)


def _doubtful_clusters(texts: list[str]) -> dict[int, list[list[int]]]:
    """By text, the start and end of each cluster that may not be in NFC."""
    codes = code_points("\0".join(["", *texts, ""]))
    # Latin letters and the usual dashes and quotation marks never change, and they are quick to rule out.
    places = ((codes >= 0x300) & (codes - np.uint32(0x2010) > 0x16)).nonzero()[0]
    if not len(places):
        return {}
    as_first, as_second = _ranks()
    ranks = as_second.take(codes.take(places), mode="clip")
    places, ranks = places[ranks < _SAFE], ranks[ranks < _SAFE]
    starts = places[ranks < as_first.take(codes.take(places - 1), mode="clip")]
    # Within the texts that have any, a cluster runs from one character that is no mark to the next.
    if not len(starts):
        return {}
    origins, clusters = bounds_of(list(map(len, texts))) + np.arange(1, len(texts) + 2), {}
    by_text = Ragged(starts, starts.searchsorted(origins))
    for row in by_text.lengths.nonzero()[0].tolist():
        is_edge = ~combining().take(codes[origins[row] : origins[row + 1]], mode="clip")
        is_edge[0] = True
        edges = is_edge.nonzero()[0]
        after = np.unique(edges.searchsorted(by_text.row(row) - origins[row], "right"))
        clusters[row] = edges[after[:, None] + [-1, 0]].tolist()
    return clusters


@cache
def _ranks() -> tuple[Array, Array]:
    """By code point. A text is in NFC unless a character's second rank is below the first of the one before.

    That is the quick check of Unicode's annex 15, less the pairs that are known never to compose.
    """
    characters = list(map(chr, range(_END_OF_NORMALIZED)))
    order = np.fromiter(map(unicodedata.combining, characters), np.uint8)
    as_first, as_second = order + 1, np.where(order > 0, order + 1, _SAFE).astype(np.uint8)
    firsts = [*range(0x1100, 0x1113), *range(0xAC00, 0xD7A4, 28)]  # Hangul composes by formula.
    seconds, never = [*range(0x1161, 0x11C3)], []
    for character in filter(unicodedata.decomposition, characters):
        first, *rest = map(ord, unicodedata.normalize("NFD", character))
        if not is_nfc(character):
            never.append(ord(character))
        elif rest:
            firsts += [first, ord(character)]
            seconds += rest
    as_first[firsts] = np.maximum(as_first[firsts], 2)
    as_second[seconds], as_second[never] = 1, 0
    return as_first, as_second


@cache
def combining() -> Array:
    """By code point, whether a normalizer may merge a character into the one before it."""
    table = np.array([unicodedata.category(chr(code))[0] == "M" for code in range(0x1F000)])
    table[0x1160:0x1200] = table[0x3131:0x318F] = table[0xFF9E:0xFFDD] = True  # Hangul jamo, voicing marks.
    return table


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
