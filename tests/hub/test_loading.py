"""What is pushed loads in a process that has no pick_best."""

import base64
import json
import random
import re
import runpy
import sys
from pathlib import Path

import pytest
import transformers
from tokenizers import normalizers

from pick_best import PickBestTokenizer, extend, push
from pick_best.hub.check import check_loading
from pick_best.vocabulary.classes.stock import LOADER_FILE, LOADER_SOURCE
from tests import tiny
from tests.hub.fixtures import in_clean_process
from tests.hub.stand_in import LARGE
from tests.vocabulary.cases import corpus
from tests.vocabulary.test_grown import checkpoints, qwen

TEXT = " ".join(tiny.TEXTS.values())
LOAD = """
from transformers import AutoTokenizer
for revision in sys.argv[3:]:
    tok = AutoTokenizer.from_pretrained(sys.argv[1], revision=revision or None, trust_remote_code=True)
    print(tok(sys.argv[2])["input_ids"])
"""


def saved_files(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_large_composite_loads_by_name_by_revision_and_offline(hub, request):
    ballast = tiny.unigram("hi")
    ballast.chat_template = base64.b64encode(random.Random(0).randbytes(LARGE + 500_000)).decode()
    first = PickBestTokenizer([tiny.byte_level(chat=True), tiny.byte_level("nl"), ballast])
    url = first.push_to_hub("me/tok", max_shard_size="5GB")
    repo = hub.repos["me/tok"]
    pinned = repo.refs["main"]
    assert (url, len(repo.commits)) == (f"{hub.url}/me/tok/commit/{pinned}", 2)
    assert len(repo.files()["pick_best_members.jsonl.gz"]) > LARGE
    assert "upload" in hub.calls

    request.getfixturevalue("unchecked")
    second = PickBestTokenizer([tiny.sentencepiece_bpe(), tiny.byte_level("fr")])
    second.push_to_hub("me/tok")
    expected = f"{second.encode(TEXT)}\n{first.encode(TEXT)}\n"
    snippet = re.search(r"```python\n(.*?)```", repo.files()["README.md"].decode(), re.DOTALL)[1]
    hello = second.encode("Hello world!")
    printed = in_clean_process(LOAD + snippet, "me/tok", TEXT, "", pinned)
    assert printed == f"{expected}{hello} {second.decode(hello)}\n"
    hub.calls.clear()
    assert in_clean_process(LOAD, "me/tok", TEXT, "", pinned, HF_HUB_OFFLINE="1") == expected
    assert hub.calls == []


def test_a_copy_loaded_as_remote_code_pushes_a_repo_that_loads(hub, tmp_path):
    tok = PickBestTokenizer([tiny.byte_level(), tiny.unigram("hi")])
    tok.save_pretrained(tmp_path / "new")
    hub.add_repo("me/used", saved_files(tiny.wordpiece(), tmp_path / "old"))
    code = """
from transformers import AutoTokenizer
tok = AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True)
assert type(tok).push_to_hub.__module__.startswith("transformers.")
for repo in ("me/fresh", "me/used"):
    tok.push_to_hub(repo)
    print(AutoTokenizer.from_pretrained(repo, trust_remote_code=True)(sys.argv[2])["input_ids"])
"""
    assert in_clean_process(code, tmp_path / "new", TEXT) == f"{tok.encode(TEXT)}\n" * 2


def test_an_ordinary_tokenizer_and_its_model_go_in_one_commit_and_the_card_runs(hub, tmp_path):
    from transformers import GPT2Config, GPT2LMHeadModel

    tok = tiny.byte_level("nl")
    GPT2LMHeadModel(GPT2Config(vocab_size=len(tok), n_embd=8, n_layer=1, n_head=1)).save_pretrained(tmp_path)
    files = saved_files(tok, tmp_path)
    push(tmp_path, "me/model", revision="v1")
    repo = hub.repos["me/model"]
    assert len(repo.commits) == 2
    assert {name: repo.files("v1")[name] for name in files} == files
    snippets = re.findall(r"```python\n(.*?)```", repo.files("v1")["README.md"].decode(), re.DOTALL)
    code = "del sys.modules['torch']\n" + "".join(snippets) + "print(model.lm_head.out_features)"
    assert in_clean_process(code) == f"{tok.encode('Hello world!')} Hello world!\n{len(tok)}\n"


@pytest.mark.parametrize("module", ["pick_best_tokenizer", "other"])
def test_a_folders_own_code_is_neither_run_nor_pushed(module, hub, tmp_path):
    folder = tmp_path / "saved"
    files = saved_files(PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")]), folder)
    (folder / f"{module}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    config = folder / "tokenizer_config.json"
    config.write_text(config.read_text().replace("pick_best_tokenizer.", f"{module}."))
    push(folder, "me/tok")
    assert not (tmp_path / "ran").exists()
    pushed = hub.repos["me/tok"].files()
    assert {name: pushed[name] for name in pushed.keys() - {"README.md", ".gitattributes"}} == files


def test_code_that_does_not_load_is_not_pushed(hub):
    tok = PickBestTokenizer([tiny.byte_level()])
    config = {"auto_map": {"AutoTokenizer": ["own.Own", None]}}
    files = {"tokenizer_config.json": json.dumps(config).encode(), "own.py": b"raise RuntimeError('damaged')"}
    with pytest.raises(ValueError, match=r"do not load in a new process \(RuntimeError: damaged\)"):
        check_loading(tok, files, None)


@pytest.mark.skipif(transformers.__version__.startswith("4."), reason="Only version 5 rebuilds the pipeline")
def test_a_tokenizer_that_the_repos_model_would_change_is_not_pushed(hub):
    repo = hub.add_repo("me/model", {"config.json": json.dumps({"model_type": "qwen2"}).encode()})
    tok = tiny.byte_level()
    tok.backend_tokenizer.normalizer = normalizers.Lowercase()
    with pytest.raises(ValueError, match="has other ids"):
        push(tok, "me/model")
    assert len(repo.commits) == 1


@pytest.mark.usefixtures("unchecked")
def test_the_recipes_build_and_push(hub, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language in ("en", "nl"):
        tiny.byte_level(language).save_pretrained(language)
    for script, *arguments in (["build", "both", "en", "nl"], ["push", "both", "me/both", "--private"]):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(Path(__file__).parents[2] / "scripts" / f"{script}_composite.py"))
    repo, bundle = hub.repos["me/both"], "pick_best_members.jsonl.gz"
    assert repo.private
    assert repo.files()[bundle] == saved_files(PickBestTokenizer(["en", "nl"]), tmp_path / "again")[bundle]
    assert repo.refs["main"] in capsys.readouterr().out


@pytest.mark.skipif(transformers.__version__.startswith("4."), reason="Only version 5 rebuilds the pipeline")
def test_a_checkpoint_that_lost_its_loader_is_pushed_with_it(hub, tmp_path):
    tok = extend(qwen(), corpus("hi"), new_tokens=40)
    list(checkpoints(tok, tmp_path, "qwen2", [None, None]))
    assert [path.parent.name for path in tmp_path.rglob(LOADER_FILE)] == ["step0"]
    push(tmp_path / "step1", "me/model")
    assert hub.repos["me/model"].files()[LOADER_FILE] == LOADER_SOURCE.encode()
    assert not (tmp_path / "step1" / LOADER_FILE).exists()
    assert in_clean_process(LOAD, "me/model", TEXT, "") == f"{tok.encode(TEXT)}\n"
