import pytest

from pick_best import extend, verify
from pick_best.vocabulary.editing.symbols import read_symbols
from tests import tiny
from tests.vocabulary.cases import BASES, corpus, ids

SYMBOLS = ["<sep>", "café", "±", "C++", "→", "the"]


@pytest.mark.parametrize("kind", BASES)
def test_symbols_stay_whole_and_decode_rightly(kind):
    base = BASES[kind]()
    tok = extend(base, corpus("nl"), new_tokens=10, symbols=SYMBOLS)
    for symbol in SYMBOLS:
        text = " " * (kind == "prefix") + f"a{symbol}b {symbol} c"
        assert [tok.decode([index]).strip() for index in ids(tok, text)].count(symbol) == 2
        assert tok.decode(ids(tok, text)) == text
    assert verify(tok, base).ok


def test_a_symbol_spelled_like_a_byte_leaves_that_byte_alone():
    tok = extend(tiny.byte_level(), corpus("nl"), new_tokens=0, symbols=["é"])
    assert tok.decode(ids(tok, "é 高")) == "é 高"  # The first byte of 高 is spelled "é".


def test_a_typed_byte_piece_stays_text():
    tok = extend(tiny.sentencepiece_bpe(), corpus("nl"), new_tokens=0, symbols=["<sep>"])
    assert tok.decode(ids(tok, "<sep><0x41>")) == "<sep><0x41>"


def test_a_symbol_that_cannot_stay_whole_is_refused():
    with pytest.raises(ValueError, match="'New York' cannot stay whole"):
        extend(tiny.unigram(), corpus("nl"), new_tokens=0, symbols=["New York"])
    with pytest.raises(ValueError, match="'hond' occurs in the corpus whose ids"):
        extend(tiny.byte_level(), corpus("nl"), new_tokens=0, symbols=["hond"], keep=corpus("nl"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "[MASK]\né\n"),
        ("a.txt", "\ufeff[MASK] \r\n\r\né"),
        ("a.txt", '["[MASK]", "é"]'),
        ("a.json", '\ufeff{"list": ["[MASK]", "é", "é"]}'),
    ],
)
def test_symbol_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_symbols(tmp_path / name) == ["[MASK]", "é"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'["a",\n"b"', "line 2, is not JSON"),
        (b'{"x": 1}', "no list"),
        (b"[1]", "1 cannot"),
        (b"", "is empty"),
        (b"\n\xe9", "line 2"),
    ],
)
def test_bad_symbol_files(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_symbols(tmp_path / "a.json")
