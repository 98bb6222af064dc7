"""How much several vocabularies have in common, and their union."""

import json
import os
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...progress import tracked
from ...runtime.members.sources import Source, is_composite
from ...runtime.members.spec import spellings, token_bytes
from ...runtime.storage.folder import staged
from ..base import load
from ..editing.spec import members_of, name_of, spec_of

Pairwise = dict[str, dict[str, int]]


@dataclass(frozen=True)
class JointVocabulary:
    vocab_length: dict[str, int]
    """Each tokenizer's size, by its name."""
    common_tokens: Pairwise
    """`common_tokens[a][b]` counts the tokens that both spell alike."""
    common_bytes: Pairwise
    """The same for tokens that stand for the same bytes, as `Ġthe` and `▁the` do."""
    token2id: dict[str, int]
    """Every spelling, numbered in the order first seen."""

    @property
    def id2token(self) -> dict[int, str]:
        return dict(enumerate(self.token2id))

    def save(self, directory: str | os.PathLike[str]) -> None:
        info = {key: getattr(self, key) for key in ("vocab_length", "common_tokens", "common_bytes")}
        files = {"vocab_info": info, "token2id": self.token2id, "id2token": self.id2token}
        with staged(directory) as stage:
            for name, content in files.items():
                text = json.dumps(content, ensure_ascii=False, indent=2)
                (stage / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def joint_vocabulary(tokenizers: Iterable[Source] | Source) -> JointVocabulary:
    """Compare the vocabularies of `tokenizers`. A composite stands for its members."""
    sources: Any = tokenizers
    single = isinstance(tokenizers, str | os.PathLike) or hasattr(tokenizers, "get_vocab")
    spelled: dict[str, dict[str, None]] = {}
    meant: dict[str, set[bytes]] = {}
    for source in tracked([sources] if single else list(sources), "Reading vocabularies"):
        tokenizer = load(source)
        for index, member in enumerate(members_of(tokenizer)):
            name = name_of(tokenizer) + (f"[{index}]" if is_composite(tokenizer) else "")
            if name in spelled:
                name += f" ({len(spelled) + 1})"
            spec = spec_of(member)
            spelled[name] = dict.fromkeys(token for token in spellings(spec) if token is not None)
            meant[name] = set(filter(None, token_bytes(spec)))
    if not spelled:
        raise ValueError("There are no vocabularies to compare; pass one tokenizer or more.")
    union = dict.fromkeys(token for tokens in spelled.values() for token in tokens)
    return JointVocabulary(
        vocab_length={name: len(tokens) for name, tokens in spelled.items()},
        common_tokens=_shared(spelled),
        common_bytes=_shared(meant),
        token2id={token: index for index, token in enumerate(union)},
    )


def _shared(vocabularies: Mapping[str, Collection[Hashable]]) -> Pairwise:
    """One matrix product, since intersecting every pair of sets grows with the square of their number."""
    number: dict[Hashable, int] = {}
    rows = [[number.setdefault(token, len(number)) for token in tokens] for tokens in vocabularies.values()]
    has = np.zeros((len(rows), len(number)), np.float32)  # Exact up to 16 million tokens.
    for index, row in enumerate(rows):
        has[index, row] = 1
    counts = (has @ has.T).astype(int).tolist()
    return {a: dict(zip(vocabularies, row, strict=True)) for a, row in zip(vocabularies, counts, strict=True)}
