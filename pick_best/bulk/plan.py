"""Cut a corpus into tasks of about one size. The cuts depend on the inputs alone, not on the machine."""

import math
import os
import sys
from itertools import pairwise
from typing import Any

from ..corpus.folders import is_data, walk
from ..corpus.formats import is_one_piece
from ..corpus.names import local_path
from ..corpus.records import Part
from ..corpus.sources import HUB_PREFIX, open_dataset, parse_dataset
from ..corpus.streams import (
    STREAM_ERRORS,
    DamagedFile,
    format_of,
    is_compressed,
    lines_before,
    uncompressed_size,
)
from ..corpus.tables import count_rows

_SMALLEST, _LARGEST, _TASKS = 4_000_000, 128_000_000, 64


def plan_tasks(sources: list[str], size: int | None = None) -> list[list[Part]]:
    """Group the corpus's parts, in order, so that each task reads about `size` bytes from disk."""
    sizes = {source: os.path.getsize(source) for source in sources if not source.startswith(HUB_PREFIX)}
    size = size or min(max(sum(sizes.values()) // _TASKS, _SMALLEST), _LARGEST)
    tasks: list[list[Part]] = []
    room = 0
    for source in sources:
        if source not in sizes:
            tasks += [[Part(source, file, file + 1)] for file in range(open_dataset(source).num_shards)]
            room = 0
        elif sizes[source] > size:
            tasks += [[part] for part in split_file(source, math.ceil(sizes[source] / size))]
            room = 0
        elif tasks and sizes[source] <= room:
            tasks[-1].append(Part(source))
            room -= sizes[source]
        else:
            tasks.append([Part(source)])
            room = size - sizes[source]
    return tasks


def split_file(path: str, count: int) -> list[Part]:
    """Split a file into at most `count` parts. The last has no end, because the size may be an estimate."""
    kind = format_of(path)
    try:
        if is_one_piece(path):
            return [Part(path)]
        length = count_rows(path) if kind in ("parquet", "arrow") else uncompressed_size(path)
    except (DamagedFile, *STREAM_ERRORS):
        return [Part(path)]  # Reading it reports the damage.
    offsets = [length * index // count for index in range(count)]
    seekable = kind in ("text", "json", None) and not is_compressed(path)
    starts: dict[int, int | None] = dict(lines_before(path, offsets)) if seekable else dict.fromkeys(offsets)
    return [Part(path, start, stop, starts[start]) for start, stop in pairwise([*starts, sys.maxsize])]


def version_of(source: str) -> dict[str, Any]:
    """Return values that change when the source changes, without reading its content."""
    if source.startswith(HUB_PREFIX):
        if folder := local_path(source):
            return {"files": [version_of(file) for file in walk(folder) if is_data(file)]}
        return {"revision": _revision(source)}
    if not os.path.isfile(source):
        raise ValueError(
            f"{source} is not a file that can be read in parts, and more than once; save it to a file first."
        )
    status = os.stat(source)
    return {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}


def _revision(source: str) -> str | None:
    from huggingface_hub import HfApi, errors

    try:
        return HfApi().dataset_info(parse_dataset(source)[0], timeout=60).sha
    except (OSError, errors.HTTPError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the Hub answered {status}" if status else str(error).partition("\n")[0].rstrip(".")
        raise OSError(
            f"Cannot open {source} ({cause:.200}); check its name, your access to it and the connection."
        ) from error
