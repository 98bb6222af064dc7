"""Run a model of any architecture on a few ids, and leave it as it was."""

import copy
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from .layout import configs_of, embedding_of

Outputs = dict[str, torch.Tensor]

_ENCODER_FRAMES = 4


def snapshot(model: PreTrainedModel) -> PreTrainedModel:
    """A copy that shares the weights' memory. It stays as it is when the model is given new tables.

    Running a model can change it: BigBird, for one, turns its sparse attention off for good on a short text.
    """
    shared: dict[int, Any] = {id(getattr(model, "adaptation", None)): None}
    for tensor in (*model.parameters(), *model.buffers()):
        if type(tensor) is torch.nn.Parameter:
            shared[id(tensor)] = torch.nn.Parameter(tensor.data, requires_grad=False)
        else:
            shared[id(tensor)] = tensor.detach() if type(tensor) is torch.Tensor else tensor
    view = copy.deepcopy(model, shared).eval()
    for config in configs_of(view):
        config.return_dict = True
    return view


def run(model: PreTrainedModel, ids: torch.Tensor) -> Outputs:
    """Run the largest part of a snapshot that needs only ids. Return its float outputs, or raise RuntimeError."""
    ids, errors = ids.to(embedding_of(model).weight.device), []
    for call in _calls(model, ids):
        try:
            with torch.no_grad(), torch.random.fork_rng(devices=[]), _ProtectWeights():
                torch.default_generator.manual_seed(0)  # Some kinds of attention hash at random.
                outputs = call()
        except Exception as error:  # noqa: BLE001 - Each model has its own way to ask for an image or a sound.
            errors.append(error)
            continue
        if not isinstance(outputs, Mapping):
            outputs = {"output": outputs if isinstance(outputs, torch.Tensor) else outputs[0]}
        return {
            name: value
            for name, value in outputs.items()
            if isinstance(value, torch.Tensor) and value.is_floating_point() and value.ndim
        }
    cause = str(errors[0]).strip().split("\n")[0].rstrip(".")
    raise RuntimeError(f"{type(errors[0]).__name__}: {cause}") from errors[0]


def _calls(model: PreTrainedModel, ids: torch.Tensor) -> Iterator[Callable[[], Any]]:
    """Yield ways to call the model, and then each part of it that holds the embedding, from large to small."""
    embedding = embedding_of(model)
    for part in model.modules():
        if not isinstance(part, PreTrainedModel) or embedding not in part.modules():
            continue
        text = {"input_ids": ids.clone(), "attention_mask": torch.ones_like(ids)}
        if getattr(part.config, "is_encoder_decoder", False):
            yield partial(part, **text, decoder_input_ids=ids.clone())
            yield partial(_decode, part, ids.clone())
        yield partial(part, **text)
        if hasattr(part, "get_text_features"):
            yield partial(part.get_text_features, **text)


def _decode(model: PreTrainedModel, ids: torch.Tensor) -> Any:
    """Run the decoder, with random noise in place of the encoder's output for audio or an image."""
    noise = torch.randn(len(ids), _ENCODER_FRAMES, model.get_encoder().config.hidden_size)
    encoded = BaseModelOutput(noise.to(embedding_of(model).weight))
    return model(encoder_outputs=encoded, decoder_input_ids=ids)


class _ProtectWeights(torch.overrides.TorchFunctionMode):
    """Keeps a run from changing the weights that a snapshot shares, and keeps it fast on a CPU."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Many CPUs multiply half-precision matrices ten times slower, so each layer runs in float32.
        if function is torch.nn.functional.linear and not kwargs and args[0].is_cpu and args[0].itemsize == 2:
            return function(*(part if part is None else part.float() for part in args)).to(args[0].dtype)
        name = getattr(function, "__name__", "")
        if name.endswith("_") and not name.endswith("__") and args and type(args[0]) is torch.nn.Parameter:
            args[0].data = args[0].data.clone()  # RWKV rescales its weights in place when it first runs.
        return function(*args, **kwargs or {})
