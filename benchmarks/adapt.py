"""How well and how fast `adapt` fits SmolLM2-135M to a new tokenizer.

python benchmarks/adapt.py variants [MODEL [LANGUAGE]]   ways to start a row, on held-out corpus text
python benchmarks/adapt.py untied                        the same for a head that is not tied
python benchmarks/adapt.py quality [KIND...]             bits per byte on eval
python benchmarks/adapt.py speed
"""

import copy
import math
import random
import subprocess
import sys
import tempfile
from dataclasses import replace

import torch
from harness import documents, seconds
from transformers import AutoModelForCausalLM, AutoTokenizer

from pick_best import PickBestTokenizer, adapt_model, extend, train
from pick_best.embeddings.fitting import fit
from pick_best.embeddings.origins import Tokens
from pick_best.embeddings.rows import Recipe, by_length, evenly, first_twice

MODEL = "HuggingFaceTB/SmolLM2-135M"
NEW_TOKENS = 8000


def load(name=MODEL):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(
        name
    )


def excerpts(texts, count, characters=300):
    """The openings of `count` documents drawn at random, cut between words."""
    long = [text for text in texts if len(text) > characters]
    return [text[:characters].rsplit(" ", 1)[0] for text in random.Random(0).sample(long, count)]


def nats(model, tokenizer, text):
    ids = torch.tensor([tokenizer.eos_token_id, *tokenizer.encode(text, add_special_tokens=False)])
    return torch.nn.functional.cross_entropy(model(ids[None, :-1]).logits[0], ids[1:], reduction="sum")


@torch.no_grad()
def bits_per_byte(model, tokenizer, texts):
    total = sum(nats(model, tokenizer, text).item() for text in texts)
    return total / math.log(2) / sum(len(text.encode()) for text in texts)


def resized(model, tokenizer):
    """What transformers does by default."""
    torch.manual_seed(0)
    model = copy.deepcopy(model)
    model.resize_token_embeddings(len(tokenizer))
    return model


def row(*cells):
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else c for c in cells), "|", flush=True)


def variants(name=MODEL, language="nl"):
    model, base = load(name)
    corpus = documents("corpus", language)
    tokenizer = extend(base, (text for n, text in enumerate(corpus) if n % 20), new_tokens=NEW_TOKENS)
    characters = 300 if language == "nl" else 120
    held = [excerpts(corpus[::20], 12, characters), excerpts(documents("corpus", "en"), 5)]
    new, old = Tokens(tokenizer), Tokens(base)

    def made(weigh, prior):
        adapted, recipe = copy.deepcopy(model), Recipe(tied=weigh)
        fit(adapted, new, old, recipe=recipe if prior else replace(recipe, halving_rank=None))
        return adapted

    def rescaled():
        adapted = made(evenly, False)
        weight = adapted.get_input_embeddings().weight.data
        weight[len(base) :] *= (
            weight[: len(base)].norm(dim=1).mean() / weight[len(base) :].norm(dim=1)[:, None]
        )
        return adapted

    def report(label, candidate, used=tokenizer):
        row(label, *(bits_per_byte(candidate, used, texts) for texts in held))

    row("Rows", language, "en")
    report("The original model", model, base)
    report("Default resize", resized(model, tokenizer))
    report("Mean, rescaled", rescaled())
    for prior in (False, True):
        for label, weigh in (("Mean", evenly), ("By length", by_length), ("First piece twice", first_twice)):
            report(label + ", with the prior" * prior, made(weigh, prior))


def untied():
    """The same model with its head made a matrix of its own, on the Dutch text of `variants`."""
    model, base = load()
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    corpus = documents("corpus", "nl")
    tokenizer = extend(base, (text for n, text in enumerate(corpus) if n % 20), new_tokens=NEW_TOKENS)
    new, old = Tokens(tokenizer), Tokens(base)
    row("Embedding", "Head", "nl")
    for weighs in ((evenly, evenly), (by_length, evenly), (by_length, by_length), (by_length, first_twice)):
        adapted = copy.deepcopy(model)
        fit(adapted, new, old, recipe=Recipe(*weighs))
        row(*(w.__name__ for w in weighs), bits_per_byte(adapted, tokenizer, excerpts(corpus[::20], 12)))


def quality(*kinds):
    model, base = load()
    corpus = documents("corpus", "nl")
    tests = [excerpts(documents("eval", "nl"), 20), excerpts(documents("eval", "en"), 10)]
    makers = {
        "original": lambda: base,
        "extended": lambda: extend(base, iter(corpus), new_tokens=NEW_TOKENS),
        "composite": lambda: PickBestTokenizer([base, train(base, iter(corpus), vocab_size=16000)]),
    }

    def report(label, candidate, tokenizer):
        bits = [bits_per_byte(candidate, tokenizer, texts) for texts in tests]
        tokens = sum(len(tokenizer.encode(text)) for text in tests[0])
        row(label, f"{len(tokenizer):,}", f"{tokens:,}", *bits)

    row("Model", "Ids", "Dutch tokens", "nl", "en")
    for kind in kinds or makers:
        if (tokenizer := makers[kind]()) is base:
            report(kind, model, base)
        else:
            report(f"{kind}, adapt", adapt_model(model, tokenizer), tokenizer)
            report(f"{kind}, default resize", resized(model, tokenizer), tokenizer)


def speed():
    model, base = load()
    corpus = [text for language in ("nl", "de", "fr") for text in documents("corpus", language)]
    row("New tokens", "adapt_model", "Copy and default resize", "pick-best adapt")
    for count in (NEW_TOKENS, 10 * NEW_TOKENS):
        tokenizer = extend(base, iter(corpus), new_tokens=count)
        with tempfile.TemporaryDirectory() as folder:
            tokenizer.save_pretrained(f"{folder}/tokenizer")
            command = ["pick-best", "adapt", MODEL, f"{folder}/tokenizer", "-o", f"{folder}/model"]
            row(
                f"{len(tokenizer) - len(base):,}",
                seconds(adapt_model, model, tokenizer),
                seconds(resized, model, tokenizer),
                seconds(lambda line: subprocess.run(line, check=True, capture_output=True), command),
            )


if __name__ == "__main__":
    commands = {command.__name__: command for command in (variants, untied, quality, speed)}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        raise SystemExit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
