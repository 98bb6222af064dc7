"""The one source file that a saved folder holds."""

import ast
import json
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from transformers.dynamic_module_utils import get_class_from_dynamic_module

import pick_best
from pick_best.runtime.storage.source import source_code
from tests import tiny
from tests.runtime.cases import compose

SAMPLES = Path(__file__).parents[1] / "samples"
TEXTS = [*tiny.TEXTS.values(), "a<|end|> b"]
PYTHONS = {"this version": sys.executable, "the other version": os.environ.get("PICK_BEST_OTHER_PYTHON")}

# Loads every folder before it uses any, and then saves each again.
IN_ONE_PROCESS = """
import json, sys
sys.modules["pick_best"] = sys.modules["torch"] = None
from transformers import AutoTokenizer
texts, *folders = sys.argv[1:]
loaded = [AutoTokenizer.from_pretrained(folder, trust_remote_code=True) for folder in folders]
for tok, folder in zip(loaded, folders):
    tok.save_pretrained(folder + "-again")
print(json.dumps([[tok(json.loads(texts))["input_ids"], tok.encode_flat(["a"])[0].tolist()] for tok in loaded]))
"""


def released(folder):
    """A folder of format 1, with the source files that its release saved."""
    shutil.copytree(SAMPLES / "format-1-added", folder)
    with tarfile.open(SAMPLES / "format-1-source.tar.xz") as source:
        for entry in source:
            (folder / entry.name).write_bytes(source.extractfile(entry).read())
    return folder


def test_it_defines_each_name_once_and_has_every_name_that_it_uses():
    defined = Counter()
    for node in ast.parse(source_code()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            defined.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            defined.update(n.id for t in targets for n in getattr(t, "elts", [t]) if isinstance(n, ast.Name))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined[node.name] += 1
    assert [name for name, count in defined.items() if count > 1] == []
    subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--select=F", "-"], input=source_code(), check=True
    )


def test_it_imports_only_what_transformers_brings():
    nodes = list(ast.walk(ast.parse(source_code())))
    modules = {"." * node.level + node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    outside = {name.split(".")[0] for name in modules} - sys.stdlib_module_names
    assert outside == {"fastokens", "numpy", "tiktoken", "tokenizers", "transformers"}


@pytest.mark.parametrize("python", PYTHONS)
def test_folders_of_one_name_and_of_two_releases_work_in_one_process(python, tmp_path):
    if not PYTHONS[python]:
        pytest.skip("Set PICK_BEST_OTHER_PYTHON to a Python with transformers 4.57.")
    first, second, old, last = (tmp_path / name / "final" for name in "abcd")
    compose(("bytes", "bytes-fr", "unigram")).save_pretrained(first)
    compose(("llama", "bytes-hi"), "span").save_pretrained(second)
    released(old), shutil.copytree(first, last)
    folders = [first, second, old, last]
    command = [PYTHONS[python], "-I", "-c", IN_ONE_PROCESS, json.dumps(TEXTS), *folders]
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": str(tmp_path / "modules")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for folder, answers in zip(folders, json.loads(done.stdout.splitlines()[-1]), strict=True):
        tok, again = (pick_best.PickBestTokenizer.from_pretrained(f"{folder}{end}") for end in ("", "-again"))
        assert answers == [tok(TEXTS)["input_ids"], tok.encode("a")] and again(TEXTS) == tok(TEXTS)
    assert Path(f"{first}-again", "pick_best_tokenizer.py").read_bytes() == source_code()


def test_saving_over_a_released_folder_removes_its_source_files(tmp_path):
    folder = released(tmp_path / "old")
    (folder / "pick_best_notes.py").write_text("mine")
    pick_best.PickBestTokenizer.from_pretrained(folder).save_pretrained(folder)
    assert sorted(path.name for path in folder.glob("*.py")) == [
        "pick_best_notes.py",
        "pick_best_tokenizer.py",
    ]


def test_the_tools_take_a_composite_that_runs_its_own_releases_code(tmp_path):
    folder = released(tmp_path / "old")
    theirs = get_class_from_dynamic_module("pick_best_tokenizer.PickBestTokenizer", folder).from_pretrained(
        folder
    )
    assert not isinstance(theirs, pick_best.PickBestTokenizer)
    assert pick_best.compare([theirs], {"texts": TEXTS}).total.costs[0].tokens == len(
        theirs.encode_flat(TEXTS)[0]
    )
    assert len(pick_best.prune(theirs, iter(TEXTS), vocab_size=len(theirs) - 20)) == len(theirs) - 20


@pytest.mark.parametrize("engine", ["fastokens", "tiktoken"])
def test_a_version_of_an_engine_that_was_never_compared_is_not_used(engine, tmp_path, monkeypatch):
    def engine_in_use():
        (path := tmp_path / "joined.py").write_bytes(source_code())
        return runpy.run_path(str(path))[engine]

    assert engine_in_use() is not None
    monkeypatch.setattr("importlib.metadata.version", lambda name: "0.2.0")
    assert engine_in_use() is None
