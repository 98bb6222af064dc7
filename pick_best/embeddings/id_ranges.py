"""Handle the models that are known to use the numeric value of an id. `check_fit` refuses any others.

Whisper treats every id from its end token on as a special token or a timestamp. Gemma 3n uses its last
ids for images and audio. In both, the embedding ends with a block of rows that must stay last.
"""

import numpy as np
import torch
from transformers import PreTrainedModel

from ..runtime.ragged import Array
from .layout import configs_of, embedding_of
from .origins import NONE, Tokens

# In these models, eos_token_id=2 is a flag. It means: pool a text at its largest id, which was the end token.
_POOL_AT_LARGEST_ID = ("clip_text_model", "clipseg_text_model", "groupvit_text_model")


def arrange(model: PreTrainedModel, copies: Array, old: Tokens, size: int, multiple: int) -> Array:
    """Extend `copies` to every row of the fitted model, including padding and any block that must stay last.

    `copies` has the old id of each new token. `size` is the number of ids that the model has now.
    """
    tokens, start = len(copies), _start_of_block(model, old)
    if start is None:
        # Padding that is still padding stays as it was, unless the vocabulary shrinks.
        padding = np.arange(tokens, size if tokens >= min(len(old), size) else 0)
        return _padded(np.append(copies, padding), 0, multiple)
    all_rows = np.append(copies, np.arange(len(old), size))
    is_last = start < len(old) and np.array_equal(all_rows[start - size :], np.arange(start, size))
    if is_last and len(all_rows) % multiple == 0:
        return all_rows
    if model.config.model_type != "whisper":
        return _padded(copies, size - start, multiple)
    raise ValueError(
        "Whisper takes every id after its special tokens for a timestamp, "
        + (
            "so its embedding cannot be padded; leave out --pad-to-multiple-of (pad_to_multiple_of=...)."
            if is_last
            else "so those and the timestamps must be the tokenizer's last ids, complete and in order; make "
            "the tokenizer from the model's own with `pick-best extend`, `merge` or `prune`."
        )
    )


def name_end_token(model: PreTrainedModel, old: Tokens) -> None:
    """Have CLIP pool a text at its end token, which will no longer be the largest id."""
    if old.tokenizer.eos_token_id is None:
        return
    for holder in (*model.modules(), *configs_of(model)):
        model_type = getattr(getattr(holder, "config", holder), "model_type", None)
        if model_type in _POOL_AT_LARGEST_ID and getattr(holder, "eos_token_id", None) == 2:
            holder.eos_token_id = old.tokenizer.eos_token_id


def move_media_ids(model: PreTrainedModel, original: PreTrainedModel, moved: Array) -> None:
    """Point Gemma 3n's ranges for images and sound at the end of its fitted embedding."""
    embedding = embedding_of(model)
    shift = len(embedding.weight) - len(embedding_of(original).weight)
    for holder in (*model.modules(), *configs_of(model)) if _media_embedders(model) else ():
        if "vocab_offset" in vars(holder):
            holder.vocab_offset += shift
    # If new tokens follow the media tokens, the ranges move past them all. A media token is then looked up in
    # the text embedding. So its row there, which only the head used before, gets the media embedder's vector.
    for embedder in _media_embedders(original):
        ids = np.arange(embedder.vocab_offset, min(embedder.vocab_offset + embedder.vocab_size, len(moved)))
        ids = ids[(moved[ids] != NONE) & (moved[ids] != ids + shift)]
        if len(ids):
            _untie(model)
            with torch.no_grad():
                vectors = embedder(input_ids=torch.as_tensor(ids, device=embedder.embedding.weight.device))
                embedding.weight[moved[ids]] = vectors.to(embedding.weight) / embedding.embed_scale.to(
                    embedding.weight
                )


def _start_of_block(model: PreTrainedModel, old: Tokens) -> int | None:
    if model.config.model_type == "whisper" and "<|notimestamps|>" in old.by_name:
        return old.tokenizer.eos_token_id
    return min((embedder.vocab_offset for embedder in _media_embedders(model)), default=None)


def _media_embedders(model: PreTrainedModel) -> list[torch.nn.Module]:
    return [module for module in model.modules() if type(module).__name__ == "Gemma3nMultimodalEmbedder"]


def _padded(copies: Array, extra_rows: int, multiple: int) -> Array:
    return np.pad(copies, (0, extra_rows + -(len(copies) + extra_rows) % multiple), constant_values=NONE)


def _untie(model: PreTrainedModel) -> None:
    head = model.get_output_embeddings()
    if head is not None and head.weight is embedding_of(model).weight:
        head.weight = torch.nn.Parameter(head.weight.detach().clone(), head.weight.requires_grad)
        model.all_tied_weights_keys = {}
        for config in configs_of(model):
            config.tie_word_embeddings = False
