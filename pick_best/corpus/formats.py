"""Read one part of one source, in any format, as documents and reports of damage."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from .delimited import read_csv
from .records import Columns, Damage, Document, Part, Record, describe, read_rows
from .sources import HUB_PREFIX, open_dataset
from .streams import BOM, Bookmark, Cursor, DamagedFile, Line, format_of, numbered_lines
from .tables import read_arrow, read_parquet

_JSON_LINE = re.compile(r'\s*\[?\s*\{\s*"[^"]*"\s*:.*\}\s*\]?\s*')
_ARRAY_START = re.compile(rb'\[\s*(\{\s*("|\}|$)|"|null\b|\[\s*(\{|$)|\]$)')


def read_part(part: Part, columns: Columns, bookmark: Bookmark | None = None) -> Iterator[Record]:
    """Yield the part's documents. A damaged record is yielded too, and the caller decides whether to stop.

    A header without the wanted column always raises an error, since skipping it would skip the whole file.
    """
    if part.source.startswith(HUB_PREFIX):
        yield from _read_dataset(part, columns)
        return
    read = _READERS[format_of(part.source)]
    try:
        yield from read(part, columns, bookmark or Bookmark())
    except DamagedFile as error:
        yield Damage(part.source, None, str(error))
    except ValueError as error:
        raise ValueError(f"{part.source}: {error}") from None


def _read_dataset(part: Part, columns: Columns) -> Iterator[Record]:
    dataset, name = open_dataset(part.source), part.source
    if part != Part(name):
        dataset, name = dataset.shard(dataset.num_shards, part.start), f"{name}, file {part.start + 1}"
    try:
        if dataset.column_names:
            dataset = dataset.select_columns(columns.wanted(dataset.column_names))
        yield from read_rows(dataset, name, columns)
    except (OSError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error


def is_one_piece(path: str) -> bool:
    """Whether the file can only be read as a whole."""
    kind = format_of(path)
    if kind in ("json", None):
        return _peek(line for _, line in numbered_lines(path))[0]
    return kind == "source"


def _lines(part: Part, bookmark: Bookmark) -> Iterator[Line]:
    entry = part.start if part.lines_before else 0
    fresh = Cursor(numbered_lines(part.source, entry, part.lines_before or 0), entry)
    with bookmark.cursor(part.source, part.start, fresh) as cursor:
        deque(cursor.until(part.start), maxlen=0)
        yield from cursor.until(part.stop)


def _read_lines(
    source: str, lines: Iterable[Line], parse: Callable[[str, int], Document]
) -> Iterator[Record]:
    for number, line in lines:
        try:
            # Files joined with `cat` have a byte order mark on later lines too.
            text = line.decode().removeprefix("\ufeff")
            if text and not text.isspace():
                yield parse(text, number)
        except ValueError as error:
            yield Damage(source, f"line {number}", describe(error))


def _line_of_text(line: str, number: int) -> Document:
    return Document(line.rstrip("\r\n"), None, number)


def _read_text(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    return _read_lines(part.source, _lines(part, bookmark), _line_of_text)


def _read_source(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    text = _decode_all(line for _, line in numbered_lines(part.source)) if part.start == 0 else ""
    if text.strip():
        yield Document(re.sub(r"\r\n?", "\n", text), None, 1)


def _read_unknown_format(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    """Read a file whose name gives no format, such as a pipe. JSON must not be mistaken for plain text."""
    is_array, lines = _peek(_lines(part, bookmark))
    if is_array and part.start == 0:
        yield from _read_array(part.source, lines, columns, " If it is plain text, end its name in .txt.")
        return
    records = _read_lines(part.source, lines, _line_of_text)
    if first := next(records, None):
        if part.start == 0 and isinstance(first, Document) and _JSON_LINE.fullmatch(first.text):
            raise ValueError("it holds JSON. End its name in .jsonl, or in .txt to read it as plain text.")
        yield first
        yield from records


def _read_json(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    def parse(line: str, number: int) -> Document:
        try:
            document = columns.document(json.loads(line), number)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(
                f"broken JSON ({_json_error(error)}). Write one record on each line, or all in one array."
            ) from None
        return _encodable(document) if "\\u" in line else document

    is_array, lines = _peek(_lines(part, bookmark))
    if is_array and part.start == 0:
        return _read_array(part.source, lines, columns)
    return _read_lines(part.source, lines, parse)


def _peek(lines: Iterator[Line]) -> tuple[bool, Iterator[Line]]:
    """Tell whether the lines are one JSON array. Return all the lines too, since a pipe can be read only once."""
    seen: list[Line] = []

    def next_filled() -> bytes:
        for number, line in lines:
            seen.append((number, line))
            if filled := line.removeprefix(BOM).strip():
                return filled
        return b""

    first = next_filled()
    second = next_filled() if first.startswith(b"[") else b""
    is_one_on_each_line = first.endswith(b"]") and second.startswith(b"[")
    return bool(_ARRAY_START.match(first + second)) and not is_one_on_each_line, chain(seen, lines)


def _read_array(source: str, lines: Iterable[Line], columns: Columns, hint: str = "") -> Iterator[Record]:
    try:
        rows = json.loads(_decode_all(lines))
    except (json.JSONDecodeError, RecursionError) as error:
        place = f"line {error.lineno} has " if isinstance(error, json.JSONDecodeError) else ""
        raise DamagedFile(f"{place}broken JSON ({_json_error(error)}). Repair the array.{hint}") from None
    for number, row in enumerate(rows, 1):
        try:
            yield _encodable(columns.document(row, number))
        except ValueError as error:
            yield Damage(source, f"row {number}", describe(error))


def _decode_all(lines: Iterable[Line]) -> str:
    data = b"".join(line for _, line in lines)
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        number = len(data[: error.start + 1].splitlines())
        raise DamagedFile(f"in line {number}, {describe(error)}") from None


def _encodable(document: Document) -> Document:
    """Raise an error if a JSON escape gave a lone surrogate, which no tokenizer accepts."""
    f"{document.id}{document.text}".encode()
    return document


def _json_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        place = f"character {error.colno}" if error.pos < len(error.doc) else "the end"
        return f"{error.msg.removesuffix(' at')} at {place}"
    return "nested too deeply"


_READERS = {
    "text": _read_text,
    "source": _read_source,
    "json": _read_json,
    "csv": read_csv,
    "tsv": read_csv,
    "parquet": read_parquet,
    "arrow": read_arrow,
    None: _read_unknown_format,
}
