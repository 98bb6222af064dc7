"""Render the model card."""

import re
from typing import Any

import transformers
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from transformers import PreTrainedTokenizerFast

from ..evaluation.results import Evaluation
from ..report.comparison import Comparison
from ..report.tables import all_tables
from ..runtime.members.sources import is_composite
from .remote import Remote, is_repo_id

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?! )|(?<=www)\.")
_NO_LIMIT = 10**12


def render_card(
    tokenizer: PreTrainedTokenizerFast,
    remote: Remote,
    model: dict[str, Any] | None,
    metadata: dict[str, Any],
    comparison: Comparison | None,
    evaluation: Evaluation | None,
) -> str:
    composite = is_composite(tokenizer)
    own_tags = ["tokenizer", "pick_best", "custom_code"] if composite else ["tokenizer"]
    tags = [*own_tags, *(tag for tag in metadata["tags"] if tag not in own_tags)]
    metadata = {"library_name": "transformers", **metadata, "tags": tags}
    # `Remote` has checked both names, so they hold nothing that could end a string or a code block.
    address = f'"{remote.repo_id}"'
    if remote.revision and not remote.create_pr:
        address += f', revision="{remote.revision}"'
    architecture = ((model or {}).get("architectures") or [None])[0]
    templates = Environment(
        loader=PackageLoader("pick_best.hub_templates", ""),
        finalize=_escape_markdown,
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("README.md.jinja").render(
        metadata=Markup(yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True).strip()),
        name=remote.repo_id.rpartition("/")[2],
        address=Markup(address),
        model_class=Markup(architecture) if architecture in dir(transformers) else None,
        composite=composite,
        tokenizer=tokenizer,
        size=len(tokenizer),
        members=_members(tokenizer) if composite else [],
        special={
            role: token for role, token in tokenizer.special_tokens_map.items() if isinstance(token, str)
        },
        max_length=tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else None,
        tables=all_tables(comparison) if comparison else [],
        evaluation=evaluation,
    )


def _members(tokenizer: PreTrainedTokenizerFast) -> list[dict[str, Any]]:
    """A member that came from a folder has only the folder's name, and no link."""
    return [
        {"name": name, "ids": ids, "link": Markup(name) if "/" in name and is_repo_id(name) else None}
        for name, ids in tokenizer.id_ranges()
    ]


def _escape_markdown(value: object) -> str:
    """Every value is escaped for Markdown, unless it is `Markup`."""
    if isinstance(value, Markup):
        return str(value)
    text = f"{value:,}" if type(value) is int else str(value)
    shown = "".join(
        char if char.isprintable() or char in "\u200c\u200d" else ascii(char)[1:-1] for char in text
    )
    return _MARKUP.sub(r"\\\g<0>", shown)
