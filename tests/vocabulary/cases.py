"""Bases and texts that the vocabulary tests share."""

import io
import random
from functools import cache, partial

import sentencepiece

from tests import tiny

BPE_BASES = {
    "gpt2": tiny.byte_level,
    "neox": partial(tiny.byte_level, nfc=True, chat=True),
    "prefix": partial(tiny.byte_level, add_prefix_space=True),
    "llama": tiny.sentencepiece_bpe,
    "legacy": partial(tiny.sentencepiece_bpe, legacy=True),
}
BASES = {**BPE_BASES, "t5": tiny.unigram}


def documents(*languages, count=120, seed=0):
    """Sentences of the languages' words, some words much more common than others."""
    rng = random.Random(seed)
    words = [word for language in languages for word in tiny.TEXTS[language].split()]
    weights = [1 / (1 + index % 7) for index in range(len(words))]
    return [" ".join(rng.choices(words, weights, k=12)) + " end." * ("en" in languages) for _ in range(count)]


def corpus(*languages):
    return iter(documents(*languages))


def ids(tokenizer, text):
    return tokenizer(text, add_special_tokens=False)["input_ids"]


def length(tokenizer, *languages):
    return sum(map(len, ids(tokenizer, documents(*languages, seed=1))))


def new_pieces(tokenizer, base):
    return tokenizer.convert_ids_to_tokens(list(range(len(base), len(tokenizer))))


@cache
def sentencepiece_model(kind):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=corpus("en"),
        model_writer=model,
        model_type=kind,
        vocab_size=380 if kind == "bpe" else 70,
        hard_vocab_limit=False,
        byte_fallback=kind == "bpe",
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()
