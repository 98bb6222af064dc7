"""Give a loaded model a row for each id of a new tokenizer, in place."""

import copy
import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ..runtime.ragged import Array
from .check import check_fit
from .id_ranges import arrange, move_media_ids, name_end_token
from .layout import Layout, embedding_of
from .origins import NONE, Origins, Tokens, trace
from .probe import snapshot
from .rows import Recipe, refit
from .settings import adopt_roles, rename_tokens, renumber, suppress_derived_tokens

BASE_FIX = "name the tokenizer that the model was trained with as --base (base=...)"
# Embeddings are padded to a round size, but by no more than this many rows or this share.
_PADDING_ROWS, _PADDING_SHARE = 512, 0.1


@dataclass(frozen=True)
class Adaptation:
    """What `adapt_model` did. The counts are of the new tokenizer's ids, and add up to its size."""

    tokenizer: PreTrainedTokenizerFast = field(repr=False)
    rows_before: int
    rows_after: int
    copied: int
    """Ids whose token the model already had. They keep its rows."""
    spelled: int
    """New ids whose text the old tokenizer can encode. They start from a mean of those old pieces' rows."""
    averaged: int
    """The other new ids, such as new special tokens. They start from the mean of all rows."""
    origin: str = field(repr=False)
    """The Hub id or the folder that the model was loaded from, which has its licence and its processor."""
    base: PreTrainedTokenizerFast = field(repr=False)
    """The tokenizer that the model had before."""
    new_ids: Array = field(repr=False, compare=False)
    """The ids that were not copied, in order."""
    pieces: list[list[int]] = field(repr=False)
    """For each of `new_ids`, the ids that `base` encodes its text as. An averaged id has none."""
    moved: Array = field(repr=False, compare=False)
    """The new id of each id of `base`, or -1 if its token is gone."""
    tables: dict[str, int] = field(repr=False)
    """The name of each tensor that has a row for each id, with the axis that the ids run along."""


def fit(
    model: PreTrainedModel, new: Tokens, old: Tokens, multiple: int = 1, recipe: Recipe | None = None
) -> None:
    """Adapt `model` in place, and record what was done in `model.adaptation`."""
    layout = Layout(model)
    _check_base(old, layout.rows)
    vars(model).pop("save_pretrained", None)
    original = snapshot(model)
    origins = trace(new, old, layout.rows)
    new_ids = np.flatnonzero(origins.copies == NONE).tolist()
    old_pieces = {index: origins.pieces.row(n).tolist() for n, index in enumerate(origins.spelled.tolist())}
    origins.copies = arrange(model, origins.copies, old, layout.vocab_size, multiple)
    moves = _moves(origins, new, old)
    moved = np.array([moves.get(was, NONE) for was in range(len(old))])
    earlier = [moves[was] for was in vars(model.config).pop("new_token_ids", ()) if was in moves]

    refit(model, layout, origins, len(new), recipe or Recipe())
    name_end_token(model, old)
    renumber(model, moves, old, layout)
    suppress_derived_tokens(model, old_pieces, moves)
    rename_tokens(model, new)
    layout.set_size(model, len(origins.copies), len(new))
    move_media_ids(model, original, moved)
    check_fit(original, model, layout.tables, new, old, moved)
    adopt_roles(model, new, old)

    model.config.new_token_ids = sorted(earlier + new_ids)
    origin = origin_of(model)
    # Tools such as PEFT reload a model by its name, which must not be that of the old weights.
    set_name(model, "")
    model.save_pretrained = partial(_save_and_name, model)
    model.adaptation = Adaptation(
        tokenizer=copy.deepcopy(new.tokenizer),  # A later adaptation needs it without later edits.
        rows_before=layout.rows,
        rows_after=len(embedding_of(model).weight),
        copied=len(new) - len(new_ids),
        spelled=len(old_pieces),
        averaged=len(new_ids) - len(old_pieces),
        origin=origin,
        base=old.tokenizer,
        new_ids=np.array(new_ids, np.int64),
        pieces=[old_pieces.get(index, []) for index in new_ids],
        moved=moved,
        tables=layout.tables,
    )


def origin_of(model: PreTrainedModel) -> str:
    return model.adaptation.origin if hasattr(model, "adaptation") else model.name_or_path


def set_name(model: PreTrainedModel, name: str | os.PathLike[str]) -> None:
    model.name_or_path = model.config.name_or_path = os.fspath(name)


def _save_and_name(
    model: PreTrainedModel, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any
) -> Any:
    saved = type(model).save_pretrained(model, save_directory, *args, **kwargs)
    set_name(model, save_directory)
    return saved


def _check_base(old: Tokens, rows: int) -> None:
    needed = 1 + max(index for index, name in enumerate(old.names) if name and index not in old.added)
    if needed > rows or rows - len(old) > max(_PADDING_ROWS, _PADDING_SHARE * rows):
        raise ValueError(
            f"The model has {rows:,} embedding rows and its tokenizer has {len(old):,} ids, so they do not "
            f"belong together; {BASE_FIX}."
        )


def _moves(origins: Origins, new: Tokens, old: Tokens) -> dict[int, int]:
    """Map each remaining old id to its new id. Among several copies, prefer the same name, and then the first."""
    copies = origins.copies.tolist()
    moved = {was: index for index, was in reversed(list(enumerate(copies))) if was != NONE}
    pairs = zip(copies, new.names, strict=False)
    moved.update(
        (was, index)
        for index, (was, name) in enumerate(pairs)
        if 0 <= was < len(old) and old.names[was] == name
    )
    return moved
