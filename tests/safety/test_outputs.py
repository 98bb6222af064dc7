"""Every command follows the one rule for its output."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from pick_best.cli.console import claim_file, claim_output
from pick_best.outputs import MODEL, protect_inputs
from tests import tiny

TOKENIZER_COMMANDS = [
    "build english hindi",
    "extend english hindi.txt --new-tokens 5",
    "merge english hindi",
    "train english hindi.txt --vocab-size 300",
    "prune english hindi.txt --vocab-size 300",
]
COMMANDS = [*TOKENIZER_COMMANDS, "overlap english hindi", "adapt model grown"]


@pytest.fixture(autouse=True)
def inputs(command):
    Path("hindi.txt").write_text(tiny.TEXTS["hi"] * 20)
    tok = tiny.byte_level()
    config = GPT2Config(vocab_size=len(tok), n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    GPT2LMHeadModel(config).save_pretrained("model")
    tok.save_pretrained("model")
    tok.add_tokens(["<new>"])
    tok.save_pretrained("grown")


@pytest.fixture
def refusal(command):
    """The one line that a command prints as it fails, having changed nothing."""

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(line):
        before = everything()
        code, printed = command(line)
        assert (code, everything()) == (1, before), printed
        return printed.splitlines()[-1]

    return run


@pytest.mark.parametrize("line", COMMANDS)
def test_an_existing_output_needs_force_and_keeps_other_files(line, command, refusal):
    Path("out").mkdir()
    Path("out/vocab.txt").write_text("apple\n")
    assert "pass --force" in refusal(f"{line} -o out")
    for _ in range(2):
        assert command(f"{line} -o out --force")[0] == 0
    assert Path("out/vocab.txt").read_text() == "apple\n"
    assert not list(Path().rglob(".pick_best-*"))


@pytest.mark.parametrize("line", [*COMMANDS, "tokenize english hindi.txt"])
def test_the_output_is_never_an_input_folder(line, refusal):
    os.symlink(line.split()[1], "link")
    for output in (line.split()[1], "link"):
        assert "is an input" in refusal(f"{line} -o {output} --force")


@pytest.mark.parametrize(
    "line",
    [
        "extend english vocab.txt --new-tokens 5 -o .",
        "extend english v*.txt --new-tokens 5 -o .",
        "extend english hindi.txt --new-tokens 5 --symbols added_tokens.json -o .",
        "extend english hindi.txt --new-tokens 5 --keep vocab.txt -o .",
        "train english vocab.txt --vocab-size 300 -o .",
        "prune english vocab.txt --vocab-size 300 -o .",
        "build vocab.json -o .",
        "adapt model grown -o grown",
        "gguf model -o model/model.safetensors",
        "evaluate model --corpus hindi.txt --json hindi.txt",
        "evaluate model --corpus hindi.txt --json model/config.json",
        "adapt model --corpus vocab.txt -o .",
        "merge english hindi --keep vocab.txt -o .",
        "compare english --corpus hindi.txt --json hindi.txt",
        "compare english --corpus texts --html texts/deep/a.txt",
        "compare english --corpus hindi.txt --json english/tokenizer.json",
    ],
)
def test_an_input_file_is_never_replaced(line, refusal):
    Path("texts/deep").mkdir(parents=True)
    for name in ("vocab.txt", "texts/deep/a.txt"):
        Path(name).write_text(tiny.TEXTS["hi"])
    Path("added_tokens.json").write_text('["<tool>"]')
    Path("vocab.json").write_text('{"models": ["english"]}')
    assert "is an input" in refusal(f"{line} --force")


def test_in_python_paths_are_spared_and_what_is_in_memory_is_left_unread():
    Path("grown/vocab.txt").write_text("apple\n")
    for reads in ({"inputs": [None, Path("grown")]}, {"corpora": [None, ["hindi.txt", "grown/v*.txt"]]}):
        with pytest.raises(ValueError, match="is an input"):
            protect_inputs("grown", MODEL, **reads)
    texts = iter(["grown/vocab.txt"])
    protect_inputs("grown", MODEL, inputs=[tiny.byte_level(), "me/model"], corpora=[texts])
    assert list(texts) == ["grown/vocab.txt"]


def test_an_output_may_lie_beside_its_corpus_or_below_its_base(command):
    Path("hindi.txt").rename("train.pt")
    assert command("extend english train.pt --new-tokens 5 -o . --force")[0] == 0
    assert len(AutoTokenizer.from_pretrained(".")) == len(tiny.byte_level()) + 5
    for _ in range(2):
        assert command("build english hindi -o english/composite --force")[0] == 0


@pytest.mark.parametrize("line", TOKENIZER_COMMANDS)
def test_no_tokenizer_is_put_beside_weights(line, refusal):
    assert "holds a model" in refusal(f"{line} -o model --force")


def test_weights_of_another_name_count_beside_a_config(refusal):
    Path("model/model.safetensors").rename("model/last.pt")
    assert "holds a model" in refusal("build english hindi -o model --force")


@pytest.mark.parametrize("line", [*COMMANDS, "tokenize english hindi.txt"])
def test_a_second_run_on_an_output_is_refused(line, refusal, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with claim_output(Path("out"), force=False):
        assert not Path("out").exists()  # It would hide a Hub id of that name.
        assert "Another run is writing to out" in refusal(f"{line} -o out --force")
        Path("out").mkdir()
        assert "Another run is writing to out" in refusal(f"{line} -o out --force")


def test_a_second_run_on_a_file_is_refused_and_one_on_its_neighbour_is_not(command, refusal, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with claim_file(Path("a.json"), force=False):
        assert "Another run" in refusal("compare english --corpus hindi.txt --json a.json")
        assert command("compare english --corpus hindi.txt --json b.json")[0] == 0


def test_a_killed_command_leaves_nothing_in_the_way(command):
    killed = (
        "import os, pathlib; from pick_best.cli.console import claim_output\n"
        "with claim_output(pathlib.Path('out'), False): os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", killed])
    assert list(Path().glob(".pick_best-*"))
    assert command("build english hindi -o out")[0] == 0
    assert not list(Path().rglob(".pick_best-*"))


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize("room", [100, 5000])
def test_a_full_disk_is_one_line_and_the_old_output_stays(line, room, command, refusal):
    assert command(f"{line} -o out")[0] == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        printed = refusal(f"{line} -o out --force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "There is no room to write out" in printed


def test_it_works_without_fastokens():
    script = (
        "import sys; sys.modules.update(fastokens=None, torch=None); from pick_best.cli import app\n"
        "for line in sys.argv[1:]: app(line.split(), standalone_mode=False)"
    )
    lines = [f"{line} -o out{index}" for index, line in enumerate(TOKENIZER_COMMANDS)]
    lines.append("compare english out0 --corpus hindi.txt --json out.json")
    subprocess.run([sys.executable, "-c", script, *lines], check=True, capture_output=True)
    assert len(list(Path().glob("out*"))) == len(lines)


@pytest.mark.parametrize("output", ["loop", "loop/inside"])
@pytest.mark.parametrize(
    "line",
    [
        *(f"{line} -o" for line in (*COMMANDS, "tokenize english hindi.txt", "gguf model")),
        "compare english --corpus hindi.txt --html page.html --json",
        "evaluate model --corpus hindi.txt --json",
    ],
)
def test_a_loop_of_links_as_the_output_is_one_line(line, output, refusal):
    Path("loop").symlink_to("loop")
    assert f"{output} leads through a loop of symbolic links" in refusal(f"{line} {output} --force")
