"""Find the SentencePiece `.model` file of a base, convert such a file to a spec, and add new pieces to it."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from ...runtime.members.spec import BYTE_PIECE, Spec, token_names
from .spec import piece_ids
from .symbols import isolate

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4
_UNIGRAM, _BPE = 1, 2


def model_of(tokenizer: PreTrainedTokenizerFast) -> bytes | None:
    """The SentencePiece model that came with a tokenizer, if any."""
    if carried := getattr(tokenizer, "sentencepiece_model", None):
        return carried
    named = getattr(tokenizer, "vocab_file", None) or tokenizer.init_kwargs.get("vocab_file")
    beside = tokenizer.name_or_path and Path(tokenizer.name_or_path, "tokenizer.model")
    for path in map(Path, filter(None, (named, beside))):
        if path.suffix == ".model" and path.is_file() and _parsed(data := path.read_bytes()):
            return data
    return None


def read_model(path: Path) -> tuple[Spec, dict[str, Any]]:
    """Convert a `.model` file to a spec, and return that with the special tokens."""
    proto = _parsed(path.read_bytes())
    if proto is None or proto.trainer_spec.model_type not in (_UNIGRAM, _BPE):
        raise ValueError(
            f"{str(path)!r} is not a SentencePiece BPE or Unigram model; "
            "pass such a .model file, a tokenizer's folder or a Hub id."
        )
    rules, trainer = proto.normalizer_spec, proto.trainer_spec
    backend = Tokenizer(_model(proto))
    cleaning = [normalizers.Precompiled(rules.precompiled_charsmap)] if rules.precompiled_charsmap else []
    if rules.remove_extra_whitespaces:
        cleaning.append(normalizers.Replace(Regex(r"\A +| +\z|(?<= ) +"), ""))
    prefix = [normalizers.Prepend("▁")] if rules.add_dummy_prefix else []
    backend.normalizer = normalizers.Sequence([*cleaning, *prefix, normalizers.Replace(" ", "▁")])
    if trainer.model_type == _UNIGRAM and not any("▁" in piece.piece[1:] for piece in proto.pieces):
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    backend.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", len(prefix)),
        ]
    )
    control = [piece.piece for piece in proto.pieces if piece.type in (_UNKNOWN, _CONTROL)]
    backend.add_special_tokens([AddedToken(piece, normalized=False) for piece in control])
    spec = json.loads(backend.to_str())
    if user_defined := [piece.piece for piece in proto.pieces if piece.type == _USER_DEFINED]:
        isolate(spec, user_defined)
    roles = {f"{role}_token": getattr(trainer, f"{role}_piece") for role in ("unk", "bos", "eos", "pad")}
    return spec, {role: piece for role, piece in roles.items() if piece in control}


def grown_model(data: bytes, spec: Spec, symbols: Collection[str]) -> bytes | None:
    """Append the new pieces of `spec` to the `.model` in `data`. Return None if the two are unrelated."""
    proto, names, ids = _parsed(data), token_names(spec), piece_ids(spec)
    # XLM-R's ids are those of its model plus one.
    shifts = [ids[p.piece] - index for index, p in enumerate(proto.pieces) if p.piece in ids]
    if 2 * len(shifts) < len(proto.pieces):
        return None
    first = len(proto.pieces) + int(np.median(shifts))
    symbol_pieces = {symbol.replace(" ", "▁") for symbol in symbols}
    kinds = {t["content"]: _CONTROL if t["special"] else _USER_DEFINED for t in spec["added_tokens"]}
    kinds.update(dict.fromkeys(symbol_pieces, _USER_DEFINED))
    for piece in proto.pieces:
        if piece.type == _NORMAL and piece.piece in symbol_pieces:
            piece.type = _USER_DEFINED
    # In BPE the score is the merge's priority. Mistral's lowest is -1e9, where floats are 64 apart.
    lowest = min(piece.score for piece in proto.pieces)
    step = max(1.0, 2 * float(np.spacing(np.float32(-lowest))))
    for rank, name in enumerate(names[first:], 1):
        kind = _CONTROL if name is None else kinds.get(name, _NORMAL)
        if kind != _NORMAL:
            score = 0.0
        elif spec["model"]["type"] == "Unigram":
            score = spec["model"]["vocab"][first + rank - 1][1]
        else:
            score = lowest - rank * step
        proto.pieces.add(piece=name or f"<unused_id_{first + rank - 1}>", score=score, type=kind)
    proto.trainer_spec.vocab_size = len(proto.pieces)
    if hasattr(proto, "self_test_data"):  # The base's encodings, which older libraries check on loading.
        proto.ClearField("self_test_data")
    return proto.SerializeToString(deterministic=True)


def add_implied_merges(spec: Spec, new: Collection[str]) -> None:
    """Add the merges that make an old piece from a new one. SentencePiece joins any two pieces that form a third."""
    vocab, merges, new_pieces = spec["model"]["vocab"], spec["model"]["merges"], set(new)
    control = {token["content"] for token in spec["added_tokens"]}
    old = (p for p in vocab if p not in new_pieces and p not in control and not BYTE_PIECE.fullmatch(p))
    first_new = len(merges) - sum(len(piece) > 1 for piece in new_pieces)
    merges[first_new:first_new] = [
        [left, right]
        for piece in old
        for left, right in _two_way_splits(piece)
        if (left in new_pieces and right in vocab) or (right in new_pieces and left in vocab)
    ]


def _two_way_splits(piece: str) -> list[tuple[str, str]]:
    return [(piece[:cut], piece[cut:]) for cut in range(1, len(piece))]


def _model(proto: Any) -> models.Model:
    fallback = proto.trainer_spec.byte_fallback
    unknown = next(index for index, piece in enumerate(proto.pieces) if piece.type == _UNKNOWN)
    if proto.trainer_spec.model_type == _UNIGRAM:
        return models.Unigram([(piece.piece, piece.score) for piece in proto.pieces], unknown, fallback)
    scores = {piece.piece: piece.score for piece in proto.pieces if piece.type == _NORMAL}
    merges = [
        (left, right)
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for left, right in _two_way_splits(piece)
        if left in scores and right in scores
    ]
    ids = {piece.piece: index for index, piece in enumerate(proto.pieces)}
    return models.BPE(
        ids, merges, unk_token=proto.pieces[unknown].piece, fuse_unk=True, byte_fallback=fallback
    )


def _parsed(data: bytes) -> Any:
    """Parse a `.model` file. Return None if it has another format, as Llama 3's tiktoken file does."""
    try:
        proto = sentencepiece_model_pb2.ModelProto.FromString(data)  # type: ignore[attr-defined]
    except DecodeError:
        return None
    return proto if any(piece.type == _UNKNOWN for piece in proto.pieces) else None
