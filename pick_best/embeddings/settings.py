"""What a model knows of its vocabulary besides the rows: sizes and special ids, in configs and modules."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from transformers import PretrainedConfig, PreTrainedModel

from .origins import Tokens

_ID_SUFFIXES = ("_token_id", "_token_ids", "_token_index")
_ID_LISTS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "force_words_ids")
_ID_MAPS = ("lang_to_id", "task_to_id")
# No other dimension of a model has this size, so whatever has it in a twin built with it is the vocabulary.
_TELLTALE = 1_000_003


class Layout:
    """Where the size of the vocabulary shows in a model, found by building an empty twin with another size.

    That finds biases, untied heads and second embeddings in any architecture, with no list of their names.
    """

    def __init__(self, model: PreTrainedModel, rows: int) -> None:
        config = copy.deepcopy(model.config)
        for inner in _nested(config):
            _set_size(inner, rows, _TELLTALE)
        with torch.random.fork_rng(devices=[]), torch.device("meta"):
            twin = type(model)(config)
        self.rows = rows
        self.tables = {
            name: tensor.shape.index(_TELLTALE)
            for name, tensor in twin.state_dict().items()
            if _TELLTALE in tensor.shape
        }
        """The tensors that have a row for each id, with the axis that the ids run along."""
        self._sizes = [
            (name, key)
            for name, module in twin.named_modules()
            for key, value in vars(module).items()
            if isinstance(value, int) and value == _TELLTALE
        ]

    def set_size(self, model: PreTrainedModel, size: int) -> None:
        modules = dict(model.named_modules(remove_duplicate=False))
        for name, key in self._sizes:
            if name in modules:
                setattr(modules[name], key, size)
        for config in _configs(model):
            _set_size(config, self.rows, size)


def renumber(model: PreTrainedModel, moved: dict[int, int], rows: int) -> None:
    """Follow each id that the configs name to its new place. `moved` lacks the old rows that were dropped."""

    def follow(value: Any) -> Any:
        if isinstance(value, list | tuple):
            followed = [follow(item) for item in value]
            return [item for item in followed if item is not None] or None
        return moved.get(value) if isinstance(value, int) and 0 <= value < rows else value

    def whole(phrases: list[Any]) -> list[Any] | None:
        """A phrase that lost a token can no longer occur, and the rest of it is another phrase."""
        intact = [p for p in phrases if not isinstance(p, list) or len(follow(p) or ()) == len(p)]
        return follow(intact)

    for config in _with_generation(model):
        for key, value in list(vars(config).items()):
            if value is None or value == []:
                continue
            if key.endswith(_ID_SUFFIXES):
                if (new := follow(value)) is None and key != "pad_token_id":
                    raise ValueError(
                        f"The model's {key} is {value}, a token that the new tokenizer lacks; make it a "
                        "special token of the tokenizer, or correct the model's config."
                    )
            elif key in _ID_LISTS:
                new = whole(value)
            elif key in _ID_MAPS:
                new = {name: moved[index] for name, index in value.items() if index in moved}
            elif key == "forced_decoder_ids":
                new = [[position, follow(index)] for position, index in value]
            elif key == "sequence_bias":
                pairs = value.items() if isinstance(value, dict) else value
                new = [[follow(ids), bias] for ids, bias in pairs if whole([list(ids)])] or None
            else:
                continue
            setattr(config, key, new)
    for module in model.modules():  # Some keep their own copy of an id, such as the image token's.
        for key in [key for key in vars(module) if key.endswith(_ID_SUFFIXES)]:
            setattr(module, key, follow(getattr(module, key)))
    _move_padding(model, follow, rows)


def adopt_roles(model: PreTrainedModel, new: Tokens, old: Tokens) -> None:
    """Where the new tokenizer has another start, end or padding token than the old, tell the model."""
    for role in ("bos", "eos", "pad"):
        key, token = f"{role}_token_id", getattr(new.tokenizer, f"{role}_token")
        if token is None or token == getattr(old.tokenizer, f"{role}_token"):
            continue
        index = getattr(new.tokenizer, key)
        # An embedding never learns at its padding id, so a token with a second job cannot be the config's.
        if role == "pad" and token in old.by_name:
            continue
        for config in _with_generation(model):
            if role == "eos" and not isinstance(config, PretrainedConfig):  # Generation stops at the old too.
                stops = (
                    config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
                )
                config.eos_token_id = [index, *(stop for stop in stops if stop not in (index, None))]
            elif hasattr(config, key) and not (role == "pad" and getattr(config, key) is not None):
                setattr(config, key, index)


def _move_padding(model: PreTrainedModel, follow: Any, rows: int) -> None:
    for module in model.modules():
        was = getattr(module, "padding_idx", None)
        if not isinstance(was, int) or follow(was) == was:
            continue
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings != rows:
            raise ValueError(
                f"This model counts positions from its padding id, {was}, which the new tokenizer moves; "
                "use a tokenizer that keeps it, such as one made by `pick-best extend` or `build`."
            )
        module.padding_idx = follow(was)


def _set_size(config: PretrainedConfig, rows: int, size: int) -> None:
    for key, value in list(vars(config).items()):
        if "vocab_size" in key and value == rows:
            setattr(config, key, size)


def _nested(config: PretrainedConfig) -> Iterator[PretrainedConfig]:
    yield config
    for value in vars(config).values():
        if isinstance(value, PretrainedConfig):
            yield from _nested(value)


def _configs(model: PreTrainedModel) -> list[PretrainedConfig]:
    """Each once. Some parts of a model hold copies of its config."""
    held = [getattr(module, "config", None) for module in model.modules()]
    found = (inner for config in held if isinstance(config, PretrainedConfig) for inner in _nested(config))
    return list({id(config): config for config in found}.values())


def _with_generation(model: PreTrainedModel) -> list[Any]:
    generation = getattr(model, "generation_config", None)
    return [*_configs(model), *([] if generation is None else [generation])]
