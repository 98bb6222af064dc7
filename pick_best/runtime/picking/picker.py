"""What the rules of all granularities share: the members at work, and picking a batch in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..members.edits import marking_losses, without_control_tokens, without_dummy_prefix
from ..members.engine import CACHED_ENGINES
from ..members.member import Member, Role
from ..ragged import Ragged
from ..threads import exclusive, side_by_side
from ..vocabulary.ids import NO_ID, Vocabulary
from .batch import TextBatch, blocks, readable
from .picks import Picks
from .sentence import Sentence

_MAX_SHORT = 5000  # `LANE_BITS` depends on it.
# The fast engines take long to start, so `tokenizers` reads the first characters. A call counts as `_CALL` more.
WORK_BEFORE_FAST_ENGINE, _CALL = 100_000, 500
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
        self._work, self._is_started = 0, False
        self._pick_short: Callable[[list[int]], list[int] | None] | None = None
        """From the primary's own ids for one short text to the composite's. A rule may set it as it starts."""

    @abstractmethod
    def pick(self, batch: TextBatch) -> Picks:
        """Apply the rule to one block."""

    def sentence(self, text: str) -> Sentence | None:
        """The result for one short text, if there is a quicker way to it than by arrays."""
        if len(text) > _MAX_SHORT or not self._pick_short:
            return None
        try:
            own, is_exact = self.members[0].encode_one(text)
        except (TypeError, UnicodeEncodeError):  # The way for batches says what is wrong with the text.
            return None
        ids = self._pick_short(own)
        return None if ids is None else Sentence(text, ids, own, is_exact)

    def encode(self, batch: TextBatch) -> Ragged:
        """The ids of each unit: a text, or a list of words."""
        if len(batch.texts) == 1 and batch.words is None and (sentence := self.sentence(batch.texts[0])):
            return Ragged.of([sentence.ids])
        return Ragged.stack(self.in_blocks(batch, self._ids))

    def in_blocks(self, batch: TextBatch, work: Callable[[TextBatch], _Result]) -> list[_Result]:
        with readable(batch.texts) as size:
            self._work += size + _CALL
            if self._work > WORK_BEFORE_FAST_ENGINE and not self._is_started:
                self.start_engines()
            return side_by_side(work, blocks(batch, size))

    def start_engines(self) -> None:
        """Get ready for much work."""
        with exclusive(self, "start"):
            if not self._is_started:
                self._start()
                self._is_started = True

    def _start(self) -> None:
        side_by_side(Member.start_fast_engine, self.members)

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
        is_cached = self.numbers.index(number) < CACHED_ENGINES
        role = Role(self.split_special and number == 0, self.reads_words and number > 0, is_cached)
        return Member(config, spec, table, role)
