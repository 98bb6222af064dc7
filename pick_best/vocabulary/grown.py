"""Turn an edited spec into an ordinary fast tokenizer, whose saved folder loads back as it was built."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import orjson
from transformers import PreTrainedTokenizerFast

from ..runtime.members.spec import Spec
from ..runtime.storage.folder import CONFIG_FILE, staged
from .spec import spec_of
from .stock import AUTO_MAP, LOADER_FILE, LOADER_SOURCE, needs_loader
from .summary import Summary

SYMBOLS_KEY = "user_symbols"

_LIVE_SETTINGS = (
    "chat_template",
    "clean_up_tokenization_spaces",
    "model_input_names",
    "model_max_length",
    "padding_side",
    "response_template",
    "split_special_tokens",
    "truncation_side",
)
# These say where the base came from or how to rebuild its pipeline, which the spec now does.
_NOT_SETTINGS = {
    *("add_bos_token", "add_eos_token", "added_tokens_decoder", "additional_special_tokens", "auto_map"),
    *("backend", "extra_special_tokens", "files_loaded", "from_slow", "is_local", "local_files_only"),
    *("merges", "model_specific_special_tokens", "name_or_path", "tokenizer_class", "vocab", "vocab_size"),
    *("fidelity", "granularity", "tokenizers"),  # A composite's.
    *("cache_dir", "proxies", "token", "trust_remote_code"),  # Only a caller may set these.
}


class GrownTokenizer(PreTrainedTokenizerFast):
    """Differs from its parent only in how it saves; what it saves is a plain `PreTrainedTokenizerFast`."""

    only_changes_saving = True
    summary: Summary
    sentencepiece_model: bytes | None = None
    _auto_map: dict[str, Any] | None = None  # transformers writes this into the config.

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        self._auto_map = AUTO_MAP if needs_loader(spec_of(self), Path(save_directory)) else None
        with staged(save_directory) as stage:
            files = super().save_pretrained(stage, *args, **{**kwargs, "push_to_hub": False})
        if kwargs.get("push_to_hub"):
            kwargs.setdefault("repo_id", Path(save_directory).name)
            with (
                tempfile.TemporaryDirectory() as scratch
            ):  # transformers uploads only what it has just written.
                super().save_pretrained(scratch, *args, **kwargs)
        return tuple(os.path.join(save_directory, os.path.relpath(file, stage)) for file in files)

    def _save_pretrained(self, save_directory: str, file_names: tuple[str, ...], **kwargs: Any) -> Any:
        files = super()._save_pretrained(save_directory, file_names, **kwargs)
        prefix = f"{kwargs['filename_prefix']}-" if kwargs.get("filename_prefix") else ""
        _make_portable(Path(save_directory, prefix + CONFIG_FILE))
        extras = {
            LOADER_FILE: LOADER_SOURCE.encode() if self._auto_map else None,
            f"{prefix}tokenizer.model": self.sentencepiece_model,
        }
        for name, data in extras.items():
            if data:
                Path(save_directory, name).write_bytes(data)
                files += (os.path.join(save_directory, name),)
        return files


def build_tokenizer(spec: Spec, base: PreTrainedTokenizerFast, **settings: Any) -> GrownTokenizer:
    """A tokenizer of `spec` with the base's special tokens, chat template and other settings."""
    return from_spec(spec, **{**settings_of(base), **settings})


def from_spec(spec: Spec, **settings: Any) -> GrownTokenizer:
    # transformers 4 writes this setting into the pre-tokenizer.
    settings["add_prefix_space"] = (spec["pre_tokenizer"] or {}).get("add_prefix_space", False)
    # Given an object, transformers would copy it, which takes as long as building it.
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "tokenizer.json")
        file.write_bytes(orjson.dumps(spec))
        tokenizer = GrownTokenizer(tokenizer_file=str(file), **settings)
    tokenizer.init_kwargs.pop("tokenizer_file", None)
    return tokenizer


def settings_of(base: PreTrainedTokenizerFast) -> dict[str, Any]:
    settings = {
        key: value
        for key, value in base.init_kwargs.items()
        if key not in _NOT_SETTINGS and not key.endswith(("_file", "_token"))
    }
    settings.update(
        (key, getattr(base, key)) for key in _LIVE_SETTINGS if getattr(base, key, None) is not None
    )
    roles = {role: token for role, token in base.special_tokens_map.items() if isinstance(token, str)}
    standard = {f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")}
    settings.update(roles)
    if others := [token for token in base.all_special_tokens if token not in roles.values()]:
        settings["additional_special_tokens"] = others
    if not hasattr(base, "_extra_special_tokens") and roles.keys() - standard:  # transformers 4
        settings["extra_special_tokens"] = {role: roles[role] for role in roles.keys() - standard}
    return settings


def _make_portable(file: Path) -> None:
    config = json.loads(file.read_text(encoding="utf-8"))
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    for role in ("unk_token", "eos_token", "pad_token"):  # A stock class fills in those that are left out.
        config.setdefault(role, None)
    if isinstance(config.get("extra_special_tokens"), list):  # A list here crashes transformers 4.
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    file.write_text(json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")
