"""Time reading and tokenizing a corpus.

python benchmarks/bulk.py read SCRATCH
python benchmarks/bulk.py speed SCRATCH
python benchmarks/bulk.py memory SCRATCH [stock|composite]
"""

import gzip
import json
import shutil
import subprocess
import sys
import time
from collections import deque
from functools import partial
from pathlib import Path

import datasets
import psutil
from harness import data, documents, seconds
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer
from pick_best.bulk.job import tokenize_corpus
from pick_best.bulk.local import cores
from pick_best.corpus.reader import read_texts

STOCK = "answerdotai/ModernBERT-base"
LANGUAGES = ("en", "fr", "de", "nl")
COPIES = 10


def prepare(scratch: Path) -> None:
    """Every training corpus as one file, that file ten times over, and a composite of four members."""
    scratch.mkdir(parents=True, exist_ok=True)
    if (scratch / "composite").exists():
        return
    lines = b"".join(gzip.decompress(path.read_bytes()) for path in sorted(data("corpus").glob("*.jsonl.gz")))
    (scratch / "small.jsonl").write_bytes(lines)
    (scratch / "large.jsonl").write_bytes(lines * COPIES)
    (scratch / "small.jsonl.gz").write_bytes(gzip.compress(lines, 6))
    table = datasets.Dataset.from_dict({"text": [json.loads(line)["text"] for line in lines.splitlines()]})
    table.to_csv(scratch / "small.csv")
    table.to_parquet(scratch / "small.parquet")
    stock = AutoTokenizer.from_pretrained(STOCK)
    stock.save_pretrained(scratch / "stock")
    members = [stock.train_new_from_iterator(documents("corpus", name), 32_000) for name in LANGUAGES[1:]]
    PickBestTokenizer([stock, *members]).save_pretrained(scratch / "composite")


def megabytes(scratch: Path) -> float:
    return (scratch / "small.jsonl").stat().st_size / 1e6


def read(scratch: Path) -> None:
    for suffix, builder in {"jsonl": "json", "jsonl.gz": "json", "csv": "csv", "parquet": "parquet"}.items():
        path = str(scratch / f"small.{suffix}")
        rows = datasets.load_dataset(builder, data_files=path, split="train", streaming=True)
        peer = (text for batch in rows.iter(1000) for text in batch["text"])
        ours, theirs = (megabytes(scratch) / seconds(deque, texts, 0) for texts in (read_texts(path), peer))
        print(f"{suffix:9} read_texts {ours:4.0f} MB/s   datasets, streaming in batches {theirs:4.0f} MB/s")


def speed(scratch: Path) -> None:
    """The peer is given its rows in Arrow already, and keeps only `input_ids`. Loading is not timed."""
    stock = AutoTokenizer.from_pretrained(scratch / "stock")
    composite = AutoTokenizer.from_pretrained(scratch / "composite", trust_remote_code=False)
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    rows = datasets.Dataset.from_json(str(scratch / "small.jsonl"), cache_dir=str(scratch / "cache"))
    times = {}
    for name, tokenizer, file in (
        ("tokenize, stock", stock, "small.jsonl"),
        ("tokenize, stock, gzip", stock, "small.jsonl.gz"),
        ("tokenize, four members", composite, "small.jsonl"),
    ):
        times[name] = seconds(
            partial(tokenize_corpus, force=True), tokenizer, scratch / file, scratch / "out"
        )
    encode = partial(stock, add_special_tokens=False, return_attention_mask=False, verbose=False)
    mapped = partial(
        rows.map,
        encode,
        input_columns="text",
        batched=True,
        remove_columns=rows.column_names,
        load_from_cache_file=False,
    )
    peers = {
        f"datasets.map, num_proc={count}": seconds(partial(mapped, num_proc=count))
        for count in (cores(), None)
    }
    for name, taken in {**peers, **times}.items():
        ratio = min(peers.values()) / taken
        print(f"{name:30} {taken:5.1f} s {megabytes(scratch) / taken:5.1f} MB/s {ratio:5.1f}x")


def run_command(scratch: Path, tokenizer: str, file: str) -> None:
    """The whole command, start-up included. Memory is the peak of its processes' summed PSS."""
    arguments = [scratch / tokenizer, scratch / file, "-o", scratch / "out", "--force"]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "pick_best", "tokenize", *arguments], stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit("The command failed.")
    print(f"{tokenizer:10} {file:12} {time.perf_counter() - start:5.1f} s {peak / 1e6:5.0f} MB")


def memory(scratch: Path, tokenizer: str = "stock") -> None:
    for file in ("small.jsonl", "large.jsonl"):
        run_command(scratch, tokenizer, file)


if __name__ == "__main__":
    datasets.disable_progress_bars()
    task, folder, *rest = sys.argv[1:]
    prepare(Path(folder))
    {"read": read, "speed": speed, "memory": memory}[task](Path(folder), *rest)
