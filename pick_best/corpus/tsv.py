"""Tell a TSV file whose quotes enclose cells from one whose quotes are text.

pandas and spreadsheets quote cells as in CSV. Most corpora do not: each line is a row, and a quote that
opens on one row may close three rows later. A CSV parser would join those three rows into one.
"""

import re
import warnings
from collections.abc import Iterator
from itertools import chain

import regex

from .streams import BOM, Line

_EVIDENCE_BYTES = 1 << 20
_CELL_OR_STRAY_QUOTE = re.compile(rb'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])|"')

_ONE_SENTENCE = regex.compile(r"(?:\P{STerm}|\.(?! \p{Lu}))*[\p{STerm}…]{1,3}\s*")


class QuotingWarning(UserWarning):
    """The file can be read in two ways."""


def with_quoting(lines: Iterator[tuple[int, Line]], width: int, path: str) -> Iterator[tuple[int, Line]]:
    """Yield the lines below a header of `width` cells, with CSV quoting added if the file has none."""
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
    is_quoted = _is_quoted([_without_line_end(line) for _, (_, line) in sample], width, path)
    for end, (number, line) in chain(sample, lines):
        yield (
            end,
            (number, line if is_quoted or b'"' not in line else _quoted(_without_line_end(line), width)),
        )


def _without_line_end(line: bytes) -> bytes:
    return line.removeprefix(BOM).rstrip(b"\r\n")


def _quoted(row: bytes, width: int) -> bytes:
    cells = row.split(b"\t") if width > 1 else [row]
    return b"\t".join(b'"%s"' % cell.replace(b'"', b'""') for cell in cells) + b"\n"


def _are_speech(quoted: list[bytes], text: bytes) -> bool:
    """Tell whether the quoted runs of lines in a single column can be direct speech, one sentence on each line.

    They are documents instead if one of their lines is a heading or a paragraph, or if they fill the file.
    """
    lines = [line.decode(errors="replace") for cell in quoted for line in cell.split(b"\n")]
    fill_the_file = len(quoted) > 2 and sum(map(len, quoted)) > 0.8 * len(text)
    return not fill_the_file and all(map(_ONE_SENTENCE.fullmatch, lines))


def _is_quoted(rows: list[bytes], width: int, path: str) -> bool:
    """Tell whether the rows use CSV quoting.

    A doubled quote inside a quoted cell is evidence that they do. A quote that encloses no cell is evidence
    that they do not.
    """
    text = b"\n".join(rows)
    evidence_for = evidence_against = 0
    has_empty_cell = has_unlikely_rows = False
    ambiguous: list[bytes] = []
    simple_cells: list[bytes] = []
    for match in _CELL_OR_STRAY_QUOTE.finditer(text):
        if (cell := match[1]) is None:
            evidence_against += 1
        elif not cell:
            has_empty_cell = True
        elif b'""' in cell:
            evidence_for += 1
        elif b"\t" in cell or b"\n" in cell:
            start, stop = text.rfind(b"\n", 0, match.start()) + 1, text.find(b"\n", match.end())
            spanned = text[start : stop if stop >= 0 else None].split(b"\n")
            is_short = any(row and row.count(b"\t") < width - 1 for row in spanned)
            is_long = any(row.rstrip(b"\t").count(b"\t") >= width for row in spanned)
            if is_short or (is_long and len(spanned) == 1):
                evidence_for += 1
            else:
                ambiguous.append(cell)
                has_unlikely_rows |= is_long or (width == 1 and not all(spanned))
        else:
            simple_cells.append(cell)
    if evidence_for or evidence_against:
        return evidence_for >= evidence_against
    if ambiguous:
        are_cells = has_unlikely_rows or (width == 1 and (has_empty_cell or not _are_speech(ambiguous, text)))
        reading = (
            "the lines between were read as one text. If each line is a row, save the file as CSV"
            if are_cells
            else "each was read as a row. If they are one cell, save the file as CSV"
        )
        note = f"In {path} a quote opens on one line and closes on another, and {reading}."
        warnings.warn(note, QuotingWarning, stacklevel=2)
        return are_cells
    # Excel also quotes each cell that has a comma, and some programs quote every text.
    commas = [cell.count(b",") for cell in simple_cells]
    like_excel = all(commas) and sum(commas) == text.count(b",")
    in_every_row = len(simple_cells) > 1 and all(b'"' in row for row in rows if row.strip())
    return has_empty_cell or like_excel or in_every_row
