import json

import pytest
import torch
import transformers as tf
from typer.testing import CliRunner

from pick_best import PickBestTokenizer, extend
from pick_best.cli import app
from pick_best.evaluation.results import Evaluation
from tests import tiny
from tests.embeddings.test_adapt import HI, NL, SMALL, model_for, rows
from tests.training.small import documents


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Writes `grown`, and `model`, which is of a type whose stock tokenizer class rewrites the pipeline."""
    monkeypatch.chdir(tmp_path)
    base = extend(tiny.byte_level(chat=True), iter([NL]), new_tokens=0)
    model_for(base, "untied").to(torch.bfloat16).save_pretrained("model")
    base.save_pretrained("model")
    extend(base, iter([HI] * 3), new_tokens=30).save_pretrained("grown")
    return tmp_path / "model"


@pytest.mark.parametrize("name", ["grown", "composite"])
def test_the_output_loads_and_generates(source, name):
    PickBestTokenizer(["model", tiny.unigram("hi")]).save_pretrained("composite")
    before, wanted = contents(source), tf.AutoTokenizer.from_pretrained(name)
    assert "to 640." in run("adapt", "model", name, "-o", "out", "--pad-to-multiple-of", 640)
    assert contents(source) == before
    model, tokenizer = (
        tf.AutoModelForCausalLM.from_pretrained("out", dtype="auto"),
        tf.AutoTokenizer.from_pretrained("out"),
    )
    assert tokenizer.encode(HI) == wanted.encode(HI)
    assert tokenizer.chat_template == tiny.CHAT_TEMPLATE
    assert rows(model).dtype == torch.bfloat16
    prompt = tokenizer(HI, return_tensors="pt")
    assert tokenizer.decode(model.generate(**prompt, max_new_tokens=2)[0]).startswith(HI)


def test_prune_then_adapt(source):
    (source.parent / "nl.txt").write_text(NL, encoding="utf-8")
    assert "to 300." in run("prune", "model", "nl.txt", "--vocab-size", 300, "-o", "small")
    assert "300 tokens keep their rows" in run("adapt", "model", "small", "-o", "out")
    assert tf.GenerationConfig.from_pretrained("out").eos_token_id == 298
    with pytest.raises(FileExistsError):
        run("prune", "model", "nl.txt", "--vocab-size", 300, "-o", "small")


def test_a_pruned_tokenizer_never_replaces_a_models_own(source):
    (source.parent / "nl.txt").write_text(NL, encoding="utf-8")
    before = contents(source)
    with pytest.raises(ValueError, match="holds a model"):
        run("prune", "grown", "nl.txt", "--vocab-size", 300, "-o", "model", "--force")
    assert contents(source) == before


def test_weights_that_only_another_class_loads_are_carried(source):
    base = tf.AutoTokenizer.from_pretrained("model")
    whole = tf.BertForPreTraining(tf.BertConfig(vocab_size=len(base), **SMALL))
    whole.save_pretrained("bert")
    whole.config.architectures = ["BertForMaskedLM"]
    whole.config.save_pretrained("bert")
    run("adapt", "bert", "grown", "-o", "out", "--base", "model")
    assert torch.equal(
        tf.AutoModel.from_pretrained("out").pooler.dense.weight, whole.bert.pooler.dense.weight
    )


def test_force_leaves_no_stale_weights_and_spares_the_source(source):
    tf.AutoModelForCausalLM.from_pretrained("model").save_pretrained("out", max_shard_size="10KB")
    (source.parent / "out" / "model_backup.safetensors").write_bytes(b"mine")
    run("adapt", "model", "grown", "-o", "out", "--force")
    left = {path.name for path in (source.parent / "out").glob("model*")}
    assert left == {"model.safetensors", "model_backup.safetensors"}
    with pytest.raises(ValueError, match="is an input"):
        run("adapt", "model", "grown", "-o", source, "--force")


def quantize(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps({**config, "quantization_config": {"quant_method": "awq"}})
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (quantize, "is quantized"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"version https"), "Cannot load a model"),
        (lambda folder: (folder / "model.safetensors").unlink(), "Cannot load a model"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load a model"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "--base"),
        (lambda folder: tiny.wordpiece().save_pretrained("grown"), "do not belong together"),
    ],
)
def test_refusals_write_nothing(source, damage, message):
    damage(source)
    with pytest.raises(ValueError, match=message):
        run("adapt", "model", "grown", "-o", "out")
    assert not (source.parent / "out").exists()


@pytest.fixture
def corpora(source):
    for language in ("nl", "hi"):
        lines = (json.dumps({"text": text}) for text in documents(language))
        (source.parent / f"{language}.jsonl").write_text("\n".join(lines))
    return "nl.jsonl", "hi.jsonl"


@pytest.mark.parametrize("options", [(), ("--composite", "--vocab-size", 320)])
def test_one_command_makes_the_tokenizer_and_trains(corpora, options):
    said = run("adapt", "model", "--corpus", *corpora, "-o", "out", "--train-tokens", 1000, *options)
    assert "held-out loss" in said and "Bits per byte" in said and "own" in said
    assert ("Rarest" in said) == (not options)
    tokenizer = tf.AutoTokenizer.from_pretrained("out")
    assert len(getattr(tokenizer, "tokenizers", ())) == (3 if options else 0)

    assert "Characters" in run("evaluate", "model", "out", "--corpus", *corpora, "--json", "scores.json")
    scores = Evaluation.load("scores.json").rows
    assert [(row.corpus, row.model) for row in scores] == [
        (c, m) for c in ("nl", "hi") for m in ("model", "out")
    ]
    assert scores[3].tokens < scores[2].tokens / 2
    with pytest.raises(FileExistsError):
        run("evaluate", "model", "--corpus", *corpora, "--json", "scores.json")
    with pytest.raises(ValueError, match="is an input"):
        run("evaluate", "model", "--corpus", *corpora, "--json", "nl.jsonl", "--force")


def test_a_refused_run_leaves_no_folder(source, corpora):
    with pytest.raises(ValueError, match="none of the tokenizer's new tokens"):
        run("adapt", "model", "grown", "--corpus", "nl.jsonl", "-o", "out")
    assert not list(source.parent.glob("*out*"))
