"""Load the tokenizers that a user names as members, and check that they suit a composite."""

import warnings
from collections.abc import Sequence
from typing import Any

from ..composition import MAX_MEMBERS, Composition
from ..members.behaviour import added_methods
from ..members.config import MemberConfig, normalizer_of
from ..members.sources import Source, is_composite, load_tokenizer
from ..picking.batch import TextBatch

FETCHING_OPTIONS = frozenset(
    {
        "cache_dir",
        "force_download",
        "local_files_only",
        "proxies",
        "revision",
        "subfolder",
        "token",
        "trust_remote_code",
    }
)
PIPELINE_OPTIONS = frozenset(
    {"do_lower_case", "legacy", "strip_accents", "tokenize_chinese_chars", "trim_offsets"}
)

# Each has what some members lose: capitals, punctuation, a line break.
_SAMPLES = ["The test is over.", "It was (a) test, and the end\nof it."]


def load_members(
    sources: Sequence[Source | MemberConfig], options: dict[str, Any]
) -> tuple[MemberConfig, ...]:
    if not isinstance(sources, list | tuple):
        raise TypeError(
            f"Pass the members as a list, such as ['openai-community/gpt2'], not as {sources!r:.60}."
        )
    if not sources:
        raise ValueError("A composite needs at least one member; name the model's own tokenizer first.")
    if len(sources) > MAX_MEMBERS:
        raise ValueError(
            f"There are {len(sources)} members and the limit is {MAX_MEMBERS}; drop or merge some."
        )
    members = []
    for index, source in enumerate(sources):
        if isinstance(source, MemberConfig):
            members.append(source)
            continue
        tokenizer = load_tokenizer(source, **options)
        if is_composite(tokenizer):
            raise ValueError(
                f"Member {index} is itself a composite; list its members, `tok.tokenizers`, instead."
            )
        if index == 0 and (found := added_methods(type(tokenizer))):
            raise ValueError(
                f"The primary is a {type(tokenizer).__name__}, whose own methods ({', '.join(found[:3])}) a "
                "composite would lose; grow it with `pick-best extend`, which keeps the class."
            )
        if tokenizer is source and (ignored := PIPELINE_OPTIONS & options.keys()):
            raise ValueError(
                f"Member {index} is already loaded, so {min(ignored)} cannot reach it; load it with that."
            )
        members.append(MemberConfig.of(tokenizer))
    return tuple(members)


def warn_of_idle_members(composition: Composition) -> None:
    """Say so when a member's own normalization will keep it from winning."""
    members, rule = composition.members, composition.rule
    if rule.fidelity != "strict" or len(members) == 1:
        return
    if rule.granularity == "text":
        picker = composition.picker(None, False)
        # A member that lacks these letters is for another script, and may do well there.
        reads = [[not m.unknown[m.encode_one(text)[0]].any() for text in _SAMPLES] for m in picker.members]
        idle = list(map(any, ~picker.pick(TextBatch(_SAMPLES)).scores().qualified & reads))
        reason = "on texts whose case, spacing or line breaks it changes"
    else:  # Lost whitespace costs a member only the spans that hold it.
        primary, *_ = cased = [normalizer_of(member.spec)("The").lstrip("▁ ") for member in members]
        idle = [own not in ("The", primary) for own in cased]
        reason = "wherever there is a capital, since it changes case"
    for index in range(1, len(members)):
        if idle[index]:
            name = f" ({members[index].name})" if members[index].name else ""
            warnings.warn(
                f"Member {index}{name} will seldom qualify {reason}. To accept that loss, choose fidelity "
                "'normalized' with granularity 'text'.",
                stacklevel=4,
            )
