"""`joint_vocabulary`: count what several vocabularies have in common, and list their union."""

import json
import os
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...composite import list_of_sources
from ...progress import tracked
from ...runtime.members.sources import Source, is_composite
from ...runtime.members.spec import token_bytes, token_names
from ...runtime.storage.folder import staged
from ..base import load
from ..editing.spec import members_of, name_of, spec_of

Pairwise = dict[str, dict[str, int]]


@dataclass(frozen=True)
class JointVocabulary:
    vocab_length: dict[str, int]
    """Each tokenizer's size, by its name."""
    common_tokens: Pairwise
    """`common_tokens[a][b]` counts the tokens that have the same spelling in `a` and `b`."""
    common_bytes: Pairwise
    """Like `common_tokens`, for tokens that decode to the same bytes, as `Ġthe` and `▁the` do."""
    token2id: dict[str, int]
    """The union of the vocabularies, numbered in the order in which the tokens first appear."""

    @property
    def id2token(self) -> dict[int, str]:
        return dict(enumerate(self.token2id))

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Write vocab_info.json, token2id.json and id2token.json."""
        info = {key: getattr(self, key) for key in ("vocab_length", "common_tokens", "common_bytes")}
        files = {"vocab_info": info, "token2id": self.token2id, "id2token": self.id2token}
        with staged(directory) as stage:
            for name, content in files.items():
                text = json.dumps(content, ensure_ascii=False, indent=2)
                (stage / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def joint_vocabulary(tokenizers: Iterable[Source] | Source) -> JointVocabulary:
    """Count the tokens that vocabularies have in common. This is the `overlap` command.

    Args:
        tokenizers: Hub ids, folders, SentencePiece `.model` files or loaded tokenizers. A composite counts
            as its members.

    Returns:
        An object with `vocab_length[name]`, the size of each vocabulary; `common_tokens[a][b]`, the tokens
        with the same spelling in both; `common_bytes[a][b]`, the tokens that decode to the same bytes; and
        `token2id` and `id2token`, the union. Its `save(directory)` writes these as JSON files.
    """
    by_name: dict[str, dict[str, None]] = {}
    decoded: dict[str, set[bytes]] = {}
    for source in tracked(list_of_sources(tokenizers), "Reading vocabularies"):
        tokenizer = load(source)
        for index, member in enumerate(members_of(tokenizer)):
            name = name_of(tokenizer) + (f"[{index}]" if is_composite(tokenizer) else "")
            if name in by_name:
                name += f" ({len(by_name) + 1})"
            spec = spec_of(member)
            by_name[name] = dict.fromkeys(token for token in token_names(spec) if token is not None)
            decoded[name] = set(filter(None, token_bytes(spec)))
    if not by_name:
        raise ValueError("There are no vocabularies to compare; pass one tokenizer or more.")
    union = dict.fromkeys(token for tokens in by_name.values() for token in tokens)
    return JointVocabulary(
        vocab_length={name: len(tokens) for name, tokens in by_name.items()},
        common_tokens=_shared(by_name),
        common_bytes=_shared(decoded),
        token2id={token: index for index, token in enumerate(union)},
    )


def _shared(vocabularies: Mapping[str, Collection[Hashable]]) -> Pairwise:
    """Count the overlap of every pair. One matrix product is much faster than intersecting each pair of sets."""
    number: dict[Hashable, int] = {}
    rows = [[number.setdefault(token, len(number)) for token in tokens] for tokens in vocabularies.values()]
    has = np.zeros((len(rows), len(number)), np.float32)  # float32 is exact up to 16 million.
    for index, row in enumerate(rows):
        has[index, row] = 1
    counts = (has @ has.T).astype(int).tolist()
    return {a: dict(zip(vocabularies, row, strict=True)) for a, row in zip(vocabularies, counts, strict=True)}
