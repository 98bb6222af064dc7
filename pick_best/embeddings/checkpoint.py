"""Load a model as it was saved, and write it to a folder with its new tokenizer."""

import json
import os
import warnings
from pathlib import Path

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, cached_file

from ..runtime.members.sources import is_composite
from ..runtime.storage.folder import staged
from ..vocabulary import spm
from ..vocabulary.grown import build_tokenizer
from ..vocabulary.spec import spec_of

QUANTIZED_FIX = "adapt the model in full or half precision, and quantize the result"

# Left beside a new model, any of these could be loaded in its place or with it.
_MODEL_FILES = (
    *("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model-*-of-*.bin", "pytorch_model.bin.index.json"),
    "generation_config.json",
)


def load_config(name: str) -> PretrainedConfig:
    if os.path.isfile(name):
        raise ValueError(f"{name!r} is a file; pass the folder that holds the model, or a Hub id.")
    if not os.path.isdir(name) and (name.startswith((".", "~")) or os.path.isabs(name)):
        raise ValueError(f"The folder {name!r} does not exist; check the path, or pass a Hub id.")
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise _unloadable(name, error) from error
    if getattr(config, "quantization_config", None):
        raise ValueError(f"{name!r} is quantized; {QUANTIZED_FIX}.")
    return config


def saved_rows(name: str) -> int | None:
    """The size of the vocabulary in the config that is saved under `name`, if that gives one."""
    saved, _ = PretrainedConfig.get_config_dict(name)
    return (saved.get("text_config") or saved).get("vocab_size")


def load_model(name: str, config: PretrainedConfig) -> tuple[PreTrainedModel, set[str]]:
    """In its own class and precision, with the names of the saved tensors that the class has no use for."""
    options = {"dtype": "auto", "output_loading_info": True, "trust_remote_code": False}
    try:
        model, report = _class_of(config).from_pretrained(name, **options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise _unloadable(name, error) from error
    if missing := sorted(report["missing_keys"]):
        warnings.warn(
            f"{name!r} lacks {len(missing)} weights of a {type(model).__name__}, such as {missing[0]}; "
            "they start at random.",
            stacklevel=3,
        )
    return model, set(report["unexpected_keys"])


def read_spare(name: str, keys: set[str], rows: int) -> dict[str, torch.Tensor]:
    """Saved tensors that only another class loads, such as BERT's pooler, unless they depend on the ids."""
    if not keys:
        return {}
    quietly = {"_raise_exceptions_for_missing_entries": False}
    files = {SAFE_WEIGHTS_NAME}
    if index := cached_file(name, SAFE_WEIGHTS_INDEX_NAME, **quietly):
        files = set(json.loads(Path(index).read_bytes())["weight_map"].values())
    spare = {}
    for path in filter(None, (cached_file(name, file, **quietly) for file in sorted(files))):
        with safe_open(path, "pt") as saved:
            spare.update({key: saved.get_tensor(key) for key in keys.intersection(saved.keys())})
    spare = {key: tensor for key, tensor in spare.items() if rows not in tensor.shape}
    if lost := sorted(keys - spare.keys()):
        warnings.warn(
            f"{len(lost)} weights that the model's class does not use, such as {lost[0]}, are left out. "
            "To keep them, load the model in a class that has them and call `adapt_model`.",
            stacklevel=3,
        )
    return spare


def save(
    model: PreTrainedModel, spare: dict[str, torch.Tensor], tokenizer: PreTrainedTokenizerFast, folder: Path
) -> None:
    if not is_composite(tokenizer):  # Beside a config.json, a stock class would rebuild its own pipeline.
        pieces = spm.model_of(tokenizer)
        tokenizer = build_tokenizer(spec_of(tokenizer), tokenizer)
        tokenizer.sentencepiece_model = pieces
    with staged(folder) as stage:
        model.save_pretrained(stage, state_dict={**model.state_dict(), **spare} if spare else None)
        tokenizer.save_pretrained(stage)
        for pattern in _MODEL_FILES:
            for stale in folder.glob(pattern):
                stale.unlink()


def _class_of(config: PretrainedConfig) -> type[PreTrainedModel]:
    for name in config.architectures or ():
        if hasattr(transformers, name):
            return getattr(transformers, name)
    # Old checkpoints name no class or one that is gone. A bare AutoModel would drop their head.
    heads = (
        (transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING, transformers.AutoModelForSeq2SeqLM),
        (transformers.MODEL_FOR_MASKED_LM_MAPPING, transformers.AutoModelForMaskedLM),
        (transformers.MODEL_FOR_CAUSAL_LM_MAPPING, transformers.AutoModelForCausalLM),
    )
    return next((auto for mapping, auto in heads if type(config) in mapping), transformers.AutoModel)


def _unloadable(name: str, error: Exception) -> ValueError:
    cause = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".: ")
    return ValueError(
        f"Cannot load a model from {name!r} ({cause}); check that it is a Hub id that you can read, or a "
        "folder with a whole saved model. Load one with code of its own in Python, and call `adapt_model`."
    )
