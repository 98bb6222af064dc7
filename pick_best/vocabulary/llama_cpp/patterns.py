"""Find llama.cpp's name for a tokenizer's pre-tokenizer. A GGUF file stores it as `tokenizer.ggml.pre`."""

from ...runtime.members.patterns import GPT2_PATTERN, LLAMA3_PATTERN, O200K_PATTERN, QWEN2_PATTERN
from ...runtime.members.spec import Spec
from ..editing.patterns import QWEN3_5_PATTERN
from ..editing.spec import explicit_steps, is_byte_level, is_wordpiece, split_on

_DIGITS = {"type": "Digits", "individual_digits": True}
# Tekken's pattern is GPT-4o's without English contractions, and with one digit in each word.
_TEKKEN_PATTERN = O200K_PATTERN.replace(r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "").replace(r"\p{N}{1,3}", r"\p{N}")
_SPLITS = {
    "gpt-2": [split_on(GPT2_PATTERN)],
    "smollm": [_DIGITS, split_on(GPT2_PATTERN)],
    "qwen2": [split_on(QWEN2_PATTERN)],
    "qwen35": [split_on(QWEN3_5_PATTERN)],
    "llama-bpe": [split_on(LLAMA3_PATTERN)],
    "tekken": [split_on(_TEKKEN_PATTERN)],
    "gpt-4o": [split_on(O200K_PATTERN)],
}


def pre_tokenizer_name(spec: Spec) -> str | None:
    """Return the name. It is None for SentencePiece, which needs no name, and for a pattern that is not listed here."""
    if is_wordpiece(spec):
        return "bert-bge"
    splits = [step for step in explicit_steps(spec) if step["type"] != "ByteLevel"]
    name = next((name for name, known in _SPLITS.items() if splits == known and is_byte_level(spec)), None)
    # The two differ in whether a word that is in the vocabulary needs merges.
    return "smaug-bpe" if name == "llama-bpe" and not spec["model"]["ignore_merges"] else name
