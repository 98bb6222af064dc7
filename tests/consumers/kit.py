"""Composites of mixed families, tiny models that fit them, and text that each member wins."""

import torch
import transformers
from transformers import AutoConfig

from pick_best import PickBestTokenizer
from tests import tiny

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Nous aimons la langue française.",
    "De snelle bruine vos springt over de luie hond.",
    "भारत एक विशाल देश है।",
    "我们喜欢中文。",
    "Hello world! Bonjour tout le monde, नमस्ते दुनिया",
]


def _others():
    return [
        tiny.byte_level("zh", "fr"),
        tiny.sentencepiece_bpe("nl"),
        tiny.unigram("hi"),
        tiny.wordpiece("fr", lowercase=False),
    ]


def gpt():
    return PickBestTokenizer([tiny.byte_level(chat=True), *_others()], pad_token="<|end|>")


def llama():
    settings = {"pad_token": "</s>", "eos_token": "<|end|>", "additional_special_tokens": ["<|user|>"]}
    return PickBestTokenizer(
        [tiny.sentencepiece_bpe(), *_others()], chat_template=tiny.CHAT_TEMPLATE, **settings
    )


def bert(granularity=None):
    return PickBestTokenizer([tiny.wordpiece(lowercase=False), *_others()], granularity=granularity)


def t5():
    return PickBestTokenizer([tiny.unigram(), *_others()])


_SIZES = {
    "bert": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32},
    "gpt2": {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 256},
    "t5": {
        "d_model": 32,
        "d_ff": 32,
        "d_kv": 16,
        "num_layers": 1,
        "num_heads": 2,
        "decoder_start_token_id": 0,
    },
}


def model(head, kind, tok, **settings):
    """A seeded `AutoModel<head>` with one row for each id."""
    ids = {name: getattr(tok, name) for name in ("pad_token_id", "bos_token_id", "eos_token_id")}
    config = AutoConfig.for_model(kind, vocab_size=len(tok), **_SIZES[kind], **ids, **settings)
    torch.manual_seed(0)
    return getattr(transformers, f"AutoModel{head}").from_config(config)


def arguments(folder, steps, **settings):
    quiet = {"report_to": "none", "disable_tqdm": True, "use_cpu": True, "bf16": False}
    return {"output_dir": str(folder), "max_steps": steps, "learning_rate": 1e-2, **quiet, **settings}


def members_in(tok, rows):
    """The numbers of the members that brought some id of these rows."""
    used = {int(index) for row in rows for index in row}
    return {number for number, (_, ids) in enumerate(tok.id_ranges()) if used.intersection(ids)}
