import json
import pickle
from itertools import product

import pytest
from transformers import AutoTokenizer, Qwen2Tokenizer, Qwen3_5Tokenizer
from transformers.models.auto import tokenization_auto

from pick_best import extend
from pick_best.vocabulary.classes.stock import REBUILT
from pick_best.vocabulary.editing.spec import spec_of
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


def qwen(kind=Qwen2Tokenizer):
    model = spec_of(tiny.byte_level())["model"]
    merges = list(map(tuple, model["merges"]))
    return kind(vocab=model["vocab"], merges=merges, unk_token=None, pad_token=None, eos_token="<|end|>")


def checkpoints(tok, folder, model_type, flags):
    """Save, put the model's config beside it, and load, once for each value of trust_remote_code."""
    for step, trust in enumerate(flags):
        tok.save_pretrained(saved := folder / f"step{step}")
        (saved / "config.json").write_text(json.dumps({"model_type": model_type}))
        yield (tok := AutoTokenizer.from_pretrained(saved, trust_remote_code=trust))


@pytest.mark.parametrize(
    ("base", "model_type", "language"),
    [
        (BASES["gpt2"], "gpt2", "hi"),
        (BASES["neox"], "modernbert", "hi"),
        (BASES["legacy"], "mistral", "hi"),
        (BASES["t5"], "t5", "hi"),
        (qwen, "qwen2", "nl"),
        (lambda: qwen(Qwen3_5Tokenizer), "qwen3_5", "hi"),
    ],
)
def test_checkpoints_of_checkpoints_load_with_any_flag(tmp_path, base, model_type, language):
    tok = extend(base(), corpus(language), new_tokens=40, symbols=["<tool>"])
    for loaded in checkpoints(tok, tmp_path, model_type, [None, True, False, True]):
        assert dict(loaded(TEXTS)) == dict(tok(TEXTS))
        assert loaded.batch_decode(tok(TEXTS).input_ids) == tok.batch_decode(tok(TEXTS).input_ids)
        assert (loaded.get_vocab(), loaded.special_tokens_map) == (tok.get_vocab(), tok.special_tokens_map)
    assert not list(tmp_path.rglob("*.py"))


@pytest.mark.parametrize(
    ("change", "flags"),
    list(
        product(
            [("hi", []), ("nl", ["café"]), ("nl", ["±"])], [(None, None, False), (True, True, None, None)]
        )
    ),
)
def test_an_edited_qwen_pipeline_outlives_checkpoints(tmp_path, change, flags):
    tok = extend(qwen(), corpus(change[0]), new_tokens=40, symbols=change[1])
    texts = [*TEXTS, "a±b"]
    for loaded in checkpoints(tok, tmp_path, "qwen2", flags):
        assert dict(loaded(texts)) == dict(tok(texts))
        assert loaded.batch_decode(tok(texts).input_ids) == tok.batch_decode(tok(texts).input_ids)


def test_every_model_type_that_transformers_rebuilds_is_known():
    classes = tokenization_auto.TOKENIZER_MAPPING_NAMES
    overruled = tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    assert {name for name in overruled if classes[name] != "TokenizersBackend"} <= set(REBUILT)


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

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pick_best.vocabulary.grown.make_portable", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tok.save_pretrained(tmp_path)
    assert files(tmp_path) == before


@pytest.mark.parametrize("language", ["nl", "hi"])
def test_tokens_with_a_name_of_their_own_carry_over_beside_a_list_of_others(tmp_path, language):
    qwen().save_pretrained(tmp_path / "base")
    base = AutoTokenizer.from_pretrained(
        tmp_path / "base", image_token="<image>", additional_special_tokens=["<tool>"]
    )
    tok = extend(base, corpus(language), new_tokens=5)
    tok.save_pretrained(tmp_path / "out")
    for other in (tok, AutoTokenizer.from_pretrained(tmp_path / "out")):
        assert other.image_token_id == base.image_token_id
        assert set(other.all_special_tokens) == {"<|end|>", "<image>", "<tool>"}
