import bz2
import csv
import gzip
import io
import json
import lzma
import tracemalloc

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset, DatasetDict

from pick_best.corpus.reader import read_texts

TEXTS = ["Héllo, wörld; ok", 'She said "hi"', " नमस्ते\u2028दुनिया\x85 ", "NA", "007"]
CODECS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def encoded(suffix, texts=TEXTS, separator=None):
    if suffix == ".txt":
        return "".join(f"{text}\n" for text in texts).encode()
    if suffix == ".jsonl":
        return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()
    if suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), buffer := io.BytesIO())
        return buffer.getvalue()
    delimiter = separator or {".csv": ",", ".tsv": "\t"}[suffix]
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(
        [("id", "text"), *enumerate(texts)]
    )
    return text.getvalue().encode()


@pytest.fixture
def read(tmp_path):
    def read(name, data, **options):
        (tmp_path / name).write_bytes(data)
        return list(read_texts(tmp_path / name, **options))

    return read


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("suffix", [".txt", ".jsonl", ".csv", ".tsv", ".parquet"])
def test_every_format_and_codec(read, suffix, codec):
    assert read(f"a{suffix}{codec}".upper(), CODECS[codec](encoded(suffix))) == TEXTS


@pytest.mark.parametrize("suffix", [".txt", ".jsonl", ".csv", ".tsv"])
@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n\n"),
        lambda data: data.rstrip(b"\n"),
        lambda data: data.replace(b"text", b"Text"),
    ],
    ids=["bom", "crlf", "cr", "blank lines", "no last newline", "header case"],
)
def test_files_as_people_save_them(read, suffix, change):
    assert read(f"a{suffix}", change(encoded(suffix))) == TEXTS


@pytest.mark.parametrize("separator", ";\t|")
def test_another_separator_under_a_title(read, separator):
    assert read("a.csv", b"Export, 2024\n\n" + encoded(".csv", separator=separator)) == TEXTS


@pytest.mark.parametrize(
    ("data", "texts"),
    [
        (b'id,text\r\n1,"a\r\nb"\r\n,\r\n', ["a\nb"]),
        (b'text\na, b\n"c, d"\ntext\n', ["a, b", "c, d", "text"]),
        (b'id, text\n1, "a, b"\n', ["a, b"]),
        (b"id,text\n1, a\nid,text\n2,b\n", [" a", "b"]),
        (b"text,id\n" + b"a" * 200_000 + b",1\n", ["a" * 200_000]),
        (b"", []),
        (b"text\na stray\0 byte\n", ["a stray\0 byte"]),
        (b"text\n" + b"a " * 99 + bytes(9), ["a " * 99 + "\0" * 9]),
        (b"News,,\nExport, May, 2024\nid,text,lang\n1,a,nl\n", ["a"]),
        (b"Source,web\n\nid,text\n1,a\n", ["a"]),
    ],
    ids=[
        "crlf in a cell",
        "one column",
        "padded",
        "joined files",
        "long cell",
        "empty",
        "zero byte",
        "a run of zero bytes",
        "titles",
        "a block above",
    ],
)
def test_csv_cells(read, data, texts):
    assert read("a.csv", data) == texts


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_nulls_and_columns(read, suffix):
    data = encoded(suffix, ["a", None, "", "b"])
    assert read(f"a{suffix}", data, column="TEXT") == ["a", "b"]
    with pytest.raises(ValueError, match=rf"a\{suffix}.*no column 'body'.*'text'.*--column"):
        read(f"a{suffix}", data, column="body")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", b'{"text": "a"}\n\n{"text": "b\n', "a.jsonl, line 3: broken JSON"),
        ("a.jsonl", b'{"text": "\\ud83d"}\n', "line 1: .*half of a character"),
        ("a.jsonl", b'{"text": 5}\n', "line 1: found 5"),
        ("a.jsonl", b'{"a":' * 100_000, "line 1: broken JSON"),
        ("a.json", b'[\n{"text": "a"},\n{"text', "line 3 has broken JSON"),
        ("a.data", b'[{"text": "a"}, {"text', "broken JSON.*end its name in .txt"),
        ("a.json", b'[\n{},\n{"text": "a"}]', "row 1: there is no column 'text'"),
        ("a.json", b'["a", 5]', "row 2: found 5"),
        ("a.json", b'["\\ud83d"]', "row 1: .*half of a character"),
        ("a.jsonl", b'{"messages": [{"who": "a"}]}', "line 1: .*'role' and 'content'"),
        ("a.csv", b"id,messages\n1,Hello\n", "line 2: found no conversation"),
        ("a.py", b"a = 1\n# caf\xe9\n", "a.py: in line 2, byte 0xE9"),
        ("a.zip", b"PK\x03\x04\x14\0\0\0\xe9", "a.zip: it is a zip archive"),
        ("a.jsonl", gzip.compress(b"{}"), "End its name in .gz"),
        ("a.arrow", b"not arrow", "a.arrow: the file cannot be read"),
        *[
            ("a.txt", text.encode(encoding), "a.txt: it holds zero bytes, as UTF-16")
            for text in ("भारत एक देश है\n", "Привет, мир", "ਪੰਜਾਬ ਇੱਕ ਸੂਬਾ ਹੈ\n", "ประชาชนภาคเหนือชอบภาษา\n" * 9)
            for encoding in ("utf-16-le", "utf-16-be")
        ],
        ("a.data", b'{"text": "a"}\n', "holds JSON"),
        ("a.txt", b"a\ncaf\xe9\n", "a.txt, line 2: byte 0xE9 is not UTF-8"),
        ("a.txt", "abc\n".encode("utf-16"), "a.txt: line 1 is not UTF-8"),
        ("a.csv", b'id,text\n1,"a\ncaf\xe9"\n', "a.csv, line 3: byte 0xE9"),
        ("a.csv", b"id,text\n1,a,b\n", "line 2: broken row"),
        ("a.csv", b'id,text\n1,"a\n2,b\n', "lines 2 to 3: broken row"),
        ("a.csv", b"text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", b"id,type,body\n1,text,a\n2,image,b\n", "columns are 'id', 'type', 'body'"),
        ("a.csv", b'id,body\n1,"a\ntext\nb"\n', "columns are 'id', 'body'"),
        ("a.tar.gz", gzip.compress(b"news.txt".ljust(512, b"\0") + b"a\n", mtime=0), "unpack it first"),
        ("a.parquet", encoded(".parquet")[:-9], "a.parquet: the file cannot be read"),
        *[
            (f"a.txt{end}", pack(encoded(".txt"))[:-9], "cannot be read")
            for end, pack in CODECS.items()
            if end
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(read, name, data, message):
    with pytest.raises(ValueError, match=message):
        read(name, data)


def test_folders_and_globs(tmp_path):
    for name in ("b.txt", "a[1].txt", "sub/c.txt", ".hidden.txt", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    with pytest.warns(UserWarning, match="README.md"):
        assert list(read_texts(tmp_path)) == ["a[1].txt", "b.txt", "sub/c.txt"]
    assert list(read_texts([tmp_path / "b.txt", f"{tmp_path}/**/*.txt"])) == [
        "b.txt",
        "a[1].txt",
        "sub/c.txt",
    ]
    assert list(read_texts(str(tmp_path / "a[1].txt"))) == ["a[1].txt"]
    assert list(read_texts(tmp_path.glob("[ab]*"))) == ["a[1].txt", "b.txt"]


@pytest.mark.parametrize(
    "corpus", ["Some text.", ["corpsu.txt"], ["my old corpsu"], ("data/part?",), {"नमस्ते"}]
)
def test_a_mistyped_path_is_never_text(corpus):
    with pytest.raises(FileNotFoundError, match=r"iter\(texts\)"):
        read_texts(corpus)


def test_texts_in_python():
    assert list(read_texts(["A whole sentence.", "b"])) == ["A whole sentence.", "b"]
    table = {"id": [1, 2, 3], "text": ["a.txt", None, "b"]}
    for corpus in (iter(table["text"]), table, pd.DataFrame(table), Dataset.from_dict(table)):
        assert list(read_texts(corpus)) == ["a.txt", "b"]
    with pytest.raises(ValueError, match="mixes texts"):
        read_texts(["A whole sentence.", "corpus.txt"])
    with pytest.raises(ValueError, match="one split"):
        read_texts(DatasetDict(train=Dataset.from_dict(table)))


def test_a_dataset_through_datasets(tmp_path):
    (tmp_path / "train.parquet").write_bytes(encoded(".parquet"))
    (tmp_path / "test.parquet").write_bytes(encoded(".parquet", ["held out"]))
    assert list(read_texts(f"hf:{tmp_path}")) == TEXTS
    assert list(read_texts(f"hf:{tmp_path}:default:test")) == ["held out"]
    with pytest.raises(ValueError, match=r"Cannot open.*train"):
        list(read_texts(f"hf:{tmp_path}::dev"))
    with pytest.raises(ValueError, match="no column 'body'"):
        list(read_texts(f"hf:{tmp_path}", column="body"))


@pytest.mark.parametrize("suffix", [".txt", ".jsonl", ".csv", ".parquet"])
def test_it_streams(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").write_bytes(encoded(suffix, ["word " * 200] * 10_000))
    tracemalloc.start()
    count = sum(1 for _ in read_texts(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000
    assert peak < 3_000_000
