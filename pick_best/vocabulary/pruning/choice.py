"""Count what a corpus uses, and choose the tokens that stay."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from transformers import PreTrainedTokenizerFast

from ...corpus.batching import batches
from ...progress import tracked
from ...runtime.picking.batch import TextBatch
from ...runtime.ragged import Array, bounds_of
from ...runtime.vocabulary.ids import NO_ID
from .pieces import Pieces

_BATCH_CHARACTERS = 500_000
# Code points that differ only in their last seven bits are nearly always of one script.
_BLOCK_BITS = 7
# Spaces, ASCII digits and ASCII punctuation occur in every script, so they count as one more block.
_SHARED_BLOCK = 0x110000 >> _BLOCK_BITS
_BLOCKS = _SHARED_BLOCK + 1
_SHARED_CHARACTERS = "".join(char for char in map(chr, range(128)) if not char.isalpha())
_ASCII_BLOCKS = np.array(
    [_SHARED_BLOCK * (chr(code) in _SHARED_CHARACTERS) for code in range(128)], np.uint32
)


@dataclass
class Usage:
    counts: list[Array]
    """For each member, how often each of its own ids was in the winning encoding."""
    scripts: Array
    """The share of the corpus's characters in each block of code points."""


def count_usage(composite: PreTrainedTokenizerFast, texts: Iterable[str]) -> Usage:
    picker = composite.composition.picker(None, composite.split_special_tokens)
    size, members = len(composite), len(picker.members)
    counts, scripts = np.zeros(members * size, np.int64), np.zeros(_BLOCKS, np.int64)

    def used(block: TextBatch) -> Array:
        """Combine each id with the member that produced it. Members share ids, but each needs its own parts."""
        picks = picker.pick(block)
        return picks.members.values.astype(np.int64) * size + picks.ids.values

    for batch in batches(tracked(texts, "Reading documents"), _BATCH_CHARACTERS):
        if members == 1:
            cells = picker.encode(TextBatch(batch)).values
        else:
            cells = np.concatenate(picker.in_blocks(TextBatch(batch), used))
        counts += np.bincount(cells, minlength=len(counts))
        scripts += np.bincount(_blocks(batch), minlength=_BLOCKS)
    if not scripts.any():
        raise ValueError("The corpus has no text to prune by; check its files and --column.")
    rows = zip(counts.reshape(members, size), picker.maps, strict=True)
    return Usage(
        [np.where(ids == NO_ID, 0, row.take(ids, mode="clip")) for row, ids in rows], scripts / scripts.sum()
    )


class Choice:
    """The tokens that each vocabulary keeps, always together with the parts that they are merged from.

    `ids` maps each vocabulary's own ids to the composite's, where several tokens may share one. The ids in
    `fixed` always stay, so keeping a token with such an id does not count towards the size.
    """

    def __init__(self, vocabularies: Sequence[Pieces], ids: Sequence[Array], fixed: Iterable[int]) -> None:
        self._vocabularies, self._ids = vocabularies, [row.tolist() for row in ids]
        self._taken = {NO_ID, *fixed}
        self.kept: list[set[int]] = [set() for _ in vocabularies]

    @property
    def size(self) -> int:
        return len(self._taken) - 1

    def add(self, member: int, token: int, limit: float = float("inf")) -> None:
        """Keep the parts of `token` and then the token itself, but stop when the size reaches `limit`."""
        kept, parts, pending = self.kept[member], self._vocabularies[member].parts, [token]
        while pending and self.size < limit:
            if missing := [part for part in parts.get(pending[-1], ()) if part not in kept]:
                pending += missing
            else:
                self._taken.add(self._ids[member][pending[-1]])
                kept.add(pending.pop())

    def fill(self, counts: Sequence[Array], scripts: Array, size: int) -> None:
        """Add the most needed tokens until there are `size` ids, and then all tokens that need no further id."""
        for member, token in self._by_need(counts, scripts):
            if self.size >= size:
                break
            if token not in self.kept[member] and self._vocabularies[member].names[token] is not None:
                self.add(member, token, size)
        for pieces, ids, kept in zip(self._vocabularies, self._ids, self.kept, strict=True):
            kept.update(
                token for token, at in enumerate(ids) if at in self._taken and token not in pieces.parts
            )
            for token in pieces.shortest_first:
                if ids[token] in self._taken and kept.issuperset(pieces.parts[token]):
                    kept.add(token)

    def _by_need(self, counts: Sequence[Array], scripts: Array) -> Iterator[tuple[int, int]]:
        needs = [_need(*pair, scripts) for pair in zip(self._vocabularies, counts, strict=True)]
        starts = bounds_of([len(need) for need in needs])
        order = np.argsort(-np.concatenate([[], *needs]), kind="stable")
        members = starts.searchsorted(order, "right") - 1
        return zip(members.tolist(), (order - starts[members]).tolist(), strict=True)


def _need(pieces: Pieces, counts: Array, scripts: Array) -> Array:
    """Count how often encoding the corpus creates each token, as a final token or as a step to a longer one.

    That is about how many tokens longer the corpus gets without it. Among equal counts, such as zero, tokens
    are preferred that were common in the vocabulary's training and that are in the corpus's scripts.
    """
    made, parts = counts[: len(pieces.names)].tolist(), pieces.parts
    for token in reversed(pieces.shortest_first):
        if made[token]:
            for part in parts[token]:
                made[part] += made[token]
    texts = [(data or b" ").decode(errors="replace") for data in pieces.bytes]
    texts = [
        text.strip(_SHARED_CHARACTERS) or text for text in texts
    ]  # A word's space says nothing of its script.
    rarest = np.minimum.reduceat(scripts[_blocks(texts)], bounds_of(list(map(len, texts)))[:-1])
    return np.array(made) + (rarest + 1e-4) / (pieces.ranks() + 2)


def _blocks(texts: list[str]) -> Array:
    """Return the block of each character in the texts."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    return np.where(codes < 128, _ASCII_BLOCKS.take(codes, mode="clip"), codes >> _BLOCK_BITS)
