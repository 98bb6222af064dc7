"""Update the token ids that a model stores in its configs and its modules."""

import re
from typing import Any

import torch
from transformers import PretrainedConfig, PreTrainedModel

from .layout import Layout, configs_of
from .origins import Tokens

_ID_KEY = re.compile(r"(?!codebook_|codec_|t2u_).*_token_(id|ids|index|offset)")
# A name such as `image_patch_id` may mean anything. It is a token id if its value is an added token's.
_MAYBE_ID_KEY, _SMALL_NUMBERS = re.compile(r".*_(id|ids|index)"), 256
_ID_LISTS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "force_words_ids")
_ID_MAPS = ("lang_to_id", "task_to_id", "text_decoder_lang_to_code_id", "vocabulary_map")


def renumber(model: PreTrainedModel, moved: dict[int, int], old: Tokens, layout: Layout) -> None:
    """Replace each id in the configs with its new value. `moved` has no entry for a token that was removed."""
    rows = layout.rows

    def follow(value: Any) -> Any:
        if isinstance(value, list | tuple):
            followed = [follow(item) for item in value]
            return [item for item in followed if item is not None] or None
        return moved.get(value) if isinstance(value, int) and 0 <= value < rows else value

    def follow_phrases(phrases: list[Any]) -> list[Any] | None:
        """Drop each phrase that lost a token: it can no longer occur, and the rest of it is another phrase."""
        intact = [p for p in phrases if not isinstance(p, list) or len(follow(p) or ()) == len(p)]
        return follow(intact)

    def is_id(key: str, value: Any, config: Any) -> bool:
        first = value[0] if isinstance(value, list | tuple) and value else value
        if type(first) is not int or key in _ID_LISTS:
            return False
        own_size = getattr(config, "vocab_size", None) or 0
        if config is not model.config and own_size != layout.vocab_size and first < own_size:
            return False  # It belongs to a part with a vocabulary of its own, such as a codebook of sounds.
        maybe = _MAYBE_ID_KEY.fullmatch(key) and first >= _SMALL_NUMBERS and first in old.added
        return bool(_ID_KEY.fullmatch(key) or maybe)

    for config in _with_generation(model):
        for key, value in list(vars(config).items()):
            if value is None or value == []:
                continue
            if is_id(key, value, config):
                if (new := follow(value)) is None and key != "pad_token_id":
                    raise ValueError(
                        f"The model's {key} is {value}, a token that the new tokenizer lacks; make it a "
                        "special token of the tokenizer, or correct the model's config."
                    )
            elif key in _ID_LISTS:
                new = follow_phrases(value)
            elif key in _ID_MAPS:
                new = {name: moved[index] for name, index in value.items() if index in moved}
            elif key == "forced_decoder_ids":
                new = [[position, follow(index)] for position, index in value]
            elif key == "sequence_bias":
                pairs = value.items() if isinstance(value, dict) else value
                new = [[follow(ids), bias] for ids, bias in pairs if follow_phrases([list(ids)])] or None
            else:
                continue
            setattr(config, key, new)
    for module in model.modules():  # Some keep their own copy of an id, such as the image token's.
        config = getattr(module, "config", None)
        for key in [key for key, value in vars(module).items() if is_id(key, value, config)]:
            setattr(module, key, follow(getattr(module, key)))
        if hasattr(module, "vocabulary_mapping"):
            module.vocabulary_mapping = type(module.vocabulary_mapping)(module.config.vocabulary_map)
    _move_padding(model, follow, layout)


def suppress_derived_tokens(
    model: PreTrainedModel, old_pieces: dict[int, list[int]], moved: dict[int, int]
) -> None:
    """If generation suppresses a token, as Whisper suppresses "(", also suppress the new tokens that contain it."""
    for config in _with_generation(model):
        if banned := set(getattr(config, "suppress_tokens", None) or ()):
            made = [
                index for index, pieces in old_pieces.items() if banned.intersection(map(moved.get, pieces))
            ]
            config.suppress_tokens = [*made, *config.suppress_tokens]  # Whisper reads the list's end.


def rename_tokens(model: PreTrainedModel, new: Tokens) -> None:
    """Update the list of token names from which SeamlessM4T generates speech."""
    for config in _with_generation(model):
        if getattr(config, "id_to_text", None):
            config.id_to_text = {str(index): name for index, name in enumerate(new.names) if name}


def adopt_roles(model: PreTrainedModel, new: Tokens, old: Tokens) -> None:
    """Where the new tokenizer has another start, end or padding token than the old, tell the model."""
    for role in ("bos", "eos", "pad"):
        key, token = f"{role}_token_id", getattr(new.tokenizer, f"{role}_token")
        if token is None or token == getattr(old.tokenizer, f"{role}_token"):
            continue
        index = getattr(new.tokenizer, key)
        # An embedding never learns at its padding id, so the config must not name a token with another use.
        if role == "pad" and token in old.by_name:
            continue
        for config in _with_generation(model):
            if role == "eos" and not isinstance(
                config, PretrainedConfig
            ):  # The old one still stops generation.
                stops = (
                    config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
                )
                config.eos_token_id = [index, *(stop for stop in stops if stop not in (index, None))]
            elif hasattr(config, key) and not (role == "pad" and getattr(config, key) is not None):
                setattr(config, key, index)


def _move_padding(model: PreTrainedModel, follow: Any, layout: Layout) -> None:
    state = model.state_dict(keep_vars=True)
    tables = {state[name] for name in layout.tables}
    for module in model.modules():
        was = getattr(module, "padding_idx", None)
        if not isinstance(was, int) or follow(was) == was:
            continue
        is_other_embedding = isinstance(module, torch.nn.Embedding) and module.weight not in tables
        if is_other_embedding or "Position" in type(module).__name__:
            raise ValueError(
                f"This model counts positions from its padding id, {was}, which the new tokenizer moves; "
                "use a tokenizer that keeps it, such as one made by `pick-best extend` or `build`."
            )
        module.padding_idx = follow(was)


def _with_generation(model: PreTrainedModel) -> list[Any]:
    generation = getattr(model, "generation_config", None)
    return [*configs_of(model), *([] if generation is None else [generation])]
