import json

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from pick_best import PickBestTokenizer, joint_vocabulary
from tests import tiny


def of(pieces, pre_tokenizer):
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, []))
    backend.pre_tokenizer = pre_tokenizer
    return backend


def test_sharing_by_spelling_and_by_bytes(tmp_path):
    a = of(["a", "Ġthe", "Ã©", "é"], pre_tokenizers.ByteLevel())
    b = of(["▁the", "é", "a", "b", "c"], pre_tokenizers.Metaspace())
    joint_vocabulary([a, b]).save(tmp_path)
    info, token2id, id2token = (
        json.loads((tmp_path / f"{name}.json").read_bytes())
        for name in ("vocab_info", "token2id", "id2token")
    )
    first, second = info["vocab_length"]
    assert info["vocab_length"] == {first: 4, second: 5}
    assert info["common_tokens"] == {first: {first: 4, second: 2}, second: {first: 2, second: 5}}
    assert info["common_bytes"][first][second] == 3
    assert list(token2id) == ["a", "Ġthe", "Ã©", "é", "▁the", "b", "c"]
    assert id2token == {str(index): token for token, index in token2id.items()}


def test_a_composite_stands_for_its_members():
    members = [tiny.byte_level(), tiny.unigram("nl")]
    joint = joint_vocabulary(PickBestTokenizer(members))
    assert list(joint.vocab_length.values()) == list(map(len, members))
    assert joint.token2id == joint_vocabulary(members).token2id


def test_no_tokenizers():
    with pytest.raises(ValueError, match="no vocabularies"):
        joint_vocabulary([])
