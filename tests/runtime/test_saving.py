"""Promise 5: a saved folder is whole, and never loads silently as some other tokenizer."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import transformers
from transformers import AutoTokenizer, BertTokenizer, GPT2Tokenizer, PreTrainedTokenizerFast

from pick_best import PickBestTokenizer
from pick_best.runtime.storage import bundle as bundle_module
from pick_best.runtime.storage import folder as folder_module
from tests import tiny
from tests.runtime.cases import GRANULARITIES, compose

pytestmark = pytest.mark.filterwarnings("ignore:Member")

RUNTIME = Path(bundle_module.__file__).parent
SAMPLES = Path(__file__).parents[1] / "samples"
TEXTS = [*tiny.TEXTS.values(), "a<|end|> <new> b"]

WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["pick_best"] = sys.modules["fastokens"] = sys.modules["tiktoken"] = sys.modules["torch"] = None
from transformers import AutoTokenizer
folder, again, beside_model, texts = sys.argv[1:]
tok = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
tok.save_pretrained(again)
try:
    refusal = repr(AutoTokenizer.from_pretrained(beside_model))
except ValueError as error:
    refusal = "refused" if "trust_remote_code=True" in str(error) else str(error)
print(json.dumps([tok(json.loads(texts))["input_ids"], refusal]))
"""


@pytest.fixture(params=GRANULARITIES)
def tok(request):
    composite = PickBestTokenizer(
        [tiny.byte_level(chat=True), tiny.unigram("hi"), tiny.wordpiece("nl")], granularity=request.param
    )
    composite.add_tokens(["<new>"])
    composite.add_special_tokens({"pad_token": "<pad>", "additional_special_tokens": ["<tool>"]})
    composite.truncation_side = composite.padding_side = "left"
    return composite


def run(script, *arguments, cwd):
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(cwd / "home")}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_everything_survives_saving(tok, tmp_path):
    tok.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert loaded(TEXTS, padding=True) == tok(TEXTS, padding=True)
    for name in (
        "granularity",
        "chat_template",
        "truncation_side",
        "all_special_tokens",
        "added_tokens_decoder",
    ):
        assert getattr(loaded, name) == getattr(tok, name)
    assert (loaded.get_vocab(), loaded.fingerprint()) == (tok.get_vocab(), tok.fingerprint())
    assert str(tmp_path) not in (tmp_path / "tokenizer_config.json").read_text()


def test_loading_cannot_renumber_the_ids(tmp_path):
    compose(("bytes", "bytes-fr"), "span").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="would renumber"):
        AutoTokenizer.from_pretrained(tmp_path, granularity="text")


def test_it_loads_moved_and_offline_without_the_package_and_saves_again(tmp_path):
    tiny.byte_level().save_pretrained(tmp_path / "member")
    tok = PickBestTokenizer([tmp_path / "member", tiny.unigram("hi"), tiny.sentencepiece_bpe("nl")])
    tok.save_pretrained(tmp_path / "saved")
    assert str(tmp_path).encode() not in gzip.decompress(
        (tmp_path / "saved" / bundle_module.BUNDLE_FILE).read_bytes()
    )
    shutil.copytree(tmp_path / "saved", tmp_path / "model")
    shutil.move(tmp_path / "member" / "tokenizer.json", tmp_path / "model")
    transformers.Qwen2Config().save_pretrained(tmp_path / "model")
    shutil.rmtree(tmp_path / "member")
    shutil.move(tmp_path / "saved", tmp_path / "moved")

    printed = run(WITHOUT_THE_PACKAGE, "moved", "again", "model", json.dumps(TEXTS), cwd=tmp_path)
    assert printed == [tok(TEXTS)["input_ids"], "refused"]
    for file in (tmp_path / "moved").iterdir():
        assert (tmp_path / "again" / file.name).read_bytes() == file.read_bytes()


def test_importing_the_package_first_is_enough_and_imports_no_transformers(tok, tmp_path):
    tok.save_pretrained(tmp_path / "saved")
    script = (
        "import json, sys, pick_best.cli; early = 'transformers' in sys.modules; sys.modules['torch'] = None\n"
        "from transformers import AutoTokenizer\n"
        "print(json.dumps([early, AutoTokenizer.from_pretrained('saved').encode(sys.argv[1])]))"
    )
    assert run(script, TEXTS[3], cwd=tmp_path) == [False, tok.encode(TEXTS[3])]


@pytest.mark.parametrize("config", ["GPT2Config", "Qwen2Config", "ModernBertConfig", "MistralConfig"])
def test_saving_over_a_models_older_tokenizer(config, tmp_path):
    getattr(transformers, config)().save_pretrained(tmp_path)
    tiny.byte_level("nl", chat=True).save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    tok = compose(("bytes", "bytes-hi"))
    tok.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert (loaded(TEXTS), loaded.chat_template) == (tok(TEXTS), None)
    assert (tmp_path / "model.safetensors").read_bytes() == b"weights"


@pytest.mark.parametrize("other", [BertTokenizer, GPT2Tokenizer, PreTrainedTokenizerFast])
@pytest.mark.parametrize("options", [{}, {"truncation_side": "left"}], ids=len)
def test_no_other_class_loads_it(other, options, tmp_path):
    compose(("wordpiece", "bytes")).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="this is a PickBestTokenizer"):
        other.from_pretrained(tmp_path, **options)


@pytest.mark.parametrize("moves", [0, 1, 2])
def test_an_interrupted_save_does_not_load(moves, tmp_path, monkeypatch):
    compose(("bytes", "bytes-fr")).save_pretrained(tmp_path)
    budget, move = iter(range(moves)), shutil.move

    def failing(source, target):
        if next(budget, None) is None:
            raise OSError("The power went off.")
        move(source, target)

    monkeypatch.setattr(folder_module.shutil, "move", failing)
    with pytest.raises(OSError, match="power"):
        compose(("bytes", "bytes-hi")).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="Expecting value"):
        AutoTokenizer.from_pretrained(tmp_path)


def test_a_save_that_fails_while_writing_leaves_the_old_one(tmp_path, monkeypatch):
    old = compose(("bytes", "bytes-fr"))
    old.save_pretrained(tmp_path / "old")
    monkeypatch.setattr(
        bundle_module, "bundle_bytes", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt)
    )
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            compose(("bytes", "bytes-hi")).save_pretrained(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert AutoTokenizer.from_pretrained(tmp_path / "old")(TEXTS) == old(TEXTS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "has no pick_best_members"),
        (lambda path: path.write_bytes(path.read_bytes()[:-20]), "truncated or damaged"),
        (lambda path: path.write_bytes(b""), "truncated or damaged"),
        (lambda path: path.write_bytes(gzip.compress(b'{"format": 3}')), "format 3 .* upgrade pick_best"),
    ],
)
def test_a_bad_bundle_is_refused(damage, message, tmp_path):
    compose(("bytes", "bytes-fr")).save_pretrained(tmp_path)
    damage(tmp_path / bundle_module.BUNDLE_FILE)
    with pytest.raises(ValueError, match=message):
        AutoTokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    "sample", sorted(SAMPLES.glob("format-*/expected.json")), ids=lambda path: path.parent.name
)
def test_what_each_format_saved_keeps_its_ids_and_saves_again(sample, tmp_path):
    first, expected = AutoTokenizer.from_pretrained(sample.parent), json.loads(sample.read_bytes())
    first.save_pretrained(tmp_path)
    for tok in (first, AutoTokenizer.from_pretrained(tmp_path)):
        assert (len(tok), tok(expected["texts"])["input_ids"]) == (expected["size"], expected["input_ids"])
        assert tok.fingerprint() == expected.get("fingerprint", first.fingerprint())


def with_changed_probe(folder):
    """As if a later library gave one text other ids."""
    compose(("bytes", "bytes-fr", "unigram")).save_pretrained(folder)
    bundle = folder / bundle_module.BUNDLE_FILE
    first, rest = gzip.decompress(bundle.read_bytes()).split(b"\n", 1)
    header = json.loads(first)
    header["probes"]["ids"][-1][0] += 1
    header["probes"]["saved_with"] = "0.1.2"
    bundle.write_bytes(gzip.compress(json.dumps(header).encode() + b"\n" + rest))
    return folder


def test_a_folder_whose_ids_a_library_has_changed_does_not_load(tmp_path):
    with pytest.raises(ValueError, match=r"other ids than when it was saved.*'0\.1\.2'"):
        AutoTokenizer.from_pretrained(with_changed_probe(tmp_path))


def test_the_package_loads_a_composite_from_a_subfolder(tok, tmp_path):
    tok.save_pretrained(tmp_path / "sub")
    assert PickBestTokenizer.from_pretrained(tmp_path, subfolder="sub")(TEXTS) == tok(TEXTS)
