"""What the rules of all granularities share: the members at work, and picking a batch in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..members.edits import marking_losses, without_control_tokens, without_dummy_prefix
from ..members.member import Member
from ..ragged import Ragged
from ..threads import side_by_side
from ..vocabulary.ids import NO_ID, Vocabulary
from .batch import TextBatch, blocks, readable
from .picks import Picks
from .sentence import Sentence

_MAX_SHORT = 5000
# At first, about a quarter of a text is new words.
_TEXT_PER_NEW_WORDS = 4
_Result = TypeVar("_Result")


class Picker(ABC):
    """`numbers` are those of the members at work. With `split_special`, special tokens are plain text."""

    marks_losses = True
    """Whether a member that would drop a byte silently emits an unknown token for it."""
    reads_words = False
    """Whether members other than the primary get single words, to which they must add no dummy prefix."""

    def __init__(self, vocabulary: Vocabulary, numbers: list[int], split_special: bool) -> None:
        self.vocabulary, self.numbers, self.split_special = vocabulary, numbers, split_special
        self.members = list(map(self._member, numbers))
        self.maps = [np.append(vocabulary.maps[number], np.uint32(NO_ID)) for number in numbers]
        """For each member at work, the composite's id for each of its own."""
        self.has_short_form = len(numbers) == 1

    @abstractmethod
    def pick(self, batch: TextBatch) -> Picks:
        """Apply the rule to one block."""

    def sentence(self, text: str) -> Sentence | None:
        """The result for one short text, if there is a quicker way to it than by arrays."""
        if len(text) > _MAX_SHORT or not self.has_short_form:
            return None
        try:
            own, is_exact = self.members[0].encode_one(text)
        except (TypeError, UnicodeEncodeError):  # The way for batches says what is wrong with the text.
            return None
        ids = self._pick_short(own)
        return None if ids is None else Sentence(text, ids, own, is_exact)

    def _pick_short(self, own: list[int]) -> list[int] | None:
        """The composite's ids, given the primary's own."""
        return list(map(self.maps[0].data.__getitem__, own))

    def encode(self, batch: TextBatch) -> Ragged:
        """The ids of each unit: a text, or a list of words."""
        if len(batch.texts) == 1 and batch.words is None and (sentence := self.sentence(batch.texts[0])):
            return Ragged.of([sentence.ids])
        return Ragged.stack(self.in_blocks(batch, self._ids))

    def in_blocks(self, batch: TextBatch, work: Callable[[TextBatch], _Result]) -> list[_Result]:
        with readable(batch.texts) as size:
            share = size // _TEXT_PER_NEW_WORDS if self.reads_words else size
            due = [
                member for i, member in enumerate(self.members) if member.should_start(share if i else size)
            ]
            side_by_side(Member.start_fastokens, due)
            return side_by_side(work, blocks(batch, size))

    def start_engines(self, members: int | None = None) -> None:
        """Start those of the first members, or of all. fastokens does that without the interpreter's lock."""
        side_by_side(Member.start_fastokens, self.members[:members])

    def _ids(self, batch: TextBatch) -> Ragged:
        return self.pick(batch).ids

    def _member(self, number: int) -> Member:
        config = self.vocabulary.space.configs[number]
        if number == 0:
            spec, table = self.vocabulary.primary, self.vocabulary.primary_bytes
        else:
            spec, table = without_control_tokens(config.spec), config.bytes
            spec = without_dummy_prefix(spec) if self.reads_words else spec
        if spec["model"].get("dropout"):
            spec = {**spec, "model": {**spec["model"], "dropout": None}}
        spec = marking_losses(spec, len(table)) if self.marks_losses else spec
        return Member(config, spec, table, self.split_special and number == 0)
