"""Keep combining marks inside words.

The GPT-2, Llama 3 and Qwen patterns end a word at every mark. No token can then span a Hindi, Tamil or
Thai syllable, however long one trains.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import regex

from ...runtime.members.behaviour import added_methods
from ...runtime.members.patterns import LETTERS_AND_MARKS, MARKS
from ...runtime.members.spec import Spec
from .patterns import QWEN2_PATTERN, QWEN3_5_PATTERN
from .spec import explicit_steps, is_byte_level, set_pre_tokenizer, split_on

MARK = regex.compile(f"[{MARKS}]")

_MARKED_LETTER = regex.compile(rf"\p{{L}}[{MARKS}]")
_LETTERS = r"\p{L}+"
# Stray accents in a European corpus stay far below this, and do not justify a new pattern.
_MARKED_SHARE = 0.02


@dataclass
class Offer:
    """The pattern to use if the words have marks, and what to tell the user in that case."""

    spec: Spec | None = None
    note: str | None = None
    changes_only_marks: bool = True
    """False if the pattern also splits some text without marks differently than the base's file does."""

    @classmethod
    def refused(cls, reason: str) -> "Offer":
        return cls(
            None, f"The split pattern still cuts words at combining marks, which costs tokens: {reason}."
        )


def offer_pattern(spec: Spec, kind: type, *, marks: bool, llama_cpp: bool) -> Offer:
    """`kind` is the base's class."""
    changed = with_marks_in_words(spec) if marks else None
    if changed is None:
        return Offer()
    if added_methods(kind):
        return Offer.refused(f"transformers loads a {kind.__name__} only with its own pattern")
    note = "The split pattern now keeps combining marks inside words; text without marks is split as before."
    if not llama_cpp:
        return Offer(
            changed, f"{note} llama.cpp does not have this pattern; --llama-cpp keeps to those that it has."
        )
    first, *others = explicit_steps(spec)
    if first != split_on(QWEN2_PATTERN):
        return Offer.refused("llama.cpp has no pattern for this base that keeps them")
    set_pre_tokenizer(changed, [split_on(QWEN3_5_PATTERN), *others])
    return Offer(changed, f"{note} Convert the model for llama.cpp with `pick-best gguf`.")


def with_marks_in_words(spec: Spec) -> Spec | None:
    """`spec` with a pattern that runs on through marks; None if its pattern does not cut at them."""
    before = list(explicit_steps(spec))
    after = list(map(_rewritten, before))
    if not is_byte_level(spec) or after == before:
        return None
    changed = dict(spec)
    set_pre_tokenizer(changed, after)
    return changed


def keeps_marks_our_way(spec: Spec) -> bool:
    return any(LETTERS_AND_MARKS in step.get("pattern", {}).get("Regex", "") for step in explicit_steps(spec))


def needs_marks(words: Mapping[str, int]) -> bool:
    """Whether enough of these counted words have a mark on a letter."""
    enough = _MARKED_SHARE * sum(words.values())
    for word, count in words.items():
        if not word.isascii() and _MARKED_LETTER.search(word) and (enough := enough - count) < 0:
            return True
    return False


def _rewritten(step: Spec) -> Spec:
    if step["type"] != "Split" or "Regex" not in step["pattern"]:
        return step
    return {**step, "pattern": {"Regex": step["pattern"]["Regex"].replace(_LETTERS, LETTERS_AND_MARKS)}}
