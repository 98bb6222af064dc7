"""`read_texts`: every command reads its corpus through this function."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, TypeAlias

from .folders import is_data
from .formats import read_part
from .records import Columns, Damage, Part, Record, read_rows
from .sources import Location, find_sources

Corpus: TypeAlias = Location | Iterable[Location] | Iterable[Mapping[str, Any]]

_PROSE = re.compile(r"\S\s*\n\s*\S|\s\S*\w[.!?]$|[。！？।؟]$")


def read_texts(corpus: Corpus, *, column: str | None = None) -> Iterator[str]:
    """Read the texts of a corpus one at a time, as every command does.

    A missing file raises an error at once. A damaged record raises a ValueError that names its file and line.

    >>> list(read_texts([{"text": "Hallo"}, {"text": None}, {"text": "wereld"}]))
    ['Hallo', 'wereld']

    Args:
        corpus: A file, a folder, a glob pattern, a Hub dataset (`hf:OWNER/NAME[:CONFIG[:SPLIT]]`), a list
            of those, or any iterable of texts or rows. The strings in a list are taken as paths, so that
            a mistyped path is never read as text. The exception is a list with a string that is clearly
            prose: several lines, over 255 characters, or a sentence with its final punctuation. To be
            sure, pass texts as `iter(texts)`.
        column: The column that holds the text or the conversation. The default is `text`, or else
            `messages`, `conversations` or `conversation`.

    Returns:
        An iterator over the texts, without the null and empty ones.
    """
    columns = Columns(column)
    if (locations := locations_of(corpus)) is None:
        return _texts(read_rows(_rows(corpus, columns), "The corpus", columns))
    parts = map(Part, find_sources(locations))
    return _texts(chain.from_iterable(read_part(part, columns) for part in parts))


def locations_of(corpus: Corpus) -> list[Location] | None:
    """The paths and datasets that `corpus` names, or None if it holds the texts themselves."""
    if isinstance(corpus, str | os.PathLike):
        return [corpus]
    if not isinstance(corpus, list | tuple | set | frozenset):
        return None
    if not all(isinstance(item, str | os.PathLike) for item in corpus):
        return None
    if not any(map(_is_prose, corpus)):
        return sorted(corpus, key=os.fspath) if isinstance(corpus, set | frozenset) else list(corpus)
    for item in corpus:
        if not isinstance(item, str) or (not _is_prose(item) and is_data(item)):
            raise ValueError(
                f"The corpus mixes texts with the path {os.fspath(item)!r}. "
                "Pass paths alone, or iter(texts) if all are texts."
            )
    return None


def _is_prose(item: object) -> bool:
    return isinstance(item, str) and (len(item) > 255 or bool(_PROSE.search(item.strip())))


def _rows(corpus: Any, columns: Columns) -> Iterable[Any]:
    # Iterating over a mapping or a data frame gives its keys, which would be mistaken for texts.
    if isinstance(corpus, Mapping) or (hasattr(corpus, "iloc") and hasattr(corpus, "columns")):
        try:
            corpus = corpus[columns.find(corpus.keys())[0]]
        except ValueError as error:
            raise ValueError(f"The corpus: {error} If it is a DatasetDict, pass one split.") from None
        if isinstance(corpus, str):
            return [corpus]
    rows = iter(corpus)
    first = list(islice(rows, 1))
    if first and isinstance(first[0], os.PathLike):  # `Path.glob` gives paths in no fixed order.
        return read_texts(sorted(chain(first, rows)), column=columns.text)
    return chain(first, rows)


def _texts(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        if isinstance(record, Damage):
            raise ValueError(str(record))
        if record.text:
            yield record.text
