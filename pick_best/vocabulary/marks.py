"""Keep combining marks inside words.

The GPT-2, Llama 3 and Qwen patterns end a word at every mark. No token can then span a Hindi, Tamil or
Thai syllable, however long one trains.
"""

from collections.abc import Iterator, Mapping

import regex

from ..runtime.pick_best_pieces import Spec, steps
from .spec import is_byte_level, set_pre_tokenizer, split_on

# The two joiners shape the letters around them, so they count as marks.
MARKS = "\\p{M}\u200c\u200d"
MARK = regex.compile(f"[{MARKS}]")
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

_MARKED_LETTER = regex.compile(rf"\p{{L}}[{MARKS}]")
_LETTERS = r"\p{L}+"
_LETTERS_AND_MARKS = rf"\p{{L}}[\p{{L}}{MARKS}]*"
# Stray accents in a European corpus stay far below this, and do not justify a new pattern.
_MARKED_SHARE = 0.02


def with_marks_in_words(spec: Spec) -> Spec | None:
    """`spec` with a pattern that runs on through marks; None if its pattern does not cut at them."""
    before = list(steps(spec["pre_tokenizer"]))
    after = [new for step in before for new in _rewritten(step)]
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


def _rewritten(step: Spec) -> Iterator[Spec]:
    if step["type"] == "ByteLevel" and step["use_regex"]:
        if step["add_prefix_space"]:  # After a Split, ByteLevel would put a space before every word.
            yield {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
        yield split_on(GPT2_PATTERN.replace(_LETTERS, _LETTERS_AND_MARKS))
        yield {**step, "use_regex": False, "add_prefix_space": False}
    elif step["type"] == "Split" and _LETTERS in step["pattern"].get("Regex", ""):
        yield {**step, "pattern": {"Regex": step["pattern"]["Regex"].replace(_LETTERS, _LETTERS_AND_MARKS)}}
    else:
        yield step
