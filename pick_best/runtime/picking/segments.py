"""Cut the composite's special and added tokens out of texts, so that members compete only for the rest.

The primary reads each text whole and its own matches are the cuts. That keeps every rule of
`tokenizers` (stripped spaces, whole words, normalized tokens, dummy prefixes) without restating any.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..members.token_table import IdSet
from ..ragged import Array, Ragged
from ..threads import once


class Segments(NamedTuple):
    """Texts in pieces. A piece that is one cut-out token has the empty text, and stays the primary's."""

    texts: list[str]
    primary: MemberEncoding
    bounds: Array
    """Text `i` is made of the segments from `bounds[i]` up to `bounds[i + 1]`."""
    origins: Array
    """Where each segment starts in its text."""

    @property
    def has_cuts(self) -> bool:
        return len(self.texts) > len(self.bounds) - 1


def has_text(texts: list[str]) -> Array:
    return np.array([bool(text) for text in texts], bool)


def uncut(texts: list[str], whole: MemberEncoding) -> Segments:
    return Segments(texts, whole, np.arange(len(texts) + 1), np.zeros(len(texts), np.int64))


def cut_out(texts: list[str], whole: MemberEncoding, primary: Member, wanted: IdSet) -> Segments:
    ids, token_bounds = whole.tokens
    found = wanted.places(ids)
    if not len(found):
        return uncut(texts, whole)

    offsets, maybe_lossy = whole.offsets(), set(whole.maybe_lossy)
    contents = {token["id"]: token["content"] for token in primary.spec["added_tokens"]}
    cuts = list(zip(found.tolist(), ids[found].tolist(), offsets[found].tolist(), strict=True))
    segments: list[tuple[str, int, int]] = []  # Its text, its origin, its first token.
    bounds = [0]
    still_lossy: list[int] = []
    for index, (low, high) in enumerate(pairwise(found.searchsorted(token_bounds).tolist())):
        text, position, token = texts[index], 0, int(token_bounds[index])
        for at, token_id, (start, end) in cuts[low:high]:
            # The model emits some of these ids too, such as the unknown token's. Those are no cuts.
            if index not in maybe_lossy or _matches(primary, text[start:end], contents[token_id]):
                segments += [(text[position:start], position, token), ("", start, at)]
                position, token = max(position, end), at + 1
        segments.append((text[position:], position, token))
        if index in maybe_lossy:
            still_lossy += range(bounds[-1], len(segments))
        bounds.append(len(segments))

    parts, origins, firsts = zip(*segments, strict=True)
    tokens, starts = Ragged(ids, np.array([*firsts, len(ids)])), np.array(origins)
    relative = once(lambda: offsets - starts.repeat(tokens.lengths)[:, None])
    return Segments(
        list(parts), MemberEncoding(tokens, still_lossy, relative, whole.typed), np.array(bounds), starts
    )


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
        if spaces_tokens and index not in last and text != " ":  # The cut token after it brings this space.
            text = text.removesuffix(" ")
        shift[index] = bool(text) and head.startswith(b" " * spaces)
        texts[index] = " " + text if shift[index] else text

    def shifted() -> Array:
        return segments.primary.offsets() + shift.repeat(tokens.lengths)[:, None]

    reading = segments.primary._replace(offsets=once(shifted))
    return Segments(texts, reading, segments.bounds, segments.origins - shift)
