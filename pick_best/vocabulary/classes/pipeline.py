"""A tokenizer's pipeline is its normalizer, its pre-tokenizer, its decoder and the options of its model.

A named class of transformers 5 reads the vocabulary from tokenizer.json, but builds its own pipeline. Other
runtimes follow the file. So a base can have two pipelines. For example, only SmolLM2's file splits digits.
"""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
import transformers
from transformers import PreTrainedTokenizerFast
from transformers.utils import cached_file

from ...runtime.members.config import shell
from ...runtime.members.spec import Spec
from ..editing.marks import with_marks_in_words
from ..editing.spec import spec_of
from ..editing.words import pre_tokenize

Pipeline = Spec

TOKENIZER_FILE = "tokenizer.json"
_TWO_PIPELINES = (
    "transformers 5 and the base's tokenizer.json split some text differently, such as SmolLM2's digits."
)
FILE_NOTE = (
    f"{_TWO_PIPELINES} The result follows the file everywhere, so such text gets other ids in transformers 5."
)
CLASS_NOTE = (
    f"{_TWO_PIPELINES} Some kept texts are of that kind, so the result follows transformers 5 everywhere. Such "
    "text gets other ids than before only in programs that read tokenizer.json directly."
)
_STEPS = ("normalizer", "pre_tokenizer", "decoder")
_VOCABULARY = ("vocab", "merges", "unk_id")
_ORDINARY_TEXT = "Hello world café 東京"


def pipeline_of(spec: Spec) -> Pipeline:
    options = {
        key: None if value == "" else value for key, value in spec["model"].items() if key not in _VOCABULARY
    }
    return {**{step: spec[step] for step in _STEPS}, "model": options}


def with_pipeline(spec: Spec, pipeline: Pipeline) -> Spec:
    if pipeline == pipeline_of(spec):
        return spec
    return {**spec, **pipeline, "model": {**spec["model"], **pipeline["model"]}}


def named_class(tokenizer: PreTrainedTokenizerFast) -> type | None:
    """Return the model family's class that the tokenizer is an instance of, such as `GPT2Tokenizer`, or None."""
    for kind in type(tokenizer).__mro__:
        if (
            kind.__module__.startswith("transformers.models.")
            and getattr(transformers, kind.__name__, None) is kind
        ):
            return kind
    return None


def file_spec(tokenizer: PreTrainedTokenizerFast) -> Spec:
    spec = spec_of(tokenizer)
    return with_pipeline(spec, file_pipeline(tokenizer, pipeline_of(spec)))


def splits_differently_from_file(tokenizer: PreTrainedTokenizerFast) -> bool:
    loaded = pipeline_of(spec_of(tokenizer))
    in_file = file_pipeline(tokenizer, loaded)
    return any(in_file[step] != loaded[step] for step in ("normalizer", "pre_tokenizer"))


def class_pattern_with_marks(tokenizer: PreTrainedTokenizerFast, spec: Spec) -> Spec | None:
    """Return the pre-tokenizer that the tokenizer's class builds, changed to keep marks inside words.

    Return None if it needs no such change, or if the class normalizes text differently than `spec` does.
    """
    loaded = spec_of(tokenizer)
    changed = with_marks_in_words(loaded) if loaded["normalizer"] == spec["normalizer"] else None
    return changed and changed["pre_tokenizer"]


def follows_class(spec: Spec, base: PreTrainedTokenizerFast) -> bool:
    """Tell whether the changed pattern of `spec` was made from that of the base's class, and not of its file."""
    pattern = class_pattern_with_marks(base, spec)
    return pattern is not None and pattern == spec["pre_tokenizer"]


def file_pipeline(tokenizer: PreTrainedTokenizerFast, loaded: Pipeline) -> Pipeline:
    """Return the pipeline in the tokenizer's own tokenizer.json. `loaded` is the pipeline that it runs with."""
    if known := getattr(tokenizer, "pipelines", None):
        return known.file if known.loaded == loaded else loaded
    kind, name = named_class(tokenizer), tokenizer.name_or_path
    if kind is None or not name:
        return loaded
    # The name alone does not say which subfolder, revision or cache a tokenizer came from.
    beside = tokenizer.init_kwargs.get("vocab_file")
    try:
        path = cached_file(Path(beside).parent if beside else name, TOKENIZER_FILE, local_files_only=True)
    except (OSError, ValueError):
        return loaded
    return _read(kind, path, os.stat(path).st_mtime_ns, orjson.dumps(loaded)) or loaded


@lru_cache(maxsize=4)
def _read(kind: Any, path: str, changed: int, state: bytes) -> Pipeline | None:
    """Read the file's pipeline, if it differs from the loaded one only because of the class.

    A difference that comes from the caller's setting or edit must stay, so that gives None. `changed` is the
    file's modification time, which is only part of the cache's key.
    """
    loaded, in_file = orjson.loads(state), orjson.loads(Path(path).read_bytes())
    # Older files leave out fields, or have others, so `tokenizers` writes the steps again.
    steps = orjson.loads(shell(**{step: in_file[step] for step in _STEPS}).to_str())
    options = {key: in_file["model"].get(key, value) for key, value in loaded["model"].items()}
    pipeline = pipeline_of({**steps, "model": options})
    if pipeline == loaded or pre_tokenize(pipeline)(_ORDINARY_TEXT) != pre_tokenize(loaded)(_ORDINARY_TEXT):
        return None
    untouched = kind.from_pretrained(
        Path(path).parent, local_files_only=True, trust_remote_code=False, gguf_file=None
    )
    return pipeline if pipeline_of(spec_of(untouched)) == loaded else None
