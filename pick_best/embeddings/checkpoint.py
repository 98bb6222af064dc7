"""Load a model as it was saved, and write it to a folder with its new tokenizer."""

import copy
import json
import os
import re
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import (
    CONFIG_NAME,
    GENERATION_CONFIG_NAME,
    SAFE_WEIGHTS_INDEX_NAME,
    SAFE_WEIGHTS_NAME,
    cached_file,
)

from ..model_files import read_config
from ..runtime.members.sources import is_composite
from ..runtime.storage.files import found
from ..runtime.storage.folder import MODEL_FILES, staged
from ..vocabulary.editing import spm
from ..vocabulary.editing.spec import spec_of
from ..vocabulary.grown import build_tokenizer
from .companions import SETTINGS_FILES, write_companions
from .layout import QUANTIZED_FIX, nested

# Where `kernels` is installed, transformers would fetch code for some layers from the Hub.
_LOADING = {"dtype": "auto", "output_loading_info": True, "trust_remote_code": False, "use_kernels": False}
# These settings of the source are not copied: they name ids, files or code, or saving decides their value.
_NOT_RESTORED = re.compile(r"^_|token|vocab|_ids?$|sequence_bias|^tie_|dtype|implementation|transformers_")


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
    for inner in nested(config):  # Either can name code on the Hub, which would be fetched and run.
        inner._attn_implementation = inner._experts_implementation = None
    return config


def saved_settings(name: str) -> dict[str, Any]:
    return PretrainedConfig.get_config_dict(name)[0]


def saved_rows(name: str) -> int | None:
    """The size of the vocabulary in the config that is saved under `name`, if that gives one."""
    saved = saved_settings(name)
    return (saved.get("text_config") or saved).get("vocab_size")


def load_model(name: str, config: PretrainedConfig) -> tuple[PreTrainedModel, set[str]]:
    """Load a model in its own class and precision. Also return the names of the saved tensors that it ignores."""
    _weight_files(name)
    try:
        model, report = _class_of(config).from_pretrained(name, config=copy.deepcopy(config), **_LOADING)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise _unloadable(name, error) from error
    if missing := sorted(report["missing_keys"]):
        warnings.warn(
            f"{name!r} lacks {len(missing)} weights of a {type(model).__name__}, such as {missing[0]}; "
            "they start at random.",
            stacklevel=3,
        )
    return model, set(report["unexpected_keys"])


def read_unused_weights(name: str, keys: set[str], rows: int) -> dict[str, torch.Tensor]:
    """Read the tensors that only another class loads, such as BERT's pooler, unless they depend on the ids."""
    if not keys:
        return {}
    unused_weights = {}
    for path in filter(None, (_optional_file(name, file) for file in _weight_files(name))):
        with safe_open(path, "pt") as saved:
            unused_weights.update({key: saved.get_tensor(key) for key in keys.intersection(saved.keys())})
    unused_weights = {key: tensor for key, tensor in unused_weights.items() if rows not in tensor.shape}
    if lost := sorted(keys - unused_weights.keys()):
        warnings.warn(
            f"{len(lost)} weights that the model's class does not use, such as {lost[0]}, are left out. "
            "To keep them, load the model in a class that has them and call `adapt_model`.",
            stacklevel=3,
        )
    return unused_weights


def save(
    model: torch.nn.Module,
    unused_weights: dict[str, torch.Tensor],
    tokenizer: PreTrainedTokenizerFast,
    companions: dict[str, bytes],
    settings: dict[str, Any],
    folder: Path,
) -> None:
    """Save a model of transformers or of sentence-transformers, with its tokenizer.

    `companions` are further files to write, and `settings` is what the source's config.json held.
    """
    if not is_composite(
        tokenizer
    ):  # Next to a config.json, the model's own tokenizer class could change the ids.
        pieces = spm.model_of(tokenizer)
        tokenizer = build_tokenizer(spec_of(tokenizer), tokenizer)
        tokenizer.sentencepiece_model = pieces
    with staged(folder, replaces=(*MODEL_FILES, *SETTINGS_FILES)) as stage:
        if isinstance(model, PreTrainedModel):
            _save_model(model, unused_weights, stage)
            _restore_settings(stage, settings, type(model.config))
        else:
            model.save(str(stage), create_model_card=False)
        tokenizer.save_pretrained(stage)
        write_companions(companions, stage, folder)


def _save_model(model: PreTrainedModel, unused_weights: dict[str, torch.Tensor], folder: Path) -> None:
    # transformers loads generation configs that it will not save, such as one with an unused temperature.
    view, generation = copy.copy(model), getattr(model, "generation_config", None)
    view.generation_config = transformers.GenerationConfig()
    # Other runtimes read a checkpoint's original names. For a few models transformers 5 gets those wrong.
    for options in ({}, {"save_original_format": False}):
        for path in found(folder, MODEL_FILES):
            path.unlink()
        state = {**model.state_dict(), **unused_weights} if unused_weights else None
        type(model).save_pretrained(view, folder, state_dict=state, **options)
        _, report = type(model).from_pretrained(folder, device_map="meta", **_LOADING)
        if not (lost := sorted(model.state_dict().keys() & set(report["missing_keys"]))):
            break
    else:
        raise ValueError(
            f"transformers {transformers.__version__} cannot load the {lost[0]} of a {type(model).__name__} "
            "that it has saved; try another version of transformers."
        )
    if generation is not None:
        generation.to_json_file(folder / GENERATION_CONFIG_NAME)


def _restore_settings(folder: Path, source: dict[str, Any], cls: type[PretrainedConfig]) -> None:
    """transformers 5 renames some settings, and llama.cpp and transformers 4 read only the old names."""

    def restored(saved: dict[str, Any], source: dict[str, Any]) -> dict[str, Any]:
        merged = {key: value for key, value in source.items() if not _NOT_RESTORED.search(key)} | saved
        for key, inner in saved.items():
            if key in cls.sub_configs and isinstance(inner, dict) and isinstance(source.get(key), dict):
                merged[key] = restored(inner, source[key])
        return merged

    saved = read_config(folder / CONFIG_NAME)
    merged = restored(saved, source)
    if merged != saved and cls.from_dict(copy.deepcopy(merged)) == cls.from_dict(saved):
        (folder / CONFIG_NAME).write_text(json.dumps(merged, indent=2, sort_keys=True) + "\n")


def _optional_file(name: str, file: str) -> str | None:
    return cached_file(name, file, _raise_exceptions_for_missing_entries=False)


def _weight_files(name: str) -> list[str]:
    """List the safetensors files. Refuse an index that points outside the folder, which transformers 4 follows."""
    index = _optional_file(name, SAFE_WEIGHTS_INDEX_NAME)
    if index is None:
        return [SAFE_WEIGHTS_NAME]
    shards = read_config(Path(index)).get("weight_map")
    files = sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else []
    if not files or any(Path(file).anchor or ".." in Path(file).parts for file in files):
        raise ValueError(f"{index} does not name weights inside the model's folder; save the model again.")
    return files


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
        "folder with a complete saved model. If the model has custom code, load it in Python, and call `adapt_model`."
    )
