"""Conversations, in the form that chat templates take."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

CHAT_COLUMNS = ("messages", "conversations", "conversation")
_ROLES = {"human": "user", "gpt": "assistant"}


class Chat(NamedTuple):
    messages: list[dict[str, Any]]
    tools: Any

    @property
    def text(self) -> str:
        """What was said, with a blank line between turns and without the roles."""
        return "\n\n".join(filter(None, (_text(message["content"]) for message in self.messages)))


def read_chat(turns: Any, tools: Any) -> Chat:
    """Either argument may be JSON in a string, as a CSV cell must hold it."""
    try:
        turns, tools = (
            json.loads(cell) if cell and isinstance(cell, str) else cell for cell in (turns, tools)
        )
    except (ValueError, RecursionError):
        turns = None
    if not isinstance(turns, list | tuple):
        raise ValueError("found no conversation. Name a column of texts or of conversations with --column.")
    return Chat([_message(turn) for turn in turns], tools or None)


def _message(turn: Any) -> dict[str, Any]:
    # Arrow gives every turn each key that any turn has, and templates test for a key's presence.
    given = (
        {key: value for key, value in turn.items() if value is not None} if isinstance(turn, Mapping) else {}
    )
    if isinstance(speaker := given.pop("from", None), str):
        given = {"role": _ROLES.get(speaker, speaker), "content": given.pop("value", None), **given}
    has_content = "content" in given or "tool_calls" in given or (bool(given) and "content" in turn)
    if not (has_content and "role" in given and isinstance(given.get("content"), str | list | None)):
        raise ValueError(
            f"found {turn!r:.60} in place of a text or a turn of a conversation. A turn has 'role' and "
            "'content', or 'from' and 'value'; name another column with --column."
        )
    return {**given, "content": given.get("content") or ""}


def _text(content: str | list[Any]) -> str:
    """Content is a string, or a list of parts of which some are images or sound."""
    if isinstance(content, str):
        return content
    parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str))
