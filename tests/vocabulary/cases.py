"""Bases and texts that the vocabulary tests share."""

import inspect
import io
import random
from functools import cache, partial

import sentencepiece
import transformers

from pick_best.vocabulary.editing.spec import spec_of
from tests import tiny

BPE_BASES = {
    "gpt2": tiny.byte_level,
    "neox": partial(tiny.byte_level, nfc=True, chat=True),
    "prefix": partial(tiny.byte_level, add_prefix_space=True),
    "llama": tiny.sentencepiece_bpe,
    "legacy": partial(tiny.sentencepiece_bpe, legacy=True),
}
BASES = {**BPE_BASES, "t5": tiny.unigram}


def named(name, **settings):
    """A tiny tokenizer of one of transformers' own classes, such as "Nllb"."""
    kind = getattr(transformers, f"{name}Tokenizer")
    if kind.model.__name__ == "BPE":
        source = tiny.byte_level() if "ByteLevel" in inspect.getsource(kind) else tiny.sentencepiece_bpe()
        model = spec_of(source)["model"]
        settings.update(vocab=model["vocab"], merges=list(map(tuple, model["merges"])))
    elif kind.model.__name__ == "WordPiece":
        settings.update(vocab=tiny.wordpiece().get_vocab())
    else:  # These classes fix the unknown token's id.
        special = ["<pad>", "</s>", "<unk>"] if name in ("T5", "Udop") else ["<s>", "<pad>", "</s>", "<unk>"]
        pieces = [
            *((token, 0.0) for token in special),
            *map(tuple, spec_of(tiny.unigram())["model"]["vocab"][4:]),
        ]
        settings.setdefault("bos_token", "<s>")
        settings.update(vocab=[*pieces, *([("en_XX", 0.0)] if name.startswith("MBart") else [])])
    return kind(**settings, **({"tags_dict": {"html": 0}} if name == "MarkupLM" else {}))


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
