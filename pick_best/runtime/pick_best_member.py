"""One member at work: texts in; flat ids and, on request, offsets out."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from .pick_best_blueprint import Blueprint, shell
from .pick_best_edits import marking_losses
from .pick_best_fast import FastEngine, around_odd_words, is_splittable
from .pick_best_pieces import Spec
from .pick_best_ragged import Array, Ragged, bounds_of, ranges
from .pick_best_words import known_pattern, word_starts

# For less text than this, `tokenizers` finds the words sooner.
_FEW_CHARACTERS = 1000


class Reading(NamedTuple):
    """A member's encoding of some texts, in its own ids."""

    tokens: Ragged
    unproved: list[int]
    """The texts that its tokens are not known to spell exactly."""
    offsets: Callable[[], Array]
    """Each token's first and past-the-last character in its text."""
    typed: Callable[[], dict[int, str]]
    """By position, the tokens that `tokenizers` shows as they were typed rather than by their names."""


class Member:
    """`table` gives the bytes of each id in `spec`, which is the blueprint's own or an edit of it."""

    def __init__(
        self, blueprint: Blueprint, spec: Spec, table: list[bytes | None], split_special: bool
    ) -> None:
        self._blueprint, self._split_special = blueprint, split_special
        self.spec: Spec = {**spec, "post_processor": None}
        self.bytes = [*table, None]  # The last id is for `marking_losses`.
        self.fast = FastEngine.start(
            blueprint, marking_losses(self.spec, len(table)), len(self.bytes), split_special
        )

    @cached_property
    def engine(self) -> Tokenizer:
        engine = Tokenizer.from_str(self._blueprint.to_json(self.spec))
        engine.encode_special_tokens = self._split_special
        return engine

    @cached_property
    def is_splittable(self) -> bool:
        return self.fast is not None and is_splittable(self.spec)

    @cached_property
    def normalize(self) -> Callable[[str], str]:
        normalizer = shell(normalizer=self.spec["normalizer"]).normalizer
        return str if normalizer is None else normalizer.normalize_str

    @cached_property
    def spelled(self) -> Ragged:
        """The bytes of each id."""
        pieces = [piece or b"" for piece in self.bytes]
        return Ragged(np.frombuffer(b"".join(pieces), np.uint8), bounds_of(list(map(len, pieces))))

    @cached_property
    def sizes(self) -> Array:
        return self.spelled.lengths

    @cached_property
    def first_byte(self) -> Array:
        padded = np.append(self.spelled.values, np.uint8(0))
        return padded[self.spelled.bounds[:-1]] * (self.sizes > 0)

    @cached_property
    def unknown(self) -> Array:
        """Whether an id stands for no text."""
        return np.array([piece is None for piece in self.bytes])

    @cached_property
    def inside_character(self) -> Array:
        """Whether an id begins with a UTF-8 continuation byte."""
        return self.first_byte & 0xC0 == 0x80

    @cached_property
    def characters(self) -> Array:
        """How many characters begin in each id."""
        counts = Ragged(self.spelled.values & 0xC0 != 0x80, self.spelled.bounds).sums()
        for token in self.spec["added_tokens"]:
            if token["special"]:
                counts[token["id"]] = len(token["content"])
        return counts

    def read(self, texts: list[str], known_nfc: bool = False) -> Reading:
        if known_nfc or not (self.fast and self.fast.plan.nfc and self.is_splittable):
            return self._read(texts, known_nfc)
        # Only the words that are not in NFC need the slow engine.
        split = list(map(around_odd_words, texts))
        parts, groups = list(chain.from_iterable(split)), bounds_of(list(map(len, split)))
        reading = self._read(parts, False)
        if len(parts) == len(texts):
            return reading

        def offsets() -> Array:
            passed = bounds_of(list(map(len, parts)))
            origins = passed[:-1] - passed[groups[:-1]].repeat(np.diff(groups))
            return reading.offsets() + origins.repeat(reading.tokens.lengths)[:, None]

        unproved = np.unique(groups.searchsorted(reading.unproved, "right") - 1).tolist()
        return Reading(
            Ragged(reading.tokens.values, reading.tokens.bounds[groups]),
            unproved,
            once(offsets),
            reading.typed,
        )

    def _read(self, texts: list[str], known_nfc: bool) -> Reading:
        fast, prefixed = self.fast, []
        if fast is None:
            refused = list(range(len(texts)))
        else:
            tokens, refused = fast.encode(texts, known_nfc)
            if fast.plan.prefix != "never":
                prefixed = [index for index, text in enumerate(texts) if fast.prefixes(text)]
        encodings = (
            self.engine.encode_batch([texts[i] for i in refused], add_special_tokens=False) if refused else []
        )
        if len(refused) == len(texts):
            tokens = Ragged.of([encoding.ids for encoding in encodings])
        elif refused:
            rows = np.arange(len(texts))
            rows[refused] = len(texts) + np.arange(len(refused))
            tokens = Ragged.stack([tokens, Ragged.of([encoding.ids for encoding in encodings])]).take(rows)
        return Reading(
            tokens,
            sorted({*refused, *prefixed}) if prefixed else refused,
            once(lambda: self._offsets(tokens, prefixed, refused, encodings)),
            lambda: self._typed(tokens, refused, encodings),
        )

    def words(self, texts: list[str], known_nfc: bool) -> Ragged:
        """The number of each token's word in its text."""
        pattern = self.is_splittable and known_pattern(self.spec)
        if not pattern or sum(map(len, texts)) < _FEW_CHARACTERS:
            return self._slow_words(texts)
        reading = self.read(texts, known_nfc)
        (ids, bounds), lengths = reading.tokens, reading.tokens.lengths
        origins = bounds_of(list(map(len, texts)))
        offsets = reading.offsets() + origins[:-1].repeat(lengths)[:, None]
        is_added = np.zeros(len(self.bytes), bool)
        is_added[[token["id"] for token in self.spec["added_tokens"]]] = True
        breaks = np.union1d(origins, offsets[is_added.take(ids)]).tolist()
        opens = word_starts(pattern, "".join(texts), breaks).take(
            offsets[:, 0]
        ) & ~self.inside_character.take(ids)
        passed = bounds_of(opens)
        words = passed[1:] - 1 - passed[bounds[:-1]].repeat(lengths)
        if unproved := reading.unproved:
            words[ranges(bounds[unproved], lengths[unproved]).values] = self._slow_words(
                [texts[i] for i in unproved]
            ).values
        return Ragged(words, bounds)

    def _slow_words(self, texts: list[str]) -> Ragged:
        return Ragged.of(
            [encoding.word_ids for encoding in self.engine.encode_batch(texts, add_special_tokens=False)]
        )

    def _typed(self, tokens: Ragged, refused: list[int], encodings: list[Encoding]) -> dict[int, str]:
        added = {token["id"] for token in self.spec["added_tokens"]}
        return {
            at: name
            for index, encoding in zip(refused, encodings, strict=True)
            for at, (token, name) in enumerate(
                zip(encoding.ids, encoding.tokens, strict=True), tokens.bounds[index]
            )
            if token in added or self.bytes[token] is None
        }

    def _offsets(
        self, tokens: Ragged, prefixed: list[int], refused: list[int], encodings: list[Encoding]
    ) -> Array:
        if len(refused) == len(tokens.lengths):
            return _offsets_of(encodings)
        passed, lengths = bounds_of(self.characters.take(tokens.values)), tokens.lengths
        origin = passed[tokens.bounds[:-1]]
        origin[prefixed] += 1
        origin = origin.repeat(lengths)
        offsets = np.empty((len(tokens.values), 2), np.int64)
        # A dummy prefix has the offsets of the first character.
        np.maximum(passed[:-1] - origin - self.inside_character.take(tokens.values), 0, out=offsets[:, 0])
        np.maximum(passed[1:] - origin, 1, out=offsets[:, 1])
        if refused:
            offsets[ranges(tokens.bounds[refused], lengths[refused]).values] = _offsets_of(encodings)
        return offsets


def once(compute: Callable[[], Array]) -> Callable[[], Array]:
    """Like `functools.cache`, which takes longer to set up than a sentence takes to encode."""
    result: list[Array] = []

    def cached() -> Array:
        if not result:
            result.append(compute())
        return result[0]

    return cached


def _offsets_of(encodings: list[Encoding]) -> Array:
    pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
    return np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
