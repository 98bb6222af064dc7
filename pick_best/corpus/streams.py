"""A file's format by its name, its lines, and a reader's place among them."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

BLOCK = 1 << 18

# What the decompressors raise on a file that is cut short or is not what its name says.
STREAM_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)

_FORMATS = {
    ".txt": "text",
    ".text": "text",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
}


class DamagedFile(ValueError):
    """Nothing more can be read from the file."""


def _zstd(raw: IO[bytes]) -> IO[bytes]:
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))


_CODECS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _zstd,
    ".zstd": _zstd,
}


def is_compressed(path: str) -> bool:
    return _suffix(path) in _CODECS


def format_of(path: str) -> str | None:
    """
    >>> format_of("news.JSONL.gz"), format_of("notes.md")
    ('json', None)
    """
    return _FORMATS.get(_suffix(os.path.splitext(path)[0] if is_compressed(path) else path))


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """The uncompressed bytes of a file."""
    with open(path, "rb") as raw, _CODECS.get(_suffix(path), lambda raw: raw)(raw) as stream:
        yield stream


def uncompressed_size(path: str) -> int:
    """Exact for a plain or small file, and otherwise estimated from its start."""
    size = os.path.getsize(path)
    if not is_compressed(path):
        return size
    with open(path, "rb") as raw, _CODECS[_suffix(path)](raw) as stream:
        sample = 0
        while raw.tell() < 4 * BLOCK and (block := stream.read(BLOCK)):
            sample += len(block)
        return sample * size // max(raw.tell(), 1) if stream.read(1) else sample


def lines_before(path: str, offsets: list[int]) -> list[tuple[int, int]]:
    """For each of the rising offsets in a plain file: where the next line starts, and the lines above it."""
    found, count = [], 0
    with open(path, "rb") as stream:
        for offset in offsets:
            while stream.tell() < offset and (block := _block(stream, min(BLOCK, offset - stream.tell()))):
                count += len(block.splitlines()) if b"\r" in block else block.count(b"\n")
            found.append((stream.tell(), count))
    return found


def _block(stream: IO[bytes], size: int) -> bytes:
    block = stream.read(size)
    return block if block.endswith(b"\n") else block + stream.readline()


def numbered_lines(path: str, position: int = 0, number: int = 0) -> Iterator[tuple[int, tuple[int, bytes]]]:
    """From `position` on, each line's end offset, and the line with its number, as a `Cursor` takes them."""
    try:
        with opened(path) as stream:
            if position:
                stream.seek(position)
            while block := _block(stream, BLOCK):
                if number == 0 and (block.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in block[:4]):
                    raise DamagedFile("line 1 is not UTF-8 (UTF-16, or not text). Save the file as UTF-8.")
                for line in block.splitlines(keepends=True):
                    position += len(line)
                    number += 1
                    yield position, (number, line)
    except STREAM_ERRORS as error:
        raise DamagedFile(f"after line {number}, " * bool(number) + unreadable(error)) from error


def unreadable(error: Exception) -> str:
    return (
        f"the file cannot be read ({str(error).strip()}). Check that it is whole, and is what its name says."
    )


class Cursor:
    """A file's items in order, and the position at which the next one starts."""

    def __init__(self, items: Iterator[tuple[int, Any]], position: int) -> None:
        self.items, self.position = items, position

    def until(self, stop: int) -> Iterator[Any]:
        """The items that start before `stop`."""
        if self.position < stop:
            for end, item in self.items:
                self.position = end
                yield item
                if end >= stop:
                    return


class Bookmark:
    """Keeps a file open where a part ended.

    Compressed files, CSV files and Parquet row groups can only be read from their start. With a
    bookmark, a process that reads many parts of one goes through it once, and not once for each part.
    """

    def __init__(self) -> None:
        self._kept: dict[object, Cursor] = {}

    @contextmanager
    def cursor(self, key: object, start: int, fresh: Cursor) -> Iterator[Cursor]:
        """The kept cursor if it lies between `fresh` and `start`, or else `fresh`."""
        kept = self._kept.pop(key, fresh)
        cursor = kept if fresh.position <= kept.position <= start else fresh
        yield cursor
        self._kept = {key: cursor}
