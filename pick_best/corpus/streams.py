"""A file's format by its name, and its bytes in blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

BLOCK = 1 << 20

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


def blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """The lines that start in the next `size` bytes, about a megabyte at a time."""
    while size > 0 and (block := stream.read(min(BLOCK, size))):
        if not block.endswith(b"\n"):
            block += stream.readline()
        size -= len(block)
        yield block


def count_lines(block: bytes) -> int:
    """As many as `block.splitlines()` gives, if the block ends with a line's end."""
    return len(block.splitlines()) if b"\r" in block else block.count(b"\n")
