"""Copy the other files that belong to a model: its processor, sentence-transformers modules and licence."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCardData, metadata_load, snapshot_download
from huggingface_hub.errors import HFValidationError
from tqdm import tqdm
from transformers.utils import CONFIG_NAME, cached_file
from yaml import YAMLError

from ..model_files import LICENCE_FILES, SECOND_TOKENIZERS, read_config
from ..runtime.storage.files import found
from .sentence import check_modules

CARD, MODULES = "README.md", "modules.json"
_PROCESSOR_FILES = (
    *("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json"),
    *("audio_tokenizer_config.json", "chat_template.json", "normalizer.json"),
)
_SENTENCE_FILES = (MODULES, "config_sentence_transformers.json", "sentence_*_config.json")
_MODULE_FILES = ("*.json", "model.safetensors", "pytorch_model.bin")
_BARE_CARD = re.compile(rb"---\n(?:(?:license\w*|base_model): .*\n)+---\n")

SETTINGS_FILES = (*_PROCESSOR_FILES, *_SENTENCE_FILES)
"""If an earlier model left one of these files in the output, it would be loaded with the new model."""


class _NoProgressBar(tqdm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "disable": True})


def read_companions(name: str, *, modules: bool) -> dict[str, bytes]:
    """Read the files of the model `name` that the adapted model needs. Return their content by relative path."""
    patterns = [
        *_PROCESSOR_FILES,
        *SECOND_TOKENIZERS,
        *LICENCE_FILES,
        *(_SENTENCE_FILES if modules else ()),
    ]
    folder = _folder_of(name, [*patterns, CARD])
    if folder is None:
        return {}
    paths = found(folder, patterns)
    if folder / MODULES in paths:
        parts = _module_folders(folder / MODULES)
        _folder_of(name, [f"{part}/{pattern}" for part in parts for pattern in _MODULE_FILES])
        paths.update(path for part in parts for path in found(folder / part, _MODULE_FILES))
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    if card := _licence_card(folder / CARD, name):
        files[CARD] = card.encode()
    return files


def write_companions(files: dict[str, bytes], stage: Path, target: Path) -> None:
    """Write the files to `stage`, which later moves to `target`. The user's own licence or card there stays."""
    existing = found(target, (CARD, *LICENCE_FILES))
    for name, content in files.items():
        there = (target / name).read_bytes() if target / name in existing else content
        if there != content and not _BARE_CARD.fullmatch(there):
            warnings.warn(
                f"{target / name} stays as it is; add the source model's licence to it.", stacklevel=2
            )
        else:
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_bytes(content)


def _folder_of(name: str, patterns: Sequence[str]) -> Path | None:
    if os.path.isdir(name):
        return Path(name)
    if not name or not patterns:
        return None
    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns), tqdm_class=_NoProgressBar))
    except HFValidationError:  # A loaded model's folder is gone.
        return None
    except OSError:
        warnings.warn(
            f"Cannot list the files of {name!r} on the Hub, so its licence, processor and "
            "sentence-transformers modules are copied only if they are in the cache.",
            stacklevel=2,
        )
        try:
            return Path(cached_file(name, CONFIG_NAME, local_files_only=True)).parent
        except OSError:
            return None


def _module_folders(listing: Path) -> list[str]:
    """The folders of the modules that follow the transformer."""
    modules = read_config(listing, list)
    try:
        check_modules([module["type"].rpartition(".")[2] for module in modules])
        parts = [module["path"] for module in modules[1:]]
        is_valid = all(part not in ("", "..") and Path(part).name == part for part in parts)
    except (KeyError, TypeError, AttributeError):
        is_valid = False
    if not is_valid:
        raise ValueError(f"{listing} does not give each module a type and a folder beside it; save it again.")
    return parts


def _licence_card(card: Path, name: str) -> str | None:
    """Make a card with only the licence, which most models state nowhere else. The rest would be out of date."""
    try:
        metadata = (metadata_load(card) if card.is_file() else None) or {}
    except (ValueError, YAMLError):
        warnings.warn(f"Cannot read the licence in {card}; state it in the new model's card.", stacklevel=2)
        return None
    kept = {key: metadata[key] for key in ("license", "license_name", "license_link") if metadata.get(key)}
    if not kept:
        return None
    origin = None if os.path.isdir(name) else name
    return f"---\n{ModelCardData(**kept, base_model=origin).to_yaml()}\n---\n"
