import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from pick_best import __version__, cli
from tests import tiny

ROOT = Path(__file__).parents[2]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.showwarning", None)
    tiny.byte_level("en").save_pretrained("english")
    tiny.byte_level("hi").save_pretrained("hindi")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pick-best", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        captured = capsys.readouterr()
        return stop.value.code, captured.out + captured.err

    return run


def test_build_prints_what_it_saved(command):
    code, printed = command("build", "english", "hindi", "-o", "out")
    tok, size = AutoTokenizer.from_pretrained("out"), len(tiny.byte_level("en"))
    assert code == 0
    assert ["1", "hindi", str(len(tok) - size), str(size)] in [line.split() for line in printed.splitlines()]
    assert f"from {size} to {len(tok)} rows" in printed
    assert "Granularity: word. Fidelity: strict." in printed


def test_the_help_describes_each_granularity(command):
    printed = " ".join(command("build", "--help")[1].replace("│", " ").split())
    for part in ("'word' keeps the primary's", "'span' keeps", "'text' keeps", "default: (word;"):
        assert part in printed


def test_a_models_file_that_is_nested_too_deeply_is_one_line(command):
    Path("models.json").write_text("[" * 100_000)
    code, printed = command("build", "models.json", "-o", "out")
    assert (code, len(printed.splitlines()), "is not JSON" in printed) == (1, 1, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_build_takes_a_json_file(command, encoding):
    Path("models.json").write_text(
        json.dumps({"models": ["english", "hindi"]}, indent=1), encoding, newline="\r\n"
    )
    assert command("build", "models.json", "-o", "out", "--granularity", "text")[0] == 0
    assert [name for name, _ in AutoTokenizer.from_pretrained("out").id_ranges()] == ["english", "hindi"]


def test_show_lists_counts_and_keeps_text_as_text(command):
    command("build", "english", "hindi", "-o", "out")
    text = "[red]नमस्ते :smile:\x1b[2J"
    code, printed = command("show", "out", text)
    rows = {
        line.split()[1]: line.split()[2]
        for line in printed.splitlines()
        if line.split()[:1] in (["0"], ["1"])
    }
    assert rows == {
        name: str(len(AutoTokenizer.from_pretrained(name).encode(text))) for name in ("english", "hindi")
    }
    assert str(AutoTokenizer.from_pretrained("out").encode(text)) in printed
    assert (code, "\x1b" in printed, "[red]" in printed.replace("│", "")) == (0, False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "-o", "out"], "at least one member"),
        (["build", "english", "./typo", "-o", "out"], "'./typo' does not exist"),
        (["build", "english", "not a name!", "-o", "out"], "Cannot load a tokenizer from 'not a name!'"),
        (["build", "english", "-o", "out", "--fidelity", "loose"], "Unknown fidelity 'loose'"),
        (["build", "english/tokenizer.json", "-o", "out"], 'no list of names under "models"'),
        (["build", "english", "-o", "hindi"], "pass --force"),
        (["build", "english", "-o", "hindi/tokenizer.json/out"], "tokenizer.json is a file"),
        (["show", "english", "\udcff"], "lone surrogate"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(command, arguments, message):
    code, printed = command(*arguments)
    assert (code, len(printed.splitlines())) == (1, 1)
    assert message in printed
    assert sorted(path.name for path in Path().iterdir()) == ["english", "hindi"]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    for name in ("pick_best", "hub_templates"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel"], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name.replace("pick_best/hub_templates", "hub_templates") for name in wheel.namelist()}
    assert expected <= packed


def test_the_version_is_printed(command):
    assert command("--version") == (0, f"pick-best {__version__}\n")
