"""A config that only lists its members, as Parallia/Fairly-Multilingual-ModernBERT-Embed-BE has."""

import json

import pytest
from transformers import AutoTokenizer

from pick_best import PickBestTokenizer
from tests import tiny
from tests.consumers import kit

TEXTS = [*kit.SENTENCES, *tiny.TEXTS.values()]


def publish(members, folder):
    for index, member in enumerate(members):
        member.save_pretrained(folder / f"member{index}")
    config = {
        "tokenizer_class": "PickBestTokenizer",
        "auto_map": ["pick_best_tokenizer.PickBestTokenizer", None],
        "tokenizers": [str(folder / f"member{index}") for index in range(len(members))],
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "config.json").write_text(json.dumps({"model_type": "modernbert"}))


@pytest.mark.parametrize("opener", [PickBestTokenizer, AutoTokenizer])
@pytest.mark.parametrize(("primary", "pad"), [(tiny.wordpiece, "[PAD]"), (tiny.sentencepiece_bpe, "</s>")])
def test_it_picks_whole_texts_by_length_and_adds_no_special_tokens(opener, primary, pad, tmp_path):
    members = [primary(), tiny.byte_level("fr", "zh"), tiny.unigram("nl", "hi")]
    publish(members, tmp_path)
    tok = opener.from_pretrained(tmp_path)
    starts = [sum(map(len, members[:index])) for index in range(len(members))]
    for text, ids in zip(TEXTS, tok(TEXTS).input_ids, strict=True):
        own = [member.encode(text, add_special_tokens=False) for member in members]
        shifted = [[start + index for index in row] for start, row in zip(starts, own, strict=True)]
        assert ids in shifted and len(ids) == min(map(len, own))
    assert len(kit.members_in(tok, tok(TEXTS).input_ids)) > 1
    assert (tok.pad_token, len(tok)) == (pad, sum(map(len, members)))

    tok.save_pretrained(tmp_path / "whole")
    saved = AutoTokenizer.from_pretrained(tmp_path / "whole")
    assert saved(TEXTS, padding=True).input_ids == tok(TEXTS, padding=True).input_ids
