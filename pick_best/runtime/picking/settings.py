"""The settings of a composite's rule. They are saved with it, so a later release gives the same ids."""

import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from ..members.config import normalizer_of
from ..members.edits import without_dummy_prefix
from ..members.spec import Spec
from ..ragged import Array, code_points

GRANULARITIES = ("word", "span", "text")
FIDELITIES = ("strict", "normalized", "any")


_JOINERS = "\u200c\u200d"


@cache
def _unicode_letters() -> tuple[Array, list[str]]:
    """By code point, whether it is a letter, a mark or a joiner. And those of them that normalizers change."""
    letters = [c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] in "LM" or c in _JOINERS]
    is_letter = np.zeros(0x40001, bool)
    is_letter[code_points("".join(letters))] = is_letter[0x20000:0x40000] = True  # Two planes of ideographs.
    return is_letter, [c for c in letters if c in _JOINERS or not unicodedata.is_normalized("NFKC", c)]


def letter_ranges(specs: list[Spec]) -> tuple[int, ...]:
    """Where each range of code points that count as letters starts and ends.

    One that a member normalizes otherwise than the primary counts as a sign, and so as a word of its own.
    Otherwise each Thai `ำ` would keep XLM-R from a whole clause.
    """
    is_letter, unstable = _unicode_letters()
    is_letter, (primary, *others) = is_letter.copy(), (normalizer_of(without_dummy_prefix(s)) for s in specs)
    for normalize in others:
        is_letter[[ord(c) for c in unstable if normalize(c) not in (c, primary(c))]] = False
    return tuple((np.diff(is_letter).nonzero()[0] + 1).tolist())


@dataclass(frozen=True)
class WordSettings:
    """A member is ahead if it saves `margin` tokens, and one more in `words_per_token`, on the last `window` words.

    The margin keeps one foreign name from changing a text. The part that grows with the words makes each
    word that the member does not shorten count against it, so a long text is no easier to win than a short one.
    """

    letters: tuple[int, ...] = field(repr=False)
    """From `letter_ranges`. They are saved, since each version of Python has its own version of Unicode."""
    window: int = 64
    margin: int = 2
    words_per_token: int = 8

    def lead_needed(self, words: Any) -> Any:
        """The tokens to save on this many words, a number or an array.

        >>> [WordSettings(()).lead_needed(words) for words in (1, 8, 9, 64)]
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
    def new(granularity: str | None, fidelity: str | None, specs: list[Spec]) -> "RuleSettings":
        fidelity = fidelity or "strict"
        granularity = granularity or ("word" if fidelity == "strict" else "text")
        word = WordSettings(letter_ranges(specs)) if granularity == "word" else None
        return RuleSettings(granularity, fidelity, granularity == "text" and len(specs) > 1, word)


def check_choices(granularity: str | None, fidelity: str | None) -> None:
    for option, value, choices in (
        ("granularity", granularity, GRANULARITIES),
        ("fidelity", fidelity, FIDELITIES),
    ):
        if value is not None and value not in choices:
            raise ValueError(f"Unknown {option} {value!r}; choose {' or '.join(map(repr, choices))}.")
