"""Token counts, speed and memory of the vocabulary tools, beside their peers.

python benchmarks/vocabulary.py tokens [BASE...] | speed-6mb | speed-60mb | merge | overlap | memory
"""

import copy
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bpe_continue import continue_training
from harness import data, documents, seconds
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from pick_best import extend, joint_vocabulary, merge, train, verify

NEW_TOKENS = 8000
CACHE = Path(tempfile.gettempdir(), "pick_best-benchmark-members", "donors")
# The base, its model's type, and the languages to extend it for.
BASES = {
    "gpt2": ("gpt2", ("hi", "ta", "nl")),
    "qwen2.5": ("qwen2", ("hi", "ta")),
    "mistral-v1": ("mistral", ("hi", "zh", "nl")),
    "bert-base-cased": ("bert", ("nl", "hi")),
}
HUB_IDS = {"gpt2": "openai-community/gpt2", "bert-base-cased": "google-bert/bert-base-cased"}
LANGUAGES = ("nl", "de", "fr", "hi", "ar", "th", "ta", "ja", "zh", "bn", "en")  # 62 MB in all


def load(name: str) -> PreTrainedTokenizerFast:
    return AutoTokenizer.from_pretrained(HUB_IDS.get(name) or data("tokenizers", name))


def encoded(tokenizer: PreTrainedTokenizerFast, language: str) -> list[list[int]]:
    return tokenizer(documents("eval", language), add_special_tokens=False, verbose=False)["input_ids"]


def count(tokenizer: PreTrainedTokenizerFast, language: str) -> int:
    return sum(map(len, encoded(tokenizer, language)))


def bpe_continue(base: PreTrainedTokenizerFast, texts: list[str]) -> object:
    size = len(base) + NEW_TOKENS
    return continue_training(base.backend_tokenizer, texts=texts, vocab_size=size, show_progress=False)


def with_add_tokens(base: PreTrainedTokenizerFast, texts: list[str]) -> PreTrainedTokenizerFast:
    """The usual recipe: train a tokenizer apart, and pass the text of its new tokens to `add_tokens`."""
    apart = base.train_new_from_iterator(
        (p for text in texts for p in text.split("\n")), 16_000, show_progress=False
    )
    known, grown = base.get_vocab(), copy.deepcopy(base)
    pieces = (piece for piece in apart.convert_ids_to_tokens(list(range(len(apart)))) if piece not in known)
    words = dict.fromkeys(apart.convert_tokens_to_string([piece]) for piece in pieces)
    usable = (word for word in words if word.strip() and "�" not in word and not word.startswith("##"))
    grown.add_tokens(list(usable)[:NEW_TOKENS])
    return grown


def reloaded(tokenizer: PreTrainedTokenizerFast, model_type: str) -> PreTrainedTokenizerFast:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps({"model_type": model_type}))
        tokenizer.save_pretrained(folder)
        return AutoTokenizer.from_pretrained(folder)


def tokens(*names: str) -> None:
    print("base language: before | add_tokens | bpe-continue | extend (English, relative to before)")
    for name in names or BASES:
        base, (model_type, languages) = load(name), BASES[name]
        for language in languages:
            texts = documents("corpus", language)
            built = extend(base, texts, new_tokens=NEW_TOKENS)
            ours = reloaded(built, model_type)
            assert encoded(ours, language) == encoded(built, language)
            assert verify(ours, base, corpus=documents("eval", "en") + documents("eval", language)).ok
            cells = [shown(with_add_tokens(base, texts), base, language)]
            try:
                peer = PreTrainedTokenizerFast(tokenizer_object=bpe_continue(base, texts))
                cells.append(shown(peer, base, language))
            except (OSError, ValueError):  # It cannot handle byte fallback or WordPiece.
                cells.append("refused")
            cells.append(shown(ours, base, language))
            print(f"{name} {language}: {shown(base, base, language)} |", " | ".join(cells), flush=True)


def shown(tokenizer: PreTrainedTokenizerFast, base: PreTrainedTokenizerFast, language: str) -> str:
    unknown = sum(row.count(tokenizer.unk_token_id) for row in encoded(tokenizer, language))
    english = count(tokenizer, "en") / count(base, "en")
    return f"{count(tokenizer, language):,} ({english:.3f})" + (f", {unknown:,} unknown" if unknown else "")


def race(label: str, texts: list[str], rounds: int) -> None:
    base = load("gpt2")
    rivals = [partial(extend, base, texts, new_tokens=NEW_TOKENS), partial(bpe_continue, base, texts)]
    ours, peer = map(
        statistics.median, zip(*([seconds(r) for r in rivals] for _ in range(rounds)), strict=True)
    )
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print(f"{label}, {megabytes:.1f} MB: extend {ours:.2f} s, bpe-continue {peer:.2f} s, {peer / ours:.2f}x")


def speed_6mb() -> None:
    for language in ("hi", "nl", "ar"):
        race(language, documents("corpus", language), 3)


def speed_60mb() -> None:
    race("11 languages", [text for language in LANGUAGES for text in documents("corpus", language)], 1)
    race("hi ten times", documents("corpus", "hi") * 10, 1)


def donor(base: PreTrainedTokenizerFast, language: str) -> PreTrainedTokenizerFast:
    if not (folder := CACHE / language).exists():
        train(base, documents("corpus", language), vocab_size=32_000).save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


def merging() -> None:
    base = load("gpt-neox-20b")
    donors = [donor(base, language) for language in LANGUAGES[:10]]
    for some in (donors[:1], donors):
        print(f"merge, {len(some)} of 32,000: {seconds(merge, base, some):.2f} s")
    merged = merge(base, donors[0])
    assert verify(merged, base, corpus=documents("eval", "en")).ok
    print("nl with base, donor, merged:", *(shown(each, base, "nl") for each in (base, donors[0], merged)))


def overlap() -> None:
    three = [load(name) for name in ("gpt2", "gpt-neox-20b", "mistral-v1")]
    for some in (three, three * 10):
        print(
            f"overlap, {sum(map(len, some)):,} tokens in {len(some)}: {seconds(joint_vocabulary, some):.2f} s"
        )


def memory(copies: str = "") -> None:
    """Each size runs in a process of its own, on the Dutch corpus read `copies` times."""
    if not copies:
        for copies in ("1", "10"):
            subprocess.run([sys.executable, __file__, "memory", copies], check=True)
        return
    base = load("gpt2")
    texts = (text for _ in range(int(copies)) for text in documents("corpus", "nl"))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    extend(base, texts, new_tokens=NEW_TOKENS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"nl x{copies}: peak {peak:.0f} MiB, of which {before:.0f} before extend")


PARTS = {
    "tokens": tokens,
    "speed-6mb": speed_6mb,
    "speed-60mb": speed_60mb,
    "merge": merging,
    "overlap": overlap,
    "memory": memory,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        raise SystemExit(__doc__)
    PARTS[sys.argv[1]](*sys.argv[2:])
