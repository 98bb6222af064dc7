"""Encode counted words with a model alone, into flat arrays."""

import json
from collections.abc import Sequence
from itertools import chain

import fastokens
import numpy as np

from ..runtime.pick_best_pieces import Spec, to_byte_level
from .spec import backend_of, is_byte_level

_BYTES_ONLY = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_BATCH = 20_000


def segment(spec: Spec, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The ids of `count_words`' words end to end, and how many each word has."""
    model = {**spec["model"], "dropout": None} if spec["model"]["type"] == "BPE" else spec["model"]
    if is_byte_level(spec):
        return _segment_bytes(model, words)
    backend = backend_of(model=model)
    rows = [
        encoding.ids
        for start in range(0, len(words), _BATCH)
        for encoding in backend.encode_batch_fast(words[start : start + _BATCH])
    ]
    return np.fromiter(chain.from_iterable(rows), np.int32), np.fromiter(map(len, rows), np.int64)


def _segment_bytes(model: Spec, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    # A byte that the vocabulary lacks is an error to fastokens, where `tokenizers` drops it.
    vocab = model["vocab"]
    if lacking := [byte for byte in to_byte_level(bytes(range(256))) if byte not in vocab]:
        spare = max(vocab.values()) + 1
        model = {**model, "vocab": vocab | {byte: index for index, byte in enumerate(lacking, spare)}}
    engine = fastokens.Tokenizer.from_json_str(json.dumps({"model": model, "pre_tokenizer": _BYTES_ONLY}))
    flat, bounds = engine.encode_batch_flat(list(words))
    ids, offsets = np.frombuffer(flat, np.int32), np.frombuffer(bounds, np.int64)
    if lacking:
        known = ids < spare
        ids, offsets = ids[known], np.concatenate([[0], np.cumsum(known)])[offsets]
    return ids, np.diff(offsets)
