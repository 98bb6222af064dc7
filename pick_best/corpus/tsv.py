"""Tell a TSV file whose quotes enclose cells from one whose quotes are text.

pandas and spreadsheets quote as in CSV. Most corpora do not: a line is a row, and a quote that opens on
one row may close three rows later. Read as CSV, those three would become one.
"""

import re
import warnings
from collections.abc import Iterator
from itertools import chain

from .streams import BOM, Line

_EVIDENCE_BYTES = 1 << 20
_CELL_OR_STRAY_QUOTE = re.compile(rb'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])|"')


class QuotingWarning(UserWarning):
    """The file can be read in two ways."""


def with_quoting(lines: Iterator[tuple[int, Line]], width: int, path: str) -> Iterator[tuple[int, Line]]:
    """The rows below a header of `width` cells, quoted as in CSV whichever way they were written."""
    sample: list[tuple[int, Line]] = []
    quotes = 0
    for end, (number, line) in lines:
        if sample or b'"' in line:
            sample.append((end, (number, line)))
            quotes += line.count(b'"')
            # Read on while a quote is open, since half of a cell would count as a stray quote.
            if end - sample[0][0] > _EVIDENCE_BYTES * (2 if quotes % 2 else 1):
                break
        else:
            yield end, (number, line)
    is_quoted = _is_quoted([_bare(line) for _, (_, line) in sample], width, path)
    for end, (number, line) in chain(sample, lines):
        yield end, (number, line if is_quoted or b'"' not in line else _quoted(_bare(line), width))


def _bare(line: bytes) -> bytes:
    return line.removeprefix(BOM).rstrip(b"\r\n")


def _quoted(row: bytes, width: int) -> bytes:
    cells = row.split(b"\t") if width > 1 else [row]
    return b"\t".join(b'"%s"' % cell.replace(b'"', b'""') for cell in cells) + b"\n"


def _is_quoted(rows: list[bytes], width: int, path: str) -> bool:
    """Weigh what only a quoting writer makes against what it never makes: a quote that encloses no cell."""
    text = b"\n".join(rows)
    proofs = strays = 0
    has_empty_cell = has_unlikely_rows = False
    doubtful: list[bytes] = []
    needless: list[bytes] = []
    for match in _CELL_OR_STRAY_QUOTE.finditer(text):
        if (cell := match[1]) is None:
            strays += 1
        elif not cell:
            has_empty_cell = True
        elif b'""' in cell:
            proofs += 1
        elif b"\t" in cell or b"\n" in cell:
            start, stop = text.rfind(b"\n", 0, match.start()) + 1, text.find(b"\n", match.end())
            spanned = text[start : stop if stop >= 0 else None].split(b"\n")
            is_short = any(row and row.count(b"\t") < width - 1 for row in spanned)
            is_long = any(row.rstrip(b"\t").count(b"\t") >= width for row in spanned)
            if is_short or (is_long and len(spanned) == 1):
                proofs += 1
            else:
                doubtful.append(cell)
                has_unlikely_rows |= is_long or (width == 1 and not all(spanned))
        else:
            needless.append(cell)
    if proofs or strays:
        return proofs >= strays
    if doubtful:
        # One column of documents is nearly all such cells. Among sentences they are the odd speech.
        are_documents = len(doubtful) > 2 and sum(map(len, doubtful)) > 0.8 * len(text)
        are_cells = has_unlikely_rows or (width == 1 and (has_empty_cell or are_documents))
        reading = (
            "the lines between were read as one text. If each line is a row, save the file as CSV"
            if are_cells
            else "each was read as a row. If they are one cell, save the file as CSV"
        )
        note = f"In {path} a quote opens on one line and closes on another, and {reading}."
        warnings.warn(note, QuotingWarning, stacklevel=2)
        return are_cells
    # Excel also quotes each cell that has a comma, and some programs quote every text.
    commas = [cell.count(b",") for cell in needless]
    like_excel = all(commas) and sum(commas) == text.count(b",")
    in_every_row = len(needless) > 1 and all(b'"' in row for row in rows if row.strip())
    return has_empty_cell or like_excel or in_every_row
