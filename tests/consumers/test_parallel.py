"""`datasets.map`, `DataLoader` workers and threads."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from datasets import Dataset
from datasets.fingerprint import Hasher
from torch.utils.data import DataLoader
from transformers import AutoTokenizer
from transformers.dynamic_module_utils import get_class_from_dynamic_module

from tests.consumers import kit

TEXTS = [f"{first} {second}" for first in kit.SENTENCES for second in kit.SENTENCES]
HASH = """
import sys, pick_best
from datasets.fingerprint import Hasher
from transformers import AutoTokenizer
from transformers.dynamic_module_utils import get_class_from_dynamic_module as get
for load in (AutoTokenizer, get("pick_best_tokenizer.PickBestTokenizer", sys.argv[1])):
    print(Hasher.hash(load.from_pretrained(sys.argv[1])))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("composite")
    kit.gpt().save_pretrained(folder)
    return str(folder)


def installed(folder):
    return AutoTokenizer.from_pretrained(folder)


def remote(folder):
    """With the folder's own code, as where the package is not installed."""
    return get_class_from_dynamic_module("pick_best_tokenizer.PickBestTokenizer", folder).from_pretrained(
        folder
    )


@pytest.mark.parametrize("load", [installed, remote])
def test_map_gives_the_same_ids_and_fingerprint_after_use(load, folder):
    tok, data = load(folder), Dataset.from_dict({"text": TEXTS})

    def encode():
        return data.map(lambda rows: tok(rows["text"]), batched=True, num_proc=2)

    before = encode()
    tok(TEXTS, padding=True, truncation=True, max_length=9, return_offsets_mapping=True).word_ids(0)
    tok.backend_tokenizer.decode(tok.encode(TEXTS[0], member=1))
    tok.apply_chat_template(
        [{"role": "user", "content": tok.decode([1, 2, 3])}], sanitize_control_tokens=True
    )
    after = encode()
    assert before["input_ids"][:] == after["input_ids"][:] == kit.gpt()(TEXTS).input_ids
    assert before._fingerprint == after._fingerprint
    tok.add_tokens(["new"])
    assert encode()._fingerprint != before._fingerprint


def test_the_warning_about_a_long_text_leaves_the_pickle_alone():
    tok = kit.gpt()
    tok.model_max_length = 2
    before = pickle.dumps(tok)
    assert len(tok.encode(TEXTS[0])) > 2
    assert pickle.dumps(tok) == before


def test_another_process_has_the_same_fingerprint(folder):
    env = {**os.environ, "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", HASH, folder], env=env, text=True)
    assert printed.split() == [Hasher.hash(load(folder)) for load in (installed, remote)]


@pytest.mark.parametrize(("start", "load"), [("fork", installed), ("spawn", installed), ("spawn", remote)])
def test_data_loader_workers_get_the_same_batches(start, load, folder):
    if start not in multiprocessing.get_all_start_methods():
        pytest.skip(f"This platform cannot {start}.")
    collate = partial(load(folder), padding=True, return_tensors="pt")

    def batches(**workers):
        loader = DataLoader(TEXTS, batch_size=8, collate_fn=collate, **workers)
        return [(batch.input_ids.tolist(), batch.word_ids(1), batch.tokens(1)) for batch in loader]

    expected = batches()  # First, so that the workers start from a tokenizer whose threads have run.
    assert (
        batches(num_workers=2 if start == "fork" else 1, multiprocessing_context=start, timeout=300)
        == expected
    )


@pytest.mark.parametrize("compose", [kit.gpt, kit.bert])
def test_eight_threads_get_what_one_gets(compose):
    def work(tok, job):
        padding = {
            "padding": [False, True, "max_length"][job % 3],
            "padding_side": ["left", "right"][job % 2],
        }
        extras = {"return_overflowing_tokens": job % 4 == 0, "return_offsets_mapping": job % 5 == 0}
        texts = [text + tok.pad_token for text in TEXTS[job % 7 :: 7]]
        batch = tok(
            texts,
            truncation=True,
            max_length=8 + job % 8,
            split_special_tokens=job % 7 == 0,
            **padding,
            **extras,
        )
        return dict(batch), batch.word_ids(0), tok.batch_decode(batch.input_ids)

    expected = list(map(partial(work, compose()), range(160)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:  # A new tokenizer, so that the threads also race to set it up.
            assert list(pool.map(partial(work, compose()), range(160))) == expected
    finally:
        sys.setswitchinterval(interval)
