"""The settings of a composite's rule. They are saved with it, so a later release gives the same ids."""

import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Any

GRANULARITIES = ("word", "span", "text")
FIDELITIES = ("strict", "normalized", "any")


@cache
def _letter_ranges() -> tuple[int, ...]:
    """Letters and marks, the two joiners that shape them, and the two planes that are kept for ideographs."""
    is_letter = [
        unicodedata.category(chr(code))[0] in "LM" or code in (0x200C, 0x200D) for code in range(0x20000)
    ]
    edges = (code for code in range(1, 0x20000) if is_letter[code] != is_letter[code - 1])
    return (*edges, 0x20000, 0x40000)


@dataclass(frozen=True)
class WordSettings:
    """A member is ahead if it saves `margin` tokens, and one more in `words_per_token`, on the last `window` words.

    The margin keeps one foreign name from changing a text. The part that grows with the words makes each
    word that the member does not shorten count against it, so a long text is no easier to win than a short one.
    """

    window: int = 64
    margin: int = 2
    words_per_token: int = 8
    letters: tuple[int, ...] = field(default_factory=_letter_ranges, repr=False)
    """The starts and ends of the ranges of code points that are letters. Each Python has its own Unicode."""

    def lead_needed(self, words: Any) -> Any:
        """The tokens to save on this many words, a number or an array.

        >>> [WordSettings().lead_needed(words) for words in (1, 8, 9, 64)]
        [3, 3, 4, 10]
        """
        return self.margin + (words + (self.words_per_token - 1)) // self.words_per_token


@dataclass(frozen=True)
class RuleSettings:
    granularity: str
    fidelity: str
    keeps_added_tokens: bool = False
    """Under "text", whether the primary's ordinary added tokens stay. In format 1 they do not."""
    word: WordSettings | None = None

    def __post_init__(self) -> None:
        check_choices(self.granularity, self.fidelity)
        if self.granularity != "text" and self.fidelity != "strict":
            raise ValueError(
                f"fidelity {self.fidelity!r} needs granularity 'text'; choose that, or keep fidelity 'strict'."
            )

    @staticmethod
    def new(granularity: str | None, fidelity: str | None, members: int) -> "RuleSettings":
        fidelity = fidelity or "strict"
        granularity = granularity or ("word" if fidelity == "strict" else "text")
        word = WordSettings() if granularity == "word" else None
        return RuleSettings(granularity, fidelity, granularity == "text" and members > 1, word)


def check_choices(granularity: str | None, fidelity: str | None) -> None:
    for option, value, choices in (
        ("granularity", granularity, GRANULARITIES),
        ("fidelity", fidelity, FIDELITIES),
    ):
        if value is not None and value not in choices:
            raise ValueError(f"Unknown {option} {value!r}; choose {' or '.join(map(repr, choices))}.")
