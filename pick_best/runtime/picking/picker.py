"""Texts in, the composite's ids out, by the quickest way that gives the rule's ids.

A text is plain if each member's tokens spell it byte for byte, once it is normalized. Then every member
qualifies and lengths alone decide. The other texts are hard, and take the rule's own way.
"""

from functools import cached_property, partial

import numpy as np

from ..members.engine import Texts
from ..members.nfc import Normalized, Normalizer
from ..members.pipeline import FastEngine
from ..ragged import Ragged
from .batch import Picked, TextBatch, blanked, blocks, readable, side_by_side
from .by_text import break_ties
from .memory import MIN_CHARACTERS, Memory, can_remember
from .race import Race, pays
from .rule import Rule, gather
from .sentence import MAX_SHORT, Sentence, Short


class Picker(Rule):
    def encode(self, batch: TextBatch) -> Picked:
        texts = batch.texts
        if len(texts) == 1 and batch.words is None and (sentence := self.sentence(texts[0])):
            return Picked(Ragged.of([sentence.ids]), [])
        with readable(texts) as size:
            self.expect(size)
            return Picked.stack(side_by_side(partial(self._block, size=size), blocks(batch, size)))

    def sentence(self, text: str) -> Sentence | None:
        """None unless the text is short and plain."""
        self.expect(min(len(text), MAX_SHORT))
        try:
            return self.short.encode(text) if self.engines else None
        except (TypeError, UnicodeEncodeError):  # The long way says what is wrong with the text.
            return None

    @cached_property
    def engines(self) -> list[FastEngine]:
        """Each member's, or none if no text is plain for these members."""
        engines = [m.fast for m in self.members if m.fast and m.fast.plan.prefix == "never"]
        by_length = self.by_span or self.pinned or all(self.decoder.verbatim)
        return engines if by_length and len(engines) == len(self.members) else []

    def normalize(self, texts: list[str]) -> Normalized:
        """If only some members normalize, the texts that are not in NFC are left as they are."""
        wanted = {engine.plan.nfc for engine in self.engines}
        if True not in wanted:
            return Normalized(texts, {}, [])
        normalized = self._nfc(texts)
        if False in wanted:
            return Normalized(texts, {}, [*normalized.changes, *normalized.left])
        return normalized

    def _block(self, batch: TextBatch, size: int) -> Picked:
        if batch.words is not None:
            return self._by_rule(batch)
        if size >= MIN_CHARACTERS and self._is_slow and self._memory:
            return self._memory.encode(batch.texts)
        return self._texts(batch.texts)

    def _by_rule(self, batch: TextBatch) -> Picked:
        return Picked(self.ids(self.pick(batch)), list(range(len(batch.units) - 1)))

    def _texts(self, texts: list[str]) -> Picked:
        if not self.engines:
            return self._by_rule(TextBatch(texts))
        hard: list[int] = []
        while isinstance(result := self._plain(blanked(texts, hard)), list):
            hard = sorted({*hard, *result})
        if hard:
            result = result.replace(hard, self._by_rule(TextBatch([texts[index] for index in hard])).ids)
        return Picked(result, hard)

    def _plain(self, originals: list[str]) -> Ragged | list[int]:
        """The ids of the texts, or else some that are hard."""
        normalized, batch = self.normalize(originals), TextBatch(originals)
        if normalized.left:
            return normalized.left
        if pays(originals) and self._race:
            if not isinstance(outcome := self._race.run(normalized.texts), list):
                counts = np.where(outcome.lost, np.inf, [tokens.lengths for tokens in outcome.tokens])
                chosen = gather(outcome.tokens, break_ties(counts, batch.text_of))
                return Ragged(self.composite_ids(outcome.tokens, chosen), chosen.bounds)
            if len(outcome) <= len(originals) // 4:  # Or else it is quicker to do without the race.
                return outcome
        return self._read_by_all(batch, normalized)

    def _read_by_all(self, batch: TextBatch, normalized: Normalized) -> Ragged | list[int]:
        texts = Texts(normalized.texts)
        own, hard = self.engines[0].encode(texts)
        if hard:
            return hard
        segments = self.segments(texts, self.members[0].spelling(own))
        readings, parts = [segments.primary], Texts(segments.texts) if segments.has_cuts else texts
        for member, engine in zip(self.members[1:], self.engines[1:], strict=True):
            tokens, refused = engine.encode(parts)
            if refused:
                return (segments.bounds.searchsorted(refused, "right") - 1).tolist()
            readings.append(member.spelling(tokens))
        is_glued = self.by_span and normalized.changes
        glued = self.members[0].starting_at(own.values, normalized.glued()) if is_glued else None
        return self.ids(self.decide(batch, segments, readings, glued))

    @cached_property
    def _nfc(self) -> Normalizer:
        # Normalizing never makes or breaks a run of whitespace, and texts are full of those.
        added = (token for member in self.members for token in member.added)
        return Normalizer(list({t["content"] for t in added if t["content"].strip(" \t\n")}))

    @cached_property
    def short(self) -> Short:
        return Short(self, self.engines, self.normalize)

    @property
    def _is_slow(self) -> bool:
        """Whether `tokenizers` does some of the reading, and always will."""
        lacks_fastokens = self.has_started and not all(fast.engines.fastokens for fast in self.engines)
        return lacks_fastokens or not self.engines

    @cached_property
    def _memory(self) -> Memory | None:
        return Memory(self, self._texts, bool(self.engines)) if can_remember(self) else None

    @cached_property
    def _race(self) -> Race | None:
        if self.by_span or self.pinned or not all(member.is_splittable for member in self.members):
            return None
        # A token that strips spaces would need fewer tokens than the race's floor allows for.
        strips = [[token["id"] for token in member.added if token["lstrip"]] for member in self.members]
        if any(strips[1:]) or not self.cuts.ids.issuperset(strips[0]):
            return None
        return Race(self.members, self.engines, self.cuts)
