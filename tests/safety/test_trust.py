"""Only the caller sets an option that fetches or runs anything, and a bundle is checked as it loads."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer
from pick_best.runtime.storage import bundle as bundle_module
from tests import tiny

BUNDLE = Path("pair/pick_best_members.jsonl.gz")
MEMBER_CODE = """
open("ran", "w").close()
from transformers import PreTrainedTokenizerFast
class Own(PreTrainedTokenizerFast): pass
"""
FETCHING = {
    "trust_remote_code": True,
    "token": "the-folders",
    "proxies": {},
    "cache_dir": "the-folders",
    "force_download": True,
    "revision": "the-folders",
    "subfolder": "the-folders",
}


def edit(path, **entries):
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({**(json.loads(path.read_text()) if path.exists() else {}), **entries}))


def edit_bundle(change):
    data = gzip.decompress(BUNDLE.read_bytes())
    assert change(data) != data
    BUNDLE.write_bytes(gzip.compress(change(data)))


@pytest.fixture
def listing(home):
    """A config that lists one member, which has code of its own."""
    Path("english/own.py").write_text(MEMBER_CODE)
    edit("english/tokenizer_config.json", auto_map={"AutoTokenizer": [None, "own.Own"]})
    edit("listing/tokenizer_config.json", tokenizer_class="PickBestTokenizer", tokenizers=["english"])


@pytest.fixture
def pair(home):
    tok = PickBestTokenizer(["english", "hindi"])
    tok.save_pretrained("pair")
    return tok


@pytest.mark.parametrize("file", ["tokenizer_config.json", "special_tokens_map.json"])
def test_a_folder_cannot_grant_itself_trust(file, listing, command):
    edit(f"listing/{file}", trust_remote_code=True)
    assert command("show listing Hello")[0] == 0
    AutoTokenizer.from_pretrained("listing", trust_remote_code=False)
    PickBestTokenizer.from_pretrained("listing")
    assert not Path("ran").exists()


def test_the_caller_can_grant_it(listing):
    PickBestTokenizer.from_pretrained("listing", trust_remote_code=True)
    assert Path("ran").exists()


def test_members_are_fetched_with_the_callers_options_alone(listing, monkeypatch):
    edit("listing/tokenizer_config.json", **FETCHING)
    seen = {}
    monkeypatch.setattr(
        AutoTokenizer, "from_pretrained", lambda _, **options: seen.update(options) or tiny.byte_level()
    )
    tok = PickBestTokenizer.from_pretrained("listing", cache_dir="mine")
    assert {key: seen[key] for key in FETCHING if seen.get(key, False) is not False} == {"cache_dir": "mine"}
    assert not FETCHING.keys() & tok.init_kwargs.keys()


def test_a_models_file_gives_names_and_no_options(listing, command):
    edit("models.json", models=["english"], trust_remote_code=True)
    assert command("build models.json -o out")[0] == 0
    assert not Path("ran").exists()


def test_a_config_cannot_name_a_bundle_outside_its_folder(pair):
    PickBestTokenizer(["hindi"]).save_pretrained("other")
    edit("pair/tokenizer_config.json", bundle_file=f"other/{BUNDLE.name}")
    assert AutoTokenizer.from_pretrained("pair").fingerprint() == pair.fingerprint()


def test_a_bundle_gives_its_members_no_loading_options(pair):
    options = b'"settings":{"trust_remote_code":true,"cache_dir":"x","gguf_file":"x",'
    edit_bundle(lambda data: data.replace(b'"settings":{', options))
    loaded = AutoTokenizer.from_pretrained("pair")
    assert loaded.fingerprint() == pair.fingerprint()
    assert not FETCHING.keys() & loaded.tokenizers[0].init_kwargs.keys()


@pytest.mark.parametrize("kept", [-1, -2, -100, -3000, 10])
def test_a_bundle_that_was_cut_and_compressed_again_fails_at_load(kept, pair):
    edit_bundle(lambda data: data[:kept])
    with pytest.raises(ValueError, match="truncated or damaged"):
        AutoTokenizer.from_pretrained("pair")


def test_a_bundle_past_the_limit_is_refused_before_it_is_unpacked(pair):
    BUNDLE.write_bytes(gzip.compress(b"\n" * 10**7) * 100)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"unpacks to over 4\d MB"):
            AutoTokenizer.from_pretrained("pair")
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()


def test_what_is_saved_is_within_the_limit(pair, monkeypatch):
    monkeypatch.setattr(bundle_module, "FREE_BYTES", 0)
    monkeypatch.setattr(bundle_module, "MAX_RATIO", 1)
    pair.save_pretrained("pair")
    assert AutoTokenizer.from_pretrained("pair").fingerprint() == pair.fingerprint()
    monkeypatch.setattr(bundle_module, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="drop or prune"):
        pair.save_pretrained("pair")
