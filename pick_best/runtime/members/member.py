"""One member at work: texts in; flat ids and, on request, offsets and word ids out."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from ..ragged import Array, Ragged, ranges
from ..threads import built_once, lazy
from .config import MemberConfig, normalizer_of
from .edits import marking_losses
from .engine import FastEngine
from .nfc import NfcNormalizer, Normalized
from .patterns import known_pattern, word_numbers
from .pipeline import ExactPipeline
from .spec import Spec, unknown_id
from .texts import Texts
from .token_table import TokenTable
from .word_engine import WordEngine

_IDS, _WORD_IDS = attrgetter("ids"), attrgetter("word_ids")


@dataclass
class MemberEncoding:
    """A member's encoding of some texts, in its own ids."""

    tokens: Ragged
    maybe_lossy: list[int]
    """The texts that its tokens are not known to decode to exactly."""
    find_offsets: Callable[[], Array]
    typed: Callable[[], dict[int, str]]
    """By position, the tokens that `tokenizers` shows as they were typed rather than by their names."""

    @lazy
    def offsets(self) -> Array:
        """Each token's first and past-the-last character in its text."""
        return self.find_offsets()


class Role(NamedTuple):
    """What a member does in its composite."""

    split_special: bool
    reads_words: bool
    is_cached: bool
    """Whether it is one of those whose words fastokens may keep."""


class Member(TokenTable):
    """`table` gives the bytes of each id in `spec`, which is the config's own or an edit of it."""

    def __init__(self, config: MemberConfig, spec: Spec, table: list[bytes | None], role: Role) -> None:
        super().__init__([*table, None], spec["added_tokens"])  # The last id is for `marking_losses`.
        self._config, self._role = config, role
        self.spec: Spec = {**spec, "post_processor": None}
        self.fast: FastEngine | WordEngine | None = None
        self._shows_losses = unknown_id(spec) is not None
        """Without an unknown token, `tokenizers` skips a byte that the member lacks, and leaves no sign of it."""

    @built_once
    def engine(self) -> Tokenizer:
        engine = Tokenizer.from_str(self._config.to_json(self.spec))
        engine.encode_special_tokens = self._role.split_special
        return engine

    @built_once
    def exact(self) -> ExactPipeline | None:
        matched = self.added_ids.ids
        control = [token["id"] for token in self._config.spec["added_tokens"] if token["id"] not in matched]
        return ExactPipeline.of(
            marking_losses(self.spec, len(self.bytes) - 1), self._role.split_special, control
        )

    @built_once
    def normalize(self) -> Callable[[str], str]:
        return normalizer_of(self.spec)

    @built_once
    def pattern(self) -> str | None:
        """The split pattern that finds its words, if that can be done without `tokenizers`."""
        exact = self.exact
        return known_pattern(exact.preparation.pre_tokenizer) if exact and exact.is_bare else None

    def start_fast_engine(self) -> None:
        config, exact = self._config, self.exact
        if self._role.reads_words and self.pattern:
            self.fast = WordEngine.start(config, self.pattern)
        if exact and not self.fast:
            self.fast = FastEngine.start(config, exact.spec_for_fastokens(), self._role.is_cached)

    def encode(self, texts: list[str]) -> MemberEncoding:
        if (exact := self._provable) is None:
            encodings, rows = self._encode_slowly(texts), list(range(len(texts)))
            tokens = Ragged.of(encodings, _IDS)
            return MemberEncoding(
                tokens, rows, lambda: _offsets_of(encodings), lambda: self._typed(tokens, rows, encodings)
            )
        normalized, tokens, doubtful = self._encode_exactly(exact, texts)
        encodings = self._encode_slowly([texts[row] for row in doubtful])
        tokens = tokens.replace(doubtful, Ragged.of(encodings, _IDS))
        prefixed = exact.prefixed_rows(normalized.texts)

        def find_offsets() -> Array:
            offsets = normalized.restore(Ragged(self.offsets(tokens, prefixed), tokens.bounds))
            offsets[ranges(tokens.bounds[doubtful], tokens.lengths[doubtful]).values] = _offsets_of(encodings)
            return offsets

        maybe_lossy = sorted({*doubtful, *prefixed, *normalized.changes})
        return MemberEncoding(
            tokens, maybe_lossy, find_offsets, lambda: self._typed(tokens, doubtful, encodings)
        )

    def encode_ids(self, texts: list[str]) -> tuple[Ragged, list[int]]:
        """The tokens and `maybe_lossy` of `encode`, which `tokenizers` finds sooner without offsets."""
        if self._provable is None:
            return self._ids_alone(texts), list(range(len(texts)))
        encoding = self.encode(texts)
        return encoding.tokens, encoding.maybe_lossy

    def encode_one(self, text: str) -> tuple[list[int], bool]:
        """The ids of one short text, and whether they are known to decode to exactly that text.

        If the member reads words, the text must be a word in which the primary has no unknown token.
        """
        exact = self.exact
        if exact is None:
            return self.engine.encode(text).ids, False
        if not exact.is_plain(text):
            return self.encode([text]).tokens.values.tolist(), False
        how, is_certain = exact.preparation, exact.doubtful.ids.isdisjoint
        ids = self.fast.encode_one(text if exact.is_bare else how.apply(text)) if self.fast else None
        if ids is None or not is_certain(ids):
            ids = self.engine.encode(text).ids
            if not (self._shows_losses and is_certain(ids)):
                return ids, False
        return ids, exact.is_bare or not how.adds_prefix(text)

    def word_ids(self, texts: list[str]) -> Ragged:
        """The number of each token's word in its text."""
        if not (self.exact and self.fast and self.pattern):
            return Ragged.of(self._encode_slowly(texts), _WORD_IDS)
        normalized, tokens, doubtful = self._encode_exactly(self.exact, texts)
        tokens = tokens.replace(doubtful, Ragged.of([[]] * len(doubtful)))
        offsets, added = self.offsets(tokens, []), self.added_ids.places(tokens.values)
        words = word_numbers(
            self.pattern,
            normalized.texts,
            Ragged(offsets[added], added.searchsorted(tokens.bounds)),
            Ragged(offsets[:, 0], tokens.bounds),
        )
        again = self._encode_slowly([texts[row] for row in doubtful])
        return words.replace(doubtful, Ragged.of(again, _WORD_IDS))

    @property
    def _provable(self) -> ExactPipeline | None:
        """`exact`, if the engine in use shows where a text was not kept."""
        return self.exact if self.fast or self._shows_losses else None

    def _encode_exactly(self, exact: ExactPipeline, texts: list[str]) -> tuple[Normalized, Ragged, list[int]]:
        """The normalized texts, their tokens, and the doubtful rows, which must be encoded again."""
        texts = Texts.of(texts)
        normalized = self._nfc(texts) if exact.preparation.nfc else Normalized(texts, {}, [])
        ready = normalized.texts
        tokens, unread = self.fast.encode(exact.prepare(ready)) if self.fast else (self._ids_alone(texts), [])
        return normalized, tokens, sorted({*unread, *normalized.left, *exact.doubtful_rows(ready, tokens)})

    @built_once
    def _nfc(self) -> NfcNormalizer:
        return NfcNormalizer([token["content"] for token in self.added if not token["normalized"]])

    def _ids_alone(self, texts: list[str]) -> Ragged:
        return Ragged.of(self.engine.encode_batch_fast(texts, add_special_tokens=False), _IDS)

    def _encode_slowly(self, texts: list[str]) -> list[Encoding]:
        return self.engine.encode_batch(texts, add_special_tokens=False) if texts else []

    def _typed(self, tokens: Ragged, rows: list[int], encodings: list[Encoding]) -> dict[int, str]:
        return {
            at: name
            for row, encoding in zip(rows, encodings, strict=True)
            for at, (token, name) in enumerate(
                zip(encoding.ids, encoding.tokens, strict=True), tokens.bounds[row]
            )
            if token in self.added_ids.ids or self.bytes[token] is None
        }


def _offsets_of(encodings: list[Encoding]) -> Array:
    pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
    return np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
