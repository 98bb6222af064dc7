"""Keep combining marks inside words.

The split patterns of GPT-2, Llama 3 and Qwen end a word at every combining mark. Then no token can cover
a Hindi, Tamil or Thai syllable, no matter how long the training runs.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import regex

from ...runtime.members.behaviour import added_methods
from ...runtime.members.patterns import LETTERS_AND_MARKS, MARKS, QWEN2_PATTERN
from ...runtime.members.spec import Spec
from .patterns import QWEN3_5_PATTERN
from .spec import explicit_steps, is_byte_level, set_pre_tokenizer, split_on

MARK = regex.compile(f"[{MARKS}]")

_MARKED_LETTER = regex.compile(rf"\p{{L}}[{MARKS}]")
_LETTERS = r"\p{L}+"
# Stray accents in a European corpus stay far below this, and do not justify a new pattern.
_MARKED_SHARE = 0.02


@dataclass
class PatternProposal:
    """The spec to use if the corpus turns out to have marks, and the note for the user in that case."""

    spec: Spec | None = None
    note: str | None = None
    changes_only_marks: bool = True
    """False if the pattern also splits some text without marks differently than the base's file does."""

    @classmethod
    def refused(cls, reason: str) -> "PatternProposal":
        return cls(
            None, f"The split pattern still cuts words at combining marks, which costs tokens: {reason}."
        )


def propose_pattern(spec: Spec, kind: type, *, marks: bool, llama_cpp: bool) -> PatternProposal:
    """Propose a split pattern that keeps marks inside words, if the base allows one. `kind` is the base's class."""
    changed = with_marks_in_words(spec) if marks else None
    if changed is None:
        return PatternProposal()
    if added_methods(kind):
        return PatternProposal.refused(f"transformers loads a {kind.__name__} only with its own pattern")
    note = "The split pattern now keeps combining marks inside words; text without marks is split as before."
    if not llama_cpp:
        return PatternProposal(
            changed,
            f"{note} llama.cpp does not have this pattern; pass --llama-cpp to use only patterns that it has.",
        )
    first, *others = explicit_steps(spec)
    if first != split_on(QWEN2_PATTERN):
        return PatternProposal.refused("llama.cpp has no pattern for this base that keeps them")
    set_pre_tokenizer(changed, [split_on(QWEN3_5_PATTERN), *others])
    return PatternProposal(changed, f"{note} Convert the model for llama.cpp with `pick-best gguf`.")


def with_marks_in_words(spec: Spec) -> Spec | None:
    """Return `spec` with a pattern that keeps marks inside words, or None if its pattern already does."""
    before = list(explicit_steps(spec))
    after = list(map(_rewritten, before))
    if not is_byte_level(spec) or after == before:
        return None
    changed = dict(spec)
    set_pre_tokenizer(changed, after)
    return changed


def has_marks_pattern(spec: Spec) -> bool:
    """Tell whether the spec's pattern was made by `with_marks_in_words`."""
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
