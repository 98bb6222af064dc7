"""The small files that the examples read.

transformers reads a name as a folder if there is one, so folders stand in for the Hub's repos, and the
examples run as they are written. All models are tiny and random. So are the tokenizers, except where an
example shows its output.
"""

import json
import shutil

from transformers import AutoTokenizer, WhisperTokenizer
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from pick_best import PickBestTokenizer, adapt_model, extend
from tests import tiny
from tests.docs.markdown import ROOT
from tests.training.small import documents, small_model

SMOLLM2, GPT2, XLM_R = "HuggingFaceTB/SmolLM2-135M", "openai-community/gpt2", "FacebookAI/xlm-roberta-base"
MINILM, WHISPER = "sentence-transformers/all-MiniLM-L6-v2", "openai/whisper-tiny"
CORPORA = {"hindi": "hi", "hindi-test": "hi", "dutch": "nl", "english": "en"}
EARLIER_RESULTS = ("composite", "smollm2-hi")
"""A page may read these without making them, since the README makes them."""


def write_corpora(folder):
    more = {"hindi": (ROOT / "examples/hindi.txt").read_text("utf-8").splitlines()}
    for name, language in CORPORA.items():
        lines = (json.dumps({"text": text}) + "\n" for text in documents(language, 16) + more.get(name, []))
        (folder / f"{name}.jsonl").write_text("".join(lines))
    shutil.copytree(ROOT / "examples", folder / "examples")


def write_tiny(folder):
    write_corpora(folder)
    base = tiny.byte_level()
    for name in (SMOLLM2, GPT2):
        write_model(folder / name, base)
    write_model(folder / MINILM, tiny.wordpiece(), "masked")
    tiny.unigram("hi", "nl").save_pretrained(folder / XLM_R)
    whisper(base).save_pretrained(folder / WHISPER)
    PickBestTokenizer([base, tiny.byte_level("hi")]).save_pretrained(folder / "composite")
    extended = extend(base, folder / "hindi.jsonl", new_tokens=30)
    adapt_model(small_model(base), extended, base=base, output=folder / "smollm2-hi")


def write_real(folder):
    """The real tokenizers, from the Hub."""
    write_model(folder / SMOLLM2, AutoTokenizer.from_pretrained(SMOLLM2))
    for name in (GPT2, XLM_R):
        AutoTokenizer.from_pretrained(name).save_pretrained(folder / name)


def whisper(base):
    model = json.loads(base.backend_tokenizer.to_str())["model"]
    special = [f"<|{name}|>" for name in ("startoftranscript", *LANGUAGES, "translate", "transcribe")]
    vocab = {**model["vocab"], "<|endoftext|>": len(model["vocab"])}
    merges = list(map(tuple, model["merges"]))
    return WhisperTokenizer(vocab, merges, extra_special_tokens=[*special, "<|notimestamps|>"])


def write_model(folder, tokenizer, kind="tied"):
    small_model(tokenizer, kind).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
