import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pick_best import PickBestTokenizer
from pick_best.cli import app, main
from pick_best.evaluation.results import Evaluation, Row
from tests import tiny
from tests.hub.fixtures import hub, unchecked  # noqa: F401

pytestmark = pytest.mark.usefixtures("unchecked")


@pytest.fixture(autouse=True)
def server(hub, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")]).save_pretrained("tok")
    return hub


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout


def test_push_with_a_comparison_and_an_evaluation(server):
    Path("nl.txt").write_text("Hallo wereld\n")
    Path("tok/[red]notes").write_text("")
    run("compare tok --corpus nl.txt --json costs.json")
    Path("scores.json").write_text(Evaluation("cpu", [Row("nl", "tok", 1, 12, 5, 1.5)]).to_json())
    figures = "--comparison costs.json --evaluation scores.json"
    printed = run(f"push tok me/tok --private --revision v1 {figures} -m First")
    repo = server.repos["me/tok"]
    assert repo.private
    assert b"### nl: 1 document, 12 bytes" in repo.files("v1")["README.md"]
    assert b"| nl | tok | 5 | 1.500 |" in repo.files("v1")["README.md"]
    assert "Left out: [red]notes" in printed
    assert printed.endswith(f"Pushed: {server.url}/me/tok/commit/{repo.refs['v1']}\n")


def test_dry_run_then_pull_request(server):
    repo = server.add_repo("them/tok", {"tokenizer.json": b"old", "README.md": b"Theirs"})
    printed = run("push tok them/tok --dry-run --show-card")
    for part in ("## Members", "to be removed: tokenizer.json", "README.md stays", "nothing was pushed"):
        assert part in printed
    assert len(repo.commits) == 1
    assert run("push tok them/tok --create-pr").endswith("/them/tok/discussions/1\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("push tok them/tok", "Error: The token may not write to them/tok"),
        ("push tok a/b/c", "Error: 'a/b/c' is not a repo name"),
        ("push owner/typo me/tok", "Error: owner/typo is not a folder"),
        (
            "push tok me/tok",
            "Error: The Hub failed (503); try again later. The repo has all of the commit or none",
        ),
    ],
)
def test_a_failure_is_one_line_and_exit_1(server, monkeypatch, capsys, command, message):
    server.faults["commit"] = 503
    monkeypatch.setattr(sys, "argv", ["pick-best", *command.split()])
    with pytest.raises(SystemExit) as caught:
        main()
    assert caught.value.code == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(message)
