"""Read one part of one source, in any format, as documents and reports of damage."""

import codecs
import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from .records import Columns, Damage, Document, Part, Record, describe
from .sources import HUB_PREFIX, open_dataset
from .streams import STREAM_ERRORS, blocks, count_lines, format_of, is_compressed, opened

# The first never occurs, so that a file of one column may hold commas without quotes.
_SEPARATORS = "\udfff,\t;|"
_TITLE_LINES = 20
_JSON_OBJECT = re.compile(rb'\s*\{\s*"[^"]*"\s*:.*\}\s*')


class DamagedFile(ValueError):
    """Nothing more can be read from the file."""


def read_part(part: Part, columns: Columns) -> Iterator[Record]:
    """Damage is yielded, so that the caller chooses between stopping and counting it.

    A header without the wanted column is raised, since skipping cannot be what the user meant.
    """
    if part.source.startswith(HUB_PREFIX):
        yield from read_rows(open_dataset(part.source), part.source, columns)
        return
    readers = {"json": _read_json, "csv": _read_csv, "parquet": _read_parquet}
    try:
        yield from readers.get(format_of(part.source) or "", _read_text)(part, columns)
    except DamagedFile as error:
        yield Damage(part.source, None, str(error))
    except STREAM_ERRORS as error:
        yield Damage(part.source, None, _unreadable(error))
    except ValueError as error:
        raise ValueError(f"{part.source}: {error}") from None


def read_rows(rows: Iterable[Any], source: str, columns: Columns, first: int = 1) -> Iterator[Record]:
    for number, row in enumerate(rows, first):
        try:
            yield columns.document(row, number)
        except ValueError as error:
            yield Damage(source, f"row {number}", describe(error))


def _unreadable(error: Exception) -> str:
    return f"the file cannot be read ({error}). Check that it is whole, and is what its name says."


def _lines(part: Part) -> Iterator[tuple[int, bytes]]:
    """The part's lines with their ends, numbered as in the whole file."""
    with opened(part.source) as stream:
        position, number = 0, part.lines_before or 0
        if part.lines_before:
            position = stream.seek(part.start)
        try:
            for block in blocks(stream, part.start - position):
                position += len(block)
                number += count_lines(block)
            for block in blocks(stream, part.stop - position):
                if number == 0 and (block.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in block[:4]):
                    raise DamagedFile("line 1 is not UTF-8 (UTF-16, or not text). Save the file as UTF-8.")
                lines = block.splitlines(keepends=True)
                yield from enumerate(lines, number + 1)
                number += len(lines)
        except STREAM_ERRORS as error:
            raise DamagedFile(
                f"after line {number}, {_unreadable(error)}" if number else _unreadable(error)
            ) from error


def _read_lines(part: Part, parse: Callable[[str, int], Document]) -> Iterator[Record]:
    for number, line in _lines(part):
        try:
            # Files joined with `cat` have a byte order mark on later lines too.
            text = line.decode().removeprefix("\ufeff")
            if text and not text.isspace():
                yield parse(text, number)
        except ValueError as error:
            yield Damage(part.source, f"line {number}", describe(error))


def _read_text(part: Part, columns: Columns) -> Iterator[Record]:
    def parse(line: str, number: int) -> Document:
        return Document(line.rstrip("\r\n"), None, number)

    records = _read_lines(part, parse)
    for first in islice(records, 1):
        if isinstance(first, Document) and not part.start and _JSON_OBJECT.fullmatch(first.text.encode()):
            raise ValueError("it holds JSON, but its name says plain text. Rename it to end in .jsonl.")
        yield first
    yield from records


def _read_json(part: Part, columns: Columns) -> Iterator[Record]:
    def parse(line: str, number: int) -> Document:
        try:
            row = json.loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = (
                f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
                if isinstance(error, ValueError)
                else "nested too deeply"
            )
            raise ValueError(f"broken JSON ({cause}). Each line must hold one whole JSON object.") from None
        if isinstance(row, list):
            raise ValueError("found a JSON array. Write one object on each line, as `jq -c '.[]'` does.")
        document = columns.document(row, number)
        if "\\u" in line:
            document.text.encode()  # An escape can spell half a character, which no tokenizer accepts.
        return document

    return _read_lines(part, parse)


def _read_csv(part: Part, columns: Columns) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)
    position = 0
    undecodable: list[Damage] = []

    # A quoted cell may hold line breaks, so only a reader that starts at the top knows where rows begin.
    def decoded(lines: Iterable[tuple[int, bytes]]) -> Iterator[str]:
        nonlocal position
        for number, line in lines:
            position += len(line)
            try:
                yield line.decode().replace("\r\n", "\n")
            except UnicodeDecodeError as error:
                undecodable.append(Damage(part.source, f"line {number}", describe(error)))
                yield line.decode(errors="replace")

    lines = _lines(Part(part.source))
    top = list(islice(lines, _TITLE_LINES))
    if not any(line.strip() for _, line in top) and len(top) < _TITLE_LINES:
        return
    above, separator, header = _find_header([line for _, line in top], columns)
    text_name, id_name = columns.find(header)
    text_at, id_at = header.index(text_name), None if id_name is None else header.index(id_name)
    width = max(index for index, name in enumerate(header, 1) if name.strip())
    rows = csv.reader(decoded(chain(top[above:], lines)), delimiter=separator, strict=True)
    while position < part.stop:
        mine, number = position >= part.start, above + rows.line_num + 1
        record: Record
        try:
            if (row := next(rows, None)) is None:
                return
            if not any(map(str.strip, row)) or row == header:
                continue
            if len(row) < width or any(row[len(header) :]):
                raise csv.Error(f"{len(row)} cells under a header of {len(header)}")
            record = Document(row[text_at], None if id_at is None else row[id_at] or None, number)
        except csv.Error as error:
            last = above + rows.line_num
            place = f"line {number}" if last == number else f"lines {number} to {last}"
            cause = str(error).replace(f"'{_SEPARATORS[0]}'", "the line's end")
            fix = "Quote each cell that holds a separator, a quote or a line break, and double its quotes."
            record = Damage(part.source, place, f"broken row ({cause}). {fix}")
        if mine:
            yield undecodable[0] if undecodable else record
        undecodable.clear()


def _find_header(top: list[bytes], columns: Columns) -> tuple[int, str, list[str]]:
    """The header is the first line that names the text column: its number, separator and cells.

    Failing that it is the widest line, whose cells the error will list.
    """
    wanted = (columns.text or "text").strip().casefold()
    candidates = []
    for number, line in enumerate(top, 1):
        text = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
        for separator in _SEPARATORS:
            cells = next(csv.reader([text], delimiter=separator))
            if any(cell.strip().casefold() == wanted for cell in cells):
                return number, separator, cells
            if text.strip():
                candidates.append((number, separator, cells))
    return max(candidates[: len(_SEPARATORS)], key=lambda candidate: len(candidate[2]), default=(0, ",", []))


def open_parquet(path: str) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source: Any = path
    with open(path, "rb") as raw:
        # `.parquet.gz` most often names the codec inside the file.
        if is_compressed(path) and raw.read(4) != b"PAR1":
            with opened(path) as stream:
                source = pa.BufferReader(stream.read())
    try:
        # Without these options a whole row group is held in memory, and it may be the whole file.
        return pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    except pa.ArrowException as error:
        raise DamagedFile(_unreadable(error)) from error


def _read_parquet(part: Part, columns: Columns) -> Iterator[Record]:
    import pyarrow as pa

    with open_parquet(part.source) as file:
        text_name, id_name = columns.find(file.schema_arrow.names)
        names = [name for name in dict.fromkeys((text_name, id_name)) if name is not None]
        for first, batch in _parquet_batches(file, names, part):
            texts = batch[text_name]
            if pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type):
                texts = texts.cast(pa.large_binary())  # Decoded row by row, so that damage has a place.
            ids = [None] * len(batch) if id_name is None else batch[id_name].to_pylist()
            rows = ({"text": text, "id": key} for text, key in zip(texts.to_pylist(), ids, strict=True))
            yield from read_rows(rows, part.source, Columns(), first + 1)


def _parquet_batches(file: Any, names: list[str], part: Part) -> Iterator[tuple[int, Any]]:
    """The part's rows in batches, each with the number of rows before it."""
    import pyarrow as pa

    end = 0
    for group in range(file.num_row_groups):
        row, end = end, end + file.metadata.row_group(group).num_rows
        if end <= part.start:
            continue
        try:
            for batch in file.iter_batches(256, [group], names, use_threads=False):
                if row >= part.stop:
                    return
                first = max(row, part.start)
                yield first, batch[first - row : min(part.stop - row, len(batch))]
                row += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise DamagedFile(f"after row {row}, {_unreadable(error)}") from error
