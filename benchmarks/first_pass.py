"""Time `tok(batch)` from a fresh load with no warm-up, and again once the words are known.

    python benchmarks/first_pass.py [--runs 5] [ROW...]

Each run of each side has a process of its own, and the times are medians.
The peer is the primary alone, as a stock tokenizer.
"""

import argparse
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import documents, seconds
from speed import CACHE, HEADLINE, TWELVE, latin
from transformers import AutoTokenizer, logging

from pick_best import PickBestTokenizer

OTHERS = ["hi", "ru", "zh", "ar", "ja", "th", "ta", "bn"]


def text_of(languages, megabytes):
    """Batches of 1,000 documents. Those that no member was trained on are taken first."""
    halves = [
        [text for language in languages for text in documents("corpus", language)[i::2]] for i in (1, 0)
    ]
    texts, size = [], 0
    for half in halves:
        for text in random.Random(0).sample(half, len(half)):
            if (size := size + len(text.encode())) <= megabytes * 1e6:
                texts.append(text)
    random.Random(0).shuffle(texts)
    return [texts[start : start + 1000] for start in range(0, len(texts), 1000)]


def sentences_of(languages):
    return latin(5).batches(500, languages, sentences=True)


def in_batches(tok, batches):
    for batch in batches:
        tok(batch)


def one_by_one(tok, batches):
    for batch in batches:
        for text in batch:
            tok(text)


def four():
    return latin().folders()


ROWS = {
    "four": (four, lambda: text_of(TWELVE[:4], 20), in_batches),
    "four-5mb": (four, lambda: text_of(TWELVE[:4], 5), in_batches),
    "xlm-r": (lambda: HEADLINE[:2], lambda: text_of(TWELVE[:4], 20), in_batches),
    "four-others": (four, lambda: text_of(OTHERS, 20), in_batches),
    "xlm-r-others": (lambda: HEADLINE[:2], lambda: text_of(OTHERS, 20), in_batches),
    "four-sentences": (four, lambda: sentences_of(TWELVE[:4]), one_by_one),
    "twelve-sentences": (lambda: latin().folders(TWELVE), lambda: sentences_of(TWELVE), one_by_one),
}


def save(row):
    members = ROWS[row][0]()
    PickBestTokenizer(members).save_pretrained(CACHE / row)
    return CACHE / row, members[0]


def run(row, source):
    """The seconds for loading, for the first pass and for the second."""
    _, read, work = ROWS[row]
    batches, start = read(), time.perf_counter()
    tok = AutoTokenizer.from_pretrained(source)
    return time.perf_counter() - start, seconds(work, tok, batches), seconds(work, tok, batches)


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    logging.set_verbosity_error()
    print(f"{'Row':<18}{'Cold':>7}{'Warm':>7}{'Cold, with loading':>20}   Seconds: ours / stock")
    for row in options.rows or ROWS:
        sources = apart(save, row)
        runs = [[apart(run, row, source) for source in sources] for _ in range(options.runs)]
        ours, stock = np.median(runs, axis=0)
        ratios = (
            f"{stock[1] / ours[1]:>7.2f}{stock[2] / ours[2]:>7.2f}{sum(stock[:2]) / sum(ours[:2]):>20.2f}"
        )
        times = " / ".join(" ".join(f"{each:.2f}" for each in side) for side in (ours, stock))
        print(f"{row:<18}{ratios}   {times}", flush=True)


if __name__ == "__main__":
    main()
