"""Make llama.cpp's converter accept a tokenizer whose split pattern it has, and refuse any other.

The converter never looks at the pattern. It encodes one text, the probe, and looks up a hash of the ids.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from transformers import PreTrainedTokenizerFast

from ...runtime.members.spec import Spec
from ..editing.spec import is_byte_level, unpadded_backend
from ..learning.segment import segment

# `chktxt` in llama.cpp's convert_hf_to_gguf.py (MIT licence).
PROBE = (
    "\n \n\n \n\n\n \t \t\t \t\n  \n   \n    \n     \n🚀 (normal) 😶\u200d🌫️ (multiple emojis concatenated) "
    "✅ 🦙🦙 3 33 333 3333 33333 333333 3333333 33333333 3.3 3..3 3...3 កាន់តែពិសេសអាច😁 "
    "?我想在apple工作1314151天～ ------======= нещо на Български ''''''```````\"\"\"\"......!!!!!!?????? "
    "I've been 'told he's there, 'RE you sure? 'M not sure I'll make it, 'D you like some tea? We'Ve a'lL"
)
MARKER = "អាច😁 ?我"
"""A part of the probe that no real text has. As an added token it changes the hash, and nothing else."""
MAX_PROBE_COST = 0.02
COSTLY_NOTE = (
    "llama.cpp's converter will not know this tokenizer: keeping the ids that it looks for would cost about "
    "{:.0%} more tokens. Convert with `pick-best gguf`, or pass --llama-cpp to accept that cost."
)


def probe_pairs(spec: Spec, base: PreTrainedTokenizerFast) -> set[tuple[int, int]]:
    """Return the pairs of ids that must not merge, so that the probe keeps its ids."""
    # SentencePiece needs no hash, and WordPiece must be free to learn the probe's characters.
    if not is_byte_level(spec):
        return set()
    encoding = unpadded_backend(base).encode(PROBE, add_special_tokens=False)
    tokens = zip(encoding.ids, encoding.word_ids, strict=True)
    return {(left, right) for (left, word), (right, next_word) in pairwise(tokens) if word == next_word}


def probe_cost(spec: Spec, words: Mapping[str, int], pairs: set[tuple[int, int]]) -> float:
    """Estimate the share of the words' tokens that merging these pairs would save."""
    ids, lengths = segment(spec, list(words))
    weights, word_of = np.repeat(list(words.values()), lengths), np.repeat(np.arange(len(lengths)), lengths)
    keys = ids[:-1].astype(np.int64) << 32 | ids[1:]
    blocked = np.isin(keys, [left << 32 | right for left, right in pairs]) & (word_of[:-1] == word_of[1:])
    return float(weights[:-1][blocked].sum() / max(weights.sum(), 1))


def needs_marker(spec: Spec, base_pre_tokenizer: Spec | None) -> bool:
    """Tell whether the converter could mistake `spec` for its base, and then split text in the base's way."""
    marked = any(token["content"] == MARKER for token in spec["added_tokens"])
    return is_byte_level(spec) and spec["pre_tokenizer"] != base_pre_tokenizer and not marked
