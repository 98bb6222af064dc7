"""What `prune` costs in tokens, and how long it takes.

python benchmarks/prune.py cost
python benchmarks/prune.py speed [TIMES]   with the corpus repeated TIMES times
"""

import subprocess
import sys
import tempfile

from harness import data, documents, seconds
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer, prune
from pick_best.vocabulary.editing.spec import replace_vocabulary, spec_of
from pick_best.vocabulary.grown import build_tokenizer

LANGUAGES = ("en", "fr", "de", "nl")


def files(*languages):
    return [str(data("corpus", f"{language}.jsonl.gz")) for language in languages]


def qwen():
    return AutoTokenizer.from_pretrained(data("tokenizers", "qwen2.5"))


def composite():
    return PickBestTokenizer(["openai-community/gpt2", "FacebookAI/xlm-roberta-base"])


def cut_last_merges(tokenizer, size):
    spec = spec_of(tokenizer)
    added, vocab = [token["content"] for token in spec["added_tokens"]], spec["model"]["vocab"]
    replace_vocabulary(spec, sorted(vocab, key=vocab.get)[: size - len(added)] + added)
    return build_tokenizer(spec, tokenizer)


def report(tokenizers, languages):
    """The first tokenizer is the one that the others are compared with."""
    print("| Tokenizer | Ids |", " | ".join(languages), "| All |")
    tests, first = [documents("eval", language) for language in languages], None
    for label, tokenizer in tokenizers.items():
        counts = [sum(map(len, tokenizer(texts, add_special_tokens=False).input_ids)) for texts in tests]
        counts.append(sum(counts))
        first = first or counts
        cells = (f"{n:,} ({n / whole - 1:+.1%})" for n, whole in zip(counts, first, strict=True))
        print(f"| {label} | {len(tokenizer):,} |", " | ".join(cells), "|", flush=True)


def cost():
    whole = qwen()
    pruned = prune(whole, files(*LANGUAGES), vocab_size=50_000)
    report({"Qwen2.5": whole, "Last merges cut": cut_last_merges(whole, 50_000), "prune": pruned}, LANGUAGES)
    whole = composite()
    report({"GPT-2 with XLM-R": whole, "prune": prune(whole, files("hi"), vocab_size=60_000)}, ("hi", "en"))


def speed(times="1"):
    print("| Tokenizer | MB | prune | pick-best prune | Encoding a tenth of the corpus in transformers |")
    for label, tokenizer, languages, size in (
        ("Qwen2.5", qwen(), LANGUAGES, 50_000),
        ("GPT-2 with XLM-R", composite(), ("hi",), 60_000),
    ):
        texts = [text for language in languages for text in documents("corpus", language)] * int(times)
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        with tempfile.TemporaryDirectory() as folder:
            tokenizer.save_pretrained(f"{folder}/whole")
            command = ["pick-best", "prune", f"{folder}/whole", *files(*languages), "-o", f"{folder}/pruned"]
            cells = [
                seconds(lambda *args: prune(*args[:2], vocab_size=args[2]), tokenizer, iter(texts), size)
            ]
            if times == "1":
                command += ["--vocab-size", str(size)]
                cells.append(
                    seconds(lambda line: subprocess.run(line, check=True, capture_output=True), command)
                )
                stock = tokenizer.tokenizers[1] if isinstance(tokenizer, PickBestTokenizer) else tokenizer
                cells.append(seconds(stock, texts[::10]))
        print(
            f"| {label} | {megabytes:.1f} |", " | ".join(f"{cell:.1f} s" for cell in cells), "|", flush=True
        )


if __name__ == "__main__":
    commands = {"cost": cost, "speed": speed}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        raise SystemExit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
