import gzip
import json

import pytest
import sentencepiece

from pick_best import PickBestTokenizer, compare, push
from tests import tiny
from tests.hub import stand_in
from tests.hub.stand_in import READER, WRITER

pytestmark = [pytest.mark.usefixtures("unchecked"), pytest.mark.filterwarnings("ignore:Use 'content")]

BUNDLE = "pick_best_members.jsonl.gz"


@pytest.fixture
def tok():
    return PickBestTokenizer([tiny.byte_level(), tiny.byte_level("nl")])


@pytest.fixture
def folder(tok, tmp_path):
    tok.save_pretrained(tmp_path / "saved")
    return tmp_path / "saved"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def test_an_older_tokenizer_goes_in_the_same_commit_and_all_else_stays(hub, tok):
    stale = [
        "additional_chat_templates/a.jinja",
        "chat_template.jinja",
        "pick_best_gone.py",
        "tokenizer.json",
        "vocab.txt",
    ]
    kept = {"README.md": b"Mine", "model.safetensors": b"w", "onnx/tokenizer.json": b"{}", "notes.txt": b"n"}
    repo = hub.add_repo("me/tok", dict.fromkeys([*stale, "tokenizer_config.json"], b"old") | kept)
    assert push(tok, "me/tok").removed == stale
    assert len(repo.commits) == 2
    assert not repo.files().keys() & stale
    assert kept.items() <= repo.files().items()
    push(tiny.wordpiece(), "me/tok")
    names = repo.files().keys() - {"special_tokens_map.json"}  # transformers 4 saves that one too.
    assert names == {*kept, ".gitattributes", "tokenizer.json", "tokenizer_config.json"}


def test_new_shards_replace_older_weights(hub, folder):
    shard = "model-00001-of-00001.safetensors"
    write(folder, {"model.safetensors.index.json": {"weight_map": {"w": shard}}})
    with pytest.raises(FileNotFoundError, match=f"names {shard}"):
        push(folder, "me/tok")
    write(folder, {shard: "new"})
    hub.add_repo("me/tok", {"model.safetensors": b"old"})
    assert push(folder, "me/tok").removed == ["model.safetensors"]


def test_every_shard_that_an_index_names_goes_with_it(hub, folder):
    shard = "pytorch_model-1.bin"
    write(folder, {"pytorch_model.bin.index.json": {"weight_map": {"w": shard}}, shard: "w"})
    push(folder, "me/tok")
    assert hub.repos["me/tok"].files()[shard] == b"w"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("modules.json", ["x"], "has an entry of the wrong kind"),
        ("config.json", {"auto_map": {"AutoModel": None}}, "has an entry of the wrong kind"),
        ("config.json", {"auto_map": {"AutoModel": "gone.Model"}}, "names gone.py, which is missing"),
        ("model.safetensors.index.json", {"weight_map": []}, "has an entry of the wrong kind"),
        ("model.safetensors.index.json", {"weight_map": {"w": "../a.bin"}}, "names .* not weights beside it"),
    ],
)
def test_a_damaged_config_is_named(hub, folder, name, content, message):
    write(folder, {name: content})
    with pytest.raises((ValueError, FileNotFoundError), match=f"{name} {message}"):
        push(folder, "me/tok")
    assert hub.repos == {}


def test_only_the_tokenizer_and_the_model_leave_a_training_folder(hub, folder):
    model = {
        "config.json": {"model_type": "gpt2", "auto_map": {"AutoModel": "modeling_x.X"}},
        "modeling_x.py": "from .layers import Y\n",
        "layers.py": "Y = 1\n",
        "model.safetensors": "w",
        "modules.json": [{"path": ""}, {"path": "1_Pooling"}],
        "1_Pooling/config.json": {},
        "README.md": "Mine",
        "LICENSE": "Terms",
        "MODEL_LICENSE": "More terms",
        "notice.txt": "Credit",
        "processor_config.json": {},
        "qformer_tokenizer/vocab.txt": "a",
    }
    rest = [
        ".env",
        "checkpoint-1/model.safetensors",
        "optimizer.pt",
        "tokenizer.json",
        "train.py",
        "training_args.bin",
    ]
    own = {path.name for path in folder.iterdir()}
    write(folder, model | dict.fromkeys(rest, "x"))
    pushed = push(folder, "me/tok")
    assert hub.repos["me/tok"].files().keys() == {*own, *model, ".gitattributes"}
    assert hub.repos["me/tok"].files()["README.md"] == b"Mine"
    assert pushed.left_out == [name.removesuffix("model.safetensors") for name in rest]


def test_the_repos_readme_outranks_the_folders_and_the_card(hub, tok, folder):
    repo = hub.add_repo("me/tok", {"README.md": b"Theirs"})
    write(folder, {"README.md": "Mine"})
    with pytest.warns(UserWarning, match="results are not published"):
        pushed = push(folder, "me/tok", comparison=compare(tok, iter(["Hallo"])))
    assert (repo.files()["README.md"], pushed.left_out) == (b"Theirs", ["README.md"])


def test_a_readme_written_during_the_push_is_safe(hub, tok):
    repo = hub.add_repo("me/tok")
    hub.faults["commit"] = lambda: repo.commit("main", {"README.md": b"Theirs"})
    with pytest.raises(OSError, match="changed during the push"):
        push(tok, "me/tok")
    assert repo.files() == {"README.md": b"Theirs"}


def test_the_repos_gitignore_cannot_drop_a_file(hub, tok):
    repo = hub.add_repo("me/tok", {".gitignore": BUNDLE.encode()})
    push(tok, "me/tok")
    assert BUNDLE in repo.files()


def test_no_local_path_or_token_is_pushed(hub, tmp_path):
    for language in ("en", "nl"):
        tiny.byte_level(language).save_pretrained(tmp_path / language)
    tok = PickBestTokenizer([tmp_path / "en", tmp_path / "nl"], token=WRITER)
    (tmp_path / "nl.txt").write_text(tiny.TEXTS["nl"])
    push(tok, "me/composite", comparison=compare([tmp_path / "en", tok], tmp_path / "nl.txt"))

    folder = tmp_path / "en"
    prefix = str(folder / "spiece")
    sentencepiece.SentencePieceTrainer.train(
        input=str(tmp_path / "nl.txt"), model_prefix=prefix, model_type="char"
    )
    config = json.loads((folder / "tokenizer_config.json").read_text())
    local = {
        "tokenizer_config.json": config | {"token": WRITER, "merges_file": str(folder / "gone.txt")},
        "config.json": {"model_type": "gpt2", "text": {"_name_or_path": str(folder)}, "_name_or_path": "a/b"},
    }
    write(folder, local)
    push(folder, "me/ordinary")
    for repo in hub.repos.values():
        for name, data in repo.files().items():
            data = gzip.decompress(data) if name == BUNDLE else data
            assert str(tmp_path).encode() not in data and WRITER.encode() not in data, name
    files = hub.repos["me/ordinary"].files()
    assert json.loads(files["config.json"]) == {"model_type": "gpt2", "text": {}, "_name_or_path": "a/b"}
    models = (files["spiece.model"], (folder / "spiece.model").read_bytes())
    cleaned, original = (sentencepiece.SentencePieceProcessor(model_proto=model) for model in models)
    assert cleaned.encode(tiny.TEXTS["nl"]) == original.encode(tiny.TEXTS["nl"])
    assert json.loads((folder / "config.json").read_text()) == local["config.json"]


def test_a_leak_that_cannot_be_taken_out_stops_the_push(hub, folder):
    for text, cause in ((f"Trained from {folder}.", "the local path"), (f"Use {READER}", "an access token")):
        write(folder, {"README.md": text})
        with pytest.raises(ValueError, match=f"README.md holds {cause}") as caught:
            push(folder, "me/tok")
        assert READER not in str(caught.value)
    member = tiny.byte_level("nl")
    member.chat_template = f"Read {folder}"
    with pytest.raises(ValueError, match=f"{BUNDLE} holds the local path"):
        push(PickBestTokenizer([tiny.byte_level(), member]), "me/tok")
    assert hub.repos == {}


@pytest.mark.parametrize("text", ["file://{}", "Made in\n{}\nby me", "{}/deleted", "{}/my data"])
def test_a_path_is_found_however_it_is_written(hub, folder, text):
    write(folder, {"config.json": {"model_type": "gpt2", "notes": [text.format(folder)]}})
    with pytest.raises(ValueError, match=r"config\.json holds the local path"):
        push(folder, "me/tok")
    assert hub.repos == {}


def test_what_only_looks_like_a_local_path_is_pushed(hub, folder):
    text = "Run /usr/bin/env python /path/to/train.py, or see https://example.org/usr/lib and </s>/2."
    write(folder, {"README.md": text})
    push(folder, "me/tok")
    assert hub.repos["me/tok"].files()["README.md"] == text.encode()


def test_branches_and_pull_requests_leave_main_alone(hub, tok):
    mine, theirs = hub.add_repo("me/tok", {"tokenizer.json": b"old"}), hub.add_repo("them/tok")
    push(tok, "tok", revision="try/1")
    assert push(tok, "them/tok", create_pr=True).url == f"{hub.url}/them/tok/discussions/1"
    assert BUNDLE in mine.files("try/1").keys() & theirs.files("refs/pr/1").keys()
    assert BUNDLE not in mine.files() | theirs.files()
    assert ("tokenizer.json" in mine.files(), "tokenizer.json" in mine.files("try/1")) == (True, False)
    with pytest.raises(ValueError, match="has no refs/pr/9"):
        push(tok, "me/tok", revision="refs/pr/9")


def test_private_never_publishes_to_a_public_repo(hub, tok):
    repo = hub.add_repo("me/tok")
    with pytest.raises(ValueError, match="exists and is public"):
        tok.push_to_hub("me/tok", private=True)
    assert len(repo.commits) == 1


def test_saving_can_push_and_pushing_again_adds_no_commit(hub, tok, tmp_path):
    tok.save_pretrained(tmp_path / "tok", push_to_hub=True, private=True)
    repo = hub.repos["me/tok"]
    assert push(tmp_path / "tok", "me/tok").commit == repo.refs["main"]
    assert (repo.private, len(repo.commits)) == (True, 2)


def test_a_dry_run_only_reads_and_needs_no_token(hub, tok, monkeypatch):
    hub.add_repo("me/tok", {"tokenizer.json": b"old"})
    pushed = push(tok, "me/tok", dry_run=True)
    assert (pushed.url, pushed.removed, hub.calls) == (None, ["tokenizer.json"], ["info", "validate"])
    monkeypatch.delenv("HF_TOKEN")
    with pytest.warns(UserWarning, match="assumes that the repo is empty"):
        assert BUNDLE in push(tok, "me/tok", dry_run=True).files
    assert hub.calls == ["info", "validate"]


def test_a_model_with_too_few_rows_is_pointed_out(folder):
    write(folder, {"config.json": {"model_type": "gpt2", "vocab_size": 300}})
    with pytest.warns(UserWarning, match=r"300 embedding rows .* `pick-best adapt`"):
        push(folder, "me/tok")


@pytest.mark.parametrize(
    ("token", "repo", "message"),
    [
        (False, "me/new", "no access token .* `hf auth login`"),
        ("hf_expired", "me/new", "does not accept the token"),
        ("hf_a\nb", "me/new", "characters that no token has"),
        (READER, "me/new", "may not write to me/new"),
        (WRITER, "them/tok", "may not write to them/tok .* --create-pr"),
    ],
)
def test_without_permission(hub, tok, token, repo, message):
    hub.add_repo("them/tok")
    with pytest.raises(PermissionError, match=message):
        push(tok, repo, token=token)
    assert [len(repo.commits) for repo in hub.repos.values()] == [1]


@pytest.mark.parametrize("name", ["", "a/b/c", "me/a b", "me/../x", "https://host/me/x", "me/x\n", 'me/x"'])
def test_a_bad_repo_name_is_refused_at_once(hub, name):
    with pytest.raises(ValueError, match="is not a repo name; write OWNER/NAME"):
        push("./absent", name)
    assert hub.calls == []


def test_a_folder_without_a_tokenizer(tmp_path):
    with pytest.raises(ValueError, match="holds no tokenizer"):
        push(tmp_path, "me/tok")


@pytest.mark.parametrize(
    ("fault", "message"), [(500, "The Hub failed"), ("drop", "The transfer to .* failed")]
)
@pytest.mark.parametrize("step", ["info", "create", "preupload", "batch", "upload", "validate", "commit"])
def test_a_failure_at_any_step_commits_nothing_and_a_retry_works(hub, tok, monkeypatch, step, fault, message):
    monkeypatch.setattr(stand_in, "LARGE", 5000)
    hub.faults[step] = fault
    with pytest.raises(ConnectionError, match=message):
        push(tok, "me/tok")
    assert all(len(repo.commits) == 1 for repo in hub.repos.values())
    hub.faults.clear()
    push(tok, "me/tok")
    assert BUNDLE in hub.repos["me/tok"].files()
