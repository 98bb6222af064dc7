"""Saving removes the files of an older tokenizer, and no others."""

import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sentencepiece
from tokenizers import Tokenizer, models
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer, extend
from pick_best.runtime.storage.folder import MODEL_FILES, staged
from tests import tiny

USERS_FILES = {
    "vocab.txt": b"apple\npear\n",
    "vocab.json": b'{"apple": "pomme"}',
    "merges.txt": b"main into release\n",
    "added_tokens.json": b'["<tool>"]',
    "spm.model": b"\xff another model",
    "tokenizer.model": b"\xff another model",
    "pick_best_notes.py": b"# mine\n",
}
KILLED_WHILE_SAVING = """
import os, sys
from pick_best.runtime.storage.folder import staged
with staged(sys.argv[1]) as stage:
    (stage / "half").touch()
    os._exit(1)
"""


@pytest.fixture
def composite():
    return PickBestTokenizer([tiny.byte_level("en"), tiny.byte_level("nl")])


def hidden(folder):
    return sorted(path.name for path in Path(folder).rglob(".pick_best-*"))


@pytest.mark.parametrize("older", [None, "composite", "ordinary"])
def test_a_users_files_stay_whatever_their_names(older, composite, tmp_path):
    if older:
        (composite if older == "composite" else tiny.wordpiece()).save_pretrained(tmp_path)
    for name, content in USERS_FILES.items():
        (tmp_path / name).write_bytes(content)
    composite.save_pretrained(tmp_path)
    assert {name: (tmp_path / name).read_bytes() for name in USERS_FILES} == USERS_FILES
    assert AutoTokenizer.from_pretrained(tmp_path).fingerprint() == composite.fingerprint()


@pytest.mark.parametrize("family", [tiny.byte_level, tiny.wordpiece])
@pytest.mark.parametrize("with_tokenizer_json", [True, False])
def test_an_older_tokenizers_vocabulary_goes(family, with_tokenizer_json, composite, tmp_path):
    old = family()
    old.save_pretrained(tmp_path)
    files = old.backend_tokenizer.model.save(str(tmp_path))
    if not with_tokenizer_json:
        (tmp_path / "tokenizer.json").unlink()
        name = "BertTokenizer" if family is tiny.wordpiece else "GPT2Tokenizer"
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name}))
    composite.save_pretrained(tmp_path)
    assert files and not any(map(os.path.exists, [*files, tmp_path / "tokenizer.json"]))


def test_only_the_older_tokenizers_sentencepiece_model_goes(composite, tmp_path):
    for name, language in (("spm.model", "nl"), ("spiece.model", "en")):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([tiny.TEXTS[language]]),
            model_writer=model,
            vocab_size=60,
            minloglevel=2,
            hard_vocab_limit=False,
        )
        (tmp_path / name).write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    scored = [(pieces.id_to_piece(index), -1.0) for index in range(len(pieces))]
    Tokenizer(models.Unigram(scored)).save(str(tmp_path / "tokenizer.json"))
    composite.save_pretrained(tmp_path)
    assert [path.name for path in tmp_path.glob("*.model")] == ["spm.model"]


def test_an_older_composite_goes_with_its_source(tmp_path, composite):
    composite.save_pretrained(tmp_path)
    extend(tiny.byte_level(), iter([tiny.TEXTS["nl"]] * 3), new_tokens=3).save_pretrained(tmp_path)
    assert not list(tmp_path.glob("pick_best*"))


def test_a_stray_file_that_would_join_the_new_tokenizer_is_refused_and_kept(composite, tmp_path):
    (tmp_path / "chat_template.jinja").write_text("mine")
    with pytest.raises(FileExistsError, match=r"chat_template\.jinja belongs to no tokenizer"):
        composite.save_pretrained(tmp_path)
    assert os.listdir(tmp_path) == ["chat_template.jinja"]


@pytest.mark.parametrize("is_model", [True, False])
def test_older_weights_go_only_where_a_model_was_saved(is_model, tmp_path):
    for name in ["pytorch_model.bin", *["config.json"] * is_model]:
        (tmp_path / name).touch()
    with staged(tmp_path, replaces=MODEL_FILES) as stage:
        (stage / "model.safetensors").touch()
    assert (tmp_path / "pytorch_model.bin").exists() != is_model


@pytest.mark.parametrize("exists", [True, False])
def test_the_next_save_clears_what_a_killed_one_left(exists, composite, tmp_path):
    (tmp_path / ".pick_best-notes").mkdir()
    if exists:
        (tmp_path / "out").mkdir()
    subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, tmp_path / "out"])
    assert len(hidden(tmp_path)) == 2
    composite.save_pretrained(tmp_path / "out")
    assert hidden(tmp_path) == [".pick_best-notes"]


def test_a_save_in_progress_is_not_cleared(composite, tmp_path):
    with staged(tmp_path) as stage:
        (stage / "notes").touch()
        composite.save_pretrained(tmp_path)
    assert (tmp_path / "notes").exists()


def test_saves_at_the_same_time_leave_one_whole_tokenizer(tmp_path):
    composites = [PickBestTokenizer([tiny.byte_level(name, chat=name == "en")]) for name in tiny.TEXTS]
    for _ in range(5):
        with ThreadPoolExecutor(len(composites)) as pool:
            list(pool.map(lambda tok: tok.save_pretrained(tmp_path / "out"), composites))
        loaded = AutoTokenizer.from_pretrained(tmp_path / "out")
        whole = [(tok.fingerprint(), tok.chat_template) for tok in composites]
        assert (loaded.fingerprint(), loaded.chat_template) in whole
        assert hidden(tmp_path) == []
        shutil.rmtree(tmp_path / "out")
