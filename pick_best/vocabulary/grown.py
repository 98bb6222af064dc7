"""Turn an edited spec into an ordinary fast tokenizer, whose saved folder loads back as it was built.

The result has its base's class where that class builds the right pipeline, and the generic one otherwise.
"""

import os
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import transformers
from transformers import PreTrainedTokenizerFast

from ..runtime.members.behaviour import added_methods
from ..runtime.members.spec import Spec
from ..runtime.storage.folder import CONFIG_FILE, staged
from .classes.pipeline import TOKENIZER_FILE, Pipeline, file_pipeline, named_class, pipeline_of, with_pipeline
from .classes.settings import (
    GUARD_KEY,
    adds_prefix_space,
    all_settings_of,
    class_settings_of,
    make_portable,
    side_files,
)
from .classes.stock import AUTO_MAP, LOADER_FILE, LOADER_SOURCE, needs_loader
from .editing.spec import members_of, name_of, spec_of
from .summary import Summary

SYMBOLS_KEY = "user_symbols"


class Pipelines(NamedTuple):
    loaded: Pipeline
    file: Pipeline


class GrownTokenizer(PreTrainedTokenizerFast):
    """An ordinary fast tokenizer. It only changes how it is saved, and the saved folder loads without pick_best."""

    only_changes_saving = True
    summary: Summary
    sentencepiece_model: bytes | None = None
    pipelines: Pipelines | None = None
    """For a named class, the pipeline that the class builds and the one to write to tokenizer.json."""
    _auto_map: dict[str, Any] | None = None  # transformers writes this into the config.

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        edited = GUARD_KEY in self.init_kwargs
        self._auto_map = (
            AUTO_MAP if needs_loader(spec_of(self), Path(save_directory), named_class(self), edited) else None
        )
        with staged(save_directory) as stage:
            files = super().save_pretrained(stage, *args, **{**kwargs, "push_to_hub": False})
        if kwargs.get("push_to_hub"):
            kwargs.setdefault("repo_id", Path(save_directory).name)
            # transformers uploads only the files that it has just written.
            with tempfile.TemporaryDirectory() as scratch:
                super().save_pretrained(scratch, *args, **kwargs)
        return tuple(os.path.join(save_directory, os.path.relpath(file, stage)) for file in files)

    def _save_pretrained(self, save_directory: str, file_names: tuple[str, ...], **kwargs: Any) -> Any:
        prefix = f"{kwargs['filename_prefix']}-" if kwargs.get("filename_prefix") else ""
        kind = None if self._auto_map else named_class(self)
        make_portable(Path(save_directory, prefix + CONFIG_FILE), self, kind)
        spec = orjson.loads(self.backend_tokenizer.to_str())
        if kind:
            spec = with_pipeline(spec, file_pipeline(self, pipeline_of(spec)))
        contents = {
            prefix + TOKENIZER_FILE: orjson.dumps(spec, option=orjson.OPT_INDENT_2),
            f"{prefix}tokenizer.model": self.sentencepiece_model,
            LOADER_FILE: LOADER_SOURCE.encode() if self._auto_map else None,
            **{prefix + name: data for name, data in side_files(self).items()},
        }
        for name, data in contents.items():
            if data:
                Path(save_directory, name).write_bytes(data)
                file_names += (os.path.join(save_directory, name),)
        return file_names


def build_tokenizer(spec: Spec, base: PreTrainedTokenizerFast, **settings: Any) -> GrownTokenizer:
    """Build a tokenizer from `spec`, with the base's class, special tokens, chat template and other settings."""
    primary, kind = members_of(base)[0], named_class(base)
    loaded = pipeline_of(spec_of(primary))
    pipelines = Pipelines(loaded, file_pipeline(primary, loaded))
    edited = pipeline_of(spec) not in pipelines
    tokenizer = _of_class(kind, spec, base, pipelines, settings) if kind and not edited else None
    if tokenizer is None:
        guard = {GUARD_KEY: None} if edited or kind else {}
        tokenizer = from_spec(spec, **{**all_settings_of(base), **guard, **settings})
    if primary is base:
        _check_behaviour(base, tokenizer)
    return tokenizer


def from_spec(spec: Spec, **settings: Any) -> GrownTokenizer:
    """Build a tokenizer of the generic class, which every version of transformers loads without changing it."""
    settings["add_prefix_space"] = adds_prefix_space(spec)
    # Given an object, transformers would copy it, which takes as long as building it.
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, TOKENIZER_FILE)
        file.write_bytes(orjson.dumps(spec))
        tokenizer = GrownTokenizer(tokenizer_file=str(file), **settings)
    tokenizer.init_kwargs.pop("tokenizer_file", None)
    return tokenizer


def _of_class(
    kind: Any,
    spec: Spec,
    base: PreTrainedTokenizerFast,
    pipelines: Pipelines,
    settings: dict[str, Any],
) -> GrownTokenizer | None:
    """Load `spec` as the class will load the saved folder. Return None if the class changes the spec."""
    files, settings = side_files(base), {**class_settings_of(base), **settings}
    # In transformers 4, these two ignore tokenizer.json if the setting has any value. Unset, it means True.
    if (
        kind.__name__.startswith(("LlamaTokenizer", "T5Tokenizer"))
        and settings.pop("add_prefix_space", None) is False
    ):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in {
            **files,
            TOKENIZER_FILE: orjson.dumps(with_pipeline(spec, pipelines.file)),
        }.items():
            Path(scratch, name).write_bytes(data)
        tokenizer = kind.from_pretrained(scratch, **settings)
    built, wanted = spec_of(tokenizer), with_pipeline(spec, pipelines.loaded)
    if _essentials(built) != _essentials(wanted):
        return None
    tokenizer.__class__ = _grown_class(kind)
    tokenizer.pipelines, tokenizer.side_files, tokenizer.name_or_path = pipelines, files, ""
    temporary_keys = ("_file", "name_or_path", "is_local", "local_files_only")
    tokenizer.init_kwargs = {
        key: value for key, value in tokenizer.init_kwargs.items() if not key.endswith(temporary_keys)
    }
    return tokenizer


def _essentials(spec: Spec) -> tuple[Any, ...]:
    added = {token["id"]: token["content"] for token in spec["added_tokens"]}
    vocabulary = [spec["model"].get(key) for key in ("vocab", "merges", "unk_id")]
    return pipeline_of(spec), spec["post_processor"], added, vocabulary


def _check_behaviour(base: PreTrainedTokenizerFast, result: GrownTokenizer) -> None:
    kept = added_methods(type(result), helpers=True)
    if lost := [name for name in added_methods(type(base)) if name not in kept]:
        raise ValueError(
            f"{name_of(base)!r} is a {type(base).__name__}, whose own methods ({', '.join(lost[:3])}) the "
            "result would lose: transformers cannot load that class with this pipeline. Leave out --symbols "
            "and any edit of the pipeline, or load the base as a PreTrainedTokenizerFast to do without them."
        )
    if lost := [name for name in added_methods(type(base), helpers=True) if name not in kept]:
        warnings.warn(
            f"{type(base).__name__} cannot load the changed pipeline, so the result has the generic class, "
            f"without {', '.join(lost)}.",
            stacklevel=5,
        )


@cache
def _grown_class(kind: type) -> type[GrownTokenizer]:
    return type(
        kind.__name__,
        (GrownTokenizer, kind),
        {"__qualname__": f"Grown{kind.__name__}", "__module__": __name__},
    )


def __getattr__(name: str) -> type[GrownTokenizer]:
    """Lets pickle find `GrownGPT2Tokenizer` and its like in a new process."""
    if not name.startswith("Grown"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _grown_class(getattr(transformers, name.removeprefix("Grown")))
