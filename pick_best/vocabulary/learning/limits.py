"""Limits on new tokens: their length, whether they may be ASCII, and the texts whose ids must not change."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, pairwise

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from ...corpus.batching import batches
from ...runtime.members.spec import Spec
from ..classes.pipeline import class_pattern_with_marks, file_spec
from ..editing.marks import PatternProposal, has_marks_pattern
from ..editing.spec import backend_of, is_wordpiece, unpadded_backend
from ..editing.words import word_splitter
from .wordpiece import pieces_that_change

MAX_TOKEN_LENGTH = 32


@dataclass
class KeptTexts:
    """A summary of the corpus whose ids must not change. It holds what a new token must avoid."""

    pairs: set[tuple[int, int]] = field(default_factory=set)
    """The pairs of ids that are neighbours in these texts, and so must not merge."""
    words: str = ""
    """The distinct words, joined into one string. Unigram could use any part of them that became a piece."""
    pieces: set[str] = field(default_factory=set)
    """The pieces that WordPiece would prefer to those that its words have now."""
    needs_base_pattern: bool = False
    """Keeping marks inside words would change the ids of these texts."""
    needs_base_class: bool = False
    """The base's class gives these texts other ids than its tokenizer.json does."""
    class_pattern: Spec | None = None
    """The class's pre-tokenizer with marks inside words, if that gives these texts the class's ids."""

    def allows(self, proposal: PatternProposal) -> PatternProposal:
        """Return `proposal`, or a version of it under which these texts keep their ids, or a refusal."""
        if not (proposal.spec and (self.needs_base_pattern or self.needs_base_class)):
            return proposal
        if self.needs_base_class and self.class_pattern:
            return PatternProposal(
                {**proposal.spec, "pre_tokenizer": self.class_pattern},
                proposal.note,
                changes_only_marks=False,
            )
        return PatternProposal.refused("changing it would change the kept ids")


@dataclass
class Limits:
    max_length: int = MAX_TOKEN_LENGTH
    keep_ascii: bool = False
    kept: KeptTexts = field(default_factory=KeptTexts)

    def __post_init__(self) -> None:
        if self.max_length < 1:
            raise ValueError(f"The longest token must have 1 character or more, not {self.max_length}.")

    def allow(self, data: bytes) -> bool:
        if self.keep_ascii and data.isascii():
            return False
        return len(data) <= self.max_length or len(data.decode(errors="replace")) <= self.max_length


def read_kept(
    spec: Spec,
    tokenizer: PreTrainedTokenizerFast,
    with_marks: Spec | None,
    texts: Iterable[str],
    symbols: Collection[str] = (),
) -> KeptTexts:
    """Read the texts whose ids must not change. `with_marks` is the spec with the proposed pattern, if any."""
    loaded = unpadded_backend(tokenizer)  # Its class may split text differently than `spec` does.
    base, changed = backend_of(**spec), with_marks and backend_of(**with_marks)
    kept, words = KeptTexts(), set[str]()
    if with_marks and has_marks_pattern(with_marks):
        kept.class_pattern = class_pattern_with_marks(tokenizer, spec)
    like_class = kept.class_pattern and backend_of(**spec | {"pre_tokenizer": kept.class_pattern})
    for batch in batches(texts, 200_000):
        rows, as_loaded = _ids(base, batch), _ids(loaded, batch)
        kept.pairs.update(pair for row in (*rows, *as_loaded) for pair in pairwise(row))
        kept.needs_base_class |= rows != as_loaded
        if changed and not kept.needs_base_pattern:
            kept.needs_base_pattern = rows != _ids(changed, batch)
        if kept.class_pattern and as_loaded != _ids(like_class, batch):
            kept.class_pattern = None
        normalized = "\n".join(map(base.normalizer.normalize_str, batch) if base.normalizer else batch)
        plain = normalized.replace("▁", " ")
        if clash := next((s for s in symbols if s in plain or any(s in text for text in batch)), None):
            raise ValueError(
                f"The symbol {clash!r} occurs in the corpus whose ids must not change; "
                "remove it from the symbols or from that corpus."
            )
        words.update(plain.replace("\n", " \n ").split(" "))
    if is_wordpiece(spec):
        return KeptTexts(
            pieces=set(pieces_that_change(spec, set(chain.from_iterable(map(word_splitter(spec), words)))))
        )
    kept.words = "".join(f"▁{word}" for word in words)
    return kept


def same_in_file_and_class(tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> list[str]:
    """Select the texts that get the same ids from the tokenizer's class and from its tokenizer.json."""
    backends = unpadded_backend(tokenizer), backend_of(**file_spec(tokenizer))
    rows = (_ids(backend, texts) for backend in backends)
    return [text for text, loaded, filed in zip(texts, *rows, strict=True) if loaded == filed]


def _ids(backend: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [encoding.ids for encoding in backend.encode_batch_fast(texts, add_special_tokens=False)]


def mostly_not_ascii(words: Mapping[str, int]) -> bool:
    """Whether most characters of these counted words, spaces aside, are outside ASCII."""
    balance = 0
    for word, count in words.items():
        letters = word.lstrip(" ▁")
        balance += count * (len(letters) - 2 * len(letters.encode("ascii", "ignore")))
    return balance > 0


def nearly_none_ascii(tokens: Collection[bytes]) -> bool:
    """Tell whether so few of the new tokens are ASCII that they must come from another script.

    `verify` cannot see the training text and uses this test instead, so the other tools must respect it.
    """
    return 10 * sum(map(bytes.isascii, tokens)) < len(tokens)
