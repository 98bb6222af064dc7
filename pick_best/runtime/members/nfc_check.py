"""Find the few places where texts may not be in NFC. `unicodedata` takes longer over that than encoding takes."""

import unicodedata
from functools import cache, partial

import numpy as np

from ..ragged import Array, Ragged, bounds_of, code_points

# Up to this many characters, `unicodedata` is the quicker check.
_FEW_CHARACTERS = 500
# Normalization affects no character from here on.
_END_OF_NORMALIZED = 0x2FA20
_SAFE = 255
is_nfc = partial(unicodedata.is_normalized, "NFC")


def doubtful_clusters(texts: list[str]) -> dict[int, list[list[int]]]:
    """By text, the start and end of each cluster that may not be in NFC."""
    if all(map(is_nfc if sum(map(len, texts)) <= _FEW_CHARACTERS else str.isascii, texts)):
        return {}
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
