import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pick_best import PickBestTokenizer
from pick_best.cli import app
from tests import tiny


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.byte_level().save_pretrained("base")
    PickBestTokenizer(["base", tiny.byte_level("nl")]).save_pretrained("[red]both")
    Path("nl.jsonl").write_text(json.dumps({"text": tiny.TEXTS["nl"]}) + "\n")
    Path("\x1b[2Jen.txt").write_text("Hello world!\n")


def run(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False)


def test_table_json_and_page():
    corpora = ["--corpus", "nl.jsonl", "\x1b[2Jen.txt"]
    result = run("base", "[red]both", *corpora, "--json", "out/r.json", "--html", "out/r.html")
    data = json.loads(Path("out/r.json").read_text())
    base, both = data["corpora"][0]["costs"]
    assert base["tokens"] == len(tiny.byte_level().encode(tiny.TEXTS["nl"]))
    row = next(line for line in result.stdout.splitlines() if line.startswith("[red]both"))
    assert row.split()[1:3] == [str(both["tokens"]), f"{both['saving']:.1%}"]
    assert "\\x1b[2Jen: 1 document, 12 bytes" in result.stdout
    assert "\x1b" not in result.stdout
    assert "Members of [red]both, on all corpora" in result.stdout
    assert "Fewest tokens with no text lost: [red]both" in result.stdout
    assert Path("out/r.html").read_text().startswith("<!doctype html>")
    assert sorted(path.name for path in Path("out").iterdir()) == ["r.html", "r.json"]


@pytest.mark.parametrize("corpora", ["--corpus=nl.jsonl nl.jsonl", "--corpus nl.jsonl --corpus nl.jsonl"])
def test_other_ways_to_name_corpora(corpora):
    assert "all corpora: 2 documents" in run("base", *corpora.split()).stdout


def test_outputs_are_checked_before_the_work():
    Path("old.json").touch()
    with pytest.raises(FileExistsError, match="--force"):
        run("./absent", "--corpus", "nl.jsonl", "--json", "old.json")
    with pytest.raises(IsADirectoryError):
        run("./absent", "--corpus", "nl.jsonl", "--html", "base", "--force")
    with pytest.raises(ValueError, match="a file of its own"):
        run("./absent", "--corpus", "nl.jsonl", "--html", "x", "--json", "./x")


def test_damage_writes_nothing_unless_it_is_skipped():
    Path("bad.txt").write_bytes(b"fine\n\xff\n")
    with pytest.raises(ValueError, match=r"bad\.txt, line 2"):
        run("base", "--corpus", "bad.txt", "--json", "r.json")
    assert not Path("r.json").exists()
    result = run("base", "--corpus", "bad.txt", "--skip-damaged")
    assert "bad: 1 document, 4 bytes, 1 damaged and skipped" in result.stdout
    assert "Skipped bad.txt, line 2: byte 0xFF is not UTF-8" in result.stderr
