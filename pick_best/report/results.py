"""The numbers that `compare` measures. Its JSON file has the same fields."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..runtime.interface.explanation import Explanation


@dataclass(frozen=True)
class MemberCost:
    """The results of one member of a composite on one corpus.

    A pick is one word, span or text, depending on the granularity. The primary cannot be dropped, so its
    last two fields are None.
    """

    member: str
    wins: int
    win_share: float | None
    barred: int
    """The picks in which the member was disqualified, because it would have lost text."""
    barred_share: float | None
    tokens_won: int
    extra_tokens_if_dropped: int | None
    ids_saved_if_dropped: int | None


@dataclass(frozen=True)
class Cost:
    """The results of one tokenizer on one corpus. A share is from 0 to 1, or None if its divisor is zero."""

    tokenizer: str
    vocab_size: int
    tokens: int
    saving: float | None
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_share: float | None
    byte_fallback_share: float | None
    round_trips: int
    round_trip_share: float | None
    vocab_used_share: float | None
    members: list[MemberCost]
    same_ids_share: float | None = None
    """The share of documents whose ids equal the first tokenizer's. Files of format 1 do not have it."""


@dataclass(frozen=True)
class CorpusCosts:
    """The size of one corpus, and the results of each tokenizer on it."""

    name: str
    documents: int
    bytes: int
    words: int
    skipped: int
    damage: list[str]
    """The place and the cause of the first 100 skipped records."""
    costs: list[Cost]


@dataclass(frozen=True)
class Overlap:
    """`shared[i][j]` counts the byte strings that vocabularies `i` and `j` both have a token for."""

    names: list[str]
    shared: list[list[int]]


@dataclass(frozen=True)
class Measurements:
    corpora: list[CorpusCosts]
    total: CorpusCosts
    """The results over all corpora together."""
    overlap: Overlap
    samples: "dict[str, list[list[Explanation]]]" = field(default_factory=dict, repr=False, compare=False)
    """For each corpus, a few sentences as each tokenizer splits them. The JSON file leaves these out."""


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
