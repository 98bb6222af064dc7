"""Count what one tokenizer spends on texts, in arrays that can be added up."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..composite import as_composite
from ..runtime.interface.explanation import unknown_ids
from ..runtime.members.sources import Source
from ..runtime.members.spec import BYTE_PIECE
from ..runtime.ragged import Array, Ragged
from ..runtime.vocabulary.ids import NO_ID
from .results import Cost, MemberCost, ratio
from .scoreboard import score


class Counts(NamedTuple):
    uses: Array
    """How often each id came up."""
    round_trips: int
    members: Array
    """A row each for wins, bars, tokens won and tokens without; a column for each member."""

    def plus(self, other: "Counts") -> "Counts":
        return Counts(
            self.uses + other.uses, self.round_trips + other.round_trips, self.members + other.members
        )


class Size(NamedTuple):
    documents: int = 0
    bytes: int = 0
    words: int = 0

    def plus(self, other: "Size") -> "Size":
        return Size(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Meter:
    def __init__(self, name: str, source: Source) -> None:
        self.name, self.tokenizer = name, as_composite(source)
        self._composition = composition = self.tokenizer._composition
        self.blueprints = composition.members
        self.member_names = [b.name or f"member {index}" for index, b in enumerate(self.blueprints)]
        size = composition.vocabulary.size
        self.nothing = Counts(np.zeros(size, np.int64), 0, np.zeros((4, len(self.blueprints)), np.int64))

    def count(self, texts: list[str]) -> Counts:
        members = self.nothing.members
        if len(self.blueprints) == 1:
            ids = Ragged(*self.tokenizer.encode_flat(texts, add_special_tokens=False))
        else:
            board = score(self._composition.picker(None, self.tokenizer.split_special_tokens), texts)
            ids, members = (
                board.ids,
                np.array([board.wins, board.barred, board.tokens_won, board.tokens_without]),
            )
        decode = self._composition.decoder.decode
        round_trips = sum(decode(row) == text for row, text in zip(ids.lists(), texts, strict=True))
        return Counts(np.bincount(ids.values, minlength=len(self.nothing.uses)), round_trips, members)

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
            unknown_share=ratio(int(counts.uses[unknown_ids(self._composition.vocabulary)].sum()), tokens),
            byte_fallback_share=ratio(int(counts.uses[self._raw_bytes(used)].sum()), tokens),
            round_trips=counts.round_trips,
            round_trip_share=ratio(counts.round_trips, size.documents),
            vocab_used_share=ratio(len(used), len(self.tokenizer)),
            members=self._members(counts, tokens) if len(self.blueprints) > 1 else [],
        )

    def _raw_bytes(self, ids: Sequence[int]) -> list[int]:
        """Those that are a piece like `<0x0A>`, or that hold part of a character, as in a byte-level BPE."""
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
                barred=barred,
                barred_share=ratio(barred, picks),
                tokens_won=won,
                extra_tokens_if_dropped=without - tokens if index else None,
                ids_saved_if_dropped=self._own_ids[index] if index else None,
            )
            for index, (wins, barred, won, without) in enumerate(counts.members.T.tolist())
        ]

    @cached_property
    def _own_ids(self) -> list[int]:
        """For each member, the ids that no other uses. One that a later member shares would stay."""
        space = self._composition.space
        holds = np.zeros((len(space.maps), space.starts[-1]), bool)
        for row, ids in zip(holds, space.maps, strict=True):
            row[ids[ids != NO_ID]] = True
        return (holds & (holds.sum(axis=0) == 1)).sum(axis=1).tolist()
