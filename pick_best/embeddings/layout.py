"""Find everything in a model that depends on the vocabulary's size: tensors, module attributes and configs."""

import copy
from collections.abc import Iterator

import torch
from transformers import PretrainedConfig, PreTrainedModel

QUANTIZED_FIX = "adapt the model in full or half precision, and quantize the result"

# No other dimension of a model is near these sizes, so in the empty copy they can only mean the vocabulary.
_SENTINEL, _UNPADDED_SENTINEL = 1_000_003, 1_000_001
# An embedding may end with a few rows that the config does not count, as Llama 3.2 Vision's does.
_MAX_UNCOUNTED_ROWS = 256
# These settings give the size of a table that covers the same ids, except for the last ones.
_PER_LAYER, _UNPADDED = "vocab_size_per_layer_input", "unpadded_vocab_size"


class Layout:
    """The parts of a model that have the vocabulary's size.

    They are found by building an empty copy of the model with an unusual vocabulary size. That finds biases,
    untied heads and second embeddings in any architecture, with no list of their names.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        self.rows = len(embedding_of(model).weight)
        sizes = [size for config in nested(model.config) for size in _vocabulary_sizes(config).values()]
        near = [size for size in sizes if 0 <= self.rows - size <= _MAX_UNCOUNTED_ROWS]
        self.vocab_size = max(near, default=self.rows)
        config = copy.deepcopy(model.config)
        for inner in nested(config):
            self._resize_config(inner, _SENTINEL, _UNPADDED_SENTINEL)
        with torch.random.fork_rng(devices=[]), torch.device("meta"):
            empty_copy = type(model)(config)
        found = {
            name: (axis, length)
            for name, tensor in empty_copy.state_dict().items()
            for axis, length in enumerate(tensor.shape)
            if _is_sentinel(length)
        }
        self.tables = {name: axis for name, (axis, _) in found.items()}
        """The tensors that have a row for each id, with the axis that the ids run along."""
        self._lengths = {name: length for name, (_, length) in found.items()}
        self._attributes = [
            (name, key, value)
            for name, module in empty_copy.named_modules()
            for key, value in vars(module).items()
            if _is_sentinel(value)
        ]
        self._check(model)

    def lengths(self, size: int, tokens: int) -> dict[str, int]:
        """The rows of each table in a model of `size` ids, of which the first `tokens` are not padding."""
        return {name: _true_size(length, size, tokens) for name, length in self._lengths.items()}

    def set_size(self, model: PreTrainedModel, size: int, tokens: int) -> None:
        modules = dict(model.named_modules(remove_duplicate=False))
        for name, key, value in self._attributes:
            if name in modules:
                setattr(modules[name], key, _true_size(value, size, tokens))
        for config in configs_of(model):
            self._resize_config(config, size, tokens)

    def _resize_config(self, config: PretrainedConfig, size: int, tokens: int) -> None:
        sizes = _vocabulary_sizes(config)
        for key, value in sizes.items():
            if key == _UNPADDED and self.vocab_size in sizes.values():
                setattr(config, key, tokens)
            elif key == _PER_LAYER or value == self.vocab_size:
                setattr(config, key, size)

    def _check(self, model: PreTrainedModel) -> None:
        state, kind = model.state_dict(keep_vars=True), type(model).__name__
        for name in self.tables:
            if name not in state or not (_is_unquantized(state[name]) or _is_lookup(state[name], model)):
                raise ValueError(f"The model's {name} is quantized; {QUANTIZED_FIX}.")
            if state[name].is_meta:
                raise ValueError(f"The model's {name} is offloaded; load the model without a device_map.")
        if any(isinstance(part, torch.nn.Embedding) for part in embedding_of(model).children()):
            raise ValueError(
                f"The embedding of this {kind} keeps its last ids in a second table, which it finds by the "
                "ids' values, so its vocabulary cannot change."
            )
        tables = {state[name] for name in self.tables}
        if embedding_of(model).weight not in tables:
            raise ValueError(
                f"The embedding of this {kind} has {self.rows:,} rows, which is not a vocab_size of its "
                "config. If you resized it, correct the config; if its other rows are not tokens of text, "
                "the model cannot be adapted."
            )
        head = model.get_output_embeddings()
        if head is not None and getattr(head, "weight", None) not in tables:
            raise ValueError(
                f"This {kind} reads one vocabulary and writes another, and `adapt` changes both as one; if "
                "it has an encoder and a decoder, adapt the two separately."
            )


def embedding_of(model: PreTrainedModel) -> torch.nn.Module:
    try:
        embedding = model.get_input_embeddings()
    except (NotImplementedError, AttributeError):
        embedding = None
    if not hasattr(embedding, "padding_idx") and not hasattr(embedding, "num_embeddings"):
        # For a model of text and images, that method may return nothing, or the embedding of the images.
        size = getattr(model.config.get_text_config(), "vocab_size", None)
        sized = (module for module in model.modules() if getattr(module, "num_embeddings", 0) == size)
        embedding = next(sized, None)
    if embedding is None:
        raise ValueError(f"A {type(model).__name__} has no token embedding; pass a model that reads text.")
    if not isinstance(getattr(embedding, "weight", None), torch.Tensor) or not _is_unquantized(
        embedding.weight
    ):
        raise ValueError(f"The model's embeddings are quantized; {QUANTIZED_FIX}.")
    return embedding


def nested(config: PretrainedConfig) -> Iterator[PretrainedConfig]:
    yield config
    for value in vars(config).values():
        if isinstance(value, PretrainedConfig):
            yield from nested(value)


def configs_of(model: PreTrainedModel) -> list[PretrainedConfig]:
    """List every config object in the model once. Some parts of a model hold copies of its config."""
    held = [getattr(module, "config", None) for module in model.modules()]
    found = (inner for config in held if isinstance(config, PretrainedConfig) for inner in nested(config))
    return list({id(config): config for config in found}.values())


def _vocabulary_sizes(config: PretrainedConfig) -> dict[str, int]:
    alias = config.attribute_map.get("vocab_size")
    return {
        key: value
        for key, value in vars(config).items()
        if ("vocab_size" in key or key == alias) and isinstance(value, int) and value
    }


def _is_sentinel(value: object) -> bool:
    return isinstance(value, int) and (
        value == _UNPADDED_SENTINEL or 0 <= value - _SENTINEL <= _MAX_UNCOUNTED_ROWS
    )


def _true_size(sentinel: int, size: int, tokens: int) -> int:
    return tokens if sentinel == _UNPADDED_SENTINEL else size + sentinel - _SENTINEL


def _is_unquantized(tensor: torch.Tensor) -> bool:
    floats = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.dtype in floats


def _is_lookup(tensor: torch.Tensor, model: PreTrainedModel) -> bool:
    """Tell whether this is a table of indices, such as the experts that DeepSeek V4 sends each token to."""
    head = getattr(model.get_output_embeddings(), "weight", None)
    return tensor.dtype in (torch.int32, torch.int64) and tensor is not head
