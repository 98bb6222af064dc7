"""The split patterns of byte-level members: which ones fastokens may run, and word ids without `tokenizers`.

`tokenizers` would take four times as long over word ids as picking the ids takes. The patterns of GPT-2,
Qwen 2 and Llama 3 tell characters outside ASCII apart only by their class. So each is replaced by one byte
of its class, and `re`, which has no `\\p{L}`, runs the pattern on those.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import accumulate, chain, pairwise

import numpy as np
from tokenizers import Regex, normalizers

from ..ragged import Ragged, bounds_of, code_points, ranges
from .spec import Spec, steps

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# The two joiners shape the letters around them, so they count as marks.
MARKS = "\\p{M}\u200c\u200d"
LETTERS_AND_MARKS = rf"\p{{L}}[\p{{L}}{MARKS}]*"
"""What `extend` puts in the place of `\\p{L}+`, to keep combining marks inside words."""

# What GPT-2's pattern does once each digit is set apart, as in SmolLM2.
_DIGITS_APART = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"

QWEN2_PATTERN, LLAMA3_PATTERN = (
    rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    for digits in (r"\p{N}", r"\p{N}{1,3}")
)
# Each of these matches at every character, and so drops none.
_KNOWN_PATTERNS = [GPT2_PATTERN, QWEN2_PATTERN, LLAMA3_PATTERN]
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K_PATTERN = "|".join(
    [
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)
# The two libraries use different regex engines. These are the constructs that both read alike.
_ESCAPE = r"\\[sSrnt]|\\p\{[LMNPSZ][a-z]?\}|\\[^0-9A-Za-z]"
_PORTABLE = re.compile(
    rf"(?:{_ESCAPE}|\[(?:{_ESCAPE}|&(?!&)|[^\\\[\]&])+\]|\(\?(?:i?:|[!=])|\((?!\?)|\{{\d+,\d+\}}(?![+?])"
    r"|[^\\\[\](.^${])*"
)
# BLOOM's pattern has a class inside a class, which only one of them takes for a union.
_REWRITTEN = {r" ?[^(\s|[.,!?…。，、।۔،])]+": r" ?[^(\s|.,!?…。，、।۔،)]+"}
# The long s is the one letter outside ASCII that `(?i:'s)` matches.
_CLASSES = [("ſ", "S"), (r"\p{L}", "x"), (r"\p{N}", "0"), (r"\s", "\f"), (f"[{MARKS}]", "\x01"), (".", "!")]
# Asking `tokenizers` for the classes gives those of its own Unicode version.
_CLASSIFY = normalizers.Sequence(
    [normalizers.Replace(Regex(rf"(?![\x00-\x7f]){kind}"), by) for kind, by in _CLASSES]
)
# By code point, the byte of each character that has been seen, and 0 for the others. The byte 1 is for marks.
_SEEN = np.zeros(0x110000, np.uint8)
_SEEN[:128] = np.maximum(np.arange(128), 2)
_ASCII_CLASSES = _SEEN[:256].tobytes()
_IN_ASCII = {
    LETTERS_AND_MARKS: "[A-Za-z][A-Za-z\x01]*",
    r"\p{L}\p{N}]": "A-Za-z0-9]",
    r"\s\p{N}]": r"\s0-9]",
    r"\p{L}": "[A-Za-z]",
    r"\p{N}": "[0-9]",
}


def portable_splitter(step: Spec) -> Spec | None:
    """A pre-tokenizer's step in a form that both libraries read alike. None if there is none, or it may drop text."""
    if step["type"] != "Split":
        return step if step["type"] == "Digits" else None
    pattern = step["pattern"].get("Regex", "")
    pattern, mode = _REWRITTEN.get(pattern, pattern), (step["behavior"], step["invert"])
    # Phi-4 keeps the matches and removes the rest, of which there is nothing.
    keeps_matches = mode == ("Removed", True) and (_is_known(pattern) or pattern == O200K_PATTERN)
    if (keeps_matches or mode == ("Isolated", False)) and pattern and _PORTABLE.fullmatch(pattern):
        return {**step, "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return None


def known_pattern(pre_tokenizer: Spec | None) -> str | None:
    """The split pattern of a byte-level pre-tokenizer, if it has just one and that is known here."""
    *earlier, last = steps(pre_tokenizer)
    if last["use_regex"]:
        if [(step["type"], step.get("individual_digits")) for step in earlier] == [("Digits", True)]:
            return _DIGITS_APART
        return None if earlier else GPT2_PATTERN
    pattern = earlier[0].get("pattern", {}).get("Regex", "") if len(earlier) == 1 else ""
    return pattern if _is_known(pattern) else None


def _is_known(pattern: str) -> bool:
    return pattern.replace(LETTERS_AND_MARKS, r"\p{L}+") in _KNOWN_PATTERNS


def word_numbers(pattern: str, texts: list[str], added: Ragged, places: Ragged) -> Ragged:
    """For some places in each text, the number of the word there.

    `added` gives the offsets of each text's added tokens, which are one word each.
    """
    origins = bounds_of(list(map(len, texts)))
    tokens = added.values + origins[:-1].repeat(added.lengths)[:, None]
    find, classes = _finder(pattern), _classes("".join(texts))
    words = chain.from_iterable(
        find(classes, *part) for part in pairwise(np.union1d(origins, tokens).tolist())
    )
    starts = np.zeros(origins[-1] + 1, bool)
    starts[bounds_of(np.fromiter(map(len, words), np.int64))] = True
    starts[ranges(tokens[:, 0] + 1, tokens[:, 1] - tokens[:, 0] - 1).values] = False
    passed, lengths = starts.cumsum(dtype=np.int32), places.lengths
    numbers = passed.take(places.values + origins[:-1].repeat(lengths)) - passed[origins[:-1]].repeat(lengths)
    return Ragged(numbers, places.bounds)


def word_ends(pattern: str, text: str) -> list[int]:
    """Where each word ends, in a text that has no added token."""
    return list(accumulate(map(len, _finder(pattern)(_classes(text), 0, len(text)))))


@cache
def _finder(pattern: str) -> Callable[[bytes, int, int], list[bytes]]:
    for unicode_form, ascii_form in _IN_ASCII.items():
        pattern = pattern.replace(unicode_form, ascii_form)
    return re.compile(pattern.encode()).findall


def _classes(text: str) -> bytes:
    if text.isascii():
        return text.encode().translate(_ASCII_CLASSES)
    codes = code_points(text)
    classes = _SEEN.take(codes).tobytes()
    if b"\0" in classes:
        new = np.unique(codes[_SEEN.take(codes) == 0])
        _SEEN[new] = list(_CLASSIFY.normalize_str("".join(map(chr, new.tolist()))).encode())
        return _SEEN.take(codes).tobytes()
    return classes
