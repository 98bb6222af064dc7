"""Choose the files of a folder that make up its corpus."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from .streams import format_of

_IGNORED = (".", "_SUCCESS", "__MACOSX", "__pycache__", "node_modules")
_METADATA = ("dataset_dict.json", "dataset_info.json", "dataset_infos.json")
_PROJECT_FILE = re.compile(r"(readme|licen[cs]e|requirements|package|tsconfig)\b", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![a-z])(train|training|test|testing|dev|val|valid|validation|eval)(?![a-z])")
_HUB_SHARD = re.compile(r"\w+-\d{5}-of-\d{5}")


def corpus_files(folder: str) -> list[str]:
    """List the folder's data files or its source files, whichever have more bytes. Plain text counts as both."""
    paths = list(_walk_training_data(folder))
    data, source = list(filter(is_data, paths)), [path for path in paths if format_of(path) == "source"]
    if source and (not data or _size(source) > _size(data)):
        data = [path for path in paths if format_of(path) in ("source", "text")]
    others = sorted(set(paths) - set(data))
    if not data:
        found = f", only files such as {os.path.relpath(others[0], folder)}" if others else ""
        raise ValueError(
            f"{folder} holds no text, JSON, CSV, TSV, Parquet, Arrow, Markdown or source file{found}. "
            "Unpack any archive; to read files of other names as plain text, name them or give a glob."
        )
    if others:
        _note_left_out(others, folder, "which are of another kind than its corpus")
    return data


def is_data(path: str) -> bool:
    return format_of(path) not in (None, "source")


def is_metadata(path: str) -> bool:
    """Whether `datasets` wrote the file to describe a dataset."""
    folder, name = os.path.split(path)
    return name in _METADATA or (name == "state.json" and _has(folder, "dataset_info.json"))


def walk(folder: str) -> Iterator[str]:
    for path in _entries(folder):
        yield from walk(path) if os.path.isdir(path) else [path]


def _entries(folder: str) -> list[str]:
    names = sorted(os.listdir(folder))
    return [os.path.join(folder, name) for name in names if not name.startswith(_IGNORED)]


def _has(folder: str, name: str) -> bool:
    return os.path.isfile(os.path.join(folder, name))


def _size(paths: list[str]) -> int:
    counted = (path for path in paths if not _PROJECT_FILE.match(os.path.basename(path)))
    return sum(map(os.path.getsize, filter(os.path.isfile, counted)))


def _walk_training_data(folder: str) -> Iterator[str]:
    """Do what `walk` does, but in a folder that `datasets` wrote, yield only the files of the train split."""
    if _has(folder, "dataset_dict.json"):
        if not os.path.isdir(train := os.path.join(folder, "train")):
            raise _no_train_split(folder, next(filter(os.path.isdir, _entries(folder)), "one split"))
        yield from _walk_training_data(train)
    elif _has(folder, "state.json") and _has(folder, "dataset_info.json"):
        yield from _saved_shards(folder)
    elif any(_has(folder, name) for name in _METADATA):
        yield from _train_files(folder)
    else:
        entries = _entries(folder)
        # A dataset on the Hub has no metadata file, and its shards are named after their splits.
        splits = {
            path: _split_of(name) for path in entries if _HUB_SHARD.match(name := os.path.basename(path))
        }
        has_train = "train" in splits.values()
        for path in entries:
            if not (has_train and splits.get(path) == "held out"):
                yield from _walk_training_data(path) if os.path.isdir(path) else [path]


def _saved_shards(folder: str) -> list[str]:
    """List the shards that state.json names. Other files may be cached results of `map`, with the same rows."""
    state = Path(folder, "state.json")
    try:
        names = [os.path.basename(file["filename"]) for file in json.loads(state.read_bytes())["_data_files"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{state} does not list the dataset's files; save it again.") from error
    if missing := [name for name in names if not _has(folder, name)]:
        raise FileNotFoundError(f"{state} names {missing[0]}, which is missing; copy the whole dataset.")
    return [os.path.join(folder, name) for name in names]


def _train_files(folder: str) -> list[str]:
    """List the files whose names mark them as the train split. If no name marks a split, list them all."""
    names = {path: os.path.relpath(path, folder) for path in walk(folder) if not is_metadata(path)}
    data = [path for path in names if is_data(path) and not _PROJECT_FILE.match(names[path])]
    train, held_out, unnamed = (
        [path for path in data if _split_of(names[path]) == split] for split in ("train", "held out", None)
    )
    if held_out and not train:
        raise _no_train_split(folder, held_out[0])
    if train and unnamed:
        _note_left_out(unnamed, folder, "which are not of its train split")
    return train or unnamed


def _split_of(name: str) -> str | None:
    """Find the split in a file's name. The last match decides, because the dataset's own name comes first.

    >>> _split_of("train-times-test.arrow"), _split_of("train/0.parquet"), _split_of("pretrain.csv")
    ('held out', 'train', None)
    """
    if words := _SPLIT.findall(name.lower()):
        return "train" if words[-1].startswith("train") else "held out"
    return None


def _note_left_out(paths: list[str], folder: str, reason: str) -> None:
    warnings.warn(
        f"Left out {len(paths)} of the files in {folder}, such as {paths[0]}, {reason}. "
        "Name them to read them too.",
        stacklevel=3,
    )


def _no_train_split(folder: str, example: str) -> ValueError:
    return ValueError(f"The dataset in {folder} has no train split; name what to read, such as {example}.")
