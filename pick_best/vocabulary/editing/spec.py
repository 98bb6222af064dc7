"""Read and edit a "spec", which is a parsed `tokenizer.json`."""

import gc
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from ...runtime.members.patterns import GPT2_PATTERN
from ...runtime.members.sources import is_composite
from ...runtime.members.spec import Spec, family, from_byte_level, steps, to_byte_level, token_names


def name_of(tokenizer: PreTrainedTokenizerFast) -> str:
    return tokenizer.name_or_path or type(tokenizer).__name__


def members_of(tokenizer: PreTrainedTokenizerFast) -> list[PreTrainedTokenizerFast]:
    return list(tokenizer.tokenizers) if is_composite(tokenizer) else [tokenizer]


def unpadded_backend(tokenizer: PreTrainedTokenizerFast) -> Tokenizer:
    """Return the backend without padding or truncation. If it has either, return a copy and leave it unchanged."""
    backend = tokenizer.backend_tokenizer
    return backend_of(**spec_of(tokenizer)) if backend.truncation or backend.padding else backend


def spec_of(tokenizer: PreTrainedTokenizerFast) -> Spec:
    """Return a spec to edit, without the padding and truncation that the tokenizer's last call left behind."""
    collecting = gc.isenabled()
    gc.disable()  # Creating a list for each merge triggers garbage collections that take longer than the parsing.
    try:
        return {**orjson.loads(tokenizer.backend_tokenizer.to_str()), "padding": None, "truncation": None}
    finally:
        if collecting:
            gc.enable()


def backend_of(**parts: Any) -> Tokenizer:
    """Build a tokenizer from a spec's `model` and any other parts. The runtime's `shell` builds one without a model."""
    return Tokenizer.from_buffer(orjson.dumps(parts))


def is_byte_level(spec: Spec) -> bool:
    return family(spec) == "byte-level BPE"


def is_wordpiece(spec: Spec) -> bool:
    return bool(spec["model"]["type"] == "WordPiece")


def space_marker(spec: Spec) -> str:
    """Return the character that a SentencePiece-style vocabulary uses for a space."""
    return next((s["replacement"] for s in steps(spec["pre_tokenizer"]) if s["type"] == "Metaspace"), "▁")


class PieceCodec:
    """Converts between a vocabulary's pieces and the bytes that they decode to."""

    def __init__(self, spec: Spec) -> None:
        self._marker = None if is_byte_level(spec) else space_marker(spec)
        self._prefix = spec["model"]["continuing_subword_prefix"] if is_wordpiece(spec) else None

    def read(self, piece: str) -> bytes:
        if self._prefix:
            return (
                piece.removeprefix(self._prefix) if piece.startswith(self._prefix) else " " + piece
            ).encode()
        return from_byte_level(piece) if self._marker is None else piece.replace(self._marker, " ").encode()

    def write(self, data: bytes) -> str:
        if self._prefix:
            return data[1:].decode() if data.startswith(b" ") else self._prefix + data.decode()
        return to_byte_level(data) if self._marker is None else data.decode().replace(" ", self._marker)


def split_on(pattern: str) -> Spec:
    """A pre-tokenizer step that makes each match a word."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def explicit_steps(spec: Spec) -> Iterator[Spec]:
    """Yield the pre-tokenizer's steps, with ByteLevel's built-in prefix and pattern as steps that can be edited."""
    for step in steps(spec["pre_tokenizer"]):
        if step["type"] != "ByteLevel":
            yield step
            continue
        if step["add_prefix_space"]:  # After a Split, ByteLevel would put a space before every word.
            yield {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
        if step["use_regex"]:
            yield split_on(GPT2_PATTERN)
        yield {**step, "use_regex": False, "add_prefix_space": False}


def set_pre_tokenizer(spec: Spec, sequence: Iterable[Spec]) -> None:
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": list(sequence)}


def copy_added_tokens_into_model(spec: Spec) -> None:
    """Copy the added tokens into the model's vocabulary. Otherwise appending pieces would change their ids."""
    vocab = spec["model"]["vocab"]
    if isinstance(vocab, dict):
        for token in spec["added_tokens"]:
            vocab.setdefault(token["content"], token["id"])
    elif above := token_names(spec)[len(vocab) :]:
        lowest = min(score for _, score in vocab)
        vocab.extend([piece, lowest] for piece in above)


def append_pieces(spec: Spec, pieces: Iterable[str], scores: Iterable[float] | None = None) -> None:
    """Give new pieces the next ids. Call `copy_added_tokens_into_model` first. Unigram needs `scores`."""
    vocab = spec["model"]["vocab"]
    if isinstance(vocab, dict):
        first = max(vocab.values(), default=-1) + 1
        vocab.update((piece, index) for index, piece in enumerate(pieces, first))
    else:
        vocab.extend([piece, score] for piece, score in zip(pieces, scores or (), strict=True))


def piece_ids(spec: Spec) -> dict[str, int]:
    """The model's pieces with their ids. For BPE and WordPiece this is the spec's own dict."""
    vocab = spec["model"]["vocab"]
    return vocab if isinstance(vocab, dict) else {piece: index for index, (piece, _) in enumerate(vocab)}


def replace_vocabulary(spec: Spec, pieces: list[str]) -> None:
    """Make `pieces` the vocabulary, in that order, and update everything that refers to an id.

    They must include the added tokens and the unknown token. Merges that lose a piece are dropped.
    """
    model, ids = spec["model"], {piece: index for index, piece in enumerate(pieces)}
    if model["type"] == "Unigram":
        if model["unk_id"] is not None:
            model["unk_id"] = ids[model["vocab"][model["unk_id"]][0]]
        scores = dict(model["vocab"])
        lowest = min(scores.values())
        model["vocab"] = [[piece, scores.get(piece, lowest)] for piece in pieces]
    else:
        model["vocab"] = ids
    if "merges" in model:
        model["merges"] = [[a, b] for a, b in model["merges"] if a in ids and b in ids and a + b in ids]
    for token in spec["added_tokens"]:
        token["id"] = ids[token["content"]]
    for step in steps(spec["post_processor"]):
        for entry in step.get("special_tokens", {}).values():
            entry["ids"] = [ids[token] for token in entry["tokens"]]
        for role in step.keys() & {"cls", "sep"}:
            step[role][1] = ids[step[role][0]]
