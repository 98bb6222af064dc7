"""Split the user's corpora into training text and held-out text."""

import random
from dataclasses import dataclass

from ..evaluation.excerpts import first_passage, passages

_PART_CHARACTERS = 4000
_HELD_OUT_EXCERPTS, _MIN_HELD_OUT, _EXCERPT_CHARACTERS = 24, 8, 300
_PARTS_PER_HELD_OUT = 10
_MAX_NAMED_CORPORA = 8


@dataclass(frozen=True)
class Texts:
    training: dict[str, list[str]]
    held_out: dict[str, list[str]]
    """Short excerpts from parts that are not in `training`."""

    @classmethod
    def split(cls, corpora: dict[str, list[str]], seed: int) -> "Texts":
        """Cut long documents into parts, drop duplicates, and hold some parts out. One book is enough for this."""
        parts = {name: _distinct_parts(texts) for name, texts in corpora.items()}
        # The corpora are measured together if there are too many to list, or if each one is too small.
        is_named = len(parts) <= _MAX_NAMED_CORPORA and max(map(len, parts.values())) >= _PARTS_PER_HELD_OUT
        groups = parts if is_named else {"corpus": _distinct_parts(all_texts(parts))}
        wanted, rng = max(_HELD_OUT_EXCERPTS // len(groups), _MIN_HELD_OUT), random.Random(seed)
        held = {
            name: rng.sample(texts, min(wanted, len(texts) // _PARTS_PER_HELD_OUT))
            for name, texts in groups.items()
        }
        taken = set(all_texts(held))
        return cls(
            {name: [text for text in texts if text not in taken] for name, texts in parts.items()},
            {
                name: [first_passage(t.lstrip(), _EXCERPT_CHARACTERS) for t in texts]
                for name, texts in held.items()
                if texts
            },
        )

    def require_held_out(self) -> None:
        if not self.held_out:
            raise ValueError(
                "The corpus is too small to hold any text out from training; give it at least "
                f"{_PARTS_PER_HELD_OUT} different documents, or {_PARTS_PER_HELD_OUT * _PART_CHARACTERS:,} "
                "characters. A megabyte or more works well."
            )


def all_texts(corpora: dict[str, list[str]]) -> list[str]:
    return [text for texts in corpora.values() for text in texts]


def _distinct_parts(texts: list[str]) -> list[str]:
    parts = (part for text in texts for part in passages(text, _PART_CHARACTERS))
    return list(dict.fromkeys(part for part in parts if not part.isspace()))
