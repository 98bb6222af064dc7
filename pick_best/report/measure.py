"""`compare`: read each corpus once, in batches, and count the tokens of each batch with every tokenizer."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, repeat
from typing import Any

import regex

from ..composite import list_of_sources
from ..corpus.batching import batches
from ..corpus.formats import read_part
from ..corpus.names import renamed, short_names
from ..corpus.reader import Corpus, locations_of, read_texts
from ..corpus.records import Columns, Damage, Part
from ..corpus.sources import find_sources
from ..runtime.members.sources import Source
from .comparison import Comparison
from .meter import Counts, Meter, Size
from .naming import corpus_names, numbered, tokenizer_names
from .results import CorpusCosts, Cost, Overlap

_BATCH_CHARACTERS = 500_000
_LISTED_DAMAGE = 100
_SAMPLES, _SAMPLE_DOCUMENTS, _SAMPLE_LETTERS = 2, 50, 90
_SENTENCE = regex.compile(r"\S.*?(?:[.!?؟](?=\s)|[。！？।]|$)", regex.MULTILINE)


def compare(
    tokenizers: Sequence[Source] | Mapping[str, Source] | Source,
    corpora: Corpus | Mapping[str, Corpus],
    *,
    column: str | None = None,
    skip_damaged: bool = False,
    max_documents: int | None = None,
    progress: Callable[[str, int], object] | None = None,
) -> Comparison:
    """Count the tokens that each tokenizer needs for each corpus.

    For a composite, it also measures how many tokens each member saves and how many ids it adds.

    >>> result = compare(["openai-community/gpt2", "./composite"], ["hindi.jsonl", "dutch.jsonl"])
    >>> hindi = result.corpora[0]
    >>> hindi.costs[1].tokens < hindi.costs[0].tokens
    True

    Args:
        tokenizers: Hub ids, folders or loaded tokenizers, or a mapping from names to them. Savings are
            relative to the first one.
        corpora: A list of files, folders, glob patterns or Hub datasets, each of which is measured
            separately. Or a mapping from names to corpora, in any form that `read_texts` takes.
        column: The column that holds the text. The default is `text`.
        skip_damaged: Skip and list the records that cannot be read. By default they raise a ValueError.
        max_documents: Read at most this many documents from the start of each corpus.
        progress: A function to call with a corpus's name and the number of documents read so far.

    Returns:
        A `Comparison`. Its `corpora` has the results for each corpus, and `total` for all together. Each
        of those has `costs`, with one entry for each tokenizer. `to_json()` and `to_html()` give a report.
    """
    if max_documents is not None and max_documents < 1:
        raise ValueError(f"max_documents is {max_documents}; pass 1 or more, or None for all.")
    # Opening the corpora first reports a mistyped path before any tokenizer is downloaded.
    readers = [
        _Reader(name, corpus, column, skip_damaged) for name, corpus in _named_corpora(corpora).items()
    ]
    meters = [Meter(name, source) for name, source in _named_tokenizers(tokenizers).items()]

    results, samples, total_size, total_counts = [], {}, Size(), [meter.zero_counts for meter in meters]
    for reader in readers:
        texts = islice(reader.texts, max_documents)
        head = list(islice(texts, _SAMPLE_DOCUMENTS))
        if not head:
            cause = f" that can be read ({reader.damage[0]})" if reader.damage else ""
            raise ValueError(
                f"The corpus {reader.name!r} holds no text{cause}; check the file and its --column."
            )
        size, counts = Size(), [meter.zero_counts for meter in meters]
        for batch in batches(chain(head, texts), _BATCH_CHARACTERS):
            counts = _added(counts, _count(meters, batch))
            size = size.plus(_size_of(batch))
            if progress:
                progress(reader.name, size.documents)
        costs = _costs(meters, counts, size)
        results.append(CorpusCosts(reader.name, *size, reader.skipped, reader.damage, costs))
        samples[reader.name] = [
            [meter.tokenizer.explain(text) for meter in meters] for text in _samples(head)
        ]
        total_size, total_counts = total_size.plus(size), _added(total_counts, counts)

    name, skipped = "all corpora" if readers[1:] else readers[0].name, sum(r.skipped for r in readers)
    total = CorpusCosts(name, *total_size, skipped, [], _costs(meters, total_counts, total_size))
    return Comparison(results, total, _overlap(meters), samples)


class _Reader:
    """Reads a corpus's texts, and records the damaged ones that it skips."""

    def __init__(self, name: str, corpus: Corpus, column: str | None, skip_damaged: bool) -> None:
        self.name, self.skipped = name, 0
        self.damage: list[str] = []
        if skip_damaged and (locations := locations_of(corpus)) is not None:
            self.texts = self._skipping(find_sources(locations), Columns(column))
        else:
            self.texts = read_texts(corpus, column=column)

    def _skipping(self, sources: list[str], columns: Columns) -> Iterator[str]:
        for source, name in short_names(sources).items():
            for record in read_part(Part(source), columns):
                if isinstance(record, Damage):
                    self.skipped += 1
                    if self.skipped <= _LISTED_DAMAGE:
                        self.damage.append(str(renamed(record, source, name)))
                elif record.text:
                    yield record.text


def _named_tokenizers(tokenizers: Any) -> Mapping[str, Source]:
    if not isinstance(tokenizers, Mapping):
        sources = list_of_sources(tokenizers)
        tokenizers = dict(zip(tokenizer_names(sources), sources, strict=True))
    if not tokenizers:
        raise ValueError("There are no tokenizers to compare; name one or more.")
    return {str(name): source for name, source in tokenizers.items()}


def _named_corpora(corpora: Any) -> Mapping[str, Corpus]:
    if not isinstance(corpora, Mapping):
        locations = locations_of(corpora)
        if locations is None:
            return {"corpus": corpora}
        corpora = dict(zip(corpus_names(locations), locations, strict=True))
    if not corpora:
        raise ValueError("There is no corpus to compare on; name one or more.")
    return {str(name): corpus for name, corpus in corpora.items()}


def _size_of(texts: list[str]) -> Size:
    return Size(
        len(texts), sum(len(text.encode()) for text in texts), sum(len(text.split()) for text in texts)
    )


def _count(meters: list[Meter], texts: list[str]) -> list[Counts]:
    # One tokenizer's engine can start, or encode, while another's tokens are counted in Python.
    with ThreadPoolExecutor(min(len(meters), os.cpu_count() or 1)) as pool:
        encoded = list(pool.map(Meter.encode, meters, repeat(texts)))
    first = encoded[0][0]
    return [counts._replace(same_ids=int(ids.equals(first).sum())) for ids, counts in encoded]


def _added(left: list[Counts], right: list[Counts]) -> list[Counts]:
    return list(map(Counts.plus, left, right))


def _costs(meters: list[Meter], counts: list[Counts], size: Size) -> list[Cost]:
    baseline = int(counts[0].uses.sum())
    return [meter.cost(own, size, baseline) for meter, own in zip(meters, counts, strict=True)]


def _samples(texts: list[str]) -> list[str]:
    """Take the first sentences that are longer than a heading. Their token counts play no part in the choice."""
    sentences = list(dict.fromkeys(s.strip() for text in texts for s in _SENTENCE.findall(text[:1000])))
    chosen = sorted(sentences, key=lambda sentence: len(sentence.encode()) < 30)[:_SAMPLES]
    return list(map(_shortened, chosen))


def _shortened(sentence: str) -> str:
    """Cut between words where there are any, and never between a letter and its marks."""
    start = "".join(regex.findall(r"\X", sentence)[:_SAMPLE_LETTERS])
    words = start.rpartition(" ")[0]
    return words if start != sentence and len(words) > len(start) // 2 else start


def _overlap(meters: list[Meter]) -> Overlap:
    """Count the shared tokens among the ordinary tokenizers and the composites' members, skipping duplicates."""
    found: dict[frozenset[bytes], str] = {}
    for meter in sorted(meters, key=lambda meter: len(meter.configs) > 1):
        names = meter.member_names if meter.configs[1:] else [meter.name]
        for name, config in zip(names, meter.configs, strict=True):
            found.setdefault(frozenset(filter(None, config.bytes)), name)
    sets = list(found)
    shared = [[len(one)] * len(sets) for one in sets]
    for row, one in enumerate(sets):
        for column, other in enumerate(sets[:row]):
            shared[row][column] = shared[column][row] = len(one & other)
    return Overlap(numbered(list(found.values())), shared)
