"""Support for sentence-transformers, whose models are a transformer followed by modules such as pooling."""

from collections.abc import Sequence

import torch
from tokenizers import normalizers
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ..runtime.members.sources import is_composite

# These read vectors alone, so they need no change. Others hold ids, or a tokenizer of their own.
_ID_FREE_MODULES = (
    *("CNN", "Dense", "Dropout", "LSTM", "LayerNorm", "Normalize", "Pooling"),
    *("SparseAutoEncoder", "WeightedLayerPooling"),
)


def is_sentence_model(model: object) -> bool:
    """Check the module of the model's class, so that sentence-transformers does not have to be installed."""
    modules = (cls.__module__ for cls in type(model).__mro__)
    return isinstance(model, torch.nn.Sequential) and any(
        module.startswith("sentence_transformers.") for module in modules
    )


def check_modules(kinds: Sequence[str]) -> None:
    """Refuse modules that may depend on token ids. `kinds` are the names of the modules' classes, in order."""
    others = [
        kind
        for place, kind in enumerate(kinds)
        if kind not in (_ID_FREE_MODULES if place else ["Transformer"])
    ]
    if others:
        raise ValueError(
            f"The model's {others[0]} module may depend on token ids, which `adapt` cannot change there; "
            "load its transformer alone, pass that to `adapt_model`, and build the modules again."
        )


def transformer_of(model: torch.nn.Sequential) -> PreTrainedModel:
    check_modules([type(module).__name__ for module in model])
    return model[0].auto_model


def give_tokenizer(model: torch.nn.Sequential, tokenizer: PreTrainedTokenizerFast) -> None:
    """Replace the tokenizer, with the settings that the library keeps in it."""
    module = model[0]
    tokenizer.model_max_length = module.tokenizer.model_max_length
    tokenizer.padding_side = module.tokenizer.padding_side
    if getattr(module, "do_lower_case", False) and tokenizer.tokenize("The") != tokenizer.tokenize("the"):
        if is_composite(tokenizer):
            raise ValueError("The model lowercases its text; make `model.tokenizer` the composite's primary.")
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence(
            [normalizers.Lowercase(), *filter(None, [backend.normalizer])]
        )
    processor = getattr(module, "processor", None)
    if processor is module.tokenizer:
        module.processor = tokenizer
    else:
        (processor or module).tokenizer = tokenizer
