"""Read one part of one source, in any format, as documents and reports of damage."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator

from .delimited import read_csv
from .parquet import read_parquet
from .records import Columns, Damage, Document, Part, Record, describe, read_rows
from .sources import HUB_PREFIX, open_dataset
from .streams import Bookmark, Cursor, DamagedFile, format_of, numbered_lines

_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:.*\}\s*')


def read_part(part: Part, columns: Columns, bookmark: Bookmark | None = None) -> Iterator[Record]:
    """Damage is yielded, so that the caller chooses between stopping and counting it.

    A header without the wanted column is raised, since skipping cannot be what the user meant.
    """
    if part.source.startswith(HUB_PREFIX):
        yield from _read_dataset(part, columns)
        return
    readers = {"json": _read_json, "csv": read_csv, "parquet": read_parquet}
    read = readers.get(format_of(part.source) or "", _read_text)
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
        if dataset.column_names:  # Leaves images and sound undecoded.
            dataset = dataset.select_columns(list({*columns.find(dataset.column_names)} - {None}))
        yield from read_rows(dataset, name, columns)
    except (OSError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error


def _read_lines(part: Part, bookmark: Bookmark, parse: Callable[[str, int], Document]) -> Iterator[Record]:
    entry = part.start if part.lines_before else 0
    fresh = Cursor(numbered_lines(part.source, entry, part.lines_before or 0), entry)
    with bookmark.cursor(part.source, part.start, fresh) as cursor:
        deque(cursor.until(part.start), maxlen=0)
        for number, line in cursor.until(part.stop):
            try:
                # Files joined with `cat` have a byte order mark on later lines too.
                text = line.decode().removeprefix("\ufeff")
                if text and not text.isspace():
                    yield parse(text, number)
            except ValueError as error:
                yield Damage(part.source, f"line {number}", describe(error))


def _read_text(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    def parse(line: str, number: int) -> Document:
        return Document(line.rstrip("\r\n"), None, number)

    records = _read_lines(part, bookmark, parse)
    if first := next(records, None):
        # A name that says nothing, such as a pipe's, must not turn JSON's syntax into training text.
        unnamed = format_of(part.source) is None and part.start == 0
        if unnamed and isinstance(first, Document) and _JSON_OBJECT.fullmatch(first.text):
            raise ValueError("it holds JSON. End its name in .jsonl, or in .txt to read it as plain text.")
        if unnamed and isinstance(first, Document) and "\0" in first.text:
            raise ValueError("it is not text. If it is an archive, such as a .tar, unpack it first.")
        yield first
        yield from records


def _read_json(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    def parse(line: str, number: int) -> Document:
        document = columns.document(_parse_json(line), number)
        if "\\u" in line:  # An escape can spell half a character, which no tokenizer accepts.
            f"{document.id}{document.text}".encode()
        return document

    return _read_lines(part, bookmark, parse)


def _parse_json(line: str) -> object:
    if line.startswith("["):
        raise ValueError("found a JSON array. Write one object on each line, as `jq -c '.[]'` does.")
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
    except RecursionError:
        cause = "nested too deeply"
    raise ValueError(f"broken JSON ({cause}). Each line must hold one whole JSON object.")
