"""The name under which llama.cpp has a tokenizer's way of splitting text, as in `tokenizer.ggml.pre`."""

from ...runtime.members.patterns import GPT2_PATTERN
from ...runtime.members.spec import Spec
from ..editing.patterns import QWEN2_PATTERN, QWEN3_5_PATTERN
from ..editing.spec import explicit_steps, is_byte_level, is_wordpiece, split_on

_DIGITS = {"type": "Digits", "individual_digits": True}
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def _by_case(word_end: str, digits: str) -> Spec:
    words = (
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}{upper}{_LOWER}{lower}{word_end}" for upper, lower in ("*+", "+*")
    )
    return split_on("|".join([*words, digits, r" ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"]))


_LLAMA3 = split_on(QWEN2_PATTERN.replace(r"|\p{N}|", r"|\p{N}{1,3}|"))
_SPLITS = {
    "gpt-2": [split_on(GPT2_PATTERN)],
    "smollm": [_DIGITS, split_on(GPT2_PATTERN)],
    "qwen2": [split_on(QWEN2_PATTERN)],
    "qwen35": [split_on(QWEN3_5_PATTERN)],
    "llama-bpe": [_LLAMA3],
    "tekken": [_by_case("", r"\p{N}")],
    "gpt-4o": [_by_case(_CONTRACTION, r"\p{N}{1,3}")],
}


def pre_tokenizer_name(spec: Spec) -> str | None:
    """None for SentencePiece, which needs no name, and for a pattern that is not listed here."""
    if is_wordpiece(spec):
        return "bert-bge"
    splits = [step for step in explicit_steps(spec) if step["type"] != "ByteLevel"]
    name = next((name for name, known in _SPLITS.items() if splits == known and is_byte_level(spec)), None)
    # The two differ in whether a word that is in the vocabulary needs merges.
    return "smaug-bpe" if name == "llama-bpe" and not spec["model"]["ignore_merges"] else name
