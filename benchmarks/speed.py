"""Time a composite beside its peers, through each interface.

    python benchmarks/speed.py [--suite latin|world|east|south] [--rounds 5] [ROW...]

Members are trained on the even documents of each corpus and timed on the odd ones. Each row runs in a
process of its own, in which each side sees each batch once, after one batch to warm up. `first_pass.py`
times a fresh load with no warm-up.
"""

import argparse
import json
import multiprocessing
import random
import resource
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import fastokens
from harness import data, documents, speedup
from transformers import AutoTokenizer, PreTrainedTokenizerFast, logging

from pick_best import PickBestTokenizer
from pick_best.runtime.members import engine as engine_module
from pick_best.runtime.members import word_engine

TWELVE = ["en", "fr", "de", "nl", "hi", "ru", "zh", "ar", "ja", "th", "ta", "bn"]
HEADLINE = ["openai-community/gpt2", "FacebookAI/xlm-roberta-base", "HuggingFaceTB/SmolLM2-135M"]
CACHE = Path(tempfile.gettempdir(), "pick_best-benchmark-members")


@dataclass
class Suite:
    """A primary, and languages of which all but the first get a member of 32,000 tokens trained from it."""

    name: str
    primary: str
    languages: list[str]
    rounds: int

    def folders(self, languages=None):
        base = AutoTokenizer.from_pretrained(self.primary)
        folders = []
        for index, language in enumerate(languages or self.languages):
            folders.append(folder := CACHE / self.name / language)
            if not folder.exists():
                own = documents("corpus", language)[::2]
                member = base.train_new_from_iterator(own, 32_000, show_progress=False) if index else base
                member.save_pretrained(folder)
        return folders

    def members(self, languages=None):
        return [PreTrainedTokenizerFast.from_pretrained(folder) for folder in self.folders(languages)]

    def batches(self, size, languages=None, sentences=False):
        texts = [
            text for language in languages or self.languages for text in documents("corpus", language)[1::2]
        ]
        random.Random(0).shuffle(texts)
        if sentences:
            texts = [text[: text.find(" ", 60, 100) % 100] for text in texts]
        size = min(size, len(texts) // (self.rounds + 1))
        return [texts[start : start + size] for start in range(0, size * (self.rounds + 1), size)]


def latin(rounds=7):
    return Suite("latin", "answerdotai/ModernBERT-base", TWELVE[:4], rounds)


def world(rounds=7):
    return Suite("world", str(data("tokenizers", "qwen2.5")), ["en", "hi", "ar", "zh"], rounds)


def east(rounds=7):
    return Suite("east", str(data("tokenizers", "gpt-neox-20b")), ["en", "ru", "bn", "ja"], rounds)


def south(rounds=7):
    return Suite("south", "FacebookAI/roberta-base", ["mixed", "ta", "th", "fr"], rounds)


SUITES = {suite.__name__: suite for suite in (latin, world, east, south)}


def saved_and_loaded(members, granularity):
    with tempfile.TemporaryDirectory() as folder:
        PickBestTokenizer(members, granularity=granularity).save_pretrained(folder)
        return AutoTokenizer.from_pretrained(folder)


def against_stock(suite, granularity, work, size=1000, sentences=False, languages=None):
    members = suite.members(languages)
    members[0].pad_token = members[0].pad_token or members[0].eos_token
    tok = saved_and_loaded(members, granularity)
    return partial(work, tok), partial(work, members[0]), suite.batches(size, languages, sentences)


def call(tok, batch):
    return tok(batch)


def tensors(tok, batch):
    for start in range(0, len(batch), 32):
        tok(batch[start : start + 32], padding=True, truncation=True, max_length=512, return_tensors="pt")


def one_by_one(tok, batch):
    for text in batch:
        tok(text)


def offsets_one_by_one(tok, batch):
    for text in batch:
        tok(text, return_offsets_mapping=True)


def word_ids_one_by_one(tok, batch):
    for text in batch:
        tok(text).word_ids()


def offsets(tok, batch):
    return tok(batch, return_offsets_mapping=True)


def word_ids(tok, batch):
    encoded = tok(batch)
    return [encoded.word_ids(index) for index in range(len(batch))]


def decoding(suite, granularity, batched):
    ours, peer, batches = against_stock(suite, granularity, call, size=500)
    ids = [(ours(batch)["input_ids"], peer(batch)["input_ids"]) for batch in batches]

    def decode(tok, side, rows):
        return tok.batch_decode(rows[side]) if batched else [tok.decode(row) for row in rows[side]]

    return partial(decode, ours.args[0], 0), partial(decode, peer.args[0], 1), ids


def by_hand(engines, batch):
    encodings = [engine.encode_batch(batch, add_special_tokens=False) for engine in engines]
    return [min(candidates, key=len).ids for candidates in zip(*encodings, strict=True)]


def flat(suite, granularity, languages=None):
    members = suite.members(languages)
    specs = [{**json.loads(member.backend_tokenizer.to_str()), "post_processor": None} for member in members]
    engines = [fastokens.Tokenizer.from_json_str(json.dumps(spec)) for spec in specs]
    tok = saved_and_loaded(members, granularity)
    return (
        partial(tok.encode_flat, add_special_tokens=False),
        partial(by_hand, engines),
        suite.batches(1000, languages),
    )


def against_tokenizers(suite, granularity, members):
    tok = saved_and_loaded(members, granularity)
    return tok, partial(by_hand, [member.backend_tokenizer for member in members]), suite.batches(400)


def mixed(suite, granularity):
    others = ["FacebookAI/xlm-roberta-base", data("tokenizers", "mistral-v1")]
    return against_tokenizers(
        suite, granularity, suite.members()[:2] + [AutoTokenizer.from_pretrained(n) for n in others]
    )


def without_fastokens(suite, granularity):
    engine_module.fastokens = word_engine.tiktoken = None
    return against_tokenizers(suite, granularity, suite.members())


def loading(suite, granularity, then_encode):
    folders, saved = suite.folders(), CACHE / suite.name / "composite"
    PickBestTokenizer(suite.members(), granularity=granularity).save_pretrained(saved)

    def load(sources, text):
        for tok in map(AutoTokenizer.from_pretrained, sources):
            tok(text) if then_encode else len(tok)

    return (
        partial(load, [saved]),
        partial(load, folders),
        [batch[0] for batch in suite.batches(1, sentences=True)],
    )


def timed(work, *arguments, granularities=("word",), **options):
    return {unit: lambda suite, unit=unit: work(suite, unit, *arguments, **options) for unit in granularities}


ROWS = {
    "documents": timed(against_stock, call, granularities=("word", "span", "text")),
    "sentences": timed(against_stock, call, sentences=True),
    "tensors": timed(against_stock, tensors, size=320),
    "one-sentence": timed(against_stock, one_by_one, sentences=True, granularities=("word", "span", "text")),
    "one-sentence-12": timed(against_stock, one_by_one, size=300, sentences=True, languages=TWELVE),
    "one-document": timed(against_stock, one_by_one, size=200),
    "offsets": timed(against_stock, offsets, size=400),
    "word-ids": timed(against_stock, word_ids, size=400),
    "one-offsets": timed(against_stock, offsets_one_by_one, size=500, sentences=True),
    "one-word-ids": timed(against_stock, word_ids_one_by_one, size=500, sentences=True),
    "decode": timed(decoding, False),
    "batch-decode": timed(decoding, True),
    "flat": timed(flat),
    "flat-12": timed(flat, languages=TWELVE),
    "mixed-families": timed(mixed),
    "no-fastokens": timed(without_fastokens),
    "load": timed(loading, False),
    "load-and-encode": timed(loading, True),
}
LATIN_ONLY = ["one-sentence-12", "flat-12"]


def measure(suite, row, granularity):
    ours, peer, (warm_up, *batches) = ROWS[row][granularity](suite)
    ours(warm_up), peer(warm_up)
    return speedup(ours, peer, batches), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--suite", choices=SUITES, default="latin")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    logging.set_verbosity_error()
    warnings.filterwarnings("ignore", "Member . .* will seldom qualify")
    suite = SUITES[options.suite](options.rounds)
    print(f"{'Row':<18}{'Granularity':<13}{'Speed-up':>9}{'Peak MB':>9}")
    for row in options.rows or [row for row in ROWS if options.suite == "latin" or row not in LATIN_ONLY]:
        for granularity in ROWS[row]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                ratio, peak = pool.submit(measure, suite, row, granularity).result()
            print(f"{row:<18}{granularity:<13}{ratio:>8.2f}x{peak:>9.0f}", flush=True)


if __name__ == "__main__":
    main()
