"""Find a file's format from its name, read its lines, and remember where a reader stopped."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

BLOCK = 1 << 18
BOM = b"\xef\xbb\xbf"

Line = tuple[int, bytes]
"""A line's number, from 1, and its bytes with the line end."""

# What the decompressors raise on a file that is truncated or has another format than its name says.
STREAM_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)

_FORMATS = {
    ".txt": "text",
    ".text": "text",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}
_SOURCE = re.compile(
    r"\.(md|mdx|markdown|rst|adoc|tex|html?|css|scss|py|pyi|pyx|js|mjs|cjs|jsx|ts|tsx|vue|svelte|c|h|cc|cpp"
    r"|cxx|hh|hpp|cu|m|mm|java|kt|kts|scala|groovy|go|rs|swift|zig|dart|rb|php|pm|lua|r|jl|hs|exs?|erl|clj"
    r"|lisp|f90|sql|sh|bash|zsh|ps1|proto|cmake|toml|ya?ml)"
)
# In `europarl.cs` the ending is Czech, not C#. These count as source code only if they read like it.
_ALSO_LANGUAGES = (".cs", ".ml", ".pl")
_CODE = re.compile(rb"^(#!|(using|use|namespace) .*;|let .*=)|[{}]\s*$", re.MULTILINE)
_NOT_TEXT: dict[bytes | tuple[bytes, ...], str] = {
    b"PK\x03\x04": "it is a zip archive, as .xlsx and .docx files are too. Unpack it, or save it as text.",
    b"\x1f\x8b": "it is compressed with gzip. End its name in .gz.",
    b"PAR1\x15": "it is Parquet. End its name in .parquet.",
    (b"\xff\xfe", b"\xfe\xff"): "line 1 is not UTF-8 (UTF-16, or not text). Save the file as UTF-8.",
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
    """Name the file's format from its extension, or return None if the extension is unknown.

    >>> format_of("news.JSONL.gz"), format_of("notes.md"), format_of("train.en")
    ('json', 'source', None)
    """
    suffix = _suffix(os.path.splitext(path)[0] if is_compressed(path) else path)
    if suffix in _ALSO_LANGUAGES and os.path.isfile(path):
        with suppress(*STREAM_ERRORS), opened(path) as stream:
            return "source" if _CODE.search(stream.read(2048)) else None
    return "source" if _SOURCE.fullmatch(suffix) else _FORMATS.get(suffix)


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """Open a file for reading bytes, and decompress it if its name says so."""
    with open(path, "rb") as raw, _CODECS.get(_suffix(path), lambda raw: raw)(raw) as stream:
        yield stream


def uncompressed_size(path: str) -> int:
    """Return the size in bytes. For a large compressed file, it is estimated from the file's start."""
    size = os.path.getsize(path)
    if not is_compressed(path):
        return size
    with open(path, "rb") as raw, _CODECS[_suffix(path)](raw) as stream:
        sample = 0
        while raw.tell() < 4 * BLOCK and (block := stream.read(BLOCK)):
            sample += len(block)
        return sample * size // max(raw.tell(), 1) if stream.read(1) else sample


def lines_before(path: str, offsets: list[int]) -> list[tuple[int, int]]:
    """For each sorted offset in an uncompressed file, find where the next line starts and count the lines before."""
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


def numbered_lines(path: str, position: int = 0, number: int = 0) -> Iterator[tuple[int, Line]]:
    """Yield the lines from `position` on, in the form that a `Cursor` takes: (end offset, (number, line))."""
    try:
        with opened(path) as stream:
            if position:
                stream.seek(position)
            while block := _block(stream, BLOCK):
                if number == 0:
                    _check_is_text(block)
                for line in block.splitlines(keepends=True):
                    position += len(line)
                    number += 1
                    yield position, (number, line)
    except STREAM_ERRORS as error:
        raise DamagedFile(f"after line {number}, " * bool(number) + unreadable(error)) from error


def _check_is_text(start: bytes) -> None:
    for signature, cause in _NOT_TEXT.items():
        if start.startswith(signature):
            raise DamagedFile(cause)
    # A text may hold a stray zero byte. UTF-16 has one with each space and line end.
    zeros = start.count(b"\0")
    is_frequent = 2 * zeros > start.count(b" ") + start.count(b"\n")
    # In Punjabi or Thai, half of a UTF-16 letter can be the byte of a space or a line end.
    is_scattered = zeros - 2 * start.count(b"\0\0") > 1 + len(start) // 500
    if is_frequent or is_scattered:
        raise DamagedFile(
            "it holds zero bytes, as UTF-16 and binary files do. Save it as UTF-8; "
            "or if it is an archive, such as a .tar, unpack it first."
        )


def unreadable(error: Exception) -> str:
    fix = "Check that it is complete, and has the format that its name says."
    return f"the file cannot be read ({str(error).strip()}). {fix}"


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
        """Give the remembered cursor if it is between `fresh` and `start`, and otherwise `fresh`."""
        kept = self._kept.pop(key, fresh)
        cursor = kept if fresh.position <= kept.position <= start else fresh
        yield cursor
        self._kept = {key: cursor}
