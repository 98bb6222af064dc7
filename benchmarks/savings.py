"""On `eval/`: the tokens that a composite saves, and how much of the primary's own text it leaves alone.

python benchmarks/savings.py
"""

import sysconfig
from functools import cache
from pathlib import Path

from harness import documents
from speed import CACHE, HEADLINE, TWELVE
from transformers import logging

from pick_best import PickBestTokenizer, train

SMOL, MINILM, XLMR = "HuggingFaceTB/SmolLM2-135M", "sentence-transformers/all-MiniLM-L6-v2", HEADLINE[1]
TRAINED = ["nl", "fr", "de"]


def trained(language):
    if not (folder := CACHE / "smollm2" / language).exists():
        train(SMOL, iter(documents("corpus", language)), vocab_size=16_000).save_pretrained(folder)
    return folder


@cache
def sentences(language):
    return [line for text in documents("eval", language) for line in text.splitlines()]


def tokens(tok, texts, member=None):
    return len(tok.encode_flat(texts, add_special_tokens=False, member=member)[0])


def unchanged(tok, texts):
    ours, alone = (tok(texts, verbose=False, member=member).input_ids for member in (None, 0))
    return f"{sum(one == other for one, other in zip(ours, alone, strict=True)) / len(texts):.1%}"


def own_text(name, members, languages):
    word, span = (PickBestTokenizer(members, granularity=unit) for unit in ("word", "span"))
    code = [path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:100]]
    print(name)
    for kind, texts in (
        ("documents", documents("eval", "en")),
        ("sentences", sentences("en")),
        ("code", code),
    ):
        print(f"  English {kind} unchanged: word {unchanged(word, texts)}, span {unchanged(span, texts)}")
    for language in languages:
        more = [
            tokens(word, t) / tokens(span, t) - 1 for t in (documents("eval", language), sentences(language))
        ]
        print(
            f"  {language}: tokens over span, documents {more[0]:+.1%}, sentences {more[1]:+.1%}", flush=True
        )


def saved():
    tok = PickBestTokenizer(HEADLINE)
    print("| Language | GPT-2 | Composite | Fewer by | Documents returned exactly |")
    for language in TWELVE:
        texts = documents("eval", language)
        rows = tok(texts, verbose=False)["input_ids"]
        alone, together = tokens(tok, texts, 0), sum(map(len, rows))
        exact = sum(text == decoded for text, decoded in zip(texts, tok.batch_decode(rows), strict=True))
        print(
            f"| {language} | {alone:,} | {together:,} | {alone / together:.2f}x | {exact} of {len(texts)} |"
        )


if __name__ == "__main__":
    logging.set_verbosity_error()
    own_text("SmolLM2 + Dutch, French, German", [SMOL, *map(trained, TRAINED)], TRAINED)
    own_text("SmolLM2 + XLM-R", [SMOL, XLMR], TWELVE[1:])
    own_text("MiniLM + XLM-R", [MINILM, XLMR], TRAINED)
    saved()
