"""Encode words that are already pre-tokenized, with only the tokenizer's model, into flat arrays."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress

import numpy as np
import orjson

from ...runtime.members.spec import Spec, to_byte_level
from ..editing.spec import backend_of, is_byte_level

try:
    import fastokens
except ImportError:  # It has no wheel for some platforms.
    fastokens = None

_BYTES_ONLY = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_BATCH = 20_000
_GRAM = 4
_HASH_BITS = 22


def segment(spec: Spec, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Encode the words of `count_words`. Return all ids in one array, and the number of ids of each word."""
    model = {**spec["model"], "dropout": None} if spec["model"]["type"] == "BPE" else spec["model"]
    if is_byte_level(spec) and fastokens:
        return _segment_bytes(model, words)
    backend = backend_of(model=model, pre_tokenizer=_BYTES_ONLY if is_byte_level(spec) else None)
    rows = [
        encoding.ids
        for start in range(0, len(words), _BATCH)
        for encoding in backend.encode_batch_fast(words[start : start + _BATCH])
    ]
    return np.fromiter(chain.from_iterable(rows), np.int32), np.fromiter(map(len, rows), np.int64)


def _segment_bytes(model: Spec, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    # Loading a model takes longer than encoding, so the engine gets only the pieces that may occur.
    # It also gets every byte: it raises on one that the vocabulary lacks, where `tokenizers` drops it.
    vocab = model["vocab"]  # Whisper's vocabulary includes the empty string.
    pieces = dict.fromkeys(
        [*to_byte_level(bytes(range(256))), *_pieces_that_may_occur(list(filter(None, vocab)), words)]
    )
    small = {piece: index for index, piece in enumerate(pieces)}
    merges = [pair for pair in model["merges"] if "".join(pair) in small]
    spec = {"model": {**model, "vocab": small, "merges": merges}, "pre_tokenizer": _BYTES_ONLY}
    engine = fastokens.Tokenizer.from_json_str(orjson.dumps(spec).decode())
    flat, bounds = engine.encode_batch_flat(list(words))
    ids = np.array([vocab.get(piece, -1) for piece in pieces], np.int32)[np.frombuffer(flat, np.int32)]
    offsets = np.frombuffer(bounds, np.int64)
    if not (known := ids >= 0).all():
        ids, offsets = ids[known], np.concatenate([[0], np.cumsum(known)])[offsets]
    return ids, np.diff(offsets)


def _pieces_that_may_occur(pieces: list[str], words: Sequence[str]) -> Iterable[str]:
    """The pieces whose every run of four bytes is in some word. The parts of such a piece pass too."""
    seen = np.zeros(1 << _HASH_BITS, bool)
    for start in range(0, len(words), _BATCH):
        seen[_gram_hashes("".join(words[start : start + _BATCH]).encode())] = True
    # An added token may have characters outside the byte alphabet. It never merges, so any byte can stand for them.
    alphabet = np.zeros(0x110000, np.uint8)
    alphabet[list(map(ord, to_byte_level(bytes(range(256)))))] = range(256)
    data = alphabet[np.frombuffer("".join(pieces).encode("utf-32-le"), np.uint32)]
    misses = np.concatenate([[0], np.cumsum(~seen[_gram_hashes(data.tobytes())])])
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    starts = np.cumsum(lengths) - lengths
    return compress(pieces, (misses[starts] == misses[starts + np.maximum(lengths - _GRAM + 1, 0)]).tolist())


def _gram_hashes(data: bytes) -> np.ndarray:
    """A hash of the four bytes from each position on."""
    grams = np.ndarray(len(data), np.uint32, data + bytes(_GRAM), strides=(1,))
    return grams * np.uint32(2654435761) >> np.uint32(32 - _HASH_BITS)
