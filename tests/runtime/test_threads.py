"""A composite is a good guest in a process that has threads, or that forks."""

import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pick_best.runtime.members.engine import FastEngine
from pick_best.runtime.members.word_engine import WordEngine
from pick_best.runtime.picking import batch as batch_module
from pick_best.runtime.picking.by_word import WordPicker, WordPicks
from pick_best.runtime.picking.word_table import WordTable
from pick_best.runtime.vocabulary.ids import IdSpace
from tests import tiny
from tests.runtime.cases import GRANULARITIES, compose

pytestmark = [
    pytest.mark.usefixtures("fast_engines_from_the_start"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")

TEAM, BATCH = ("bytes", "bytes-fr", "bytes-hi"), list(tiny.TEXTS.values()) * 100


@pytest.fixture(autouse=True)
def _threads_allowed(monkeypatch):
    """Libraries that other tests use turn this off for the whole process."""
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")


def in_child(tok, expected):
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(tok(BATCH)["input_ids"] != expected), daemon=True
    )
    child.start()
    child.join(60)
    return child.exitcode


@pytest.mark.parametrize("granularity", GRANULARITIES)
def test_eight_threads_that_start_cold_build_each_thing_once(granularity, monkeypatch):
    expected, built, together = compose(TEAM, granularity)(BATCH).input_ids, [], threading.Barrier(8)
    for kind in (IdSpace, FastEngine, WordEngine):

        def counting(self, *arguments, kind=kind, build=kind.__init__):
            built.append(kind)
            threading.Event().wait(0.05)  # The other threads get here in the meantime, if they can.
            build(self, *arguments)

        monkeypatch.setattr(kind, "__init__", counting)
    tok = compose(TEAM, granularity)

    def work(_):
        together.wait()
        return tok(BATCH).input_ids

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [expected] * 8
    assert (built.count(IdSpace), built.count(FastEngine) + built.count(WordEngine)) == (1, len(TEAM))


def test_threads_that_fill_one_table_at_once_get_the_right_ids():
    words = [
        f" {a}{b}{c}" for a in tiny.TEXTS["fr"].split() for b in "eaoi" for c in tiny.TEXTS["nl"].split()
    ]
    batches = [["".join(words[start::37]), "".join(words[start::41])] for start in range(32)]
    alone, shared = compose(TEAM), compose(TEAM)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(shared, batches)) == list(map(alone, batches))


def test_a_thread_that_encoded_the_same_words_later_moves_none_under_a_reader(monkeypatch):
    texts, tok, fill, fills = [tiny.TEXTS["fr"], ""], compose(TEAM), WordTable.fill, []
    expected, tokens_of = compose(TEAM)(texts).input_ids, WordPicks._tokens_of

    def interrupted(self, winners):
        held = self._table.entries
        for arguments in fills * 8:  # Enough for the table's ids to move to a larger array.
            fill(*arguments)
        self._table.entries = held
        return tokens_of(self, winners)

    monkeypatch.setattr(WordTable, "fill", lambda *arguments: fills.append(arguments) or fill(*arguments))
    monkeypatch.setattr(WordPicks, "_tokens_of", interrupted)
    assert tok(texts).input_ids == expected


@needs_fork
def test_a_forked_process_does_not_wait_for_its_parents_pool():
    tok = compose(TEAM)
    assert len(batch_module.blocks(batch_module.TextBatch(BATCH), len("".join(BATCH)))) > 1
    assert in_child(tok, tok(BATCH)["input_ids"]) == 0


@needs_fork
@pytest.mark.parametrize("kind", [FastEngine, WordPicker])
def test_a_fork_during_another_threads_first_call_does_not_hang(kind, monkeypatch):
    expected, tok = compose(TEAM)(BATCH)["input_ids"], compose(TEAM)
    busy, done, build = threading.Event(), threading.Event(), kind.__init__

    def slowly(self, *arguments):
        if not busy.is_set():
            busy.set()
            done.wait(70)
        build(self, *arguments)

    monkeypatch.setattr(kind, "__init__", slowly)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(tok, BATCH)
        busy.wait()
        code = in_child(tok, expected)
        done.set()
    assert (code, first.result()["input_ids"]) == (0, expected)


@pytest.mark.parametrize("copies", [1, 10_000])
def test_one_threads_call_does_not_hold_up_anothers(copies, monkeypatch):
    tok, busy, done = compose(TEAM), threading.Event(), threading.Event()
    expected, pick = tok(["le monde"] * 2)["input_ids"], WordPicker.pick

    def slowly(self, batch):
        if batch.texts[0] == "slow":
            busy.set()
            assert done.wait(20)
        return pick(self, batch)

    monkeypatch.setattr(WordPicker, "pick", slowly)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(tok, ["slow"] * 2 * copies)
        busy.wait()
        assert tok(["le monde"] * 2 * copies)["input_ids"] == expected * copies
        done.set()
        slow.result()


FIRST_CALLS = """
import pickle, sys
tok, texts = pickle.load(sys.stdin.buffer)
before = set(sys.modules)
for batch in (texts, texts * 1000, texts[-1]):
    encoded = tok(batch, return_offsets_mapping=True)
    encoded.word_ids(), encoded.tokens(), tok.decode(tok.encode(texts[-1]))
print(sorted(set(sys.modules) - before))
"""


@pytest.mark.parametrize("granularity", GRANULARITIES)
def test_first_calls_import_nothing_that_a_forked_child_could_wait_for(granularity):
    tok = compose(("nfc", "bytes-hi", "unigram"), granularity)
    data = pickle.dumps((tok, [*tiny.TEXTS.values(), "cafe\u0301 <|end|>"]))
    done = subprocess.run([sys.executable, "-c", FIRST_CALLS], input=data, capture_output=True, check=True)
    assert done.stdout.strip() == b"[]"
