import gzip
import json
import multiprocessing
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.readers import JsonlReader

from pick_best import PickBestTokenizer
from pick_best.bulk import steps
from pick_best.bulk.job import TokenizeJob, tokenize_corpus
from tests import tiny

TEXTS = [f"{number} {text}" for number in range(12) for text in tiny.TEXTS.values()]
KEYS = [f"doc-{number}" for number in range(len(TEXTS))]
SMALL = {"shard_size": 2000, "workers": 2}


@pytest.fixture(scope="module")
def tok():
    return tiny.byte_level()


@pytest.fixture
def corpus(tmp_path):
    pd.DataFrame({"id": KEYS, "text": TEXTS}).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    return tmp_path / "a.jsonl"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def rows(out):
    return pq.read_table(out / "data").to_pydict()


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def during_task(monkeypatch, rank, action):
    """Forked workers inherit the patch, and do `action` when a task's shard is half written."""
    run = steps.ReadPlan.run

    def patched(self, data, task, world_size):
        for number, document in enumerate(run(self, data, task, world_size)):
            if task == rank and number == 2:
                action()
            yield document

    monkeypatch.setattr(steps, "_BATCH_DOCUMENTS", 1)
    monkeypatch.setattr(steps.ReadPlan, "run", patched)


@pytest.fixture
def interrupted(tok, corpus, out, monkeypatch):
    def fail():
        raise OSError("the disk went away")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="went away"):
        during_task(patch, 3, fail)
        tokenize_corpus(tok, corpus, out, shard_size=2000, workers=1)


@pytest.mark.parametrize(
    "make",
    [
        tiny.byte_level,
        tiny.unigram,
        tiny.wordpiece,
        lambda: PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")]),
    ],
)
def test_datasets_opens_the_tokenizers_own_ids(make, corpus, out, tmp_path):
    tok = make()
    manifest = tokenize_corpus(tok, corpus, out, **SMALL)
    expected = tok(TEXTS, add_special_tokens=False)["input_ids"]
    dataset = load_dataset(str(out), split="train", cache_dir=tmp_path / "cache")
    assert dataset.to_dict() == {"id": KEYS, "input_ids": expected}
    assert manifest == json.loads((out / "manifest.json").read_text())
    assert (manifest["documents"], manifest["tokens"]) == (len(TEXTS), sum(map(len, expected)))
    assert len(manifest["shards"]) > 3
    assert sorted(os.listdir(out)) == ["data", "manifest.json"]
    assert str(tmp_path) not in json.dumps(manifest)


def test_documents_without_an_id_get_their_place(tok, tmp_path, out):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/a.txt").write_text("one\n\ntwo\nthree\n")
    (tmp_path / "in/sub/b.csv").write_text('ID,text\n7,"x\ny"\n8,\n,z\n')
    manifest = tokenize_corpus(tok, tmp_path / "in", out, shard_size=6)
    assert rows(out)["id"] == ["a.txt:1", "a.txt:3", "a.txt:4", "7", "sub/b.csv:5"]
    assert manifest["empty"] == 1


def test_a_dataset_is_read_a_file_to_a_task(tok, tmp_path, out):
    (tmp_path / "set").mkdir()
    for index in range(2):
        pd.DataFrame({"text": TEXTS[index : index + 1]}).to_parquet(tmp_path / f"set/train-{index}.parquet")
    manifest = tokenize_corpus(tok, f"hf:{tmp_path}/set", out)
    assert (len(manifest["shards"]), manifest["inputs"][0]["name"]) == (2, "hf:set")
    assert rows(out)["input_ids"] == tok(TEXTS[:2])["input_ids"]
    assert rows(out)["id"] == ["hf:set:1:1", "hf:set:2:1"]


def test_end_of_text(tok, corpus, out):
    tokenize_corpus(tok, corpus, out, eos=True)
    assert rows(out)["input_ids"] == [[*ids, tok.eos_token_id] for ids in tok(TEXTS)["input_ids"]]
    bert = tiny.wordpiece()
    tokenize_corpus(bert, corpus, out, eos="[SEP]", add_special_tokens=True, force=True)
    assert rows(out)["input_ids"] == bert(TEXTS)["input_ids"]
    for eos, message in ((True, "no end-of-text token"), ("<nope>", "not a token")):
        with pytest.raises(ValueError, match=message):
            tokenize_corpus(bert, corpus, out, eos=eos, force=True)


def test_killed_midway_it_finishes_with_the_same_shards(tok, corpus, out, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "_BATCH_DOCUMENTS", 1)  # The same row groups in all three runs.

    def hang():
        (tmp_path / "hanging").touch()
        time.sleep(60)

    with monkeypatch.context() as patch:
        during_task(patch, 3, hang)
        run = multiprocessing.get_context("fork").Process(
            target=tokenize_corpus, args=(tok, corpus, out), kwargs=SMALL
        )
        run.start()
    while run.is_alive() and not (tmp_path / "hanging").exists():
        time.sleep(0.02)
    with pytest.raises(OSError, match="Another run"):
        tokenize_corpus(tok, corpus, out, **SMALL)
    run.kill()
    run.join()
    assert all(name.startswith(".") for name in os.listdir(out))
    first = (out / ".unfinished/data/train-00000.parquet").stat().st_mtime_ns
    tokenize_corpus(tok, corpus, out, **SMALL)
    tokenize_corpus(tok, corpus, tmp_path / "clean", shard_size=2000, workers=1)
    assert files(out) == files(tmp_path / "clean")
    assert (out / "data/train-00000.parquet").stat().st_mtime_ns == first


def test_a_killed_worker_is_an_error_and_not_a_hang(tok, corpus, out, monkeypatch):
    during_task(monkeypatch, 1, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(ChildProcessError, match="worker was killed"):
        tokenize_corpus(tok, corpus, out, **SMALL)


def test_a_full_disk_leaves_no_shard_that_looks_finished(tok, corpus, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no room"):
        during_task(patch, 1, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900)))
        tokenize_corpus(tok, corpus, out, shard_size=2000, workers=1)
    assert [path.name for path in out.rglob("*.parquet*")] == ["train-00000.parquet"]
    assert all(name.startswith(".") for name in os.listdir(out))
    assert tokenize_corpus(tok, corpus, out, **SMALL)["documents"] == len(TEXTS)


def test_it_refuses_to_resume_another_job(interrupted, tok, corpus, out):
    with pytest.raises(ValueError, match="another tokenizer"):
        tokenize_corpus(tiny.byte_level("nl"), corpus, out, **SMALL)
    with pytest.raises(ValueError, match="other options"):
        tokenize_corpus(tok, corpus, out, eos=True, **SMALL)
    corpus.write_text(corpus.read_text().replace("Hello", "Jello"))
    with pytest.raises(ValueError, match="other inputs"):
        tokenize_corpus(tok, corpus, out, **SMALL)
    assert tokenize_corpus(tok, corpus, out, force=True)["documents"] == len(TEXTS)


@pytest.mark.parametrize(
    ("remove", "lost"), [(os.remove, "data/train-00001.parquet"), (shutil.rmtree, "data")]
)
def test_shards_lost_before_resuming_are_written_again(interrupted, tok, corpus, out, remove, lost):
    remove(out / ".unfinished" / lost)
    tokenize_corpus(tok, corpus, out, **SMALL)
    assert rows(out)["id"] == KEYS


def test_interrupted_between_the_shards_and_the_manifest(tok, corpus, out, monkeypatch):
    replace = Path.replace

    def interrupt(path, target):
        if target.name == "manifest.json":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt)
        tokenize_corpus(tok, corpus, out, **SMALL)
    assert tokenize_corpus(tok, corpus, out, **SMALL)["documents"] == len(rows(out)["id"]) == len(KEYS)


def test_an_output_is_replaced_only_by_force_and_by_a_whole_one(tok, corpus, out, tmp_path):
    manifest = tokenize_corpus(tok, corpus, out, **SMALL)
    before = files(out)
    assert tokenize_corpus(tok, corpus, out, **SMALL) == manifest
    (tmp_path / "bad.jsonl").write_text("{")
    with pytest.raises(ValueError, match="broken JSON"):
        tokenize_corpus(tok, tmp_path / "bad.jsonl", out, force=True)
    with pytest.raises(FileExistsError, match=r"other options.*--force"):
        tokenize_corpus(tok, corpus, out)
    assert before.items() <= files(out).items()
    tokenize_corpus(tok, corpus, out, force=True)
    assert os.listdir(out / "data") == ["train-00000.parquet"]


def test_an_output_below_a_file_is_refused(tok, corpus):
    with pytest.raises(FileExistsError, match=r"a\.jsonl is a file; name a folder"):
        tokenize_corpus(tok, corpus, corpus / "out")


def test_force_spares_the_users_own_data(tok, corpus, out):
    (out / "data").mkdir(parents=True)
    (out / "data/mine.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="not written by"):
        tokenize_corpus(tok, corpus, out, force=True)
    with pytest.raises(ValueError, match="both read and written"):
        tokenize_corpus(tok, out / "data", out, force=True)
    assert files(out) == {Path("data/mine.txt"): b"mine"}


def test_damage_stops_the_job_or_is_counted(tok, corpus, out, tmp_path):
    lines = corpus.read_bytes().splitlines(keepends=True)
    corpus.write_bytes(b"".join([*lines[:50], b"{oops\n", *lines[50:]]))
    (cut := tmp_path / "cut.txt.gz").write_bytes(gzip.compress(b"lost\n")[:-9])
    with pytest.raises(ValueError, match=r"a.jsonl, line 51: broken JSON.*--skip-damaged"):
        tokenize_corpus(tok, [corpus, cut], out, shard_size=2000, workers=1)
    manifest = tokenize_corpus(tok, [corpus, cut], out, skip_damaged=True, **SMALL)
    skipped = [json.loads(line) for line in (out / "skipped.jsonl").read_text().splitlines()]
    assert [(entry["source"], entry["place"]) for entry in skipped] == [
        ("a.jsonl", "line 51"),
        ("cut.txt.gz", None),
    ]
    assert manifest["skipped"] == 2
    assert load_dataset(str(out), split="train", cache_dir=tmp_path / "cache").to_dict()["id"] == KEYS


def test_skipping_everything_is_an_error(tok, corpus, out):
    with pytest.raises(ValueError, match=r"holds no text.*no column 'body'"):
        tokenize_corpus(tok, corpus, out, column="body", skip_damaged=True)
    assert not out.exists()


def test_a_job_runs_on_an_executor_of_the_users(tok, corpus, out):
    job = TokenizeJob(tok, corpus, out, shard_size=2000)
    steps._tokenizers.clear()  # As on another machine.
    LocalPipelineExecutor(**job.executor_arguments, workers=1, local_tasks=2).run()
    with pytest.raises(ValueError, match="tasks are not done"):
        job.finish()
    LocalPipelineExecutor(**job.executor_arguments, workers=1).run()
    job.finish()
    assert rows(out)["input_ids"] == tok(TEXTS)["input_ids"]


def test_the_step_follows_datatroves_own(tok, corpus, out, tmp_path):
    keep = LambdaFilter(lambda document: document.id == "doc-3")
    pipeline = [JsonlReader(str(tmp_path), glob_pattern="*.jsonl"), keep, steps.TokenizeToParquet(tok, out)]
    LocalPipelineExecutor(pipeline, logging_dir=str(tmp_path / "logs")).run()
    assert rows(out) == {"id": ["doc-3"], "input_ids": [tok.encode(TEXTS[3])]}


def test_the_import_paths_of_the_first_release_work():
    from pick_best.corpus import bulk
    from pick_best.corpus import steps as old_steps

    assert (bulk.TokenizeJob, old_steps.TokenizeToParquet) == (TokenizeJob, steps.TokenizeToParquet)
