"""Turn what a user names as a corpus (files, folders, globs, Hub datasets) into a list of sources."""

import glob
import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .folders import corpus_files, is_metadata
from .streams import DamagedFile
from .tables import count_rows

HUB_PREFIX = "hf:"

Location = str | os.PathLike[str]


def find_sources(locations: Iterable[Location]) -> list[str]:
    """List each file and dataset once, in the order given. The files of a folder or glob are sorted by name."""
    sources: dict[str, str] = {}
    for location in locations:
        for source in _expand(os.path.expanduser(location)):
            sources.setdefault(os.path.realpath(source), source)
    return list(sources.values())


def files_of(location: Location) -> list[str]:
    """List the files that a corpus would be read from. Errors are ignored here, since reading reports them."""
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
        return corpus_files(name)
    if os.path.exists(name):
        return [name]
    if matches := sorted(match for match in glob.glob(name, recursive=True) if not is_metadata(match)):
        # `**` matches a folder and also all that is in it.
        parents = {os.path.dirname(match) for match in matches}
        kept = [
            m for m in matches if m.rstrip(os.sep) not in parents and "__pycache__" not in m.split(os.sep)
        ]
        return [file for match in kept for file in _expand(match)]
    raise FileNotFoundError(
        f"No file or folder matches {name!r:.200}. Check the path; a Hub dataset is written "
        f"{HUB_PREFIX}OWNER/NAME, and texts in Python are passed as iter(texts)."
    )


def parse_dataset(source: str) -> tuple[str, str | None, str]:
    """Split a Hub dataset's address into its name, its config and its split.

    >>> parse_dataset("hf:wikimedia/wikipedia:20231101.nl")
    ('wikimedia/wikipedia', '20231101.nl', 'train')
    """
    name, _, rest = source.removeprefix("hf://datasets/").removeprefix(HUB_PREFIX).partition(":")
    config, _, split = rest.partition(":")
    return name, config or None, split or "train"


def open_dataset(source: str) -> Any:
    """Open `hf:OWNER/NAME[:CONFIG[:SPLIT]]` as a streaming dataset."""
    try:
        from datasets import load_dataset_builder
    except ImportError as error:
        raise ImportError(f"{source} needs `datasets`: pip install 'pick_best[datasets]'.") from error
    name, config, split = parse_dataset(source)
    try:
        builder = load_dataset_builder(name, config)
        if builder.name == "parquet":
            _skip_empty_files(builder.config, split)
        return builder.as_streaming_dataset(split)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot open {source} ({' '.join(str(error).split()):.400}). "
            f"A dataset is written {HUB_PREFIX}OWNER/NAME[:CONFIG[:SPLIT]]."
        ) from error


def _skip_empty_files(config: Any, split: str) -> None:
    """`datasets` fails on an empty file: it takes the columns and the batch size from a file's first rows."""
    config.batch_size = config.batch_size or 1024
    files = config.data_files.get(split, [])
    for file in list(filter(os.path.isfile, files)):
        try:
            if len(files) > 1 and not count_rows(file):
                files.remove(file)
        except DamagedFile as error:
            raise ValueError(f"{file}: {error}") from error
