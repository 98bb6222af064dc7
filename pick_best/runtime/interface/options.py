"""Sort out the constructor's arguments, which come from a user or from a saved config."""

import difflib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..composition import Composition
from ..members.config import NAMED_TOKENS, SETTINGS, TOKEN_LISTS, MemberConfig, dumps
from ..members.sources import Source
from ..members.spec import steps
from ..picking.settings import RuleSettings, check_choices
from ..storage.bundle import NOTICE, read_bundle
from .compose import FETCHING_OPTIONS, PIPELINE_OPTIONS, load_members, warn_of_idle_members

_KNOWN_OPTIONS = {
    *SETTINGS,
    *NAMED_TOKENS,
    *TOKEN_LISTS,
    *FETCHING_OPTIONS,
    *PIPELINE_OPTIONS,
    *("add_bos_token", "add_eos_token", "fidelity", "granularity", "use_fast"),
}
# What each loading option is called in a `tokenizer.json`.
_PIPELINE_FIELDS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
    "trim_offsets": "trim_offsets",
}
_OF_THE_CONFIG = (
    "added_tokens_decoder",
    "auto_map",
    "bundle_file",
    "fast_tokenizer_files",
    "gguf_file",
    "pick_best_loading",
    "tokenizer_file",
    "tokenizer_truncation",
    "vocab",
    "vocab_file",
)


@dataclass(frozen=True)
class Loading:
    """What `from_pretrained` was asked for, and what it found.

    transformers mixes its caller's options with a config's entries. JSON cannot make an object of this
    class, so a folder cannot grant itself trust, or choose a token, a proxy, a cache or a file to read.
    """

    bundle_file: str | None
    fetching: dict[str, Any]


def resolve_arguments(
    sources: Sequence[Source | MemberConfig] | None,
    granularity: str | None,
    fidelity: str | None,
    options: dict[str, Any],
) -> tuple[Composition, dict[str, Any]]:
    """The composition, and the settings for transformers' base class."""
    check_choices(granularity, fidelity)
    loading = options.get("pick_best_loading")
    if isinstance(loading, Loading):  # `from_pretrained` also passes on options that were meant for others.
        options = {key: value for key, value in options.items() if key not in FETCHING_OPTIONS}
        options.update(loading.fetching)
    else:
        _refuse_unknown(options)
    settings = {
        key: value for key, value in options.items() if key not in {*_OF_THE_CONFIG, *FETCHING_OPTIONS}
    }
    saved_side = settings.pop("pick_best_truncation_side", "right")
    if settings.get("truncation_side") == NOTICE:
        settings["truncation_side"] = saved_side

    if loading and sources is None:
        saved = read_bundle(loading.bundle_file, str(options.get("name_or_path")))
        if granularity not in (None, saved.rule.granularity):
            raise ValueError(
                f"This composite has granularity {saved.rule.granularity!r}, and another would renumber its ids; "
                "compose its members, `tok.tokenizers`, again instead."
            )
        composition = saved
        if fidelity not in (None, saved.rule.fidelity):
            rule = replace(saved.rule, fidelity=str(fidelity))
            composition = Composition(saved.members, rule, saved.added, saved.processor.spec)
        if edits := {key: options[key] for key in PIPELINE_OPTIONS & options.keys()}:
            composition = _edited(composition, lambda member: _with_options(member, edits))
        wanted = options.get("add_prefix_space")
        if wanted is not None and wanted != saved.members[0].settings.get("add_prefix_space", False):
            composition = _with_prefix_space(composition, wanted)
        return composition, settings

    for_members = FETCHING_OPTIONS | PIPELINE_OPTIONS | {"add_prefix_space"}
    members = load_members(
        () if sources is None else sources, {k: v for k, v in options.items() if k in for_members}
    )
    inherited, specs = dict(members[0].settings), [member.spec for member in members]
    if loading:
        # A config that only lists Hub ids is from a model that was trained under these rules.
        rule = RuleSettings.new(granularity or "text", fidelity or "any", specs)
        composition = Composition(
            members, replace(rule, keeps_added_tokens=False), specs[0]["added_tokens"], None
        )
        inherited.setdefault("pad_token", inherited.get("eos_token"))
    else:
        rule = RuleSettings.new(granularity, fidelity, specs)
        composition = Composition(members, rule, specs[0]["added_tokens"], specs[0]["post_processor"])
    if options.get("add_prefix_space") is not None:
        composition = _with_prefix_space(composition, options["add_prefix_space"])
    warn_of_idle_members(composition)
    if isinstance(settings.get("extra_special_tokens"), list | tuple):
        settings["additional_special_tokens"] = settings.pop("extra_special_tokens")
    return composition, inherited | settings


def _with_prefix_space(composition: Composition, wanted: bool) -> Composition:
    return _edited(composition, lambda member: member.with_prefix_space(wanted))


def _with_options(member: MemberConfig, options: dict[str, Any]) -> MemberConfig:
    """What loading the member with these does. As with stock classes, an option that it lacks is ignored."""
    spec = json.loads(member.pipeline)
    for step in (*steps(spec["normalizer"]), *steps(spec["post_processor"])):
        step.update(
            {
                field: options[key]
                for key, field in _PIPELINE_FIELDS.items()
                if key in options and field in step
            }
        )
    if options.get("legacy") is not None and spec["model"].get("byte_fallback"):
        for step in steps(spec["pre_tokenizer"]):
            if step.get("prepend_scheme", "never") != "never":
                step["prepend_scheme"] = "always" if options["legacy"] else "first"
    return replace(member, pipeline=dumps(spec))


def _edited(composition: Composition, edit: Callable[[MemberConfig], MemberConfig]) -> Composition:
    members = tuple(map(edit, composition.members))
    template = composition.processor.spec
    if template == composition.members[0].spec["post_processor"]:
        template = members[0].spec["post_processor"]
    return Composition(members, composition.rule, composition.added, template)


def _refuse_unknown(options: dict[str, Any]) -> None:
    for key in options.keys() - _KNOWN_OPTIONS:
        close = difflib.get_close_matches(key, _KNOWN_OPTIONS, n=1)
        fix = (
            f"did you mean {close[0]!r}?"
            if close
            else f"the options are {', '.join(sorted(_KNOWN_OPTIONS))}."
        )
        raise TypeError(f"PickBestTokenizer has no option {key!r}; {fix}")
