"""Initialize a new token's rows as a weighted mean of its old pieces, and lower the logits of rare tokens."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from transformers import PreTrainedModel

from ..runtime.ragged import Array
from .layout import Layout, embedding_of
from .origins import NONE, Origins
from .probe import run, snapshot

Weigh = Callable[[Origins], Array]
"""A function that gives a weight to each old piece of each new token."""

_PROBE_TEXTS, _PROBE_LENGTH = 8, 32
_RIDGE = 0.1


def evenly(origins: Origins) -> Array:
    return np.ones(len(origins.sizes))


def by_length(origins: Origins) -> Array:
    return np.maximum(origins.sizes, 1)


def first_twice(origins: Origins) -> Array:
    """Count the first piece twice. Where a new token should come, the model has learned to predict that piece."""
    weights = evenly(origins)
    weights[origins.pieces.bounds[:-1]] = 2
    return weights


@dataclass(frozen=True)
class Recipe:
    """How to weigh pieces in an embedding, a head, and a matrix that is both. See `benchmarks/adapt.py`."""

    inputs: Weigh = by_length
    outputs: Weigh = first_twice
    tied: Weigh = by_length
    halving_rank: float | None = 200
    """Zipf's law: the new token of this rank is half as likely as its pieces suggest. None turns this off."""


def refit(model: PreTrainedModel, layout: Layout, origins: Origins, tokens: int, recipe: Recipe) -> None:
    """Give each of the model's tables a row for each of `origins.copies`. Rows after `tokens` are padding."""
    state, head, copies = model.state_dict(keep_vars=True), model.get_output_embeddings(), origins.copies
    names = {state[name]: name for name in layout.tables}  # Tied names share one tensor.
    lengths = layout.lengths(len(copies), tokens)
    biases = {
        tensor
        for tensor, name in names.items()
        if tensor.is_floating_point() and tensor.numel() == tensor.shape[layout.tables[name]]
    }
    prior, direction = _log_prior(origins, copies, recipe), None
    if head is not None and not biases and prior.any():
        direction = _bias_direction(snapshot(model))
    tied = head is not None and head.weight is embedding_of(model).weight
    for tensor, name in names.items():
        predicts = tensor in biases or (head is not None and tensor is head.weight)
        old = _with_missing_rows(tensor.data.movedim(layout.tables[name], 0), layout.rows, predicts)
        if tensor.is_floating_point():
            weigh = recipe.tied if tied else recipe.outputs if predicts else recipe.inputs
            new_rows = _weighted_means(old.reshape(len(old), -1), origins, copies, weigh)
        else:
            new_rows = old[_longest_pieces(origins)]
        if tensor in biases:
            new_rows += prior[:, None].to(new_rows)
        elif predicts and direction is not None:
            # In a model with no constant direction, the shift would be much longer than a row, so it is capped.
            cap = new_rows.norm(dim=1).mean() / direction.norm().to(new_rows)
            new_rows.addr_(prior.to(new_rows).clamp(min=-cap), direction.to(new_rows))
        uncounted = np.arange(len(old) + len(copies) - lengths[name], len(old))  # They stay last.
        new = old[torch.from_numpy(np.append(copies.clip(0), uncounted))]
        new[np.flatnonzero(copies == NONE)] = new_rows.to(old.dtype).view(-1, *old.shape[1:])
        tensor.data, tensor.grad = new[: lengths[name]].movedim(0, layout.tables[name]).contiguous(), None


def _with_missing_rows(table: torch.Tensor, rows: int, predicts: bool) -> torch.Tensor:
    """Add rows to a table that is shorter than the embedding.

    A head gets the mean row, for tokens that it could not predict. Gemma 3n reads row 0 for an id past its table.
    """
    if len(table) >= rows:
        return table
    filler = table.mean(dim=0) if predicts else table[0]
    return torch.cat([table, filler.expand(rows - len(table), *filler.shape)])


def _longest_pieces(origins: Origins) -> Array:
    """Return the longest old piece of each new token. A table of indices copies that row, as it has no mean."""
    missing, pieces = np.flatnonzero(origins.copies == NONE), origins.pieces
    order = np.lexsort((-origins.sizes, np.arange(len(origins.spelled)).repeat(pieces.lengths)))
    chosen = np.zeros(len(missing), np.int64)
    chosen[missing.searchsorted(origins.spelled)] = pieces.values[order[pieces.bounds[:-1]]]
    return chosen


def _weighted_means(old: torch.Tensor, origins: Origins, copies: Array, weigh: Weigh) -> torch.Tensor:
    """Compute a row for each new id, in at least float32. An id without old pieces gets the mean of all rows."""
    exact = torch.promote_types(old.dtype, torch.float32)
    missing = np.flatnonzero(copies == NONE)
    new_rows = old.mean(dim=0, dtype=exact).repeat(len(missing), 1)
    if len(origins.spelled):
        pieces, weights = origins.pieces, weigh(origins)
        weights = weights / np.add.reduceat(weights, pieces.bounds[:-1]).repeat(pieces.lengths)
        used, places = np.unique(pieces.values.astype(np.int64), return_inverse=True)
        new_rows[torch.from_numpy(missing.searchsorted(origins.spelled))] = torch.nn.functional.embedding_bag(
            torch.as_tensor(places, device=old.device),
            old[torch.from_numpy(used)].to(exact),
            torch.as_tensor(pieces.bounds[:-1], dtype=torch.int64, device=old.device),
            mode="sum",
            per_sample_weights=torch.as_tensor(weights, dtype=exact).to(old.device),
        )
    return new_rows


def _log_prior(origins: Origins, copies: Array, recipe: Recipe) -> torch.Tensor:
    """Compute what to add to the logit of each new id.

    Without it, thousands of rare tokens are each as likely as their pieces, and take probability from the common
    ones. The ids without old pieces, including padding, are together as likely as one average token.
    """
    missing = np.flatnonzero(copies == NONE)
    prior = np.zeros(len(missing), np.float32)
    if recipe.halving_rank is not None:
        prior -= np.log(max(len(missing) - len(origins.spelled), 1))
        prior[missing.searchsorted(origins.spelled)] = -np.log1p(origins.ranks / recipe.halving_rank)
    return torch.from_numpy(prior)


def _bias_direction(model: PreTrainedModel) -> torch.Tensor | None:
    """Find a short vector whose dot product with the head's input is about 1 in any context.

    Most heads have no bias, but their inputs share a large constant component. So adding a multiple of this
    vector to a row acts as a bias. It is a ridge regression on the hidden states of 256 random tokens.
    """
    states = []
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    length = positions // 2 if 4 <= positions < 2 * _PROBE_LENGTH else _PROBE_LENGTH
    zipf = len(embedding_of(model).weight) ** np.random.default_rng(0).random((_PROBE_TEXTS, length))
    model.get_output_embeddings().register_forward_pre_hook(lambda _, given: states.append(given[0]))
    with suppress(RuntimeError):
        run(model, torch.from_numpy(zipf.astype(np.int64)))
    if not states or not states[0].isfinite().all():
        return None
    # A text's first state is an outlier.
    seen = states[0].cpu().double().reshape(_PROBE_TEXTS, -1, states[0].shape[-1])[:, 1:].flatten(0, 1)
    gram = seen @ seen.T
    ridge = _RIDGE * gram.trace() / seen.shape[1]
    if not ridge:
        return None
    return seen.T @ torch.linalg.solve(gram + ridge * torch.eye(len(seen)), seen.new_ones(len(seen)))
