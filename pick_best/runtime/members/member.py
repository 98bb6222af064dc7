"""One member at work: texts in; flat ids and, on request, offsets out."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from ..ragged import Array, Ragged, ranges
from ..threads import once
from .config import MemberConfig, shell
from .edits import marking_losses
from .nfc import Normalized, Normalizer
from .patterns import known_pattern
from .pipeline import FastEngine, is_splittable
from .spec import Spec
from .token_table import TokenTable


class MemberEncoding(NamedTuple):
    """A member's encoding of some texts, in its own ids."""

    tokens: Ragged
    maybe_lossy: list[int]
    """The texts that its tokens are not known to spell exactly."""
    offsets: Callable[[], Array]
    """Each token's first and past-the-last character in its text."""
    typed: Callable[[], dict[int, str]]
    """By position, the tokens that `tokenizers` shows as they were typed rather than by their names."""


class Member(TokenTable):
    """`table` gives the bytes of each id in `spec`, which is the config's own or an edit of it."""

    def __init__(
        self, config: MemberConfig, spec: Spec, table: list[bytes | None], split_special: bool
    ) -> None:
        self._config, self._split_special = config, split_special
        self.spec: Spec = {**spec, "post_processor": None}
        super().__init__([*table, None], spec["added_tokens"])  # The last id is for `marking_losses`.
        self.fast = FastEngine.start(config, marking_losses(self.spec, len(table)), split_special)

    @cached_property
    def engine(self) -> Tokenizer:
        engine = Tokenizer.from_str(self._config.to_json(self.spec))
        engine.encode_special_tokens = self._split_special
        return engine

    @cached_property
    def is_splittable(self) -> bool:
        return self.fast is not None and is_splittable(self.spec)

    @cached_property
    def pattern(self) -> str | None:
        """What finds its words, if that can be done without `tokenizers`."""
        return known_pattern(self.spec) if self.is_splittable else None

    @cached_property
    def normalize(self) -> Callable[[str], str]:
        normalizer = shell(normalizer=self.spec["normalizer"]).normalizer
        return str if normalizer is None else normalizer.normalize_str

    @cached_property
    def _nfc(self) -> Normalizer:
        return Normalizer([token["content"] for token in self.added if not token["normalized"]])

    def read(self, texts: list[str]) -> MemberEncoding:
        if self.fast is None:
            encodings = self._encode(texts)
            tokens = Ragged.of([encoding.ids for encoding in encodings])
            everything = list(range(len(texts)))
            typed = partial(self._typed, tokens, everything, encodings)
            return MemberEncoding(tokens, everything, once(lambda: _offsets_of(encodings)), typed)

        normalized = self._nfc(texts) if self.fast.plan.nfc else Normalized(texts, {}, [])
        tokens, refused = self.fast.encode(normalized.texts)
        refused, prefixed = sorted({*refused, *normalized.left}), self.fast.prefixed(normalized.texts)
        encodings = self._encode([texts[index] for index in refused])
        tokens = tokens.replace(refused, Ragged.of([encoding.ids for encoding in encodings]))

        def offsets() -> Array:
            result = normalized.restore(Ragged(self.offsets(tokens, prefixed), tokens.bounds))
            if refused:
                result[ranges(tokens.bounds[refused], tokens.lengths[refused]).values] = _offsets_of(
                    encodings
                )
            return result

        maybe_lossy = sorted({*refused, *prefixed, *normalized.changes})
        return MemberEncoding(
            tokens, maybe_lossy, once(offsets), partial(self._typed, tokens, refused, encodings)
        )

    def spelling(self, tokens: Ragged) -> MemberEncoding:
        """The reading of tokens that are known to spell their texts."""
        return MemberEncoding(tokens, [], once(lambda: self.offsets(tokens, [])), dict)

    def words(self, texts: list[str]) -> Ragged:
        """The number of each token's word in its text."""
        return Ragged.of([encoding.word_ids for encoding in self._encode(texts)])

    def _encode(self, texts: list[str]) -> list[Encoding]:
        return self.engine.encode_batch(texts, add_special_tokens=False) if texts else []

    def _typed(self, tokens: Ragged, refused: list[int], encodings: list[Encoding]) -> dict[int, str]:
        return {
            at: name
            for index, encoding in zip(refused, encodings, strict=True)
            for at, (token, name) in enumerate(
                zip(encoding.ids, encoding.tokens, strict=True), tokens.bounds[index]
            )
            if token in self.added_ids.ids or self.bytes[token] is None
        }


def _offsets_of(encodings: list[Encoding]) -> Array:
    pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
    return np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
