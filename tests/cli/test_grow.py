import csv
import json

import pytest
from transformers import AutoTokenizer
from typer.testing import CliRunner

from pick_best import extend
from pick_best.cli import app
from tests import tiny
from tests.vocabulary.cases import corpus, documents, ids


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.byte_level().save_pretrained("base")
    tiny.sentencepiece_bpe("nl").save_pretrained("donor")
    (tmp_path / "hi.txt").write_text("\n".join(documents("hi")), encoding="utf-8")


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_extend_reports_and_its_result_verifies():
    output = run("extend base hi.txt --new-tokens 40 -o out")
    assert "Added 40 tokens" in output and "Held-out documents (2)" in output and "combining marks" in output
    assert (
        AutoTokenizer.from_pretrained("out").get_vocab()
        == extend("base", corpus("hi"), new_tokens=40).get_vocab()
    )
    assert run("verify out --base base --corpus hi.txt").count("ok  ") == 5


def test_the_summary_counts_lost_text():
    tiny.unigram().save_pretrained("lossy")
    output = run("extend lossy hi.txt --new-tokens 40 -o out")
    assert "Unknown tokens, which lose text: 24 before, 0 now." in output
    assert "Unknown" not in run("extend base hi.txt --new-tokens 40 -o other")


def test_a_budget_of_any_size_gives_what_there_is():
    for line in ("extend base hi.txt", "merge base donor"):
        with pytest.warns(UserWarning, match="Only"):
            run(f"{line} --new-tokens {10**20} -o out --force")


def test_extend_options(tmp_path):
    with open("nl.csv", "w", newline="") as file:
        csv.writer(file).writerows([["id", "body"], *enumerate(documents("nl"))])
    (tmp_path / "symbols.txt").write_text("<sep>\n")
    (tmp_path / "keep.txt").write_text("de snelle hond\n")
    run("extend base nl.csv --column body --new-tokens 20 --symbols symbols.txt --keep keep.txt -o out")
    base, tok = AutoTokenizer.from_pretrained("base"), AutoTokenizer.from_pretrained("out")
    assert (len(tok), ids(tok, "<sep>")) == (len(base) + 21, [len(base)])
    assert ids(tok, "de snelle hond") == ids(base, "de snelle hond")


def test_merge_and_train():
    assert "Added 25 tokens" in run("merge base donor --new-tokens 25 -o merged")
    assert "Trained 300 tokens" in run("train base hi.txt --vocab-size 300 --no-marks -o trained")
    assert len(AutoTokenizer.from_pretrained("trained")) == 300


@pytest.mark.parametrize("line", ["extend base hi.txt", "merge base donor", "train base hi.txt"])
def test_no_tokenizer_is_written_beside_weights_or_over_an_input(tmp_path, line):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.safetensors").touch()
    with pytest.raises(ValueError, match="holds a model"):
        run(f"{line} -o model --force")
    with pytest.raises(ValueError, match="is an input"):
        run(f"{line} -o base --force")


@pytest.mark.parametrize("inputs", ["vocab.txt", "hi.txt --keep vocab.txt", "hi.txt --symbols vocab.txt"])
def test_a_corpus_with_the_name_of_a_tokenizers_file_survives(tmp_path, inputs):
    (tmp_path / "vocab.txt").write_text("one\ntwo\n")
    with pytest.raises(ValueError, match="is an input"):
        run(f"extend base {inputs} --new-tokens 5 -o . --force")
    assert (tmp_path / "vocab.txt").read_text() == "one\ntwo\n"


def test_overlap(tmp_path):
    output = run("overlap base donor -o out")
    info = json.loads((tmp_path / "out" / "vocab_info.json").read_text())
    assert str(info["common_bytes"]["base"]["donor"]) in output
    assert info["vocab_length"]["base"] == len(tiny.byte_level())


def test_verify_lists_offenders_and_fails():
    output = run("verify donor --base base --show 2", code=1)
    assert "FAILED  Every id" in output and output.count(" was ") == 2


@pytest.mark.parametrize(
    "line",
    [
        "extend base hi.txt --new-tokens 5",
        "merge base base",
        "train base hi.txt --vocab-size 300",
        "overlap base",
    ],
)
def test_an_existing_output_needs_force(tmp_path, line):
    before = sorted((path.name, path.read_bytes()) for path in (tmp_path / "donor").iterdir())
    with pytest.raises(FileExistsError, match="--force"):
        run(f"{line} -o donor")
    assert sorted((path.name, path.read_bytes()) for path in (tmp_path / "donor").iterdir()) == before
    assert "Wrote donor" in run(f"{line} -o donor --force")


@pytest.mark.parametrize(("command", "header"), [("extend", "New tokens"), ("train", "Vocabulary")])
def test_without_a_size_the_curve_is_printed(command, header):
    output = run(f"{command} base hi.txt -o out")
    assert header in output and "Held-out tokens" in output
    (row,) = (line for line in output.splitlines() if line.strip().endswith("chosen"))
    fixed = len(tiny.byte_level()) if command == "extend" else 0
    assert len(AutoTokenizer.from_pretrained("out")) == fixed + int(row.split()[0])
