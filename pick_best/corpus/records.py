"""The records that all formats are read into, and the search for a row's text and id."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from .chat import CHAT_COLUMNS, TOOLS_COLUMN, Chat, read_chat


class Part(NamedTuple):
    """The records that start in `start:stop`. The unit is uncompressed bytes, table rows, or a dataset's files."""

    source: str
    start: int = 0
    stop: int = sys.maxsize
    lines_before: int | None = None  # When it is known, the reader seeks instead of reading up to `start`.


class Document(NamedTuple):
    text: str  # Empty for a null cell.
    id: Any
    number: int  # Its line number, or its row number in a format without lines. Both start at 1.
    chat: Chat | None = None


class Damage(NamedTuple):
    """A record that cannot be read. If `place` is None, the whole rest of the file cannot be read."""

    source: str
    place: str | None
    cause: str

    def __str__(self) -> str:
        return f"{self.source}{f', {self.place}' if self.place else ''}: {self.cause}"


Record = Document | Damage


class Columns(NamedTuple):
    """The columns that the user named. The defaults are `text` or a chat's, and `id` if there is one."""

    text: str | None = None
    id: str | None = None

    def find(self, names: Iterable[Any]) -> tuple[Any, Any]:
        """Find the text and id columns among `names`, ignoring case and surrounding spaces.

        >>> Columns().find(["url", " Text"])
        (' Text', None)
        """
        names = list(names)
        text, key = _matching_name(self.text or "text", names), _matching_name(self.id or "id", names)
        if text is None and not self.text:
            text = next(filter(None, (_matching_name(name, names) for name in CHAT_COLUMNS)), None)
        if text is None:
            raise ValueError(_missing(self.text or "text", names, "--column"))
        if key is None and self.id:
            raise ValueError(_missing(self.id, names, "--id-column"))
        return text, key

    def wanted(self, names: list[str]) -> list[str]:
        """The columns that `document` reads. The others may be images or sound, and slow to decode."""
        used = (*self.find(names), TOOLS_COLUMN)
        return [name for name in names if name in used]

    def document(self, row: Any, number: int) -> Document:
        """The document in a row, which is a mapping or the text itself. A ValueError says what is wrong."""
        if isinstance(row, (dict, Mapping)):
            text_name, id_name = _find(self, tuple(row))
            return self.cell(text_name, row[text_name], row.get(id_name), number, row.get(TOOLS_COLUMN))
        return self.cell("", row, None, number, None)

    def cell(self, column: Any, value: Any, key: Any, number: int, tools: Any) -> Document:
        if isinstance(value, bytes):
            value = value.decode()
        if isinstance(value, str):
            # A chat column holds JSON, unless the user named it and it does not look like that.
            if not (value and _is_chat(column) and (not self.text or value.startswith("[{"))):
                return Document(value, key, number)
        elif value is None or (isinstance(value, float) and value != value):  # pandas stores null as NaN.
            return Document("", key, number)
        elif getattr(value, "ndim", 0):  # pandas stores a list as an array.
            value = list(value)
        elif not isinstance(value, list | tuple):
            raise ValueError(
                f"found {value!r:.60} in place of a text. Name a column of strings with --column."
            )
        chat = read_chat(value, tools)
        return Document(chat.text, key, number, chat)


# Rows mostly share their keys, so the search is done once and not for each row.
_find = lru_cache(maxsize=64)(Columns.find)


@lru_cache(maxsize=64)
def _is_chat(column: Any) -> bool:
    return str(column).strip().casefold() in CHAT_COLUMNS


def _matching_name(wanted: str, names: list[Any]) -> Any:
    matches = [name for name in names if name == wanted] or [
        name for name in names if str(name).strip().casefold() == wanted.strip().casefold()
    ]
    if len(matches) > 1:
        raise ValueError(f"there are {len(matches)} columns named {wanted!r}. Rename all but one.")
    return matches[0] if matches else None


def _missing(wanted: str, names: list[Any], option: str) -> str:
    listing = ", ".join(f"{name!r:.40}" for name in names[:30]) or "none"
    return f"there is no column {wanted!r}; the columns are {listing}. Name the right one with {option}."


def describe(error: Exception) -> str:
    """Say why a record cannot be read, and how to fix it."""
    if isinstance(error, UnicodeDecodeError):
        return f"byte 0x{error.object[error.start]:02X} is not UTF-8. Save the file as UTF-8."
    if isinstance(error, UnicodeEncodeError):
        half = error.object[error.start]
        return f"the text holds {half!a}, which is half of a character. Repair or remove the record."
    return str(error)


def read_rows(rows: Iterable[Any], source: str, columns: Columns) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        yield read_row(row, number, source, columns)


def read_row(row: Any, number: int, source: str, columns: Columns) -> Record:
    try:
        return columns.document(row, number)
    except ValueError as error:
        return Damage(source, f"row {number}", describe(error))
