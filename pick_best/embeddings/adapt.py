"""Give a pretrained model a row for each id of a new tokenizer."""

import copy
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ..runtime.pick_best_sources import Source, is_composite, load_tokenizer
from . import checkpoint
from .origins import NONE, Origins, Tokens, descends, trace
from .rows import Recipe, refit
from .settings import Layout, adopt_roles, renumber

_BASE_FIX = "name the tokenizer that the model was trained with as --base (base=...)"
# Embeddings are padded to a round size, but by no more than this many rows or this share.
_PADDING_ROWS, _PADDING_SHARE = 512, 0.1


@dataclass(frozen=True)
class Adaptation:
    """What `adapt_model` did. The counts are of the new tokenizer's ids, and add up to its size."""

    tokenizer: PreTrainedTokenizerFast = field(repr=False)
    rows_before: int
    rows_after: int
    copied: int
    spelled: int
    averaged: int
    """Ids that no old pieces spell, such as new special tokens. They start from the mean of all rows."""


def adapt_model(
    model: "str | os.PathLike[str] | PreTrainedModel",
    tokenizer: Source,
    *,
    base: Source | None = None,
    pad_to_multiple_of: int | None = None,
    unrelated: bool = False,
) -> PreTrainedModel:
    """A copy of `model` with a row for each id of `tokenizer`.

    A token that the model knows keeps its row, and a new one starts from the old pieces that spell it.
    `base` is the tokenizer that the model was trained with, if that is not the one saved beside it.
    A tokenizer that was not made from that one is refused, unless `unrelated` is set.

    >>> tok = extend("gpt2", "hindi.jsonl", new_tokens=8000)
    >>> model = adapt_model("gpt2", tok)
    >>> model.config.vocab_size, model.adaptation.spelled
    (58257, 8000)
    """
    return _adapt(model, tokenizer, base, pad_to_multiple_of, unrelated)[0]


def adapt_folder(
    model: str,
    tokenizer: str,
    folder: Path,
    *,
    base: str | None,
    pad_to_multiple_of: int | None,
    unrelated: bool,
) -> Adaptation:
    """`adapt_model`, written to `folder` with the tokenizer."""
    if os.path.isdir(model) and folder.is_dir() and folder.samefile(model):
        raise ValueError(f"{folder} holds the source model, which is never changed; choose another folder.")
    if folder.is_file():
        raise ValueError(f"{folder} is a file; name a folder to write to.")
    adapted, unused = _adapt(model, tokenizer, base, pad_to_multiple_of, unrelated)
    spare = checkpoint.read_spare(model, unused, adapted.adaptation.rows_before)
    checkpoint.save(adapted, spare, adapted.adaptation.tokenizer, folder)
    return adapted.adaptation


def fit(
    model: PreTrainedModel, new: Tokens, old: Tokens, multiple: int = 1, recipe: Recipe | None = None
) -> None:
    """Adapt `model` in place."""
    rows = len(_embedding(model).weight)
    layout = Layout(model, rows)
    _check_tables(model, layout)
    _check_base(old, rows)
    origins = trace(new, old, rows)
    copied, spelled = int((origins.copies != NONE).sum()), len(origins.spelled)
    size = len(new) if len(new) < min(len(old), rows) else max(len(new), rows)
    size = -(-size // multiple) * multiple
    if len(new) >= len(old):  # Padding that is still padding stays as it was.
        origins.copies = np.append(origins.copies, np.arange(len(new), rows))
    refit(model, layout.tables, origins, size, recipe or Recipe())
    renumber(model, _moves(origins, new, old), rows)
    adopt_roles(model, new, old)
    layout.set_size(model, size)
    # Tools such as PEFT would reload the old weights by this name.
    model.name_or_path = model.config.name_or_path = ""
    tokenizer = copy.deepcopy(new.tokenizer)  # The next adaptation starts from it, as it is now.
    model.adaptation = Adaptation(tokenizer, rows, size, copied, spelled, len(new) - copied - spelled)


def _adapt(
    source: "str | os.PathLike[str] | PreTrainedModel",
    tokenizer: Source,
    base: Source | None,
    multiple: int | None,
    unrelated: bool,
) -> tuple[PreTrainedModel, set[str]]:
    if multiple is not None and not (isinstance(multiple, int) and 1 <= multiple <= 65536):
        raise ValueError(f"Cannot pad to a multiple of {multiple!r}; pass a whole number from 1 to 65,536.")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        config = checkpoint.load_config(name)
    elif isinstance(source, PreTrainedModel):
        name, config = source.name_or_path, None
    else:
        raise TypeError(
            f"A {type(source).__name__} is not a transformers model; pass a Hub id, a folder or a "
            "PreTrainedModel. For a PEFT model, pass `model.merge_and_unload()`."
        )
    new = Tokens(load_tokenizer(tokenizer))
    if base is None:
        base = _own_tokenizer(name, new.tokenizer) if config is not None else _base_of(source, new.tokenizer)
    old = Tokens(load_tokenizer(base))
    if not unrelated and not descends(new, old):
        raise ValueError(
            f"The tokenizer was not made from that of {name or 'the model'!r}, so they do not belong "
            "together. Extend or prune the model's own, or put it first in `pick-best build`; to replace the "
            "whole vocabulary on purpose, pass --unrelated (unrelated=True)."
        )
    # Weights come last, so that a refusal does not wait for their download.
    model, unused = (copy.deepcopy(source), set()) if config is None else checkpoint.load_model(name, config)
    fit(model, new, old, multiple or 1)
    return model, unused


def _base_of(model: PreTrainedModel, new: PreTrainedTokenizerFast) -> PreTrainedTokenizerFast:
    """Refuses a model that was resized in memory, whose added rows would pass for padding and be lost."""
    name, rows = model.name_or_path, len(_embedding(model).weight)
    if done := getattr(model, "adaptation", None):
        base, before = done.tokenizer, done.rows_after
    else:
        base = _own_tokenizer(name, new)
        before = checkpoint.saved_rows(name) if name and rows > len(base) else None
    if before not in (None, rows) and rows > len(base):
        raise ValueError(f"The model was resized from {before:,} embedding rows to {rows:,}; {_BASE_FIX}.")
    return base


def _own_tokenizer(name: str, new: PreTrainedTokenizerFast) -> PreTrainedTokenizerFast:
    if not name and is_composite(new):
        return new.tokenizers[0]
    if not name:
        raise ValueError(f"The model does not say where it came from; {_BASE_FIX}.")
    try:
        return load_tokenizer(name)
    except ValueError as error:
        raise ValueError(f"{name!r} has no tokenizer that loads; {_BASE_FIX}.") from error


def _embedding(model: PreTrainedModel) -> torch.nn.Module:
    try:
        embedding = model.get_input_embeddings()
    except NotImplementedError:
        embedding = None
    if not hasattr(embedding, "num_embeddings"):
        raise ValueError(f"A {type(model).__name__} has no token embedding; pass a model that reads text.")
    if not isinstance(getattr(embedding, "weight", None), torch.Tensor) or not _is_plain(embedding.weight):
        raise ValueError(f"The model's embeddings are quantized; {checkpoint.QUANTIZED_FIX}.")
    return embedding


def _is_plain(tensor: torch.Tensor) -> bool:
    floats = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.dtype in floats


def _check_tables(model: PreTrainedModel, layout: Layout) -> None:
    state, head = model.state_dict(keep_vars=True), model.get_output_embeddings()
    for name in layout.tables:
        if name not in state or not _is_plain(state[name]):
            raise ValueError(f"The model's {name} is quantized; {checkpoint.QUANTIZED_FIX}.")
        if state[name].is_meta:
            raise ValueError(f"The model's {name} is offloaded; load the model without a device_map.")
    found = {state[name] for name, axis in layout.tables.items() if state[name].shape[axis] == layout.rows}
    ends = [model.get_input_embeddings(), *([] if head is None else [head])]
    if any(getattr(end, "weight", None) not in found for end in ends):
        raise ValueError(
            f"This {type(model).__name__} does not read and write one vocabulary of its config's vocab_size; "
            "correct that size, or adapt its encoder and its decoder apart."
        )


def _check_base(old: Tokens, rows: int) -> None:
    needed = 1 + max(index for index, name in enumerate(old.names) if name and index not in old.added)
    if needed > rows or rows - len(old) > max(_PADDING_ROWS, _PADDING_SHARE * rows):
        raise ValueError(
            f"The model has {rows:,} embedding rows and its tokenizer has {len(old):,} ids, so they do not "
            f"belong together; {_BASE_FIX}."
        )


def _moves(origins: Origins, new: Tokens, old: Tokens) -> dict[int, int]:
    """The new id of each old one that is left. Of several copies, the one with its name, or the first."""
    copies = origins.copies.tolist()
    moved = {was: index for index, was in reversed(list(enumerate(copies))) if was != NONE}
    pairs = zip(copies, new.names, strict=False)
    moved.update(
        (was, index)
        for index, (was, name) in enumerate(pairs)
        if 0 <= was < len(old) and old.names[was] == name
    )
    return moved
