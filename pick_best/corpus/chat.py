"""Conversations, in the form that chat templates take."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

CHAT_COLUMNS = ("messages", "conversations", "conversation")
TOOLS_COLUMN = "tools"
_ROLES = {"human": "user", "gpt": "assistant"}


class Chat(NamedTuple):
    messages: list[dict[str, Any]]
    tools_cell: Any

    @property
    def text(self) -> str:
        """The messages without their roles, with a blank line between them."""
        return "\n\n".join(filter(None, (_text(message["content"]) for message in self.messages)))

    @property
    def tools(self) -> list[dict[str, Any]] | None:
        """The tool definitions. They are checked on use, because only a chat template reads them."""
        tools = _parsed(self.tools_cell) or None
        if tools and not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
            raise TypeError(f"its tools are {tools!r:.40}, and not a JSON list of objects")
        return tools


def read_chat(turns: Any, tools: Any) -> Chat:
    if not isinstance(turns := _parsed(turns), list | tuple):
        raise ValueError(
            "found no conversation. Write its turns as JSON, or name a column of texts with --column."
        )
    return Chat([_message(turn) for turn in turns], tools)


def _parsed(cell: Any) -> Any:
    """Parse a cell that holds JSON text, which is the only way for CSV to hold a list."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell) if isinstance(cell, str) else cell
    return cell


def _message(turn: Any) -> dict[str, Any]:
    # Arrow fills missing keys with None. Chat templates check whether a key is present, so those are removed.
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
    """Return a message's text. Its content is a string, or a list of parts that may include images or audio."""
    if isinstance(content, str):
        return content
    parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str))
