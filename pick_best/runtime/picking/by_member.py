"""No contest: the one member of a composite, or the member that the caller named, encodes everything."""

import numpy as np

from ..members.spec import token_bytes
from ..ragged import Array, Ragged
from ..vocabulary.decoder import Decoder
from ..vocabulary.ids import NO_ID
from .batch import TextBatch
from .by_segment import Candidates
from .by_text import TextPicker
from .settings import RuleSettings


class MemberPicker(TextPicker):
    marks_losses = False

    def __init__(self, decoder: Decoder, rule: RuleSettings, number: int, split_special: bool) -> None:
        super().__init__(decoder, rule, sorted({0, number}), split_special)
        space = self.vocabulary.space
        if number and space.shared:
            # A control token brings no id. But it may be an ordinary piece too, as `!` is in some members.
            pieces = token_bytes({**space.configs[number].spec, "added_tokens": []})
            for own in (self.maps[1][: len(pieces)] == NO_ID).nonzero()[0].tolist():
                self.maps[1][own] = space.by_bytes.get(pieces[own], NO_ID)

    def _start(self) -> None:
        super()._start()
        if not self.members[1:]:
            self._pick_short = lambda own: list(map(self.maps[0].data.__getitem__, own))

    def _ids(self, batch: TextBatch) -> Ragged:
        if self.members[1:]:
            return self.pick(batch).ids
        own, bounds = self.members[0].encode_ids(batch.texts)[0]
        return Ragged(self.maps[0].take(own), bounds[batch.units])

    def _winners(self, candidates: Candidates) -> Array:
        """The primary takes a text in which the member emits a token that has no id, so that none of it is lost."""
        tokens, units = candidates.encodings[-1].tokens, candidates.segments.bounds[candidates.batch.units]
        lacking = Ragged(self.maps[-1].take(tokens.values) == NO_ID, tokens.bounds[units]).sums()
        return np.where(lacking, 0, len(self.members) - 1)
