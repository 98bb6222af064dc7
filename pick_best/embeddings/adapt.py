"""The steps of adapting a model: load it, fit it to a new tokenizer, and save the two together."""

import copy
import os
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ..runtime.members.sources import Source, is_composite, load_tokenizer
from . import checkpoint
from .companions import MODULES, read_companions
from .fitting import BASE_FIX, fit, origin_of, set_name
from .layout import embedding_of
from .origins import Tokens, descends
from .sentence import give_tokenizer, is_sentence_model, transformer_of

Model: TypeAlias = "str | os.PathLike[str] | PreTrainedModel | torch.nn.Sequential"
"""A Hub id, a folder, a loaded model or a `SentenceTransformer`."""


class ModelSource:
    """Loads a model, fits a copy of it to a new tokenizer, and saves that. The original is never changed.

    The weights are loaded on first use, so that bad input is reported before they are downloaded.
    """

    def __init__(self, model: Model, base: Source | None = None) -> None:
        self._given: Any = model
        self._base, self._config = base, None
        self._unused: set[str] = set()
        self._companions: dict[str, bytes] = {}
        if isinstance(model, str | os.PathLike):
            self.name = self._origin = os.fspath(model)
            self._config = checkpoint.load_config(self.name)
        else:
            inner = _transformer_of(model)
            self.name, self._origin = inner.name_or_path, origin_of(inner)

    @cached_property
    def base(self) -> PreTrainedTokenizerFast:
        """The tokenizer that the model was trained with."""
        if self._base is not None:
            return load_tokenizer(self._base)
        if self._config is not None:
            return _own_tokenizer(self.name)
        if is_sentence_model(self._given):
            return load_tokenizer(self._given.tokenizer)
        return _base_of(self._given)

    @cached_property
    def result(self) -> torch.nn.Module:
        """A private copy of what was given: the model, or the `SentenceTransformer` that holds it."""
        if self._config is None:
            return copy.deepcopy(self._given)
        model, self._unused = checkpoint.load_model(self.name, self._config)
        return model

    @property
    def model(self) -> PreTrainedModel:
        """The transformer of `result`, which `fit` changes in place."""
        return _transformer_of(self.result)

    def check(
        self, tokenizer: Source, *, pad_to_multiple_of: int | None = None, unrelated: bool = False
    ) -> tuple[Tokens, Tokens]:
        """Run the checks that need no weights, and return the tokens of the new and the old tokenizer."""
        multiple = pad_to_multiple_of
        if multiple is not None and not (isinstance(multiple, int) and 1 <= multiple <= 65536):
            raise ValueError(
                f"Cannot pad to a multiple of {multiple!r}; pass a whole number from 1 to 65,536."
            )
        new = Tokens(load_tokenizer(tokenizer))
        nameless = not (self.name or hasattr(self._given, "adaptation") or is_sentence_model(self._given))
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
        """Check the output folder, and read the files to copy there. Call this before any long work."""
        folder = Path(folder)
        if os.path.isdir(self.name) and folder.is_dir() and folder.samefile(self.name):
            raise ValueError(
                f"{folder} holds the source model, which is never changed; choose another folder."
            )
        if folder.is_file():
            raise ValueError(f"{folder} is a file; name a folder to write to.")
        # A loaded model's modules, if it has any, are in memory.
        for name in dict.fromkeys((self._origin, self.name)):
            self._companions = self._companions or read_companions(name, modules=self._config is not None)

    def fit(
        self, tokenizer: Source, *, pad_to_multiple_of: int | None = None, unrelated: bool = False
    ) -> PreTrainedModel:
        """Give `model` a row for each id of `tokenizer`, and return it."""
        new, old = self.check(tokenizer, pad_to_multiple_of=pad_to_multiple_of, unrelated=unrelated)
        fit(self.model, new, old, pad_to_multiple_of or 1)
        done = self.result.adaptation = self.model.adaptation
        if is_sentence_model(self.result):
            give_tokenizer(self.result, done.tokenizer)
        return self.model

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the fitted model with its tokenizer. Tools such as PEFT then find it there by its name."""
        self.check_output(folder)
        done = self.model.adaptation
        if MODULES in self._companions:  # sentence-transformers may keep its max_seq_length there.
            done.tokenizer.model_max_length = self.base.model_max_length
        unused_weights = checkpoint.read_unused_weights(self.name, self._unused, done.rows_before)
        settings = {} if self._config is None else checkpoint.saved_settings(self.name)
        checkpoint.save(self.result, unused_weights, done.tokenizer, self._companions, settings, Path(folder))
        set_name(self.model, folder)


def _transformer_of(model: object) -> PreTrainedModel:
    inner = transformer_of(model) if is_sentence_model(model) else model
    if not isinstance(inner, PreTrainedModel):
        raise TypeError(
            f"A {type(inner).__name__} is not a transformers model; pass a Hub id, a folder, a PreTrainedModel "
            "or a SentenceTransformer. For a PEFT model, pass `model.merge_and_unload()`."
        )
    if getattr(inner, "_hf_peft_config_loaded", False):
        raise ValueError(
            "The model has a PEFT adapter, and saving would keep the adapter alone; load it with PEFT, and "
            "pass `model.merge_and_unload()`."
        )
    return inner


def _base_of(model: PreTrainedModel) -> PreTrainedTokenizerFast:
    """Find a loaded model's tokenizer. Refuse a resized model, whose added rows would be mistaken for padding."""
    name, rows = model.name_or_path, len(embedding_of(model).weight)
    if done := getattr(model, "adaptation", None):
        base, before = done.tokenizer, done.rows_after
    else:
        base = _own_tokenizer(name)
        before = checkpoint.saved_rows(name) if name and rows > len(base) else None
    if before not in (None, rows) and rows > len(base):
        raise ValueError(f"The model was resized from {before:,} embedding rows to {rows:,}; {BASE_FIX}.")
    return base


def _own_tokenizer(name: str) -> PreTrainedTokenizerFast:
    if not name:
        raise ValueError(f"The model does not say where it came from; {BASE_FIX}.")
    try:
        return load_tokenizer(name)
    except ValueError as error:
        raise ValueError(f"{name!r} has no tokenizer that loads; {BASE_FIX}.") from error
