"""What an adapted folder holds besides the weights and the tokenizer."""

import copy
import json

import numpy as np
import pytest
import torch
import transformers as tf
from huggingface_hub import metadata_load
from sentence_transformers import SentenceTransformer

from pick_best import PickBestTokenizer, adapt_model, extend
from tests import tiny
from tests.embeddings.test_adapt import EN, HI, NL, SMALL, model_for

try:
    from sentence_transformers.sentence_transformer import modules
except ImportError:
    from sentence_transformers import models as modules


@pytest.fixture
def source(tmp_path):
    base = tiny.byte_level()
    base.pad_token = base.eos_token
    model_for(base).save_pretrained(tmp_path / "model")
    base.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def grown(source):
    return extend(source, iter([HI] * 3), new_tokens=30)


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def sentence_model(source, **settings):
    first = modules.Transformer(str(source), max_seq_length=24, **settings)
    parts = [first, modules.Pooling(16, "max"), modules.Dense(16, 5), modules.Normalize()]
    return SentenceTransformer(modules=parts, prompts={"query": "the "}, default_prompt_name="query")


@pytest.mark.parametrize("kind", ["extended", "composite"])
@pytest.mark.parametrize("loaded", [False, True])
def test_a_sentence_transformer_stays_whole(source, grown, tmp_path, loaded, kind):
    tokenizer = grown if kind == "extended" else PickBestTokenizer([source, tiny.byte_level("hi")])
    original, texts = sentence_model(source), [EN, "the dog"]
    original.save(str(tmp_path / "original"), create_model_card=False)
    adapted = adapt_model(original if loaded else tmp_path / "original", tokenizer, output=tmp_path / "out")
    results = [SentenceTransformer(str(tmp_path / "out")), *([adapted] if loaded else [])]
    for result in results:
        assert (len(result), result.max_seq_length) == (4, 24)
        np.testing.assert_allclose(result.encode(texts), original.encode(texts), atol=1e-6)
        assert result.tokenizer.encode(HI) == tokenizer.encode(HI) != original.tokenizer.encode(HI)
        assert np.linalg.norm(result.encode(HI)) == pytest.approx(1)
    assert tokenizer.model_max_length > 24 and adapted.adaptation.spelled


def test_a_sentence_transformer_still_lowercases(source, grown):
    adapted = adapt_model(sentence_model(source, do_lower_case=True), grown)
    assert np.array_equal(adapted.encode("THE DOG"), adapted.encode("the dog"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"type": "sentence_transformers.models.WordWeights"}, "WordWeights module"),
        ({"path": "../model"}, "folder beside it"),
        ({"type": None}, "folder beside it"),
    ],
)
def test_modules_that_cannot_be_carried_are_refused(source, grown, tmp_path, change, message):
    sentence_model(source).save(str(tmp_path / "original"), create_model_card=False)
    edit(tmp_path / "original" / "modules.json", lambda listed: [listed[0], listed[1] | change])
    with pytest.raises(ValueError, match=message):
        adapt_model(tmp_path / "original", grown, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_licence_and_the_processor_are_carried_and_nothing_else(source, grown, tmp_path):
    carried = {
        "licence.txt": "Terms.",
        "MODEL_LICENSE": "More.",
        "qformer_tokenizer/vocab.txt": "a",
        "NOTICE": "Credit.",
        "preprocessor_config.json": "{}",
    }
    card = "---\nlicense: other\nlicense_name: mine\nmetrics: [accuracy]\n---\n# It scores 99%\n"
    (source / "qformer_tokenizer").mkdir()
    for name, text in {**carried, "README.md": card, "train.log": "", "model.onnx": ""}.items():
        (source / name).write_text(text)
    out = tmp_path / "out"
    adapt_model(adapt_model(source, grown), grown, output=out)
    assert {name: (out / name).read_text() for name in carried} == carried
    assert metadata_load(out / "README.md") == {"license": "other", "license_name": "mine"}
    assert "99%" not in (out / "README.md").read_text()
    assert not (out / "train.log").exists() and not (out / "model.onnx").exists()

    (source / "preprocessor_config.json").unlink()
    (source / "README.md").write_text("---\nlicense: mit\n---\n")
    (out / "NOTICE").write_text("My own.")
    with pytest.warns(UserWarning, match="NOTICE stays"):
        adapt_model(source, grown, output=out)
    assert ((out / "NOTICE").read_text(), metadata_load(out / "README.md")) == ("My own.", {"license": "mit"})
    assert not (out / "preprocessor_config.json").exists()


def test_a_generation_config_that_transformers_will_not_save_is_kept(source, grown, tmp_path):
    edit(source / "generation_config.json", lambda _: {"temperature": 0.5, "eos_token_id": 7})
    tokenizer = copy.deepcopy(grown)
    tokenizer.add_special_tokens({"eos_token": "<stop>"})
    adapt_model(source, tokenizer, output=tmp_path / "out")
    saved = tf.GenerationConfig.from_pretrained(tmp_path / "out")
    assert (saved.temperature, saved.eos_token_id) == (0.5, [tokenizer.eos_token_id, 7])


def test_a_folder_names_no_code_and_no_file_outside_it(source, grown):
    edit(source / "config.json", lambda config: config | {"attn_implementation": "someone/kernel"})
    assert adapt_model(source, grown).config._attn_implementation in ("sdpa", "eager")
    (source / "model.safetensors").rename(source.parent / "other.safetensors")
    index = {"metadata": {}, "weight_map": {"model.norm.weight": "../other.safetensors"}}
    (source / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ValueError, match="inside the model's folder"):
        adapt_model(source, grown)


def test_a_saved_model_takes_its_folders_name(source, tmp_path):
    adapted = adapt_model(source, extend(source, iter([NL] * 3), new_tokens=5))
    twin = copy.deepcopy(adapted)
    twin.save_pretrained(tmp_path / "twin")
    assert (adapted.name_or_path, twin.name_or_path) == ("", str(tmp_path / "twin"))


def test_weights_that_transformers_saves_under_wrong_names_still_load(source, grown, tmp_path):
    if "exaone" not in tf.CONFIG_MAPPING:
        pytest.skip("This transformers renames no weights of EXAONE.")
    config = tf.AutoConfig.for_model(
        "exaone", vocab_size=len(tiny.byte_level()), num_key_value_heads=2, **SMALL
    )
    tf.AutoModelForCausalLM.from_config(config).save_pretrained(source)
    adapted = adapt_model(source, grown, output=tmp_path / "out")
    torch.testing.assert_close(
        tf.AutoModelForCausalLM.from_pretrained(tmp_path / "out").state_dict(), adapted.state_dict()
    )


def test_settings_keep_the_names_that_other_runtimes_read(source, grown, tmp_path):
    old = {"rope_theta": 123.0, "rope_scaling": None, "bad_words_ids": [[5]], "_name_or_path": "/home/me"}
    edit(source / "config.json", lambda config: {k: v for k, v in config.items() if "rope" not in k} | old)
    adapted = adapt_model(source, grown, output=tmp_path / "out")
    saved = json.loads((tmp_path / "out" / "config.json").read_text())
    assert {key: saved[key] for key in old if key in saved} == {"rope_theta": 123.0, "rope_scaling": None}
    assert tf.AutoConfig.from_pretrained(tmp_path / "out").rope_parameters == adapted.config.rope_parameters
