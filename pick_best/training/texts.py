"""The user's corpora, split into text to learn from and text to measure on."""

import random
from dataclasses import dataclass

from ..evaluation.excerpts import opening, passages

_PART_CHARACTERS = 4000
_HELD_EXCERPTS, _FEWEST_HELD, _EXCERPT_CHARACTERS = 24, 8, 300
_PARTS_FOR_EACH_HELD = 10
_MOST_NAMED = 8


@dataclass(frozen=True)
class Texts:
    training: dict[str, list[str]]
    held_out: dict[str, list[str]]
    """Short excerpts. The parts that they are from are not in `training`."""

    @classmethod
    def split(cls, corpora: dict[str, list[str]], seed: int) -> "Texts":
        """Long documents are cut into parts, so that even a single book has some to spare. Repeats are dropped."""
        parts = {name: _distinct_parts(texts) for name, texts in corpora.items()}
        # Corpora are pooled if they are too many to get a row each, or if each alone is too small.
        is_named = len(parts) <= _MOST_NAMED and max(map(len, parts.values())) >= _PARTS_FOR_EACH_HELD
        groups = parts if is_named else {"corpus": _distinct_parts(joined(parts))}
        wanted, chance = max(_HELD_EXCERPTS // len(groups), _FEWEST_HELD), random.Random(seed)
        held = {
            name: chance.sample(texts, min(wanted, len(texts) // _PARTS_FOR_EACH_HELD))
            for name, texts in groups.items()
        }
        taken = set(joined(held))
        return cls(
            {name: [text for text in texts if text not in taken] for name, texts in parts.items()},
            {
                name: [opening(t.lstrip(), _EXCERPT_CHARACTERS) for t in texts]
                for name, texts in held.items()
                if texts
            },
        )

    def require_held_out(self) -> None:
        if not self.held_out:
            raise ValueError(
                "The corpus is too small to hold any text out from training; give it at least "
                f"{_PARTS_FOR_EACH_HELD} different documents, or {_PARTS_FOR_EACH_HELD * _PART_CHARACTERS:,} "
                "characters. A megabyte or more works well."
            )


def joined(corpora: dict[str, list[str]]) -> list[str]:
    return [text for texts in corpora.values() for text in texts]


def _distinct_parts(texts: list[str]) -> list[str]:
    parts = (part for text in texts for part in passages(text, _PART_CHARACTERS))
    return list(dict.fromkeys(part for part in parts if not part.isspace()))
