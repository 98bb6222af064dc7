"""Short, distinct names for tokenizers and corpora. They are never paths, because a report may be published."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..corpus.names import short_names
from ..corpus.sources import HUB_PREFIX
from ..corpus.streams import format_of, is_compressed
from ..runtime.members.sources import is_composite


def tokenizer_names(sources: Sequence[Any]) -> list[str]:
    def parts(source: Any) -> tuple[str, ...]:
        given = source if isinstance(source, str | os.PathLike) else getattr(source, "name_or_path", "")
        name = os.fspath(given) or ("composite" if is_composite(source) else "tokenizer")
        is_local = given and (os.path.exists(name) or os.path.isabs(name) or name.startswith("."))
        return Path(os.path.abspath(name)).parts if is_local else (name,)

    return _distinct_names([parts(source) for source in sources])


def corpus_names(locations: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Name each corpus after its file, without the extension.

    >>> corpus_names(["data/hi.jsonl.gz", "train/nl.txt", "test/nl.txt"])
    ['hi', 'nl (train)', 'nl (test)']
    """

    def parts(name: str) -> tuple[str, ...]:
        if name.startswith(HUB_PREFIX):
            return (short_names([name])[name],)
        path = Path(os.path.abspath(name))
        if format_of(name) and "*" not in path.name:
            path = (path.with_suffix("") if is_compressed(name) else path).with_suffix("")
        return path.parts

    return _distinct_names([parts(os.fspath(location)) for location in locations])


def _distinct_names(paths: list[tuple[str, ...]]) -> list[str]:
    """Name each path by its last part. If two have the same one, add the nearest folder that differs."""
    names = []
    for path in paths:
        same_name = [other[::-1] for other in paths if other[-1] == path[-1] and other != path]
        own = (
            part for at, part in enumerate(path[::-1]) if all(r[at : at + 1] != (part,) for r in same_name)
        )
        mark = next(own, path[-1])
        names.append(path[-1] if mark == path[-1] else f"{path[-1]} ({mark})")
    return numbered(names)


def numbered(names: Sequence[str]) -> list[str]:
    """Add a number to each name that occurred before.

    >>> numbered(["a", "b", "a"])
    ['a', 'b', 'a (2)']
    """
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
