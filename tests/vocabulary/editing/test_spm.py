import pytest
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from transformers import AutoTokenizer

from pick_best import extend, merge
from pick_best.vocabulary.base import load
from tests import tiny
from tests.vocabulary.cases import corpus, documents, ids, sentencepiece_model

TEXTS = [*documents("nl", "hi", "en", seed=2), "  a<sep>b   <sep> c ", "<sep>"]


@pytest.fixture(params=["bpe", "unigram"])
def bare(request, tmp_path):
    (tmp_path / "base.model").write_bytes(sentencepiece_model(request.param))
    return tmp_path / "base.model"


def assert_files_agree(folder, texts=TEXTS):
    library = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    tok = AutoTokenizer.from_pretrained(folder)
    assert len(library) == len(tok)
    assert library.encode(texts) == ids(tok, texts)


def test_a_bare_model_encodes_as_the_library_does(bare):
    assert ids(load(bare), TEXTS) == SentencePieceProcessor(model_file=str(bare)).encode(TEXTS)


def test_the_grown_model_agrees_with_the_json_and_can_grow_again(bare, tmp_path):
    extend(bare, corpus("nl", "en"), new_tokens=50, symbols=["<sep>"]).save_pretrained(tmp_path / "once")
    assert_files_agree(tmp_path / "once")
    extend(tmp_path / "once", corpus("hi"), new_tokens=50).save_pretrained(tmp_path / "twice")
    assert_files_agree(tmp_path / "twice")


def test_merge_grows_the_model_too(bare, tmp_path):
    merge(bare, tiny.byte_level("nl", "hi")).save_pretrained(tmp_path / "out")
    assert_files_agree(tmp_path / "out")


def test_ids_above_the_model_keep_their_places(bare, tmp_path):
    base = load(bare)
    base.add_special_tokens({"pad_token": "<pad>"})
    extend(base, corpus("nl"), new_tokens=20).save_pretrained(tmp_path / "out")
    assert_files_agree(tmp_path / "out")


def test_a_new_piece_may_complete_a_piece_that_the_base_could_not_reach(tmp_path):
    proto = sentencepiece_model_pb2.ModelProto.FromString(sentencepiece_model("bpe"))
    proto.pieces.add(piece="qzx", score=-999)
    (tmp_path / "base.model").write_bytes(proto.SerializeToString())
    extend(tmp_path / "base.model", iter(["aqz bqz qz"]), new_tokens=1).save_pretrained(tmp_path / "out")
    assert_files_agree(tmp_path / "out", ["qzx"])
    assert AutoTokenizer.from_pretrained(tmp_path / "out").tokenize("qzx") == ["▁", "qzx"]


def test_another_kind_of_model_file_is_refused(tmp_path):
    (tmp_path / "tokenizer.model").write_text("IQ== 0\nIg== 1\n")
    with pytest.raises(ValueError, match="not a SentencePiece"):
        extend(tmp_path / "tokenizer.model", corpus("nl"), new_tokens=5)
