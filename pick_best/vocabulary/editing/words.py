"""Count the words that a pre-tokenizer makes of a corpus. Memory grows only with the number of distinct words.

Pre-tokenizers are slow, and most words repeat. So the text is first cut at single spaces, which no
word spans, and only the distinct chunks are normalized and pre-tokenized.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from ...corpus.batching import batches
from ...runtime.members.config import shell
from ...runtime.members.patterns import GPT2_PATTERN, MARKS
from ...runtime.members.spec import Spec, family, from_byte_level, steps
from .spec import is_byte_level, space_marker

Splitter = Callable[[str], list[str]]

_BATCH_CHARACTERS = 2_000_000
_HELD_CHARACTERS = 8_000_000


def count_words(spec: Spec, texts: Iterable[str], symbols: Iterable[str] = ()) -> Counter[str]:
    """Count how often each word occurs. Added tokens, and the strings in `symbols`, are left out.

    Words are normalized. They are plain text for a byte-level model, and in the vocabulary's form (`▁the`)
    for any other.
    """
    split, words = word_splitter(spec), Counter[str]()
    excluded = sorted(
        {*symbols, *(token["content"] for token in spec["added_tokens"])}, key=len, reverse=True
    )
    chunks: dict[str, int] = {}
    for batch in batches(texts, _BATCH_CHARACTERS):
        counted = _count_chunks(batch, "|".join(map(re.escape, excluded)))
        for chunk in counted.keys() & chunks.keys():
            counted[chunk] += chunks[chunk]
        chunks.update(counted)
        # In a script without spaces the chunks are paragraphs, which never repeat.
        if sum(map(len, chunks)) > _HELD_CHARACTERS:
            add_words(words, chunks, split)
            chunks = {}
    add_words(words, chunks, split)
    return words


def add_words(words: Counter[str], chunks: Mapping[str, int], split: Splitter) -> None:
    known = words.get
    for chunk, count in chunks.items():
        for word in split(chunk):
            words[word] = known(word, 0) + count


def pre_tokenize(spec: Spec) -> Splitter:
    """A function from a text to the strings that the model gets."""
    pipeline = shell(normalizer=spec["normalizer"], pre_tokenizer=spec["pre_tokenizer"])
    normalizer, pre_tokenizer = pipeline.normalizer, pipeline.pre_tokenizer

    def pre_tokens(text: str) -> list[str]:
        text = text if normalizer is None else normalizer.normalize_str(text)
        return [text] if pre_tokenizer is None else [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]

    return pre_tokens


def word_splitter(spec: Spec) -> Splitter:
    """A function from a short text to its words."""
    if pattern := _single_pattern(spec):  # Several times faster than a call into `tokenizers`.
        find, normalizer = pattern.findall, shell(normalizer=spec["normalizer"]).normalizer
        return find if normalizer is None else lambda text: find(normalizer.normalize_str(text))

    pre_tokens = pre_tokenize(spec)
    if is_byte_level(spec):
        return lambda text: [from_byte_level(word).decode(errors="ignore") for word in pre_tokens(text)]
    if family(spec) == "WordPiece":  # A longer word is unknown, whatever the vocabulary.
        return lambda text: [
            w for w in pre_tokens(text) if len(w) <= spec["model"]["max_input_chars_per_word"]
        ]
    # SentencePiece's pipelines hardly split, so follow its trainer: separate letters, digits and punctuation.
    space = regex.escape(space_marker(spec))
    rules = regex.compile(rf"{space}?(?:[\p{{L}}{MARKS}]+|[^\p{{L}}\p{{N}}\s{space}]+)|(?s:.)")
    restored = " " if any(step["type"] == "Prepend" for step in steps(spec["normalizer"])) else ""
    return lambda text: [w for token in pre_tokens(text.removeprefix(restored)) for w in rules.findall(token)]


def _single_pattern(spec: Spec) -> regex.Pattern[str] | None:
    """Return the pattern that does all of a byte-level pipeline's splitting, if `regex` gives the same matches."""
    match list(steps(spec["pre_tokenizer"])):
        case [{"type": "ByteLevel", "use_regex": True, "add_prefix_space": False}]:
            return regex.compile(GPT2_PATTERN)
        case [
            {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ] if pattern.endswith(r"|\s+(?!\S)|\s+") and not re.search(r"&&|\((?!\?)", pattern):
            return regex.compile(pattern)
    return None


def _count_chunks(texts: list[str], excluded: str) -> dict[str, int]:
    encoded = [text.encode() for text in texts]
    data = pa.py_buffer(b"".join(encoded))
    raw = np.frombuffer(data, np.uint8)
    boundaries = np.zeros(len(raw) + 1, bool)
    visible = raw > 32
    boundaries[1:-2] = (raw[1:-1] == 32) & visible[:-2] & visible[2:] if len(raw) > 2 else False
    boundaries[np.cumsum([0, *map(len, encoded)])] = True
    offsets = np.flatnonzero(boundaries).astype(np.int64)
    # Built from buffers, because `pa.array` spends a second importing pandas.
    chunks = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), data])
    counted = pc.value_counts(chunks)
    distinct = counted.field("values")
    counts = dict(zip(distinct.to_pylist(), counted.field("counts").to_pylist(), strict=True))
    if excluded:
        for chunk in distinct.filter(pc.match_substring_regex(distinct, excluded)).to_pylist():
            count = counts.pop(chunk)
            for part in filter(None, re.split(excluded, chunk)):
                counts[part] = counts.get(part, 0) + count
    return counts
