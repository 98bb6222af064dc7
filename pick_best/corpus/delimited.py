"""CSV and TSV, as spreadsheets and scripts save them."""

from collections import deque
from collections.abc import Iterator
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from typing import Any, NamedTuple

from .chat import TOOLS_COLUMN
from .records import Columns, Damage, Part, Record, describe
from .streams import Bookmark, Cursor, DamagedFile, Line, format_of, numbered_lines
from .tsv import with_quoting

# Valid UTF-8 never has this character. With it as the separator, a file of one column may have unquoted commas.
_NO_SEPARATOR = "\udfff"
_SEPARATORS = _NO_SEPARATOR + ",\t;|"
_TITLE_LINES = 20
_FIX = "Quote each cell that holds a separator, a quote or a line break, and double its quotes."


def _own_csv_parser() -> Any:
    """Load a second instance of Python's CSV parser, so that lifting its limit on cells affects no other code."""
    spec: Any = find_spec("_csv")
    parser = module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**31 - 1)
    return parser


csv = _own_csv_parser()


class _Header(NamedTuple):
    line: int
    cells: list[str]
    dialect: dict[str, Any]


def read_csv(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    # A quoted cell may hold line breaks, so only a reader that starts at the top knows where rows begin.
    fresh = Cursor(_records(part.source, columns), 0)
    with bookmark.cursor((part.source, columns), part.start, fresh) as cursor:
        deque(cursor.until(part.start), maxlen=0)
        yield from cursor.until(part.stop)


def _records(path: str, columns: Columns) -> Iterator[tuple[int, Record]]:
    """Yield each record as a pair: the offset at which it ends, and the record."""
    lines = numbered_lines(path)
    top = list(islice(lines, _TITLE_LINES))
    header = _find_header([line.decode("utf-8-sig", "replace") for _, (_, line) in top], columns)
    if header is None:
        if len(top) == _TITLE_LINES:
            raise ValueError(f"its first {_TITLE_LINES} lines are blank. Move the header to the top.")
        return
    text_name, id_name = columns.find(header.cells)
    text_at, id_at = header.cells.index(text_name), id_name and header.cells.index(id_name)
    tools_at = header.cells.index(TOOLS_COLUMN) if TOOLS_COLUMN in header.cells else None
    width = max(index for index, name in enumerate(header.cells, 1) if name.strip())
    body: Iterator[tuple[int, Line]] = chain(top[header.line :], lines)
    if _may_be_unquoted(path, header, top[header.line - 1][1][1]):
        body = with_quoting(body, len(header.cells), path)
    position, last = 0, header.line
    undecodable: list[Damage] = []

    def decoded() -> Iterator[str]:
        nonlocal position, last
        for position, (last, line) in body:  # noqa: B007
            try:
                yield line.decode().removeprefix("\ufeff").replace("\r\n", "\n")
            except UnicodeDecodeError as error:
                undecodable.append(Damage(path, f"line {last}", describe(error)))
                yield line.decode(errors="replace")

    rows = csv.reader(decoded(), strict=True, **header.dialect)
    while True:
        first = last + 1
        record: Record
        try:
            if (row := next(rows, None)) is None:
                return
            if not any(map(str.strip, row)) or (width > 1 and row == header.cells):
                continue
            if len(row) < width or any(row[len(header.cells) :]):
                raise csv.Error(f"the header has {width} cells and this has {len(row)}")
            key = None if id_at is None else row[id_at] or None
            record = columns.cell(
                text_name, row[text_at], key, first, None if tools_at is None else row[tools_at]
            )
        except DamagedFile:
            raise
        except ValueError as error:
            record = Damage(path, f"line {first}", describe(error))
        except csv.Error as error:
            place = f"line {first}" if last == first else f"lines {first} to {last}"
            cause = str(error).replace(f"'{_NO_SEPARATOR}'", "the line's end")
            record = Damage(path, place, f"broken row ({cause}). {_FIX}")
        yield position, undecodable[0] if undecodable else record
        undecodable.clear()


def _may_be_unquoted(path: str, header: _Header, header_line: bytes) -> bool:
    separator = header.dialect["delimiter"]
    is_tsv = separator == "\t" or (separator == _NO_SEPARATOR and format_of(path) == "tsv")
    return is_tsv and b'"' not in header_line and not header.dialect["skipinitialspace"]


def _find_header(top: list[str], columns: Columns) -> _Header | None:
    """Find the first line that names the text column. If none does, return the first line for the error message."""
    wanted = (columns.text or "text").strip().casefold()
    candidates = [
        _split(number, line, separator)
        for number, line in enumerate(top, 1)
        if line.strip()
        for separator in _SEPARATORS
    ]
    for header in candidates:
        # A leading tab is a separator and not white space: pandas leaves the header of its index column empty.
        if any(cell.strip().casefold() == wanted and "\t" not in cell for cell in header.cells):
            if not _inside_table(header, candidates):
                return header
            break
    return max(candidates[: len(_SEPARATORS)], key=lambda header: len(header.cells), default=None)


def _inside_table(header: _Header, candidates: list[_Header]) -> bool:
    """Tell whether the line is only a data row with "text" in a cell, because a line above has as many cells."""
    width, line = _count_filled(header), header.line - 1
    while above := [candidate for candidate in candidates if candidate.line == line]:
        for candidate in above:
            alike = candidate.dialect == header.dialect or (
                width == 1 and not candidate.dialect["skipinitialspace"]
            )
            if alike and _count_filled(candidate) >= max(width, 2):
                return True
        line -= 1
    return False


def _count_filled(header: _Header) -> int:
    return sum(bool(cell.strip()) for cell in header.cells)


def _split(number: int, line: str, separator: str) -> _Header:
    # If the header is "id, text", a space after a comma belongs to the separator. Otherwise it belongs to the text.
    padded = 0 < line.count(separator) == line.count(separator + " ")
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": padded}
    return _Header(number, next(csv.reader([line], **dialect)), dialect)
