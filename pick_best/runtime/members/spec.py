"""What each token of a `tokenizer.json` is called, and which bytes it stands for."""

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ..ragged import Ragged, bounds_of, code_points

Spec = dict[str, Any]
"""A parsed `tokenizer.json`."""

Family = Literal["byte-level BPE", "SentencePiece BPE", "Unigram", "WordPiece"]

BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
# Unicode's White_Space.
WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)

# Byte-level BPE writes a printable byte as itself, and the others as U+0100 onwards.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _PRINTABLE]
_ALPHABET = "".join(chr(byte if byte in _PRINTABLE else 0x100 + _HIDDEN.index(byte)) for byte in range(256))
_BYTE_OF = {ord(char): byte for byte, char in enumerate(_ALPHABET)}
_BYTE_OF_CODE = np.array([_BYTE_OF.get(code, -1) for code in range(max(_BYTE_OF) + 2)], np.int16)


def to_byte_level(data: bytes) -> str:
    """
    >>> to_byte_level(b" the")
    'Ġthe'
    """
    return codecs.charmap_decode(data, "strict", _ALPHABET)[0]


def from_byte_level(piece: str) -> bytes:
    """The inverse of `to_byte_level`. A piece outside the alphabet stands for its own UTF-8."""
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_OF)[0]
    except UnicodeEncodeError:
        return piece.encode()


def all_from_byte_level(names: Sequence[str | None]) -> list[bytes | None]:
    """Converting a whole vocabulary in one step is five times as fast."""
    pieces = [name or "" for name in names]
    codes = Ragged(
        _BYTE_OF_CODE.take(code_points("".join(pieces)), mode="clip"), bounds_of(list(map(len, pieces)))
    )
    data = codes.values.astype(np.uint8).tobytes()
    table: list[bytes | None] = [data[start:end] for start, end in pairwise(codes.bounds.tolist())]
    for index in codes.rows_at((codes.values < 0).nonzero()[0]) + (codes.lengths == 0).nonzero()[0].tolist():
        table[index] = None if names[index] is None else pieces[index].encode()
    return table


def steps(component: Spec | None) -> Iterator[Spec]:
    """The steps of a normalizer, pre-tokenizer, post-processor or decoder, with sequences flattened."""
    if component is None:
        return
    if component["type"] != "Sequence":
        yield component
        return
    for inner in next(value for value in component.values() if isinstance(value, list)):
        yield from steps(inner)


def family(spec: Spec) -> Family:
    kinds = {step["type"] for part in ("normalizer", "pre_tokenizer") for step in steps(spec[part])}
    if "ByteLevel" in kinds:
        return "byte-level BPE"
    if spec["model"]["type"] == "BPE":
        return "SentencePiece BPE"
    return "Unigram" if spec["model"]["type"] == "Unigram" else "WordPiece"


def token_names(spec: Spec) -> list[str | None]:
    """Each id's token, added ones included; None where the vocabulary skips an id."""
    vocab = spec["model"]["vocab"]
    if isinstance(vocab, list):
        names = {index: piece for index, (piece, _) in enumerate(vocab)}
    else:
        names = dict(zip(vocab.values(), vocab, strict=True))
    names.update((token["id"], token["content"]) for token in spec["added_tokens"])
    return list(map(names.get, range(max(names, default=-1) + 1)))


def unknown_id(spec: Spec) -> int | None:
    model = spec["model"]
    return model["unk_id"] if model["type"] == "Unigram" else model["vocab"].get(model.get("unk_token"))


def space_marker(spec: Spec) -> str:
    """What a SentencePiece model writes for a space."""
    return next((s["replacement"] for s in steps(spec["pre_tokenizer"]) if s["type"] == "Metaspace"), "▁")


def token_bytes(spec: Spec) -> list[bytes | None]:
    """The bytes that each id stands for; None for special, unknown and skipped ids.

    `Ġthe`, `▁the` and WordPiece's `the` all give b" the"; `##s` gives b"s"; `<0x41>` gives b"A".
    """
    model, kind, names = spec["model"], family(spec), token_names(spec)
    prefix, suffix = model.get("continuing_subword_prefix") or "", model.get("end_of_word_suffix") or ""
    marker = space_marker(spec)

    def read(piece: str) -> bytes:
        if suffix and piece.endswith(suffix) and piece != suffix:
            return read(piece.removesuffix(suffix)) + b" "
        if kind == "byte-level BPE":
            return from_byte_level(piece)
        if kind == "WordPiece" or prefix:
            continues = prefix and piece.startswith(prefix) and piece != prefix
            return (piece.removeprefix(prefix) if continues else " " + piece).encode()
        if model.get("byte_fallback") and (byte := BYTE_PIECE.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        return piece.replace(marker, " ").encode()

    if kind == "byte-level BPE" and not suffix:
        table = all_from_byte_level(names)
    else:
        table = [None if name is None else read(name) for name in names]
    for token in spec["added_tokens"]:
        if token["special"]:
            table[token["id"]] = None
        elif kind == "byte-level BPE" and token["content"] not in model["vocab"]:
            table[token["id"]] = token["content"].encode()  # Only ever matched as raw text.
    if (unknown := unknown_id(spec)) is not None:
        table[unknown] = None
    return table
