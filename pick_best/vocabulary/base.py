"""The first and last steps of the tools: load the base as a spec, and build the result from the edited spec."""

import os
from collections.abc import Sequence
from pathlib import Path

from transformers import PreTrainedTokenizerFast

from ..runtime.members.sources import Source, is_composite, load_tokenizer
from ..runtime.members.spec import Spec, family, steps
from .classes.pipeline import (
    CLASS_NOTE,
    FILE_NOTE,
    file_spec,
    follows_class,
    named_class,
    splits_differently_from_file,
)
from .classes.whisper import MOVED_NOTE, last_tokens, move_last
from .editing import spm
from .editing.spec import copy_added_tokens_into_model, members_of, name_of
from .grown import SYMBOLS_KEY, GrownTokenizer, build_tokenizer, from_spec
from .summary import Summary


def load(source: Source) -> PreTrainedTokenizerFast:
    """Load anything that `load_tokenizer` takes, or a single SentencePiece `.model` file."""
    if not (
        isinstance(source, str | os.PathLike) and Path(source).suffix == ".model" and Path(source).is_file()
    ):
        return load_tokenizer(source)
    spec, special_tokens = spm.read_model(Path(source))
    inputs = ["input_ids", "attention_mask"]
    tokenizer = from_spec(spec, name_or_path=os.fspath(source), model_input_names=inputs, **special_tokens)
    tokenizer.sentencepiece_model = Path(source).read_bytes()
    return tokenizer


def editable_spec(tokenizer: PreTrainedTokenizerFast, tool: str) -> Spec:
    """Return the tokenizer's parsed tokenizer.json, with the added tokens copied into the model's vocabulary.

    Raise an error for a kind of tokenizer that `tool` cannot handle.
    """
    name = name_of(tokenizer)
    if is_composite(tokenizer):
        raise ValueError(
            f"{name!r} is a composite, and {tool} needs an ordinary tokenizer; pass one of its members, "
            "or turn it into an ordinary one with `pick-best merge`."
        )
    spec = file_spec(tokenizer)
    if kind := _unsupported(spec):
        raise ValueError(
            f"{name!r} is a {kind} tokenizer, which {tool} cannot handle; use a byte-level BPE, "
            "SentencePiece BPE, Unigram or WordPiece one, or compose it with another by `pick-best build`."
        )
    copy_added_tokens_into_model(spec)
    return spec


def finish(
    spec: Spec,
    base: PreTrainedTokenizerFast,
    summary: Summary,
    pieces: Sequence[str],
    symbols: Sequence[str] = (),
) -> GrownTokenizer:
    """Build the tokenizer of a spec that `pieces` were appended to. A SentencePiece `.model` gets them too."""
    primary = members_of(base)[0]
    model = spm.model_of(primary) if family(spec) in ("SentencePiece BPE", "Unigram") else None
    if model and spec["model"]["type"] == "BPE":
        spm.add_implied_merges(spec, pieces)
    if last := last_tokens(primary.get_added_vocab()):
        move_last(spec, last)
        summary.notes.append(MOVED_NOTE)
    all_symbols = list(dict.fromkeys([*base.init_kwargs.get(SYMBOLS_KEY, ()), *symbols]))
    tokenizer = build_tokenizer(spec, base, **({SYMBOLS_KEY: all_symbols} if all_symbols else {}))
    if named_class(primary) and not named_class(tokenizer) and splits_differently_from_file(primary):
        summary.notes.append(CLASS_NOTE if follows_class(spec, primary) else FILE_NOTE)
    tokenizer.sentencepiece_model = model and spm.grown_model(model, spec, symbols)
    tokenizer.summary, summary.size_after = summary, len(tokenizer)
    return tokenizer


def _unsupported(spec: Spec) -> str | None:
    model, kind = spec["model"], family(spec)
    if model["type"] not in ("BPE", "Unigram"):
        return None if model["type"] == "WordPiece" else model["type"]
    if model.get("end_of_word_suffix") or model.get("continuing_subword_prefix"):
        return "BPE with word-boundary affixes"
    splitting = [step["type"] for step in steps(spec["pre_tokenizer"])]
    if kind == "byte-level BPE":
        return (
            None
            if model["type"] == "BPE" and "ByteLevel" in splitting
            else f"non-standard byte-level {model['type']}"
        )
    marks_spaces = "Metaspace" in splitting or any(s.get("content") == "▁" for s in steps(spec["normalizer"]))
    return None if marks_spaces else f"{model['type']} without a space marker"
