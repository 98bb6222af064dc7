import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pick_best.bulk.plan import plan_tasks, split_file
from pick_best.corpus.formats import read_part
from pick_best.corpus.records import Columns, Damage, Part
from pick_best.corpus.streams import Bookmark

PIECES = [b"a", b"1,b", b"\n", b"\r\n", b"\r", b'"', b",", b"\xff", "é".encode(), b'{"text": "c"}\n']


def assert_parts_make_the_whole(path, count, workers):
    bookmarks = [Bookmark() for _ in range(workers)]
    records = [
        record
        for rank, part in enumerate(split_file(str(path), count))
        for record in read_part(part, Columns(), bookmarks[rank % workers])
    ]
    assert records == list(read_part(Part(str(path)), Columns()))
    return records


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.jsonl.gz", "a.csv.gz"])
@given(st.lists(st.sampled_from(PIECES), max_size=60), st.integers(1, 12), st.integers(1, 3))
def test_parts_hold_each_record_once(tmp_path, name, pieces, count, workers):
    data = b"id,text\n" + b"".join(pieces)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert_parts_make_the_whole(tmp_path / name, count, workers)


@given(st.integers(1, 600), st.integers(1, 400), st.integers(1, 9), st.integers(1, 3))
def test_parquet_parts_hold_each_row_once(tmp_path, rows, group, count, workers):
    pd.DataFrame({"text": list(map(str, range(rows)))}).to_parquet(tmp_path / "a.pq", row_group_size=group)
    assert len(assert_parts_make_the_whole(tmp_path / "a.pq", count, workers)) == rows


def test_a_damaged_row_group_costs_only_its_rows(tmp_path):
    path = tmp_path / "a.parquet"
    frame = pd.DataFrame({"text": [f"row {row:02}" for row in range(30)]})
    frame.to_parquet(path, row_group_size=10, compression=None, write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"row 15", b"wor 15"))
    records = assert_parts_make_the_whole(path, 7, 2)
    assert [record.place for record in records if isinstance(record, Damage)] == ["rows 11 to 20"]
    assert len(records) == 21


def test_small_files_share_a_task_and_large_ones_are_cut(tmp_path):
    for name, lines in {"a": 2, "b": 2, "c": 30, "d": 1}.items():
        (tmp_path / name).write_text("123456789\n" * lines)
    tasks = plan_tasks(sorted(map(str, tmp_path.iterdir())), 100)
    assert ["".join(part.source[-1] for part in task) for task in tasks] == ["ab", "c", "c", "c", "d"]
