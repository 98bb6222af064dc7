"""The members, composites and texts that the promises are checked on."""

import json
import re
from functools import cache

from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, pre_tokenizers, processors
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from pick_best import PickBestTokenizer
from pick_best.runtime.members import patterns
from tests import tiny
from tests.naive import Naive
from tests.naive_words import NaiveWords

GRANULARITIES = ["word", "span", "text"]
PATTERNS = [
    *patterns._KNOWN_PATTERNS,
    *(pattern.replace(r"\p{L}+", patterns.LETTERS_AND_MARKS) for pattern in patterns._KNOWN_PATTERNS[:2]),
]


def digits_apart():
    tokenizer = tiny.byte_level("en", "nl")
    steps = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(False)]
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


def splitting_on(pattern, *languages, nfc=False, mode=("isolated", False)):
    tokenizer = tiny.byte_level(*languages, nfc=nfc)
    steps = [
        pre_tokenizers.Split(Regex(pattern), *mode),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    ]
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


def _with_holes():
    """Like SmolLM2, it has no token for some bytes and no unknown token."""
    spec = json.loads(tiny.byte_level("nl").backend_tokenizer.to_str())
    vocab = spec["model"]["vocab"]
    vocab["unused"] = vocab.pop("Ą")
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(spec)), eos_token="<|end|>")


def _roberta():
    tokenizer = tiny.byte_level("en", add_prefix_space=True)
    tokenizer.add_special_tokens(
        {"cls_token": "<s>", "sep_token": "</s>", "mask_token": AddedToken("[MASK]", lstrip=True)}
    )
    ends = [(token, tokenizer.convert_tokens_to_ids(token)) for token in ("</s>", "<s>")]
    tokenizer.backend_tokenizer.post_processor = processors.RobertaProcessing(*ends)
    return tokenizer


TINY = {
    "bytes": lambda: tiny.byte_level("en"),
    "bytes-fr": lambda: tiny.byte_level("fr", "zh"),
    "bytes-hi": lambda: tiny.byte_level("hi", "nl"),
    "nfc": lambda: tiny.byte_level("fr", "hi", nfc=True),
    "holes": _with_holes,
    "roberta": _roberta,
    "llama": lambda: tiny.sentencepiece_bpe("nl", "hi"),
    "llama-legacy": lambda: tiny.sentencepiece_bpe("en", "zh", legacy=True),
    "unigram": lambda: tiny.unigram("hi", "fr", "zh"),
    "wordpiece": lambda: tiny.wordpiece("en", "nl"),
    "wordpiece-cased": lambda: tiny.wordpiece("fr", "hi", "en", lowercase=False),
}
REAL = {
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M",
    "modernbert": "answerdotai/ModernBERT-base",
    "xlmr": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
    "bert": "google-bert/bert-base-uncased",
    "bert-cased": "google-bert/bert-base-cased",
}
TEAMS = [
    ("bytes", "bytes-fr", "bytes-hi"),
    ("nfc", "holes", "bytes"),
    *((first, *(name for name in TINY if name != first)) for first in TINY),
    (*TINY, "bytes"),
    ("gpt2", "xlmr", "smollm2"),
    ("gpt2", "bert", "t5", "modernbert"),
    ("smollm2", "modernbert", "gpt2"),
    ("modernbert", "bert-cased", "smollm2"),
    ("xlmr", "gpt2", "bert"),
    ("t5", "smollm2", "bert-cased"),
    ("bert", "gpt2", "bert-cased"),
    ("bert-cased", "t5", "gpt2"),
]


def team_id(team):
    return f"{team[0]}+{len(team) - 1}" if len(team) > 4 else "+".join(team)


@cache
def member(name):
    return TINY[name]() if name in TINY else AutoTokenizer.from_pretrained(REAL[name])


def compose(team, granularity=None, fidelity="strict", **options):
    return PickBestTokenizer(
        [member(name) for name in team], granularity=granularity, fidelity=fidelity, **options
    )


def reference(members, granularity):
    return NaiveWords(members) if granularity == "word" else Naive(members, granularity)


_WORDS = sorted({word for text in tiny.TEXTS.values() for word in text.split()})
_AWKWARD = [
    *[
        " ",
        " ",
        "  ",
        "      ",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\u00a0",
        "\u3000",
        "\u200b",
        "\u180e",
        "\x04",
        "\0",
    ],
    *[
        "<s>",
        "</s>",
        "<unk>",
        "[UNK]",
        "[MASK]",
        "<mask>",
        "<|end|>",
        "<|endoftext|>",
        "[1]x",
        "##",
        "▁",
        "Ġ",
        "<0x41>",
    ],
    *[
        "e\u0301",
        "a\u0301\u0323",
        "\u0301",
        "\u095b",
        "\u1112\u1161\u11ab",
        "ﬁ",
        "…",
        "，",
        "İ",
        "😀",
        "👩‍👩‍👧",
        "\U0004abcd",
    ],
    *[".", ",", "!", "?", "'s", "-", "12", "3"],
]
_parts = st.sampled_from(_WORDS) | st.sampled_from(_WORDS).map(" ".__add__)
texts = st.lists(_parts | st.sampled_from(_AWKWARD) | st.text(max_size=2), max_size=10).map("".join)
prose = st.lists(_parts | st.sampled_from([".", ",", "\n", " [MASK]", "</s>", " 12"]), max_size=8).map(
    "".join
)
# Several words of one language in a row let a member get ahead.
_phrases = st.sampled_from([part for text in tiny.TEXTS.values() for part in re.split(r"(?<=[.!।。])", text)])
documents = st.lists(_phrases | prose | texts, max_size=6).map("".join)
