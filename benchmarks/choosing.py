"""Each way to give SmolLM2 tokens for Dutch and Hindi, side by side, for docs/choosing.md.

python benchmarks/choosing.py tokens   the ids added, the tokens saved and the text left unchanged
python benchmarks/choosing.py speed    the original tokenizer's time over each one's

The tokenizers learn from the even documents of each corpus, and are timed on the odd ones.
"""

import random
import statistics
import sys
import sysconfig
import tempfile
from pathlib import Path

from harness import documents, seconds
from transformers import AutoTokenizer, logging

from pick_best import PickBestTokenizer, extend, merge, train

MODEL, LANGUAGES, MEMBER_SIZE = "HuggingFaceTB/SmolLM2-135M", ("nl", "hi"), 8000
CACHE = Path(tempfile.gettempdir(), "pick_best-benchmark-members", "choosing")
WAYS = ("extend", "extend --keep", "merge", "word", "span", "text")


def prepare():
    """`extend` adds as many ids as the default composite does."""
    if all((CACHE / way).exists() for way in WAYS):
        return
    corpora = [documents("corpus", language)[::2] for language in LANGUAGES]
    members = [train(MODEL, iter(corpus), vocab_size=MEMBER_SIZE) for corpus in corpora]
    made = {way: PickBestTokenizer([MODEL, *members], granularity=way) for way in ("word", "span", "text")}
    texts = [text for corpus in corpora for text in corpus]
    added = len(made["word"]) - made["word"].tokenizers_offsets[1]
    made["extend"] = extend(MODEL, iter(texts), new_tokens=added)
    made["extend --keep"] = extend(MODEL, iter(texts), new_tokens=added, keep=iter(documents("corpus", "en")))
    made["merge"] = merge(MODEL, *members)
    for way, tokenizer in made.items():
        tokenizer.save_pretrained(CACHE / way)


def ids(tokenizer, texts):
    return tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]


def tokens():
    code = [path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:100]]
    new, known = [documents("eval", language) for language in LANGUAGES], [documents("eval", "en"), code]
    base = AutoTokenizer.from_pretrained(MODEL)
    counts, rows = [sum(map(len, ids(base, texts))) for texts in new], [ids(base, texts) for texts in known]
    print("| Way | Ids added | Fewer tokens: Dutch | Hindi | Same ids: English | Python |")
    for way in WAYS:
        tokenizer = AutoTokenizer.from_pretrained(CACHE / way)
        cells = [f"{len(tokenizer) - len(base):,}"]
        for texts, count in zip(new, counts, strict=True):
            cells.append(f"{count / sum(map(len, ids(tokenizer, texts))):.2f}x")
        for texts, before in zip(known, rows, strict=True):
            cells.append(f"{statistics.mean(map(list.__eq__, ids(tokenizer, texts), before)):.0%}")
        print(f"| {way} |", " | ".join(cells), "|", flush=True)


def in_batches(tokenizer, texts):
    for start in range(0, len(texts), 1000):
        tokenizer(texts[start : start + 1000], verbose=False)


def one_by_one(tokenizer, texts):
    for text in texts:
        tokenizer(text)


def speed():
    """Each timing starts from a fresh load, which is not timed."""
    texts = [text for language in ("en", *LANGUAGES) for text in documents("corpus", language)[1::2]]
    random.Random(0).shuffle(texts)
    sentences = [text[:100].rsplit(" ", 1)[0] for text in texts[:3000]]
    works = {in_batches: texts, one_by_one: sentences}

    def timed(source):
        return [seconds(work, AutoTokenizer.from_pretrained(source), given) for work, given in works.items()]

    stock = timed(MODEL)
    print(f"| Way | {len(''.join(texts).encode()) / 1e6:.0f} MB in batches | One sentence a call |")
    for way in WAYS:
        ratios = (f"{peer / ours:.2f}x" for peer, ours in zip(stock, timed(CACHE / way), strict=True))
        print(f"| {way} |", " | ".join(ratios), "|", flush=True)


if __name__ == "__main__":
    parts = {"tokens": tokens, "speed": speed}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    logging.set_verbosity_error()
    prepare()
    parts[sys.argv[1]]()
