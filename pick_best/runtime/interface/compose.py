"""From the tokenizers that a user names to a `Composition`."""

import warnings
from collections.abc import Sequence
from typing import Any

from ..composition import MAX_MEMBERS, Composition, check_rule
from ..members.config import MemberConfig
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
_PROBES = ["The test is over.", "It was (a) test, and the end\nof it."]


def load_members(sources: Sequence[Source], options: dict[str, Any]) -> tuple[MemberConfig, ...]:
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
        tokenizer = load_tokenizer(source, **options)
        if is_composite(tokenizer):
            raise ValueError(
                f"Member {index} is itself a composite; list its members, `tok.tokenizers`, instead."
            )
        if tokenizer is source and (ignored := PIPELINE_OPTIONS & options.keys()):
            raise ValueError(
                f"Member {index} is already loaded, so {min(ignored)} cannot reach it; load it with that."
            )
        members.append(MemberConfig.of(tokenizer))
    return tuple(members)


def compose(members: tuple[MemberConfig, ...], granularity: str | None, fidelity: str) -> Composition:
    primary = members[0]
    check_rule(granularity, fidelity)
    if granularity is None:
        # Picking whole texts lets a completion change its prompt's ids, so only an encoder gets it unasked.
        is_encoder = "cls_token" in primary.settings and "chat_template" not in primary.settings
        granularity = "text" if is_encoder else "span"
    return Composition(
        members, granularity, fidelity, primary.spec["added_tokens"], primary.spec["post_processor"]
    )


def warn_of_idle_members(composition: Composition) -> None:
    """Say so when a member's own normalization will keep it from winning."""
    members = composition.members
    if composition.fidelity != "strict" or len(members) == 1:
        return
    picker, batch = composition.picker(None, False), TextBatch(_PROBES)
    if picker.by_span:  # Lost whitespace costs a member only the spans that hold it.
        primary, *_ = cased = [member.normalize("The").lstrip("▁ ") for member in picker.members]
        idle = [own not in ("The", primary) for own in cased]
        reason = "wherever there is a capital, since it changes case"
    else:
        tally = picker.tally(batch, *picker.read(batch))
        idle = (~tally.qualified() & (tally.lost() == 0)).any(axis=1).tolist()
        reason = "on texts whose case, spacing or line breaks it changes"
    for index in range(1, len(members)):
        if idle[index]:
            name = f" ({members[index].name})" if members[index].name else ""
            warnings.warn(
                f"Member {index}{name} will seldom qualify {reason}. To accept that loss, choose fidelity "
                "'normalized' with granularity 'text'.",
                stacklevel=4,
            )
