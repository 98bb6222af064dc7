"""Copy a tokenizer's settings to a new one, and save them in a form that transformers 4 and 5 both read."""

import json
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerFast

from ...runtime.members.config import settings_of
from ...runtime.members.spec import Spec, steps
from ..editing.spec import is_byte_level, unpadded_backend

GUARD_KEY = "model"
"""A named class of transformers 5 raises an error at this setting, and the generic class only keeps it.

Without it, `GPT2Tokenizer.from_pretrained` would drop an edited pipeline, and give other ids silently.
"""
_GUARD_TEXT = "Load this folder with AutoTokenizer. A model's own tokenizer class would change its ids."

# These say where the base came from or how to rebuild its pipeline, which the spec now does.
_NOT_SETTINGS = {
    *("add_bos_token", "add_eos_token", "added_tokens_decoder", "additional_special_tokens", "auto_map"),
    *("backend", "extra_special_tokens", "files_loaded", "from_slow", "is_local", "local_files_only"),
    *("merges", "model_specific_special_tokens", "name_or_path", "tokenizer_class", "vocab", "vocab_size"),
    *("fidelity", "granularity", "tokenizers"),  # A composite's.
    *("cache_dir", "proxies", "token", "trust_remote_code"),  # Only a caller may set these.
}
_VOCABULARY_FILES = ("merges_file", "tokenizer_file", "vocab_file")


def all_settings_of(base: PreTrainedTokenizerFast) -> dict[str, Any]:
    """Return the settings that every tokenizer has, and any others that `base` was created with."""
    given = {
        key: value
        for key, value in base.init_kwargs.items()
        if key not in _NOT_SETTINGS and not key.endswith(("_file", "_token"))
    }
    live = settings_of(base)
    live.pop("add_prefix_space", None)  # This attribute has a value even if the pipeline does not follow it.
    if hasattr(base, "_extra_special_tokens"):  # Given this dict, transformers 5 ignores the list of others.
        live |= live.pop("extra_special_tokens", {})
    return given | live


def class_settings_of(base: PreTrainedTokenizerFast) -> dict[str, Any]:
    """Return `all_settings_of`, plus what a named class needs: its own tokens, and the current languages."""
    tokens = {
        key: value and str(value)
        for key, value in base.init_kwargs.items()
        if key.endswith("_token") and key not in _NOT_SETTINGS and not isinstance(value, bool)
    }
    settings = all_settings_of(base)
    live = {
        key: vars(base).get(key, vars(base).get(f"_{key}")) for key in settings if not key.endswith("_token")
    }
    return {
        **tokens,
        **settings,
        **{key: value for key, value in live.items() if isinstance(value, str | bool)},
    }


def side_files(base: PreTrainedTokenizerFast) -> dict[str, bytes]:
    """Read the files that a class needs besides its vocabulary, such as Whisper's normalizer.json."""
    paths = {
        name: base.init_kwargs.get(key)
        for key, name in base.vocab_files_names.items()
        if key not in _VOCABULARY_FILES
    }
    found = {name: Path(path).read_bytes() for name, path in paths.items() if path and Path(path).is_file()}
    return {**found, **getattr(base, "side_files", {})}


def adds_prefix_space(spec: Spec) -> bool:
    """Return the value of `add_prefix_space` that matches the spec.

    It must be right: transformers 4 writes it into a ByteLevel pre-tokenizer, and llama.cpp follows it.
    """
    if is_byte_level(spec):
        return bool(spec["pre_tokenizer"] and spec["pre_tokenizer"].get("add_prefix_space"))
    pipeline = (*steps(spec["normalizer"]), *steps(spec["pre_tokenizer"]))
    return any(
        step["type"] == "Prepend" or step.get("prepend_scheme", "never") != "never" for step in pipeline
    )


def make_portable(file: Path, tokenizer: PreTrainedTokenizerFast, kind: type | None) -> None:
    """Edit the config that transformers wrote. `kind` is the named class that should load it, if any."""
    config = json.loads(file.read_text(encoding="utf-8"))
    config["tokenizer_class"] = kind.__name__.removesuffix("Fast") if kind else "PreTrainedTokenizerFast"
    for role in ("unk_token", "eos_token", "pad_token"):  # A named class fills in those that are left out.
        config.setdefault(role, None)
    if isinstance(config.get("extra_special_tokens"), list):  # A list here crashes transformers 4.
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    elif others := settings_of(tokenizer).get("additional_special_tokens"):
        config.setdefault("additional_special_tokens", others)
    if GUARD_KEY in config:
        config[GUARD_KEY] = _GUARD_TEXT
    if kind:  # Some classes of transformers 4 build their post-processor from these two.
        tokens = unpadded_backend(tokenizer).encode("a").tokens
        for role, found in (("bos", tokens[:1]), ("eos", tokens[-1:])):
            if token := getattr(tokenizer, f"{role}_token"):
                config[f"add_{role}_token"] = found == [token] and len(tokens) > 1
    file.write_text(json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")
