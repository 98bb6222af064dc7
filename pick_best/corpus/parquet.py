"""Parquet, a few rows at a time. pyarrow is imported on use, so other formats do not wait for it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from .records import Columns, Damage, Part, Record, read_row
from .streams import STREAM_ERRORS, Bookmark, Cursor, DamagedFile, is_compressed, opened, unreadable


def open_parquet(path: str) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source: Any = path
    try:
        with open(path, "rb") as raw:
            # `.parquet.gz` most often names the codec inside the file.
            if is_compressed(path) and raw.read(4) != b"PAR1":
                with opened(path) as stream:
                    source = pa.BufferReader(stream.read())
        # Without these options a whole row group is held in memory, and it may be the whole file.
        return pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    except (pa.ArrowException, *STREAM_ERRORS) as error:
        raise DamagedFile(unreadable(error)) from error


def read_parquet(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    file = open_parquet(part.source)
    names = columns.find(file.schema_arrow.names)
    sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
    starts = [0, *accumulate(sizes)]
    first = bisect_right(starts, part.start) - 1

    def rows() -> Iterator[tuple[int, Any]]:
        import pyarrow as pa

        for group in range(first, file.num_row_groups):
            number, end = starts[group : group + 2]
            try:
                for text, key in _cells(file, group, *names):
                    number += 1
                    yield number, {"text": text, "id": key}
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                yield end, Damage(part.source, f"rows {number + 1} to {end}", unreadable(error))

    with bookmark.cursor((part.source, columns), part.start, Cursor(rows(), starts[first])) as cursor:
        deque(cursor.until(part.start), maxlen=0)
        defaults = Columns()
        for row in cursor.until(part.stop):
            yield row if isinstance(row, Damage) else read_row(row, cursor.position, part.source, defaults)


def _cells(file: Any, group: int, text_name: str, id_name: str | None) -> Iterator[tuple[Any, Any]]:
    import pyarrow as pa

    names = list({text_name, id_name or text_name})
    for batch in file.iter_batches(256, [group], names, use_threads=False):
        texts = batch[text_name]
        if pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type):
            texts = texts.cast(pa.large_binary())  # Decoded row by row, so that damage has a place.
        ids = batch[id_name].to_pylist() if id_name else [None] * len(batch)
        yield from zip(texts.to_pylist(), ids, strict=True)
