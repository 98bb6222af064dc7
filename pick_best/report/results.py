"""What `compare` finds. The JSON file has the same fields."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..runtime.interface.explanation import Explanation

FORMAT = 2


@dataclass(frozen=True)
class MemberCost:
    """One member of a composite on one corpus. The primary cannot be dropped, and has None for that."""

    member: str
    wins: int
    win_share: float | None
    barred: int
    barred_share: float | None
    tokens_won: int
    extra_tokens_if_dropped: int | None
    ids_saved_if_dropped: int | None


@dataclass(frozen=True)
class Cost:
    """One tokenizer on one corpus. Shares run from 0 to 1, and are None with nothing to divide by."""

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
    """The documents whose ids equal the first tokenizer's. Format 1 does not have it."""


@dataclass(frozen=True)
class CorpusCosts:
    name: str
    documents: int
    bytes: int
    words: int
    skipped: int
    damage: list[str]
    """The place and cause of the first of the skipped records."""
    costs: list[Cost]


@dataclass(frozen=True)
class Overlap:
    """`shared[i][j]` counts the byte strings that vocabularies `i` and `j` both have a token for."""

    names: list[str]
    shared: list[list[int]]


@dataclass(frozen=True)
class Comparison:
    corpora: list[CorpusCosts]
    total: CorpusCosts
    overlap: Overlap
    samples: "dict[str, list[list[Explanation]]]" = field(default_factory=dict, repr=False, compare=False)
    """By corpus, some sentences as each tokenizer reads them. Only the page holds these."""

    def to_dict(self) -> dict[str, Any]:
        corpora = [asdict(corpus) for corpus in self.corpora]
        rest = {"total": asdict(self.total), "overlap": asdict(self.overlap)}
        return {"format": FORMAT, "corpora": corpora, **rest}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def to_html(self) -> str:
        """One page that needs no other file and no script."""
        from .page import render_page

        return render_page(self)

    def _repr_html_(self) -> str:
        from .page import render_frame

        return render_frame(self)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Comparison":
        """Read what `to_json` wrote."""
        from .tables import all_tables

        try:
            data = json.loads(Path(path).read_bytes())
            if data["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"its format is {data['format']!r}, and this release reads up to {FORMAT}")
            corpora = [_corpus(corpus) for corpus in data["corpora"]]
            comparison = Comparison(corpora, _corpus(data["total"]), Overlap(**data["overlap"]))
            all_tables(comparison)  # Finds a value of the wrong type.
        except (FileNotFoundError, KeyError, IndexError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            cause = "there is no such file" if isinstance(error, FileNotFoundError) else cause
            raise ValueError(
                f"{os.fspath(path)} is not a comparison ({cause}); write one with `pick-best compare --json`."
            ) from error
        return comparison


def _corpus(data: dict[str, Any]) -> CorpusCosts:
    costs = [Cost(**cost | {"members": [MemberCost(**m) for m in cost["members"]]}) for cost in data["costs"]]
    return replace(CorpusCosts(**data), costs=costs)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
