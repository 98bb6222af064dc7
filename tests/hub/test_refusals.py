"""What the Hub would refuse is found before anything is made or uploaded."""

import pytest
from huggingface_hub import HfApi, ModelCard

from pick_best import PickBestTokenizer, push
from tests import tiny

pytestmark = pytest.mark.usefixtures("unchecked")


@pytest.fixture
def folder(tmp_path):
    tiny.byte_level().save_pretrained(tmp_path)
    return tmp_path


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ("base_model: ./my-model", "base_model './my-model', which the Hub rejects"),
        ("base_model:\r\n- me/base\r\n- /runs/model", "base_model '/runs/model'"),
        ("license: My Own", 'The Hub rejects the metadata of README.md \\("license" must'),
        ("tags: [open", "is not YAML"),
    ],
)
def test_a_card_is_checked_first(metadata, message, dry_run, hub, folder):
    (folder / "README.md").write_text(f"---\n{metadata}\n---\n# Mine\n")
    with pytest.raises(ValueError, match=message):
        push(folder, "me/model", dry_run=dry_run)
    assert (hub.repos, hub.blobs) == ({}, {})


def test_the_stand_in_rejects_a_folder_as_base_model(hub):
    hub.add_repo("me/model")
    card = b"---\nbase_model: ./my-model\n---\n"
    with pytest.raises(ValueError, match="base_model"):
        HfApi(hub.url).upload_file(path_or_fileobj=card, path_in_repo="README.md", repo_id="me/model")


def test_a_card_that_stays_behind_is_not_checked(hub, folder):
    (folder / "README.md").write_text("---\nbase_model: ./my-model\n---\n# Mine\n")
    hub.add_repo("me/model", {"README.md": b"Theirs"})
    assert push(folder, "me/model").left_out == ["README.md"]


def test_a_readme_of_metadata_alone_joins_the_card(hub, folder):
    (folder / "README.md").write_text("---\nlicense: mit\nbase_model: me/base\ntags: [dutch]\n---\n")
    push(folder, "me/model")
    card = ModelCard(hub.repos["me/model"].files()["README.md"].decode())
    assert (card.data.license, card.data.base_model) == ("mit", "me/base")
    assert card.data.tags == ["tokenizer", "dutch"]
    assert "AutoTokenizer.from_pretrained" in card.text


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_gated_repo_is_not_taken_to_be_absent(dry_run, hub, folder):
    hub.add_repo("me/model", {"config.json": b"{}"}).gated = True
    with pytest.raises(PermissionError, match="me/model is gated"):
        push(folder, "me/model", dry_run=dry_run)
    assert "create" not in hub.calls


def test_a_repos_file_stays_if_no_tokenizer_there_owns_it(hub):
    hub.add_repo("me/words", {"vocab.txt": b"apple"})
    tok = PickBestTokenizer([tiny.byte_level()])
    assert push(tok, "me/words").removed == push(tok, "me/words").removed == []
