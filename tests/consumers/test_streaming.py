"""Consumers that read tokens one by one: `stop_strings`, `TextIteratorStreamer` and `DecodeStream`."""

from threading import Thread

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers.decoders import DecodeStream
from transformers import TextIteratorStreamer

from pick_best import PickBestTokenizer
from tests.consumers import kit

TEXT = "Hello world! Nous aimons la langue, 我们喜欢中文 de luie hond 🦊 नमस्ते दुनिया 龍 and the end"
COMPOSITES = {"gpt": kit.gpt(), "llama": kit.llama(), "t5": kit.t5(), "bert": kit.bert()}
COMPOSITES["gpt-text"] = PickBestTokenizer(COMPOSITES["gpt"].tokenizers, granularity="text")
COMPOSITES["gpt-span"] = PickBestTokenizer(COMPOSITES["gpt"].tokenizers, granularity="span")


def recite(tok, ids, **options):
    """Generate from the first id, with a model that can only go on with the rest."""
    model = kit.model("ForCausalLM", "gpt2", tok).eval()
    script = {"prefix_allowed_tokens_fn": lambda _, so_far: [ids[len(so_far)]], "max_length": len(ids)}
    return model.generate(torch.tensor([ids[:1]]), tokenizer=tok, **script, **options)[0].tolist()


@pytest.mark.parametrize("name", ["gpt", "llama", "gpt-span", "gpt-text"])
@pytest.mark.parametrize(
    "stop", ["langue", "ons la", "喜欢", " luie h", "🦊", "hond 🦊 नम", "龍", "[1]", "never"]
)
def test_stop_strings_stop_at_the_token_that_completes_them(name, stop):
    tok = COMPOSITES[name]
    ids = tok.encode(TEXT, add_special_tokens=False)
    assert "\ufffd" in tok.batch_decode([[index] for index in ids]), "no character is split across tokens"
    length = next((n for n in range(len(ids)) if stop in tok.decode(ids[:n])), len(ids))
    assert recite(tok, ids, stop_strings=[stop]) == ids[:length]


@pytest.mark.parametrize("name", ["gpt", "llama"])
def test_the_streamer_yields_the_text_in_pieces(name):
    tok = COMPOSITES[name]
    streamer = TextIteratorStreamer(tok, timeout=120, skip_special_tokens=True)
    Thread(target=recite, args=(tok, tok.encode(TEXT + tok.eos_token)), kwargs={"streamer": streamer}).start()
    pieces = list(filter(None, streamer))
    assert "".join(pieces) == TEXT and len(pieces) > 10


def stream(tok, ids, skip=False):
    decoder = DecodeStream(skip_special_tokens=skip)
    return "".join(decoder.step(tok.backend_tokenizer, index) or "" for index in ids)


@pytest.mark.parametrize("name", COMPOSITES)
@pytest.mark.parametrize("skip", [False, True])
def test_decode_stream_gives_what_decode_does(name, skip):
    tok = COMPOSITES[name]
    rows = tok([*kit.SENTENCES, TEXT]).input_ids
    assert len(kit.members_in(tok, rows)) >= 3
    assert [stream(tok, ids, skip) for ids in rows] == tok.batch_decode(rows, skip_special_tokens=skip)


@pytest.mark.parametrize("name", ["gpt", "llama", "t5"])
@given(data=st.data())
def test_decode_stream_takes_any_ids(name, data):
    tok = COMPOSITES[name]
    # The last word releases any half character that the stream holds back.
    ids = data.draw(st.lists(st.integers(0, len(tok) + 9), max_size=12)) + tok.encode(
        "the", add_special_tokens=False
    )
    assert stream(tok, ids) == tok.decode(ids)


def test_the_backend_encodes_as_the_tokenizer_does():
    tok = COMPOSITES["bert"]
    assert [row.ids for row in tok.backend_tokenizer.encode_batch(kit.SENTENCES)] == tok(
        kit.SENTENCES
    ).input_ids
