"""Every example in the manual and in the docstrings runs. docs/architecture.md says how to write one."""

import shutil

import pytest

from tests.docs.cases import OFFLINE
from tests.docs.markdown import ROOT, Example, examples
from tests.docs.running import commands, run


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OFFLINE)
def test_the_examples_run(name, run_in_workspace, monkeypatch):
    if "gguf" in OFFLINE[name].code and not shutil.which("llama-tokenize"):
        pytest.skip("scripts/setup_llama_cpp.sh installs llama.cpp.")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    run_in_workspace(OFFLINE[name])


def test_the_demo_runs_commands_of_the_readme():
    script = (ROOT / "scripts/demo.sh").read_text("utf-8").splitlines()
    in_demo = [line.removeprefix(".venv/bin/") for line in script if line.startswith(".venv/bin/pick-best")]
    blocks = [[command for command, _ in commands(example)] for example in OFFLINE["README.md"].examples]
    assert in_demo and in_demo in blocks


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "1 + 1  # 3\n"),
        ("sh", "pick-best build --no-such-option\n"),
        ("sh", "unknown-program\n"),
        ("console", "$ pick-best --help\nOther words\n"),
        ("", "pick-best --help\n"),
    ],
)
def test_a_wrong_example_fails(language, code):
    with pytest.raises(AssertionError):
        run(Example(language, code, 0), {}, "page.md")


def test_only_a_stated_reason_skips_an_example():
    block = "```sh\nls\n```\n"
    assert examples(f"<!-- not run: it needs a cluster -->\n{block}") == []
    assert examples(f"<!-- not run: -->\n{block}") == [Example("sh", "ls\n", 2)]
