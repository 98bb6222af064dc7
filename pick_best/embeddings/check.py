"""Run a model before and after it is fitted, and refuse a result that computes something else.

Some models use the numeric value of an id, and moving embedding rows cannot account for that. So two things
are checked. A kept token must give the same outputs at its new id. And a new id that temporarily gets the
rows of an old token must give the outputs of that token.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from transformers import PreTrainedModel

from ..runtime.ragged import Array
from .layout import embedding_of
from .origins import NONE, Tokens
from .probe import Outputs, run, snapshot

_LENGTH, _NEW_IDS = 14, 4


def check_fit(
    original: PreTrainedModel,
    fitted: PreTrainedModel,
    tables: dict[str, int],
    new: Tokens,
    old: Tokens,
    moved: Array,
) -> None:
    """`original` is a snapshot from before the fit, and `moved` has the new id of each old one."""
    kind = type(fitted).__name__
    try:
        texts, before = _run_on_samples(original, old, moved)
    except RuntimeError as error:
        warnings.warn(
            f"A {kind} does not run on token ids alone ({error}), so the result is not checked.", stacklevel=2
        )
        return
    tolerance = max(8 * torch.finfo(embedding_of(fitted).weight.dtype).eps, 1e-4)
    texts, state = moved[texts], original.state_dict()
    widths = {state[name].shape[axis] for name, axis in tables.items()}

    def find_difference(ids: Array, columns: Array) -> str | None:
        try:
            after = run(snapshot(fitted), torch.from_numpy(ids))
        except RuntimeError as error:
            return f"it fails with {error}"
        return _difference(before, after, columns, widths, tolerance)

    # One run tests both at once. A second is needed only to tell which went wrong.
    new_ids = _evenly_spaced(
        np.setdiff1d(np.arange(len(new)), [*moved, *new.tokenizer.all_special_ids]), _NEW_IDS
    )
    mixed, columns = texts.copy(), moved.copy()
    places = 2 * np.arange(len(new_ids)) + 2
    sources, mixed[0, places] = texts[0, places], new_ids
    for source, index in zip(sources, new_ids, strict=True):
        columns[moved == source] = index
    with _with_copied_rows(fitted, tables, sources, new_ids):
        found = find_difference(mixed, columns)
    if found is None:
        return
    if kept := find_difference(texts, moved):
        raise ValueError(
            f"This {kind} computes something else once its tokens have new ids ({kept}), because it depends "
            "on the ids' values or on their number. Keep the model's own tokenizer."
        )
    raise ValueError(
        f"This {kind} does not treat a new id as an ordinary token ({found}), because it depends on "
        "the numeric value of an id. Its vocabulary cannot grow."
    )


def _run_on_samples(model: PreTrainedModel, old: Tokens, moved: Array) -> tuple[Array, Outputs]:
    """Return two sequences of kept ids, and their outputs. Only the second one includes added tokens."""
    kept = np.flatnonzero(moved != NONE)
    added = np.intersect1d(kept, list(old.added))
    ordinary = np.setdiff1d(kept, added)
    tokenizer = old.tokenizer
    roles = (tokenizer.cls_token_id, tokenizer.bos_token_id), (tokenizer.sep_token_id, tokenizer.eos_token_id)
    start, end = ([index for index in role if index in added][:1] for role in roles)
    words = np.resize(_evenly_spaced(ordinary if len(ordinary) else kept, _LENGTH), _LENGTH)
    shuffled = np.random.default_rng(0).permutation(words)
    special = words.copy()
    chosen = _evenly_spaced(np.setdiff1d(added, [*start, *end]), _LENGTH // 2)
    special[: 2 * len(chosen) : 2] = chosen
    texts = np.array([[*start, *shuffled, *end], [*start, *special, *end]])
    try:
        return texts, run(model, torch.from_numpy(texts))
    except RuntimeError:  # An added token may stand for an image, which the model then asks for.
        return texts[:1], run(model, torch.from_numpy(texts[:1]))


def _evenly_spaced(ids: Array, count: int) -> Array:
    """Take up to `count` of `ids` at even steps, including the first and the last."""
    return ids[np.linspace(0, len(ids) - 1, min(count, len(ids))).round().astype(int)]


@contextmanager
def _with_copied_rows(
    model: PreTrainedModel, tables: dict[str, int], sources: Array, ids: Array
) -> Iterator[None]:
    state = model.state_dict()
    views = [state[name].movedim(axis, 0) for name, axis in tables.items()]
    own = [view[ids] for view in views]
    try:
        for view in views:
            view[ids] = view[sources]
        yield
    finally:
        for view, rows in zip(views, own, strict=True):
            view[ids] = rows


def _difference(
    before: Outputs, after: Outputs, columns: Array, widths: set[int], tolerance: float
) -> str | None:
    """Describe the first output that differs, or return None.

    `columns` has the new position of each old id's logit. `widths` has the possible numbers of old logits.
    """
    for name, was in before.items():
        now = after.get(name)
        if now is not None and "logits" in name and (was.shape[-1] in widths or was.shape != now.shape):
            old_ids = np.flatnonzero(columns[: was.shape[-1]] != NONE)
            if columns[old_ids].max() >= now.shape[-1]:
                return f"its {name} stop at id {now.shape[-1] - 1:,}"
            was, now = was[..., old_ids], now[..., columns[old_ids]]
        if now is None or now.shape != was.shape:
            return f"its {name} changes shape"
        # A logit that the model masks is hugely negative, and would hide any other difference.
        was, now = (side.float().nan_to_num().clamp(-1e4, 1e4) for side in (was, now))
        unmasked = was.where(was > -1e4, 0)
        if ((now - was).norm(dim=-1) > tolerance * unmasked.norm(dim=-1)).any():
            return f"the values of its {name} change"
    return None
