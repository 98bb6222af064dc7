"""Read and check the YAML at the top of a model card. The Hub checks it only after the weights are uploaded."""

import re
from typing import Any

import yaml

from .remote import is_repo_id

_BLOCK = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)


def split_card(card: bytes) -> tuple[dict[str, Any], str]:
    """Return a card's metadata, and the text below it."""
    text = card.decode("utf-8-sig", "replace")
    if not (block := _BLOCK.match(text)):
        return {}, text
    try:
        metadata = yaml.safe_load(block[1]) or {}
    except yaml.YAMLError as error:
        raise _refusal(f"is not YAML ({' '.join(str(error).split()):.200})", "repair it") from error
    if not isinstance(metadata, dict):
        raise _refusal("is not a list of `key: value` lines", "repair it")
    return metadata, text[block.end() :]


def check_base_model(metadata: dict[str, Any]) -> None:
    """`base_model` must be a Hub id, but PEFT and other trainers write a folder there if the model came from one."""
    for name in listed(metadata.get("base_model")):
        if not (isinstance(name, str) and is_repo_id(name)):
            raise _refusal(
                f"has base_model {name!r:.100}, which the Hub rejects",
                "write the base model's Hub id there, or remove that line",
            )


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _refusal(cause: str, fix: str) -> ValueError:
    return ValueError(f"The metadata of README.md {cause}, so nothing was pushed; {fix}.")
