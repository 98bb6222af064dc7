import json
import pickle

import pytest
from transformers import AutoTokenizer

from pick_best import extend
from tests import tiny
from tests.vocabulary.cases import BASES, corpus

TEXTS = [*tiny.TEXTS.values(), "a<|end|> café</s>b"]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("model_type", [None, "qwen2", "gpt2", "llama", "mistral", "modernbert", "t5"])
@pytest.mark.parametrize("kind", ["neox", "prefix", "legacy", "t5"])
def test_what_loads_back_encodes_as_what_was_built(tmp_path, kind, model_type):
    tok = extend(BASES[kind](), corpus("hi"), new_tokens=40, symbols=["café"])
    if model_type:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    tok.save_pretrained(tmp_path)
    for trust in (None, False, True):
        loaded = AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=trust)
        assert dict(loaded(TEXTS, TEXTS)) == dict(tok(TEXTS, TEXTS))
        assert loaded.batch_decode(tok(TEXTS).input_ids) == tok.batch_decode(tok(TEXTS).input_ids)


def test_settings_carry_over(tmp_path):
    base = tiny.byte_level(chat=True)
    base.add_special_tokens({"pad_token": "<pad>", "additional_special_tokens": ["<tool>"]})
    base.padding_side, base.model_max_length = "left", 77
    tok = extend(base, corpus("nl"), new_tokens=5)
    tok.save_pretrained(tmp_path)
    for other in (tok, pickle.loads(pickle.dumps(tok)), AutoTokenizer.from_pretrained(tmp_path)):
        for setting in (
            "chat_template",
            "padding_side",
            "model_max_length",
            "pad_token_id",
            "model_input_names",
        ):
            assert getattr(other, setting) == getattr(base, setting)
        assert set(other.all_special_ids) == set(base.all_special_ids)
    # transformers 4 crashes on a list under this key.
    assert not json.loads((tmp_path / "tokenizer_config.json").read_text()).get("extra_special_tokens")


@pytest.mark.parametrize("kind", BASES)
def test_the_same_inputs_give_the_same_bytes(tmp_path, kind):
    for name in "ab":
        extend(BASES[kind](), corpus("nl", "zh"), new_tokens=40).save_pretrained(tmp_path / name)
    assert files(tmp_path / "a") == files(tmp_path / "b")


def test_an_interrupted_save_leaves_the_old_folder(tmp_path, monkeypatch):
    tiny.byte_level().save_pretrained(tmp_path)
    before, tok = files(tmp_path), extend(tiny.byte_level(), corpus("nl"), new_tokens=5)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pick_best.vocabulary.grown._make_portable", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tok.save_pretrained(tmp_path)
    assert files(tmp_path) == before
