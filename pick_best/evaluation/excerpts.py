"""Read a limited amount of each corpus, and cut texts at the ends of sentences or words."""

import re
from collections.abc import Iterable, Iterator

from ..corpus.reader import Corpus, locations_of, read_texts
from ..corpus.sources import find_sources
from ..report.naming import corpus_names

# The best place to cut is the end of a sentence or a line. The second best is the end of a word.
_BREAKS = (re.compile(r".*(?:[.!?।؟](?=\s)|[。！？]|\n)", re.DOTALL), re.compile(r".*\S(?=\s)", re.DOTALL))


def read_corpora(corpus: Corpus, column: str | None, characters: int) -> dict[str, list[str]]:
    """Return the texts of each corpus by name. About `characters` are read, in equal shares from each file."""
    if (locations := locations_of(corpus)) is None:
        corpora = {"corpus": list(_limit_characters(read_texts(corpus, column=column), characters))}
    else:
        files = [find_sources([location]) for location in locations]
        share = characters // max(sum(map(len, files)), 1)
        corpora = {
            name: [
                text for file in group for text in _limit_characters(read_texts(file, column=column), share)
            ]
            for name, group in zip(corpus_names(locations), files, strict=True)
        }
    if empty := [name for name, texts in corpora.items() if not texts] or ([] if corpora else ["corpus"]):
        raise ValueError(f"{empty[0]!r} holds no text; check the path and --column.")
    return corpora


def passages(text: str, characters: int) -> Iterator[str]:
    """Cut `text` into parts of at most `characters`, at the end of a sentence or a word where one is near.

    >>> list(passages("One two. Three four five", 12))
    ['One two.', ' Three four', ' five']
    """
    start = 0
    while start < len(text):
        stop = start + characters
        if stop < len(text):
            found = (pattern.match(text, start + characters // 2, stop) for pattern in _BREAKS)
            stop = next((match.end() for match in found if match), stop)
        yield text[start:stop]
        start = stop


def first_passage(text: str, characters: int) -> str:
    return next(passages(text, characters))


def _limit_characters(texts: Iterable[str], characters: int) -> Iterator[str]:
    for text in texts:
        if not text.isspace():
            yield text[:characters]
            characters -= len(text)
        if characters <= 0:
            return
