"""Cut a corpus into tasks of about one size. The cuts depend on the inputs alone, not on the machine."""

import math
import os
import sys
from itertools import pairwise
from typing import Any

from .parquet import open_parquet
from .records import Part
from .sources import HUB_PREFIX, find_sources, open_dataset, parse_dataset
from .streams import STREAM_ERRORS, DamagedFile, format_of, is_compressed, lines_before, uncompressed_size

_SMALLEST, _LARGEST, _TASKS = 4_000_000, 128_000_000, 64


def plan_tasks(sources: list[str], size: int | None = None) -> list[list[Part]]:
    """Parts in the corpus's order, grouped so that each task reads about `size` bytes from disk."""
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
    """At most `count` parts that hold each record once. The last is open, as a size may be an estimate."""
    kind = format_of(path)
    try:
        length = open_parquet(path).metadata.num_rows if kind == "parquet" else uncompressed_size(path)
    except (DamagedFile, *STREAM_ERRORS):
        return [Part(path)]  # Reading it reports the damage.
    offsets = [length * index // count for index in range(count)]
    seekable = kind not in ("csv", "parquet") and not is_compressed(path)
    starts: dict[int, int | None] = dict(lines_before(path, offsets)) if seekable else dict.fromkeys(offsets)
    return [Part(path, start, stop, starts[start]) for start, stop in pairwise([*starts, sys.maxsize])]


def short_names(sources: list[str]) -> dict[str, str]:
    """Each file's path below the folder that all share, so that no home folder ends up in a dataset."""
    folders = [os.path.dirname(source) for source in sources if not source.startswith(HUB_PREFIX)]
    root = os.path.commonpath(folders) if folders else ""
    return {
        source: source if source.startswith(HUB_PREFIX) else os.path.relpath(source, root)
        for source in sources
    }


def stamp(source: str) -> dict[str, Any]:
    """What changes when a source does, found without reading it."""
    if source.startswith(HUB_PREFIX):
        name = parse_dataset(source)[0]
        if os.path.isdir(name):
            return {"files": [stamp(file) for file in find_sources([name])]}
        from huggingface_hub import HfApi

        return {"revision": HfApi().dataset_info(name).sha}
    if not os.path.isfile(source):
        raise ValueError(f"{source} is not a file that can be read in parts and again; save it to one first.")
    status = os.stat(source)
    return {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}
