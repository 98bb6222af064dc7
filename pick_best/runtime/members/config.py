"""A member as plain data: all that is saved or pickled of it, and all that its engines are built from."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

from ..threads import built_once
from .spec import Spec, family, from_byte_level, steps, to_byte_level, token_bytes, token_names

SETTINGS = (
    "add_prefix_space",
    "chat_control_tokens",
    "chat_template",
    "clean_up_tokenization_spaces",
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
    "model_input_names",
    "model_max_length",
    "padding_side",
    "response_template",
    "sanitize_control_tokens",
    "split_special_tokens",
    "truncation_side",
)
NAMED_TOKENS = ("bos_token", "cls_token", "eos_token", "mask_token", "pad_token", "sep_token", "unk_token")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")


@dataclass(frozen=True)
class MemberConfig:
    name: str
    settings: dict[str, Any]
    pipeline: str
    """The `tokenizer.json`, without its merges."""
    merges: str
    """The merges are most of the file and Python never reads them, so they stay JSON text."""

    @staticmethod
    def of(tokenizer: PreTrainedTokenizerFast) -> "MemberConfig":
        start, is_bpe, rest = tokenizer.backend_tokenizer.to_str().partition(',"merges":[')
        spec, merges = json.loads(start + "}}" if is_bpe else start), "[" + rest[:-2] if is_bpe else "null"
        spec.update(padding=None, truncation=None)
        name = str(tokenizer.name_or_path)
        if os.path.exists(name) or os.path.isabs(name):  # A saved folder may be published.
            name = os.path.basename(os.path.abspath(name))
        return MemberConfig(name, settings_of(tokenizer), dumps(spec), merges)

    @built_once
    def spec(self) -> Spec:
        return json.loads(self.pipeline)

    @built_once
    def names(self) -> list[str | None]:
        return token_names(self.spec)

    @built_once
    def bytes(self) -> list[bytes | None]:
        return token_bytes(self.spec)

    @built_once
    def unreachable(self) -> list[str] | None:
        """The tokens of a byte-level BPE that its merges never make. A bundle holds this, as it is slow to find.

        Without them, merging in the order of ids, as tiktoken does, gives the same tokens. None if that is not so.
        """
        model = self.spec["model"]
        is_plain_bpe = model["type"] == "BPE" and not model.get("continuing_subword_prefix")
        if not is_plain_bpe or family(self.spec) != "byte-level BPE":
            return None
        vocab, merges = model["vocab"], list(map(tuple, json.loads(self.merges)))
        made = [vocab[left + right] for left, right in merges]
        tokenize = models.BPE(vocab, merges).tokenize
        found = [
            name
            for name, index in vocab.items()
            if [token.id for token in tokenize(name)] != [index]
            or to_byte_level(from_byte_level(name)) != name
        ]
        added = {token["content"] for token in self.spec["added_tokens"]}
        # With `ignore_merges`, a word that is such a token gets it all the same.
        is_used = model.get("ignore_merges") and not added.issuperset(found)
        return None if is_used or made != sorted(made) else found

    def __reduce__(self) -> tuple[Any, ...]:
        return MemberConfig, (self.name, self.settings, self.pipeline, self.merges)

    def to_json(self, spec: Spec) -> str:
        """A whole `tokenizer.json`: `spec`, which is this member's or an edit of it, with the merges."""
        rest = {key: value for key, value in spec.items() if key != "model"}
        merges = "" if self.merges == "null" else f',"merges":{self.merges}'
        return f'{dumps(rest)[:-1]},"model":{self._dump_model(spec["model"])[:-1]}{merges}}}}}'

    def _dump_model(self, model: Spec) -> str:
        """An edit only appends to a BPE's vocabulary, so most of it can be copied from the pipeline's text."""
        own = self.spec["model"]
        if model["type"] != "BPE" or [*self.spec][-1] != "model" or [*own][-1] != "vocab" or not own["vocab"]:
            return dumps(model)
        if "" in own["vocab"]:  # The one token that an edit renames.
            return dumps(model)
        known = self.pipeline[self.pipeline.rindex('"vocab":{') : -len("}}}")]
        new = dict(islice(model["vocab"].items(), len(own["vocab"]), None))
        settings = {key: value for key, value in model.items() if key != "vocab"}
        return f"{dumps(settings)[:-1]},{known}{',' * bool(new)}{dumps(new)[1:]}}}"

    def restore(self) -> PreTrainedTokenizerFast:
        backend = Tokenizer.from_str(self.to_json(self.spec))
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, **self.settings)
        tokenizer.name_or_path = self.name
        return tokenizer

    def with_normalizer(self, first: Spec) -> "MemberConfig":
        """The same member, with `first` run before its own normalizer."""
        new, own = list(steps(first)), list(steps(self.spec["normalizer"]))
        if own[: len(new)] == new:
            return self
        normalizer = {"type": "Sequence", "normalizers": new + own}
        return replace(self, pipeline=dumps({**self.spec, "normalizer": normalizer}))

    def with_prefix_space(self, wanted: bool) -> "MemberConfig":
        """What loading the member with `add_prefix_space` does."""
        spec = json.loads(self.pipeline)
        splitters = list(steps(spec["pre_tokenizer"]))
        # After a Split, ByteLevel would put a space before every word rather than before the text.
        if [step["type"] for step in splitters] == ["ByteLevel"]:
            for step in (*splitters, *steps(spec["post_processor"])):
                if "add_prefix_space" in step:
                    step["add_prefix_space"] = wanted
        # Where whitespace is removed first, as in T5, the prefix is all that separates words.
        is_optional = not any(step["type"].startswith("Whitespace") for step in splitters)
        for step in (*splitters, *steps(spec["decoder"])) if is_optional else ():
            if step["type"] == "Metaspace" and wanted == (step["prepend_scheme"] == "never"):
                step["prepend_scheme"] = "first" if wanted else "never"
            elif step["type"] == "Strip" and step["content"] == " ":
                step["start"] = int(wanted)
        return replace(self, settings={**self.settings, "add_prefix_space": wanted}, pipeline=dumps(spec))


def settings_of(tokenizer: PreTrainedTokenizerFast) -> dict[str, Any]:
    """A tokenizer's settings and special tokens, in the one form that transformers 4 and 5 both read."""
    settings = {key: value for key in SETTINGS if (value := getattr(tokenizer, key, None)) is not None}
    named = {key: token for key, token in tokenizer.special_tokens_map.items() if isinstance(token, str)}
    settings.update({key: named.pop(key) for key in NAMED_TOKENS if key in named})
    if named:
        settings["extra_special_tokens"] = named
    for key in TOKEN_LISTS:
        if (tokens := getattr(tokenizer, key, None)) and isinstance(tokens, list):
            settings["additional_special_tokens"] = [str(token) for token in tokens]
    return json.loads(dumps(settings))


def shell(**components: Spec | None) -> Tokenizer:
    """A `tokenizers.Tokenizer` with no vocabulary, to run a normalizer, post-processor or decoder alone."""
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    return Tokenizer.from_str(dumps({"version": "1.0", **components, "model": model}))


def normalizer_of(spec: Spec) -> Callable[[str], str]:
    normalizer = shell(normalizer=spec["normalizer"]).normalizer
    return str if normalizer is None else normalizer.normalize_str


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
