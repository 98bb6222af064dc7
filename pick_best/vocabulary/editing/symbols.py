"""Add the user's symbols: strings that must be one token wherever they occur."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...runtime.members.spec import Spec, from_byte_level, steps, to_byte_level
from .spec import (
    PieceCodec,
    append_pieces,
    backend_of,
    explicit_steps,
    is_byte_level,
    is_wordpiece,
    piece_ids,
    set_pre_tokenizer,
    split_on,
)

Symbols = str | os.PathLike[str] | Iterable[str]
"""The symbols, or a file of them: one on each line, a JSON list, or `{"list": [...]}`."""


def read_symbols(source: Symbols) -> list[str]:
    symbols = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else list(source)
    for symbol in symbols:
        if not isinstance(symbol, str) or not symbol or "\0" in symbol:
            raise ValueError(
                f"{symbol!r:.80} cannot be a symbol; each must be a string, not empty and without NUL."
            )
    return list(dict.fromkeys(symbols))


def add_symbols(spec: Spec, symbols: list[str]) -> None:
    """Add `symbols` to a spec that `editable_spec` returned."""
    present = {token["content"] for token in spec["added_tokens"]}
    if not (symbols := [symbol for symbol in symbols if symbol not in present]):
        return
    if is_wordpiece(spec):  # It keeps no spaces, so an added token loses nothing.
        for symbol in symbols:
            add_whole_token(spec, symbol)
        return
    # An added token is simplest, but has two problems. The text after it gets a dummy prefix, so "a<x>b" decodes
    # as "a<x> b". And a byte-level vocabulary writes the byte 0xB1 as "±", so that symbol would take its id.
    prefixed = not is_byte_level(spec) or any(step["type"] == "Metaspace" for step in explicit_steps(spec))
    known = piece_ids(spec)
    as_words = [symbol for symbol in symbols if prefixed or (symbol in known and _looks_byte_level(symbol))]
    if as_words:
        pieces = dict.fromkeys(map(PieceCodec(spec).write, map(str.encode, as_words)))
        new = [piece for piece in pieces if piece not in known]
        append_pieces(spec, new, [0.0] * len(new))
        isolate(spec, as_words if is_byte_level(spec) else pieces)
    for symbol in symbols:
        if symbol not in as_words:
            add_whole_token(spec, symbol)
    _check(spec, symbols)


def add_whole_token(spec: Spec, content: str, **flags: bool) -> None:
    """Append an added token. `flags` are those of `tokenizers.AddedToken`."""
    ids = piece_ids(spec)
    if content not in ids:
        append_pieces(spec, [content], [0.0])
    unset = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    spec["added_tokens"].append({"id": ids.get(content, len(ids)), "content": content, **unset, **flags})
    if is_byte_level(spec) and _looks_byte_level(content):
        escape = {
            "pattern": {"Regex": rf"\A{re.escape(content)}\z"},
            "content": to_byte_level(content.encode()),
        }
        # The longest goes first. A replacement makes a token longer, and could otherwise turn it into another symbol.
        chain = [{"type": "Replace", **escape}, *steps(spec["decoder"])]
        chain.sort(key=lambda step: -len(step["content"]) if step["type"] == "Replace" else 0)
        spec["decoder"] = {"type": "Sequence", "decoders": chain}


def isolate(spec: Spec, strings: Iterable[str]) -> None:
    """Make each of these a word of its own, as SentencePiece does with its user-defined pieces."""
    any_of = "|".join(map(re.escape, sorted(strings, key=len, reverse=True)))
    sequence = list(explicit_steps(spec))
    at = max((index + 1 for index, step in enumerate(sequence) if step["type"] == "Metaspace"), default=0)
    for step in sequence[at:]:  # Later patterns must leave such a word whole.
        if step["type"] == "Split" and "Regex" in step["pattern"]:
            step["pattern"] = {"Regex": rf"\A(?:{any_of})\z|{step['pattern']['Regex']}"}
    sequence.insert(at, split_on(any_of))
    if spec["model"]["type"] == "BPE":
        # Now a word that is in the vocabulary needs no merges; but a typed "<0x41>" must not become "A".
        spec["model"]["ignore_merges"] = True
        if spec["model"]["byte_fallback"]:
            sequence.append(split_on(r"\A<(?=0x[0-9A-F]{2}>\z)"))
    set_pre_tokenizer(spec, sequence)


def _looks_byte_level(text: str) -> bool:
    """Tell whether the byte-level decoder would read this text as other bytes, as it does with "café"."""
    return from_byte_level(text) != text.encode()


def _check(spec: Spec, symbols: list[str]) -> None:
    backend = backend_of(**{**spec, "post_processor": None})
    for symbol in symbols:
        ids = backend.encode(symbol).ids
        if not any(backend.decode([index, index]).strip(" ") == (2 * symbol).strip(" ") for index in ids):
            tokens = [backend.id_to_token(index) for index in ids]
            raise ValueError(
                f"The symbol {symbol!r} cannot stay whole: this base rewrites or splits it, into {tokens}. "
                "Leave it out, or write it differently."
            )


def _read_file(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}, is not UTF-8; save the file as UTF-8.") from None
    if not text.strip():
        raise ValueError(f"{path} is empty; write one symbol on each line, or a JSON list.")
    # "[MASK]" on a line is a symbol, so only the name or an opening quote marks a file as JSON.
    if path.suffix.lower() != ".json" and not re.match(r'\s*[\[{]\s*"', text):
        if "\0" in text:
            raise ValueError(f"{path} is not UTF-8 text; save the file as UTF-8.")
        return [symbol for line in text.split("\n") if (symbol := line.strip())]
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}, is not JSON ({error.msg}); correct it.") from None
    symbols = parsed.get("list") if isinstance(parsed, dict) else parsed
    if not isinstance(symbols, list):
        raise ValueError(f'{path} holds no list of symbols; write ["a", "b"] or {{"list": ["a", "b"]}}.')
    return symbols
