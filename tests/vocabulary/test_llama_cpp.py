"""The real converter and `llama-tokenize`, on the real SmolLM2 and on tiny tokenizers."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from transformers import AutoTokenizer, BertConfig, LlamaConfig, LlamaForCausalLM
from typer.testing import CliRunner

from pick_best import PickBestTokenizer, extend, merge, prune, train, verify
from pick_best.cli import app
from pick_best.vocabulary.editing.spec import spec_of
from pick_best.vocabulary.llama_cpp.convert import to_gguf
from pick_best.vocabulary.llama_cpp.patterns import pre_tokenizer_name
from pick_best.vocabulary.llama_cpp.probe import MARKER, PROBE
from tests import tiny
from tests.vocabulary.cases import corpus, documents, ids, named, sentencepiece_model

CONVERTER = shutil.which("convert_hf_to_gguf.py")
LIKE_THE_PROBE = ["нещо на Български", "我想在工作", "multiple emojis concatenated 🦙", "3333"] * 9

needs_llama_cpp = pytest.mark.skipif(
    not (CONVERTER and shutil.which("llama-tokenize")),
    reason="scripts/setup_llama_cpp.sh installs llama.cpp.",
)
pytestmark = pytest.mark.filterwarnings("ignore:Only")


@cache
def smollm2():
    try:
        return AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M")
    except OSError:
        pytest.skip("The converter knows only published tokenizers, and SmolLM2's cannot be downloaded.")


def model_folder(tokenizer, folder):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def convert_unaided(folder):
    command = [
        sys.executable,
        Path(CONVERTER).resolve(),
        folder,
        "--vocab-only",
        "--outfile",
        folder / "out.gguf",
    ]
    return subprocess.run(command, capture_output=True, text=True)


def llama_tokenize(gguf, text):
    return json.loads(
        subprocess.check_output(["llama-tokenize", "-m", gguf, "--ids", "--log-disable", "-p", text])
    )


@pytest.mark.parametrize("name", ["GPT2", "Qwen2"])
def test_new_tokens_leave_the_probe_alone(name):
    base = named(name)
    extended = extend(base, iter([*LIKE_THE_PROBE, *documents("nl", count=9)]), new_tokens=60)
    for tok in (extended, merge(base, tiny.byte_level("zh", "nl"))):
        assert tok.encode(PROBE) == base.encode(PROBE) and MARKER not in tok.get_vocab()
    assert len(ids(extended, " snelle")) < len(ids(base, " snelle"))


def test_the_probe_is_given_up_where_it_costs_much():
    base = named("GPT2")
    free, held = (
        extend(base, iter(["нещо на Български"] * 9), new_tokens=30, llama_cpp=flag) for flag in (False, True)
    )
    assert len(ids(free, " на")) == 1 and "pick-best gguf" in free.summary.notes[0]
    assert held.encode(PROBE) == base.encode(PROBE)


def test_a_changed_pattern_changes_the_probe_within_the_budget():
    base = named("GPT2")
    hindi = extend(base, corpus("hi"), new_tokens=30)
    for tok in (
        hindi,
        merge(base, hindi, new_tokens=30),
        extend(base, corpus("nl"), new_tokens=29, symbols=["±"]),
    ):
        assert tok.encode(PROBE) != base.encode(PROBE)
        assert tok.decode(tok.encode(PROBE)) == PROBE
        assert len(tok) == len(base) + 30


def test_with_the_option_only_a_pattern_of_llama_cpp_is_used():
    qwen, gpt2 = (
        extend(named(name), corpus("hi"), new_tokens=200, llama_cpp=True) for name in ("Qwen2", "GPT2")
    )
    assert (pre_tokenizer_name(spec_of(qwen)), len(ids(qwen, " नमस्ते"))) == ("qwen35", 1)
    assert (
        pre_tokenizer_name(spec_of(gpt2)) == "gpt-2" and "no pattern for this base" in gpt2.summary.notes[0]
    )
    with pytest.raises(ValueError, match="leave out --symbols or --llama-cpp"):
        extend(tiny.sentencepiece_bpe(), corpus("nl"), new_tokens=5, symbols=["<x>"], llama_cpp=True)
    with pytest.raises(ValueError, match="train writes none"):
        train(tiny.sentencepiece_bpe(), corpus("nl"), llama_cpp=True)


@needs_llama_cpp
def test_smollm2_extended_and_merged_converts_unaided(tmp_path):
    texts = [*documents("nl", "zh"), *LIKE_THE_PROBE]
    tok = merge(extend(smollm2(), iter(texts), new_tokens=100), tiny.byte_level("fr"))
    assert convert_unaided(model_folder(tok, tmp_path)).returncode == 0
    assert (
        llama_tokenize(tmp_path / "out.gguf", texts[0]) == tok.encode(texts[0]) != smollm2().encode(texts[0])
    )
    assert verify(
        tmp_path, smollm2(), gguf=tmp_path / "out.gguf", corpus=iter([*texts, "Steps:\n\n1. Go"])
    ).ok


@needs_llama_cpp
def test_smollm2_with_a_pattern_that_llama_cpp_lacks_is_refused_on_both_routes(tmp_path):
    model_folder(extend(smollm2(), corpus("hi"), new_tokens=50), tmp_path)
    assert "pre-tokenizer was not recognized" in convert_unaided(tmp_path).stderr
    with pytest.raises(ValueError, match="again with --llama-cpp"):
        to_gguf(tmp_path, tmp_path / "out.gguf")


@needs_llama_cpp
def test_sentencepiece_keeps_its_first_space(tmp_path):
    (tmp_path / "base.model").write_bytes(sentencepiece_model("bpe"))
    tok = extend(tmp_path / "base.model", corpus("nl"), new_tokens=30)
    folder = model_folder(prune(tok, corpus("nl"), vocab_size=len(tok) - 20), tmp_path / "model")
    assert convert_unaided(folder).returncode == 0
    assert llama_tokenize(folder / "out.gguf", "de snelle vos")[1:] == ids(
        AutoTokenizer.from_pretrained(folder), "de snelle vos"
    )


@needs_llama_cpp
def test_a_pruned_model_is_converted_and_generates(tmp_path):
    tok = prune(smollm2(), corpus("en"), vocab_size=2000)
    folder, file = model_folder(tok, tmp_path / "model"), tmp_path / "model.gguf"
    result = CliRunner().invoke(app, ["gguf", str(folder), "-o", str(file)], catch_exceptions=False)
    assert "same ids" in result.output
    assert llama_tokenize(file, "Hello world 12") == tok.encode("Hello world 12")
    command = ["llama-completion", "-m", file, "-p", "Hello", "-n", "4", "--ignore-eos", "-no-cnv", "-t", "1"]
    assert len(subprocess.run(command, capture_output=True, check=True).stdout.strip()) > len("Hello")


@needs_llama_cpp
def test_qwen_keeps_marks_in_words_and_other_ids_are_found(tmp_path):
    tok = extend(named("Qwen2"), corpus("hi"), new_tokens=100, llama_cpp=True)
    folder, file = model_folder(tok, tmp_path / "model"), tmp_path / "model.gguf"
    with pytest.raises(ValueError, match="other ids, so nothing was written"):
        to_gguf(folder, file, pre_tokenizer="qwen2", vocab_only=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    to_gguf(folder, file, vocab_only=True)
    assert llama_tokenize(file, tiny.TEXTS["hi"]) == tok.encode(tiny.TEXTS["hi"])
    assert "in llama.cpp" in to_gguf(
        folder, file, pre_tokenizer="qwen2", vocab_only=True, allow_other_ids=True
    )
    result = CliRunner().invoke(app, ["verify", str(folder), "--gguf", str(file)])
    assert result.exit_code == 1 and "FAILED  llama.cpp" in result.output


@needs_llama_cpp
def test_wordpiece_is_converted(tmp_path):
    tok = extend(named("Bert"), corpus("nl", "zh"), new_tokens=80)
    BertConfig(architectures=["BertModel"], vocab_size=len(tok)).save_pretrained(tmp_path)
    tok.save_pretrained(tmp_path)
    to_gguf(tmp_path, tmp_path / "out.gguf", vocab_only=True)
    assert llama_tokenize(tmp_path / "out.gguf", "de snelle vos 你好") == tok.encode("de snelle vos 你好")


@needs_llama_cpp
def test_bad_input_is_named(tmp_path):
    (tmp_path / "text.gguf").write_text("not a model")
    for name, cause in (("text.gguf", "cannot read text.gguf"), ("absent.gguf", "is not a file")):
        with pytest.raises((ValueError, OSError), match=cause):
            verify(tiny.byte_level(), gguf=tmp_path / name)
    with pytest.raises(ValueError, match="composite, which llama"):
        verify(PickBestTokenizer([tiny.byte_level()]), gguf=tmp_path / "text.gguf")
    with pytest.raises(ValueError, match="not a folder with a model"):
        to_gguf(tmp_path, tmp_path / "out.gguf")


def test_the_output_cannot_be_a_file_of_the_model(tmp_path):
    with pytest.raises(ValueError, match=r"end it with \.gguf"):
        to_gguf(tmp_path, tmp_path / "model.safetensors")


def test_a_missing_program_is_named(tmp_path, monkeypatch):
    (tmp_path / "model.gguf").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="llama-tokenize is not on the PATH"):
        verify(tiny.byte_level(), gguf=tmp_path / "model.gguf")
