"""What a rule picked for one block of texts. All but the ids is worked out only when someone asks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..members.member import Member, MemberEncoding
from ..ragged import Array, Ragged
from ..threads import lazy
from ..vocabulary.ids import NO_ID, Vocabulary
from .batch import TextBatch
from .page import Page


class Scores(NamedTuple):
    """How the members (rows) did on each word, span or text that they competed for (columns)."""

    counts: Array
    qualified: Array
    winners: Array
    places: Callable[[], Array]
    """Where each of those starts and ends in its text."""
    uncontested: int
    """How many of the primary's tokens lie outside them."""


class Picks(ABC):
    """The public results have a row for each unit of the batch, and leave out tokens that have no id."""

    def __init__(self, vocabulary: Vocabulary, batch: TextBatch, tokens: Ragged) -> None:
        self._vocabulary, self._batch = vocabulary, batch
        self._tokens = tokens
        """The picked ids of each text, with NO_ID where even the winner dropped some text."""

    @abstractmethod
    def scores(self) -> Scores: ...

    @abstractmethod
    def count_without(self, member: int) -> int:
        """How many tokens a composite that lacks this member would need."""

    @abstractmethod
    def _winners(self) -> Array:
        """The number of each token's member."""

    @abstractmethod
    def _offsets(self, trim: bool) -> Array: ...

    @abstractmethod
    def _word_ids(self) -> Array: ...

    @abstractmethod
    def _primary_tokens(self) -> tuple[MemberEncoding, Array]:
        """The primary's encoding, and for each picked token its position there; -1 for another member's."""

    @lazy
    def ids(self) -> Ragged:
        return self._rows(self._tokens.values)

    @property
    def members(self) -> Ragged:
        return self._rows(self._winners())

    def offsets(self, trim: bool) -> Ragged:
        """With `trim`, they are ready for a post-processor that takes the spaces off by a token's name."""
        offsets = self._offsets(trim)
        if trim and self._vocabulary.space.is_tagged:  # It finds no space at the start of `[1]Ġx`.
            is_foreign = self._vocabulary.is_foreign(self._tokens.values)[:, None]
            offsets = np.where(is_foreign, self._without_spaces(offsets), offsets)
        return self._rows(offsets)

    def word_ids(self) -> Ragged:
        if (lists := self._batch.words) is None:
            return self._rows(self._word_ids())
        indices = np.arange(len(self._batch.texts)) - lists[:-1].repeat(np.diff(lists))
        return self._rows(indices.repeat(self._tokens.lengths))

    def names(self) -> Ragged:
        """An `Encoding` shows some tokens as they were typed: unknown text, and the spaces that a token strips."""
        names = self._vocabulary.name_array.take(self._tokens.values, mode="clip")
        primary, positions = self._primary_tokens()
        if typed := primary.typed():
            for at in np.isin(positions, list(typed)).nonzero()[0].tolist():
                names[at] = typed[positions[at]]
        return self._rows(names)

    def _rows(self, values: Array) -> Ragged:
        rows, ids = Ragged(values, self._tokens.bounds[self._batch.units]), self._tokens.values
        return rows.where(ids != NO_ID) if ids.max(initial=0) == NO_ID else rows

    @lazy
    def _page(self) -> Page:
        return Page(self._batch.texts)

    def _without_spaces(self, offsets: Array) -> Array:
        page = self._page
        origins, is_space = page.origins(self._tokens), page.codes == ord(" ")
        ends = offsets[:, 1] + origins
        starts = np.minimum(page.skipper(is_space)(offsets[:, 0] + origins), ends)
        ends = np.maximum(page.skip_back(ends, is_space), starts)
        return np.stack([starts - origins, ends - origins], axis=1)

    def _primary_word_ids(self, primary: Member, ends: Array) -> Array:
        """Another member's token is in the primary's word that holds its first character other than a space.

        `ends` says where each of the primary's tokens ends in its text.
        """
        words, positions = primary.word_ids(self._batch.texts), self._primary_tokens()[1].copy()
        if len(others := (positions < 0).nonzero()[0]):
            offsets, rows = self._offsets(False), self._tokens.bounds.searchsorted(others, "right") - 1
            starts, stops = self._without_spaces(offsets)[others].T
            anchors = np.where(starts < stops, starts, offsets[others, 0]) + self._page.starts[rows]
            ends = np.maximum.accumulate(ends + self._page.origins(words))
            holders = np.minimum(ends.searchsorted(anchors, "right"), words.bounds[rows + 1] - 1)
            positions[others] = np.where(holders < words.bounds[rows], -1, holders)
        return np.append(words.values, 0)[positions]  # The 0 is for a text in which the primary has no token.
