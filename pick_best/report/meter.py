"""Count one tokenizer's tokens on batches of texts. The counts of several batches can be added up."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..composite import as_composite
from ..runtime.members.sources import Source
from ..runtime.members.spec import BYTE_PIECE
from ..runtime.picking.batch import TextBatch
from ..runtime.ragged import Array, Ragged
from ..runtime.vocabulary.ids import NO_ID
from .results import Cost, MemberCost, ratio


class Counts(NamedTuple):
    uses: Array
    """How often each id occurred."""
    round_trips: int
    same_ids: int
    """How many documents have the ids that the first tokenizer gives them."""
    members: Array
    """A column for each member. The rows are its wins, disqualifications and tokens, and the total without it."""

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*map(operator.add, self, other))


class Size(NamedTuple):
    documents: int = 0
    bytes: int = 0
    words: int = 0

    def plus(self, other: "Size") -> "Size":
        return Size(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Meter:
    def __init__(self, name: str, source: Source) -> None:
        self.name, self.tokenizer = name, as_composite(source)
        self._composition = composition = self.tokenizer.composition
        self._picker = composition.picker(None, self.tokenizer.split_special_tokens)
        self.configs = composition.members
        self.member_names = [config.name or f"member {index}" for index, config in enumerate(self.configs)]
        size = composition.vocabulary.size
        self.zero_counts = Counts(np.zeros(size, np.int64), 0, 0, np.zeros((4, len(self.configs)), np.int64))

    def encode(self, texts: list[str]) -> tuple[Ragged, Counts]:
        """Return the ids, and all counts except `same_ids`."""
        if len(self.configs) == 1:
            ids, members = self._picker.encode(TextBatch(texts)), self.zero_counts.members
        else:
            parts, scores = zip(*self._picker.in_blocks(TextBatch(texts), self._score), strict=True)
            ids, members = Ragged.stack(parts), np.sum(scores, axis=0)
        decode = self._composition.decoder.decode
        round_trips = sum(decode(row) == text for row, text in zip(ids.lists(), texts, strict=True))
        return ids, Counts(
            np.bincount(ids.values, minlength=len(self.zero_counts.uses)), round_trips, 0, members
        )

    def _score(self, block: TextBatch) -> tuple[Ragged, Array]:
        """Return the ids and `Counts.members`. The picks are repeated without each member, with no new encoding."""
        picks, size = self._picker.pick(block), len(self.configs)
        scores = picks.scores()
        wins, won = (
            np.bincount(winners, minlength=size) for winners in (scores.winners, picks.members.values)
        )
        without = [0, *map(picks.count_without, range(1, size))]
        return picks.ids, np.array([wins, (~scores.qualified).sum(axis=1), won, without])

    def cost(self, counts: Counts, size: Size, baseline: int) -> Cost:
        """`baseline` is the number of tokens that the saving is measured against."""
        tokens, used = int(counts.uses.sum()), counts.uses.nonzero()[0].tolist()
        return Cost(
            tokenizer=self.name,
            vocab_size=len(self.tokenizer),
            tokens=tokens,
            saving=ratio(baseline - tokens, baseline),
            bytes_per_token=ratio(size.bytes, tokens),
            tokens_per_word=ratio(tokens, size.words),
            unknown_share=ratio(int(counts.uses[self._composition.vocabulary.unknown_ids].sum()), tokens),
            byte_fallback_share=ratio(int(counts.uses[self._raw_bytes(used)].sum()), tokens),
            round_trips=counts.round_trips,
            round_trip_share=ratio(counts.round_trips, size.documents),
            vocab_used_share=ratio(len(used), len(self.tokenizer)),
            members=self._members(counts, tokens) if len(self.configs) > 1 else [],
            same_ids_share=ratio(counts.same_ids, size.documents),
        )

    def _raw_bytes(self, ids: Sequence[int]) -> list[int]:
        """Select the ids of byte pieces such as `<0x0A>`, and of tokens that hold only part of a character."""
        table, pieces = self._composition.vocabulary.bytes, self._composition.vocabulary.pieces
        return [
            index
            for index in ids
            if (data := table[index])
            and (
                data.decode(errors="ignore").encode() != data
                or (len(data) == 1 and BYTE_PIECE.fullmatch(pieces[index] or ""))
            )
        ]

    def _members(self, counts: Counts, tokens: int) -> list[MemberCost]:
        picks = int(counts.members[0].sum())
        return [
            MemberCost(
                member=self.member_names[index],
                wins=wins,
                win_share=ratio(wins, picks),
                barred=disqualified,
                barred_share=ratio(disqualified, picks),
                tokens_won=won,
                extra_tokens_if_dropped=without - tokens if index else None,
                ids_saved_if_dropped=self._own_ids[index] if index else None,
            )
            for index, (wins, disqualified, won, without) in enumerate(counts.members.T.tolist())
        ]

    @cached_property
    def _own_ids(self) -> list[int]:
        """For each member, the number of ids that no other member uses. Dropping it would remove only these."""
        space = self._composition.space
        holds = np.zeros((len(space.maps), space.starts[-1]), bool)
        for row, ids in zip(holds, space.maps, strict=True):
            row[ids[ids != NO_ID]] = True
        return (holds & (holds.sum(axis=0) == 1)).sum(axis=1).tolist()
