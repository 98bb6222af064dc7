"""Keep combining marks inside words.

The GPT-2, Llama 3 and Qwen patterns end a word at every mark. No token can then span a Hindi, Tamil or
Thai syllable, however long one trains.
"""

from collections.abc import Mapping

import regex

from ..runtime.members.patterns import LETTERS_AND_MARKS, MARKS
from ..runtime.members.spec import Spec
from .spec import explicit_steps, is_byte_level, set_pre_tokenizer

MARK = regex.compile(f"[{MARKS}]")

_MARKED_LETTER = regex.compile(rf"\p{{L}}[{MARKS}]")
_LETTERS = r"\p{L}+"
# Stray accents in a European corpus stay far below this, and do not justify a new pattern.
_MARKED_SHARE = 0.02


def with_marks_in_words(spec: Spec) -> Spec | None:
    """`spec` with a pattern that runs on through marks; None if its pattern does not cut at them."""
    before = list(explicit_steps(spec))
    after = list(map(_rewritten, before))
    if not is_byte_level(spec) or after == before:
        return None
    changed = dict(spec)
    set_pre_tokenizer(changed, after)
    return changed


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
