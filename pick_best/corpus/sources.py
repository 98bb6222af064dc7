"""Turn what a user names as a corpus (files, folders, globs, Hub datasets) into a list of sources."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from .streams import format_of

HUB_PREFIX = "hf:"

Location = str | os.PathLike[str]


def find_sources(locations: Iterable[Location]) -> list[str]:
    """Every file and dataset once, in the order given, with those of a folder or glob sorted by name."""
    sources: dict[str, str] = {}
    for location in locations:
        for source in _expand(os.path.expanduser(location)):
            sources.setdefault(os.path.realpath(source), source)
    return list(sources.values())


def files_of(location: Location) -> list[str]:
    """The files that a corpus would be read from. What is wrong with it is left for the reading to say."""
    name = os.fspath(location)
    if name.startswith(HUB_PREFIX) and os.path.isdir(folder := parse_dataset(name)[0]):
        name = folder
    with warnings.catch_warnings(), suppress(OSError, ValueError):
        warnings.simplefilter("ignore")
        return find_sources([name])
    return []


def _expand(name: str) -> list[str]:
    if name.startswith(HUB_PREFIX):
        return [name]
    if os.path.isdir(name):
        return _corpus_files(name, _walk(name))
    if os.path.exists(name):
        return [name]
    if matches := sorted(glob.glob(name, recursive=True)):
        return [file for match in matches for file in _expand(match)]
    raise FileNotFoundError(
        f"No file or folder matches {name!r:.200}. Check the path; a Hub dataset is written "
        f"{HUB_PREFIX}OWNER/NAME, and texts in Python are passed as iter(texts)."
    )


def _walk(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        if not name.startswith((".", "_SUCCESS", "__MACOSX")):
            path = os.path.join(folder, name)
            yield from _walk(path) if os.path.isdir(path) else [path]


def _corpus_files(folder: str, paths: Iterable[str]) -> list[str]:
    files: list[str] = []
    others: list[str] = []
    for path in paths:
        (files if format_of(path) else others).append(path)
    if not files:
        raise ValueError(
            f"{folder} holds no .txt, .jsonl, .csv, .tsv or .parquet file. "
            "To read files of other names as plain text, name them or give a glob."
        )
    if others:
        warnings.warn(
            f"Left out {len(others)} of the files in {folder}, such as {others[0]}, whose names are not "
            "those of a corpus format. Name them to read them as plain text.",
            stacklevel=2,
        )
    return files


def parse_dataset(source: str) -> tuple[str, str | None, str]:
    """
    >>> parse_dataset("hf:wikimedia/wikipedia:20231101.nl")
    ('wikimedia/wikipedia', '20231101.nl', 'train')
    """
    name, _, rest = source.removeprefix("hf://datasets/").removeprefix(HUB_PREFIX).partition(":")
    config, _, split = rest.partition(":")
    return name, config or None, split or "train"


def open_dataset(source: str) -> Any:
    """The rows of `hf:OWNER/NAME[:CONFIG[:SPLIT]]`, streamed."""
    try:
        from datasets import load_dataset
    except ImportError as error:
        raise ImportError(f"{source} needs `datasets`: pip install 'pick_best[datasets]'.") from error
    name, config, split = parse_dataset(source)
    try:
        return load_dataset(name, config, split=split, streaming=True)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot open {source} ({' '.join(str(error).split()):.400}). "
            f"A dataset is written {HUB_PREFIX}OWNER/NAME[:CONFIG[:SPLIT]]."
        ) from error
