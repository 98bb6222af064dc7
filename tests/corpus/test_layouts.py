"""Corpora as people have them: TSV with and without quoting, arrays, chats, saved datasets and source."""

import csv
import gzip
import json
import os
import threading

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset, DatasetDict
from pyarrow import feather

from pick_best import read_texts, tokenize_corpus
from pick_best.bulk.plan import split_file
from pick_best.corpus.formats import read_part
from pick_best.corpus.records import Columns
from tests import tiny

SPEECH = ['"We will win.', "It will take time.", 'But we will."']
CHAT = [{"role": "user", "content": "Hallo?"}, {"role": "assistant", "content": "Hello\nworld!"}]
SHAREGPT = [{"from": "human", "value": "Hallo?"}, {"from": "gpt", "value": "Hello\nworld!"}]
CODE = "def main():\n    return 1\n\n\nmain()\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def texts(corpus, **options):
    return list(read_texts(corpus, **options))


@pytest.mark.filterwarnings("ignore:In .* a quote opens")
@pytest.mark.parametrize("row", ["{text}", "{id}\t{text}", "{text}\t{id}", "{id}\t{text}\t{id}x"])
@pytest.mark.parametrize(
    "rows",
    [
        SPEECH,
        [*SPEECH, *SPEECH],
        ['"Yes," she said.', "No.", 'A 5" disk'],
        ['"Never closed.', "Next."],
        ["First, this.", '"A whole quotation."', "Last."],
        ['"Yes, we will."', "Then, no."],
    ],
)
def test_a_tsv_without_quoting_gives_each_row_as_it_is(rows, row, tmp_path):
    lines = [row.format(id="id", text="text"), *(row.format(id=i, text=t) for i, t in enumerate(rows))]
    assert texts(write(tmp_path, {"a.tsv": "\n".join(lines)})) == rows


def test_a_tsv_that_could_be_either_says_how_it_was_read(tmp_path):
    with pytest.warns(UserWarning, match="each was read as a row"):
        assert texts(write(tmp_path, {"a.tsv": "\n".join(["text", *SPEECH])})) == SPEECH
    documents = ["A title\nIts first paragraph."] * 3
    pd.DataFrame({"text": documents}).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    with pytest.warns(UserWarning, match="read as one text"):
        assert texts(tmp_path / "a.tsv") == documents
    with pytest.warns(UserWarning, match="read as one text"):
        tokenize_corpus(tiny.byte_level(), tmp_path / "a.tsv", tmp_path / "out", workers=1)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('id\ttext\n1\t"We will win.\n\n2\tWe will."\n', ['"We will win.', 'We will."']),
        ('id\ttext\n1\t"We will win.\n2\tWe will."\t\n', ['"We will win.', 'We will."']),
        ('id\ttext\n1\t"We will win.\n2\tWe will."\n3\t""\n', ['"We will win.', 'We will."', '""']),
        ('id\ttext\n1\t"a\n2\tb\tc"\n', ["a\n2\tb\tc"]),
        ('text\nHe spoke.\n"a\n\nb"\n', ["He spoke.", "a\n\nb"]),
        ('text\n""\n"a\nb"\n', ["a\nb"]),
    ],
)
def test_lines_that_could_be_rows_are_never_merged_silently(content, rows, tmp_path):
    with pytest.warns(UserWarning, match="a quote opens on one line"):
        assert texts(write(tmp_path, {"a.tsv": content})) == rows


@pytest.mark.filterwarnings("ignore:In .* a quote opens")
def test_a_cell_that_lies_across_the_end_of_the_evidence_is_no_stray_quote(tmp_path, monkeypatch):
    monkeypatch.setattr("pick_best.corpus.tsv._EVIDENCE_BYTES", 100)
    documents = ["A line.\n" * 4 + "The end."] * 9
    pd.DataFrame({"text": documents}).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    assert texts(tmp_path / "a.tsv") == documents


@pytest.mark.filterwarnings("ignore:In .* a quote opens")
@pytest.mark.parametrize(
    "document", ["two\nlines", "A title\nA sentence.", "One. And two.\nThree.", "第一句。第二句。\n第三句。"]
)
def test_one_document_of_several_lines_in_a_single_column_stays_whole(document, tmp_path):
    rows = ["A line.", document, "Another line."]
    pd.DataFrame({"text": rows}).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    assert texts(tmp_path / "a.tsv") == rows


def test_an_empty_quoted_cell_is_no_text(tmp_path):
    assert texts(write(tmp_path, {"a.tsv": 'id\ttext\n1\t""\n2\tb\n'})) == ["b"]


@pytest.mark.filterwarnings("ignore:In .* a quote opens")
@pytest.mark.parametrize("quoting", [0, 1, 2])
@pytest.mark.parametrize(
    ("rows", "with_index"),
    [
        *((rows, index) for rows in (SPEECH, ["a\tb", "c"], ["a\n\nb"], ['"a"', "b\nc"]) for index in (0, 1)),
        (["plain", "two\nlines"], 1),
        ([*["plain"] * 200_000, 'late "quote"'], 1),
    ],
)
def test_a_tsv_that_pandas_quoted(rows, with_index, quoting, tmp_path):
    pd.DataFrame({"text": rows}).to_csv(tmp_path / "a.tsv", sep="\t", index=bool(with_index), quoting=quoting)
    assert texts(tmp_path / "a.tsv") == rows


def test_a_tsv_that_excel_quoted_for_its_commas(tmp_path):
    assert texts(write(tmp_path, {"a.tsv": 'id\ttext\r\n1\t"a, b"\r\n2\tc\r\n'})) == ["a, b", "c"]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.json.gz", "a.data"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("rows", [["é\n", "b"], [{"text": "é\n"}, {"text": None}, {"text": "b"}]])
def test_a_json_array(name, indent, rows, tmp_path):
    data = json.dumps(rows, indent=indent).encode("utf-8-sig")
    path = write(tmp_path, {name: gzip.compress(data) if name.endswith(".gz") else data})
    assert texts(path) == ["é\n", "b"]
    assert len(split_file(str(path), 3)) == 1


def test_a_json_array_in_a_pipe_and_text_that_starts_with_a_bracket(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=('[\n"a",\n"b"\n]',), daemon=True).start()
    assert texts(pipe) == ["a", "b"]
    assert texts(write(tmp_path, {"a.en": "[Music]\n[1] b\n"})) == ["[Music]", "[1] b"]
    assert texts(write(tmp_path, {"a.txt": '["a"]\n'})) == ['["a"]']


@pytest.mark.parametrize(("column", "turns"), [("messages", CHAT), ("conversations", SHAREGPT)])
def test_a_conversation_is_a_document(column, turns, tmp_path):
    frame = pd.DataFrame({column: [turns, turns[:1]], "id": [1, 2]})
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "a.json", orient="records")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.assign(**{column: frame[column].map(json.dumps)}).to_csv(tmp_path / "a.csv")
    write(tmp_path, {"bare.jsonl": "\n".join(map(json.dumps, frame[column]))})
    in_memory = [frame, pd.read_parquet(tmp_path / "a.parquet"), Dataset.from_pandas(frame)]
    for corpus in [*tmp_path.iterdir(), *in_memory]:
        assert texts(corpus) == texts(corpus, column=column) == ["Hallo?\n\nHello\nworld!", "Hallo?"]


def test_content_in_parts_and_turns_without_any():
    parts = [{"type": "image"}, {"type": "text", "text": "What is it?"}]
    turns = [{"role": "user", "content": parts}, {"role": "assistant", "content": None, "tool_calls": []}]
    assert texts([{"messages": turns}]) == ["What is it?"]


def test_tokenize_applies_the_chat_template(tmp_path):
    tok = tiny.sentencepiece_bpe()
    tok.chat_template = (
        "{{ bos_token }}{% for tool in tools or [] %}{{ tool.name }}{% endfor %}{% for m in messages %}"
        "{{ raise_exception('No robots') if m.role == 'robot' }}{{ m.role }}: {{ m.content }}</s>{% endfor %}"
    )
    tools = [{"name": "clock"}]
    rows = [{"messages": CHAT, "tools": tools}, {"conversations": SHAREGPT}, {"text": "Hello"}]
    rows.append({"messages": [{"role": "robot", "content": "Beep"}]})
    corpus, out = write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, rows))}), tmp_path / "out"
    options = {"add_special_tokens": True, "eos": True, "skip_damaged": True, "workers": 1}
    assert tokenize_corpus(tok, corpus, out, **options)["skipped"] == 1
    assert "No robots" in (out / "skipped.jsonl").read_text()
    assert pq.read_table(out / "data")["input_ids"].to_pylist() == [
        tok.apply_chat_template(CHAT, tools=tools, return_dict=False),
        tok.apply_chat_template(CHAT, return_dict=False),
        [*tok.encode("Hello"), tok.eos_token_id],
    ]
    tok.chat_template = None
    with pytest.raises(ValueError, match="has no chat template"):
        tokenize_corpus(tok, corpus, tmp_path / "other", **options)


def test_tools_in_a_csv_cell_reach_the_template_and_bad_ones_stop_nothing_else(tmp_path):
    tok, tools = tiny.byte_level(), [{"name": "clock"}]
    tok.chat_template = "{{ tools | tojson }}{% for m in messages %}{{ m.content }}{% endfor %}"
    cells = {"messages": [json.dumps(CHAT)] * 4, "tools": [json.dumps(tools), None, "clock", '["clock"]']}
    pd.DataFrame(cells).to_csv(corpus := tmp_path / "a.csv")
    assert texts(corpus) == ["Hallo?\n\nHello\nworld!"] * 4
    assert tokenize_corpus(tok, corpus, out := tmp_path / "out", skip_damaged=True, workers=1)["skipped"] == 2
    assert "its tools are 'clock'" in (out / "skipped.jsonl").read_text()
    assert pq.read_table(out / "data")["input_ids"].to_pylist() == [
        tok.apply_chat_template(CHAT, tools=given, return_dict=False) for given in (tools, None)
    ]


@pytest.mark.parametrize(
    ("train", "test", "description"),
    [
        ("train-times-train", "train-times-test", "dataset_info.json"),
        ("training_set/train", "training_set/dev", "dataset_infos.json"),
        ("data/train-00000-of-00001", "data/test-00000-of-00001", ".gitattributes"),
        ("nl/train_sft-00000-of-00001-1f2e", "nl/test_sft-00000-of-00001-3d4c", ".gitattributes"),
    ],
)
def test_a_held_out_split_is_read_only_by_name(train, test, description, tmp_path):
    write(tmp_path, {description: "{}", f"{train}.jsonl": '"seen"', f"{test}.jsonl": '"held out"'})
    assert texts(tmp_path) == ["seen"]
    assert texts(f"{tmp_path}/{test}*") == ["held out"]


def test_files_that_are_of_no_train_split_are_not_dropped_silently(tmp_path):
    write(tmp_path, {"a/dataset_info.json": "{}", "a/news.jsonl": '"a"', "a/books_train.jsonl": '"b"'})
    with pytest.warns(UserWarning, match=r"news\.jsonl, which are not of its train split"):
        assert texts(tmp_path / "a") == ["b"]
    assert texts(write(tmp_path, {"b/test-00000-of-00001.jsonl": '"c"'}).parent) == ["c"]


def test_a_saved_dataset_gives_its_train_split_once(tmp_path):
    train, test = Dataset.from_dict({"text": list("abc")}), Dataset.from_dict({"text": ["held out"]})
    DatasetDict(train=train, test=test).save_to_disk(tmp_path / "all", num_shards={"train": 2, "test": 1})
    (tmp_path / "all/train/cache-1.arrow").write_bytes(next(tmp_path.glob("all/test/*.arrow")).read_bytes())
    for name in ("", "all", "all/train", "all/train/data-*"):
        assert texts(tmp_path / name) == list("abc")
    assert texts(tmp_path / "all/test") == ["held out"]
    DatasetDict(test=test).save_to_disk(tmp_path / "tests")
    with pytest.raises(ValueError, match=r"no train split.*tests/test"):
        texts(tmp_path / "tests")
    next(tmp_path.glob("all/train/data-*")).unlink()
    with pytest.raises(FileNotFoundError, match="which is missing"):
        texts(tmp_path / "all")


def test_an_arrow_file_is_read_in_parts(tmp_path):
    rows, path = [str(number) for number in range(1000)], str(tmp_path / "a.arrow")
    feather.write_feather(pa.table({"text": rows}), path, chunksize=300)
    parts = split_file(path, 3)
    found = [(record.number, record.text) for part in parts for record in read_part(part, Columns())]
    assert (len(parts), found) == (3, list(enumerate(rows, 1)))


def test_bytes_that_are_not_utf8_in_a_table_have_a_row(tmp_path):
    table = pa.table({"id": ["x", "y"], "text": pa.array([b"a", b"\xe9"]).view(pa.string())})
    pq.write_table(table, tmp_path / "a.parquet")
    good, bad = read_part(split_file(str(tmp_path / "a.parquet"), 1)[0], Columns())
    assert (good[:2], bad.place) == (("a", "x"), "row 2")


@pytest.mark.parametrize("prefix", ["", "hf:"])
@pytest.mark.parametrize("empty", ["no rows", "no columns", "no bytes"])
def test_parquet_beside_its_description_and_an_empty_file(prefix, empty, tmp_path):
    write(tmp_path, {"dataset_infos.json": "{\n}", "README.md": "# News\n", "data/train-0.parquet": ""})
    for name in ("train-1", "train-3", "test-0"):
        pq.write_table(pa.table({"text": [name]}), tmp_path / f"data/{name}.parquet")
    if empty != "no bytes":
        table = pa.table({"text": pa.array([], pa.string())} if empty == "no rows" else {})
        pq.write_table(table, tmp_path / "data/train-0.parquet")
    (tmp_path / "data/train-2.parquet").write_bytes((tmp_path / "data/train-0.parquet").read_bytes())
    assert texts(f"{prefix}{tmp_path}") == ["train-1", "train-3"]


def test_a_file_of_source_or_markdown_is_a_document(tmp_path):
    files = {"README.md": "# A\r\n\r\nB\r\n", "src/a.py": CODE, "src/b.cs": "class B {\n}\n", "src/c.py": ""}
    write(tmp_path, {**files, "package.json": "{\n}", "src/__pycache__/a.pyc": b"\0", "z.txt": "a\nb\n"})
    with pytest.warns(UserWarning, match=r"package\.json"):
        assert texts(tmp_path) == ["# A\n\nB\n", CODE, "class B {\n}\n", "a", "b"]
    assert texts(f"{tmp_path}/**/*.py") == [CODE]
    assert texts(f"{tmp_path}/src/**") == [CODE, "class B {\n}\n"]
    assert len(split_file(str(tmp_path / "src/a.py"), 3)) == 1


def test_a_script_beside_data_is_not_the_corpus_and_czech_is_not_c_sharp(tmp_path):
    write(tmp_path, {"README.md": "Words. " * 99, "get.py": CODE, "news.txt": "A line of news.\n" * 3})
    with pytest.warns(UserWarning, match="Left out 2"):
        assert texts(tmp_path) == ["A line of news."] * 3
    assert texts(write(tmp_path, {"europarl.cs": "Dobrý den;\nAhoj.\n"})) == ["Dobrý den;", "Ahoj."]


def test_a_long_cell_is_read_without_lifting_the_limit_of_other_csv_readers(tmp_path):
    before, long = csv.field_size_limit(1000), "a" * 200_000
    try:
        assert texts(write(tmp_path, {"a.csv": f"text\n{long}\n"})) == [long]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)
