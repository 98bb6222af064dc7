"""Give a pretrained model a row for each id of a new tokenizer."""

import copy
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ..runtime.members.sources import Source, is_composite, load_tokenizer
from ..runtime.ragged import Array
from . import checkpoint
from .origins import NONE, Origins, Tokens, descends, trace
from .rows import Recipe, refit
from .settings import Layout, adopt_roles, renumber

Model: TypeAlias = "str | os.PathLike[str] | PreTrainedModel"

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
    base: PreTrainedTokenizerFast = field(repr=False)
    """The tokenizer that the model had before."""
    new_ids: Array = field(repr=False, compare=False)
    """The spelled and the averaged ids, in order."""
    pieces: list[list[int]] = field(repr=False)
    """For each of `new_ids`, the ids of `base` that spell it. An averaged id has none."""
    moved: Array = field(repr=False, compare=False)
    """The new id of each id of `base`, or -1 if its token is gone."""
    tables: dict[str, int] = field(repr=False)
    """The name of each tensor that has a row for each id, with the axis that the ids run along."""


class ModelSource:
    """A model on its way to a new tokenizer: load it, fit it, save it. The original is never changed.

    Weights are loaded on first use, so that a refusal does not wait for their download.
    """

    def __init__(self, model: Model, base: Source | None = None) -> None:
        if isinstance(model, str | os.PathLike):
            self.name = os.fspath(model)
            self._config = checkpoint.load_config(self.name)
        elif isinstance(model, PreTrainedModel):
            self.name, self._config = model.name_or_path, None
        else:
            raise TypeError(
                f"A {type(model).__name__} is not a transformers model; pass a Hub id, a folder or a "
                "PreTrainedModel. For a PEFT model, pass `model.merge_and_unload()`."
            )
        self._given, self._base = model, base
        self._unused: set[str] = set()

    @cached_property
    def base(self) -> PreTrainedTokenizerFast:
        """The tokenizer that the model was trained with."""
        if self._base is not None:
            return load_tokenizer(self._base)
        return _base_of(self._given) if self._config is None else _own_tokenizer(self.name)

    @cached_property
    def model(self) -> PreTrainedModel:
        """A private copy, which `fit` changes in place."""
        if self._config is None:
            return copy.deepcopy(self._given)
        model, self._unused = checkpoint.load_model(self.name, self._config)
        return model

    @property
    def result(self) -> PreTrainedModel:
        """The model in the form in which it was given."""
        return self.model

    def check(
        self, tokenizer: Source, *, pad_to_multiple_of: int | None = None, unrelated: bool = False
    ) -> tuple[Tokens, Tokens]:
        """Make the refusals that need no weights, and give the new tokens and the old."""
        multiple = pad_to_multiple_of
        if multiple is not None and not (isinstance(multiple, int) and 1 <= multiple <= 65536):
            raise ValueError(
                f"Cannot pad to a multiple of {multiple!r}; pass a whole number from 1 to 65,536."
            )
        new = Tokens(load_tokenizer(tokenizer))
        nameless = not self.name and not hasattr(self._given, "adaptation")
        if self._base is None and nameless and is_composite(new.tokenizer):
            self._base = new.tokenizer.tokenizers[0]
        old = Tokens(self.base)
        if not unrelated and not descends(new, old):
            raise ValueError(
                f"The tokenizer was not made from that of {self.name or 'the model'!r}, so they do not "
                "belong together. Extend or prune the model's own, or put it first in `pick-best build`; to "
                "replace the whole vocabulary on purpose, pass --unrelated (unrelated=True)."
            )
        return new, old

    def check_output(self, folder: str | os.PathLike[str]) -> None:
        """Call this before long work, so that a refusal costs the user no time."""
        folder = Path(folder)
        if os.path.isdir(self.name) and folder.is_dir() and folder.samefile(self.name):
            raise ValueError(
                f"{folder} holds the source model, which is never changed; choose another folder."
            )
        if folder.is_file():
            raise ValueError(f"{folder} is a file; name a folder to write to.")

    def fit(
        self, tokenizer: Source, *, pad_to_multiple_of: int | None = None, unrelated: bool = False
    ) -> PreTrainedModel:
        """Give `model` a row for each id of `tokenizer`, and return it."""
        new, old = self.check(tokenizer, pad_to_multiple_of=pad_to_multiple_of, unrelated=unrelated)
        fit(self.model, new, old, pad_to_multiple_of or 1)
        return self.model

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the fitted model with its tokenizer. Tools such as PEFT then find it there by its name."""
        self.check_output(folder)
        done = self.model.adaptation
        spare = checkpoint.read_spare(self.name, self._unused, done.rows_before)
        checkpoint.save(self.model, spare, done.tokenizer, Path(folder))
        self.model.name_or_path = self.model.config.name_or_path = os.path.abspath(folder)


def adapt_model(
    model: Model,
    tokenizer: Source,
    *,
    base: Source | None = None,
    pad_to_multiple_of: int | None = None,
    unrelated: bool = False,
    output: str | os.PathLike[str] | None = None,
) -> PreTrainedModel:
    """A copy of `model` with a row for each id of `tokenizer`, which is also saved to `output` if given.

    A token that the model knows keeps its row, and a new one starts from the old pieces that spell it.
    `base` is the tokenizer that the model was trained with, if that is not the one saved beside it.
    A tokenizer that was not made from that one is refused, unless `unrelated` is set.

    >>> tok = extend("gpt2", "hindi.jsonl", new_tokens=8000)
    >>> model = adapt_model("gpt2", tok)
    >>> model.config.vocab_size, model.adaptation.spelled
    (58257, 8000)
    """
    source = ModelSource(model, base)
    if output is not None:
        source.check_output(output)
    source.fit(tokenizer, pad_to_multiple_of=pad_to_multiple_of, unrelated=unrelated)
    if output is not None:
        source.save(output)
    return source.result


def adapt_folder(model: str, tokenizer: str, folder: Path, **options: Any) -> Adaptation:
    """`adapt_model`, written to `folder` with the tokenizer."""
    return adapt_model(model, tokenizer, output=folder, **options).adaptation


def fit(
    model: PreTrainedModel, new: Tokens, old: Tokens, multiple: int = 1, recipe: Recipe | None = None
) -> None:
    """Adapt `model` in place."""
    rows = len(_embedding(model).weight)
    layout = Layout(model, rows)
    _check_tables(model, layout)
    _check_base(old, rows)
    origins = trace(new, old, rows)
    new_ids = np.flatnonzero(origins.copies == NONE)
    size = len(new) if len(new) < min(len(old), rows) else max(len(new), rows)
    size = -(-size // multiple) * multiple
    if len(new) >= len(old):  # Padding that is still padding stays as it was.
        origins.copies = np.append(origins.copies, np.arange(len(new), rows))
    refit(model, layout.tables, origins, size, recipe or Recipe())
    moved = _moves(origins, new, old)
    earlier = [moved[was] for was in vars(model.config).pop("new_token_ids", ()) if was in moved]
    renumber(model, moved, rows)
    adopt_roles(model, new, old)
    layout.set_size(model, size)
    model.config.new_token_ids = sorted(earlier + new_ids.tolist())
    # Tools such as PEFT would reload the old weights by this name.
    model.name_or_path = model.config.name_or_path = ""
    spellings = {index: origins.pieces.row(n).tolist() for n, index in enumerate(origins.spelled.tolist())}
    model.adaptation = Adaptation(
        tokenizer=copy.deepcopy(new.tokenizer),  # The next adaptation starts from it, as it is now.
        rows_before=rows,
        rows_after=size,
        copied=len(new) - len(new_ids),
        spelled=len(spellings),
        averaged=len(new_ids) - len(spellings),
        base=old.tokenizer,
        new_ids=new_ids,
        pieces=[spellings.get(index, []) for index in new_ids.tolist()],
        moved=np.array([moved.get(was, NONE) for was in range(len(old))]),
        tables=layout.tables,
    )


def _base_of(model: PreTrainedModel) -> PreTrainedTokenizerFast:
    """Refuses a model that was resized in memory, whose added rows would pass for padding and be lost."""
    name, rows = model.name_or_path, len(_embedding(model).weight)
    if done := getattr(model, "adaptation", None):
        base, before = done.tokenizer, done.rows_after
    else:
        base = _own_tokenizer(name)
        before = checkpoint.saved_rows(name) if name and rows > len(base) else None
    if before not in (None, rows) and rows > len(base):
        raise ValueError(f"The model was resized from {before:,} embedding rows to {rows:,}; {_BASE_FIX}.")
    return base


def _own_tokenizer(name: str) -> PreTrainedTokenizerFast:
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
