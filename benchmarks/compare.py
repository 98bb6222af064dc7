"""Time `compare` on 1 MB and on 10 MB, beside a loop over the stock tokenizers that finds the same basics."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import accumulate
from pathlib import Path

from harness import data, documents, seconds
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer, compare

NAMES = ["openai-community/gpt2", str(data("tokenizers", "gpt-neox-20b")), str(data("tokenizers", "qwen2.5"))]


def by_hand(tokenizers, texts):
    """Each tokenizer's tokens, round trips and ids in use."""
    results = []
    for tokenizer in tokenizers:
        backend, uses, round_trips = tokenizer.backend_tokenizer, Counter(), 0
        for start in range(0, len(texts), 1000):
            batch = texts[start : start + 1000]
            rows = [encoding.ids for encoding in backend.encode_batch_fast(batch, add_special_tokens=False)]
            round_trips += sum(map(str.__eq__, backend.decode_batch(rows, skip_special_tokens=False), batch))
            for row in rows:
                uses.update(row)
        results.append((uses.total(), round_trips, len(uses)))
    return results


def by_compare(tokenizers, texts):
    costs = compare(tokenizers, iter(texts)).total.costs
    return [(c.tokens, c.round_trips, round(c.vocab_used_share * c.vocab_size)) for c in costs]


def sample(megabytes):
    """Half Hindi and half Dutch."""
    texts = []
    for language in ("hi", "nl"):
        own = documents("corpus", language)
        passed = accumulate(len(text.encode()) for text in own)
        texts += [text for text, size in zip(own, passed, strict=True) if size <= megabytes * 500_000]
    return texts


def timed(work, *arguments):
    found = []
    return seconds(lambda: found.extend(work(*arguments))), found


def from_the_command_line(texts):
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus.jsonl")
        corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        command = [sys.executable, "-m", "pick_best", "compare", *NAMES, "--corpus", corpus]
        command += ["--html", Path(scratch, "page.html")]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def main():
    stock = [AutoTokenizer.from_pretrained(name) for name in NAMES]
    print("| Text | By hand | `compare` | Composite of the three | Command line |\n|---|--:|--:|--:|--:|")
    for megabytes in (1, 10):
        texts = sample(megabytes)
        (peer, expected), (ours, found) = timed(by_hand, stock, texts), timed(by_compare, stock, texts)
        if found != expected:
            raise SystemExit(f"compare found {found}, and the stock tokenizers {expected}.")
        composite = seconds(lambda texts: by_compare(PickBestTokenizer(stock), texts), texts)
        times = (peer, ours, composite, from_the_command_line(texts))
        print(f"| {megabytes} MB | " + " | ".join(f"{time:.1f} s" for time in times) + " |", flush=True)


if __name__ == "__main__":
    main()
