"""Split texts at the tokens that stay the primary's, so that members compete only for the rest.

The primary reads each text whole, and its own matches are where the text is split. That keeps every rule
of `tokenizers` (stripped spaces, whole words, normalized tokens, dummy prefixes) without restating any.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..ragged import Array, IdSet, Ragged


class Segments(NamedTuple):
    """Texts in parts. A part that is one of the tokens that stay has the empty text."""

    texts: list[str]
    primary: MemberEncoding
    bounds: Array
    """Text `i` is made of the segments from `bounds[i]` up to `bounds[i + 1]`."""
    origins: Array
    """Where each segment starts in its text."""
    is_prefixed: Array
    """Whether each starts with a dummy prefix, which its text does not have there."""


def has_text(texts: list[str]) -> Array:
    return np.fromiter(map(bool, texts), bool, len(texts))


def split_at_tokens(texts: list[str], whole: MemberEncoding, primary: Member, staying: IdSet) -> Segments:
    ids, token_bounds = whole.tokens
    found = staying.places(ids)
    if not len(found):
        zeros = np.zeros(len(texts), np.int64)
        return Segments(texts, whole, np.arange(len(texts) + 1), zeros, zeros > 0)

    maybe_lossy = set(whole.maybe_lossy)
    contents = {token["id"]: token["content"] for token in primary.added}
    matches = list(zip(found.tolist(), ids[found].tolist(), whole.offsets[found].tolist(), strict=True))
    segments: list[tuple[str, int, int]] = []  # Its text, its origin, its first token.
    bounds = [0]
    lossy_segments: list[int] = []
    for index, (low, high) in enumerate(pairwise(found.searchsorted(token_bounds).tolist())):
        text, position, token = texts[index], 0, int(token_bounds[index])
        for at, token_id, (start, end) in matches[low:high]:
            # The model emits some of these ids too, such as the unknown token's. Those split nothing.
            if index not in maybe_lossy or _matches(primary, text[start:end], contents[token_id]):
                segments += [(text[position:start], position, token), ("", start, at)]
                position, token = max(position, end), at + 1
        segments.append((text[position:], position, token))
        if index in maybe_lossy:
            lossy_segments += range(bounds[-1], len(segments))
        bounds.append(len(segments))

    parts, origins, firsts = zip(*segments, strict=True)
    tokens, starts = Ragged(ids, np.array([*firsts, len(ids)])), np.array(origins)
    encoding = MemberEncoding(
        tokens, lossy_segments, lambda: whole.offsets - starts.repeat(tokens.lengths)[:, None], whole.typed
    )
    return Segments(list(parts), encoding, np.array(bounds), starts, np.zeros(len(parts), bool))


def _matches(primary: Member, text: str, content: str) -> bool:
    return content in text or primary.normalize(text.strip()) == primary.normalize(content.strip())


def with_dummy_prefix(segments: Segments, primary: Member) -> Segments:
    """Let every member see the space that the primary puts before a segment, since decoding will strip it."""
    tokens, table = segments.primary.tokens, primary.bytes
    texts, shift = list(segments.texts), np.zeros(len(segments.texts), np.int64)
    spaces_tokens = primary.spec["decoder"] is not None and primary.spec["decoder"]["type"] == "WordPiece"
    unknown = b" ?" if spaces_tokens else b"?"
    last = set((segments.bounds[1:] - 1).tolist())
    for index in segments.primary.maybe_lossy:
        text = texts[index]
        spaces = len(text) - len(text.lstrip(" ")) + 1
        head = b"".join(table[token] or unknown for token in tokens.row(index)[:spaces].tolist())
        if spaces_tokens and index not in last and text != " ":  # The token after it brings this space.
            text = text.removesuffix(" ")
        shift[index] = bool(text) and head.startswith(b" " * spaces)
        texts[index] = " " + text if shift[index] else text

    shifted = replace(
        segments.primary,
        find_offsets=lambda: segments.primary.offsets + shift.repeat(tokens.lengths)[:, None],
    )
    return Segments(texts, shifted, segments.bounds, segments.origins - shift, shift > 0)
