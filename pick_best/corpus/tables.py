"""Read Parquet and Arrow a few rows at a time. pyarrow is slow to import, so it is imported only when needed."""

import os
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from .records import Columns, Damage, Part, Record, read_row
from .streams import (
    STREAM_ERRORS,
    Bookmark,
    Cursor,
    DamagedFile,
    format_of,
    is_compressed,
    opened,
    unreadable,
)

_BATCH_ROWS = 256


def _open_parquet(path: str) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source: Any = path
    try:
        with open(path, "rb") as raw:
            # A `.parquet.gz` file is usually plain Parquet that uses gzip inside.
            if is_compressed(path) and raw.read(4) != b"PAR1":
                with opened(path) as stream:
                    source = pa.BufferReader(stream.read())
        # Without these options a whole row group is held in memory, and it may be the whole file.
        return pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    except (pa.ArrowException, *STREAM_ERRORS) as error:
        raise DamagedFile(unreadable(error)) from error


def _arrow_batches(path: str) -> Iterator[Any]:
    """`datasets` writes Arrow's stream format, and most other programs its file format."""
    import pyarrow as pa

    try:
        with opened(path) as stream:
            source = pa.BufferReader(stream.read()) if is_compressed(path) else pa.memory_map(path)
        if source.read_at(6, 0) == b"ARROW1":
            file = pa.ipc.open_file(source)
            yield from map(file.get_batch, range(file.num_record_batches))
        else:
            yield from pa.ipc.open_stream(source)
    except (pa.ArrowException, *STREAM_ERRORS) as error:
        raise DamagedFile(unreadable(error)) from error


def count_rows(path: str) -> int:
    if not os.path.getsize(path):
        return 0
    if format_of(path) == "arrow":
        return sum(map(len, _arrow_batches(path)))
    return _open_parquet(path).metadata.num_rows


def read_arrow(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    end = 0
    for batch in _arrow_batches(part.source) if os.path.getsize(part.source) else ():
        start, end = end, end + len(batch)
        for first in range(max(start, part.start), min(end, part.stop), _BATCH_ROWS):
            some = batch.slice(first - start, min(_BATCH_ROWS, part.stop - first))
            for number, row in enumerate(_rows(some.select(columns.wanted(some.schema.names))), first + 1):
                yield read_row(row, number, part.source, columns)


def read_parquet(part: Part, columns: Columns, bookmark: Bookmark) -> Iterator[Record]:
    # A job that had nothing to write leaves a file without rows, and often without columns or any bytes.
    if not os.path.getsize(part.source) or not (file := _open_parquet(part.source)).metadata.num_rows:
        return
    names = columns.wanted(file.schema_arrow.names)
    sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
    starts = [0, *accumulate(sizes)]
    first = bisect_right(starts, part.start) - 1

    def rows() -> Iterator[tuple[int, Any]]:
        import pyarrow as pa

        for group in range(first, file.num_row_groups):
            number, end = starts[group : group + 2]
            try:
                for batch in file.iter_batches(_BATCH_ROWS, [group], names, use_threads=False):
                    for row in _rows(batch):
                        number += 1
                        yield number, row
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                yield end, Damage(part.source, f"rows {number + 1} to {end}", unreadable(error))

    with bookmark.cursor((part.source, columns), part.start, Cursor(rows(), starts[first])) as cursor:
        deque(cursor.until(part.start), maxlen=0)
        for row in cursor.until(part.stop):
            yield row if isinstance(row, Damage) else read_row(row, cursor.position, part.source, columns)


def _rows(batch: Any) -> list[dict[str, Any]]:
    try:
        return batch.to_pylist()
    except UnicodeDecodeError:  # Read the texts as bytes and decode each one, so the error can name its row.
        import pyarrow as pa

        strings = (pa.string(), pa.large_string())
        fields = [(f.name, pa.large_binary() if f.type in strings else f.type) for f in batch.schema]
        rows = pa.table(batch).cast(pa.schema(fields)).to_pylist()
        return [{name: _decoded(value) for name, value in row.items()} for row in rows]


def _decoded(value: Any) -> Any:
    with suppress(UnicodeDecodeError):
        return value.decode() if isinstance(value, bytes) else value
    return value
