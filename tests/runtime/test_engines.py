"""The fast engine and the shortcuts around it, against `tokenizers` and the naive reference."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, decoders, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from pick_best import PickBestTokenizer
from pick_best.runtime.members import engine, nfc, nfc_check, patterns, pipeline
from pick_best.runtime.members.texts import SEPARATOR, Texts
from pick_best.runtime.picking import picker
from tests import tiny
from tests.runtime.cases import (
    GRANULARITIES,
    PATTERNS,
    compose,
    digits_apart,
    member,
    prose,
    reference,
    splitting_on,
    texts,
)

pytestmark = pytest.mark.usefixtures("fast_engines_from_the_start")

documents = st.lists(prose | prose | texts, max_size=12).map(" ".join)
# Letters and marks that compose, decompose, reorder and block one another.
accented = st.lists(
    prose
    | st.text(
        "ae =>न ज\u0301\u0316\u0323\u0338\u0344\u093c\u094d\u095b\u09c7\u09be"
        "\u0651\u064e\u1112\u1161\u11ab\u212a\u2000é"
    ),
    max_size=6,
).map("".join)


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("last", ["bytes", "nfc"])
def test_normalizing_ahead_of_the_members_changes_no_id(granularity, last):
    members = [member("nfc"), splitting_on(PATTERNS[1], "hi", nfc=True), member(last)]
    tok, naive = PickBestTokenizer(members, granularity=granularity), reference(members, granularity)

    @given(
        documents | accented, st.sampled_from(["e\u0301", "\u095b", " \u212a", "<|end|>\u0338"]), documents
    )
    def check(before, odd, after):
        text = before + odd + after
        encoded = tok([text, before])
        assert encoded["input_ids"] == [naive.encode(text), naive.encode(before)]
        alone = tok(text)
        assert alone["input_ids"] == encoded[0].ids == encoded["input_ids"][0]
        assert alone.word_ids() == encoded.word_ids(0)

    check()


@pytest.mark.parametrize("pattern", [*PATTERNS, None], ids=range(len(PATTERNS) + 1))
def test_words_found_with_re_are_those_of_tokenizers(pattern):
    stock = splitting_on(pattern, "en", "hi", nfc=True) if pattern else digits_apart()
    tok = PickBestTokenizer([stock])

    @given(
        st.lists(
            documents | accented | st.text("'ſsSﬆtl \n\x01\x1c\x85\u0301\u200d²٣1a!"), min_size=1, max_size=3
        )
    )
    def check(batch):
        ours, theirs = tok(batch, return_offsets_mapping=True), stock(batch, return_offsets_mapping=True)
        assert ours == theirs
        assert [ours.word_ids(row) for row in range(len(batch))] == [row.word_ids for row in theirs.encodings]

    check()


@pytest.mark.parametrize("pattern", [r"\d{1,3}+|\D+", r"^\s|\w+|.", r"[\p{L}&&[^a]]+|.", r"\h+|."])
def test_a_pattern_that_regex_engines_read_differently_stays_with_tokenizers(pattern):
    stock = splitting_on(pattern, "en")
    text = "the 12345 thing\n the face"
    assert pipeline.preparation_of(json.loads(stock.backend_tokenizer.to_str())) is None
    assert PickBestTokenizer([stock]).encode(text) == stock.encode(text)


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("piece", ["!", "Ġle"])
def test_a_members_control_token_that_is_an_ordinary_piece_loses_no_text(granularity, piece):
    members = [member("bytes"), tiny.byte_level("fr", "zh")]
    members[1].add_special_tokens({"pad_token": piece})
    tok, naive = PickBestTokenizer(members, granularity=granularity), reference(members, granularity)
    batch = ["Hello!", "Bonjour tout le monde!"]
    assert tok(batch)["input_ids"] == list(map(tok.encode, batch)) == list(map(naive.encode, batch))
    assert tok.batch_decode(tok(batch)["input_ids"], skip_special_tokens=True) == batch
    if granularity != "text":
        assert tok.batch_decode(tok(batch, member=1)["input_ids"], skip_special_tokens=True) == batch


def test_an_added_token_that_overlaps_a_special_one_loses_to_it():
    stock = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(member("bytes").backend_tokenizer.to_str())
    )
    stock.add_tokens(["a<|"])
    assert PickBestTokenizer([stock])(["a<|end|> a<|"] * 2) == stock(["a<|end|> a<|"] * 2)


@pytest.mark.parametrize("few", [0, 10**6], ids=["arrays", "unicodedata"])
def test_normalizing_only_what_changes_gives_what_tokenizers_gives(few, monkeypatch):
    monkeypatch.setattr(nfc_check, "_FEW_CHARACTERS", few)
    normalize, expected = nfc.NfcNormalizer([]), normalizers.NFC().normalize_str

    @given(st.lists(accented | st.text(), max_size=4))
    def check(batch):
        assert normalize(Texts(batch)).texts == list(map(expected, batch))

    check()
    every = [chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000]
    decomposed = normalizers.NFD().normalize_str(" ".join(every))
    assert normalize(Texts([" ".join(every), decomposed])).texts == [
        expected(" ".join(every)),
        expected(decomposed),
    ]


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_trimmed_offsets_are_those_of_the_post_processor(granularity, prefix, side):
    primary = tiny.byte_level("en")
    primary.add_tokens(["\n\n", " x "])
    primary.backend_tokenizer.post_processor = processors.ByteLevel(
        add_prefix_space=prefix, trim_offsets=True
    )
    tok = PickBestTokenizer([primary, member("bytes-fr")], granularity=granularity, truncation_side=side)

    @given(st.lists(documents, min_size=1, max_size=3))
    def check(batch):
        encoded = tok(batch, batch[::-1], return_offsets_mapping=True, truncation=True, max_length=30)
        assert encoded["offset_mapping"] == [row.offsets for row in encoded.encodings]
        for text in batch:
            alone = tok(text, return_offsets_mapping=True)
            assert alone["offset_mapping"] == alone.encodings[0].offsets

    check()


def test_a_primarys_id_that_another_member_won_is_trimmed_once():
    tok, text = compose(("gpt2", "xlmr"), "span"), "De gordijnen in Amsterdam, fraaie foto's en een bed."
    tok.backend_tokenizer.post_processor = processors.ByteLevel(add_prefix_space=False, trim_offsets=True)
    won = [
        token for token in tok.explain(text).tokens if token.member and token.id < tok.tokenizers_offsets[1]
    ]
    assert any(token.name.startswith("Ġ") and len(token.name) > 1 for token in won)
    encoded = tok(text, return_offsets_mapping=True, add_special_tokens=False)
    for name, (start, end) in zip(encoded.tokens(), encoded["offset_mapping"], strict=True):
        if (word := name.removeprefix("Ġ")).isascii() and word.isalpha():
            assert text[start:end] == word


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("count", [2, 6], ids=["as one text", "as a batch"])
def test_a_text_that_holds_the_separator_keeps_it(granularity, count):
    members = [member("bytes"), member("bytes-fr"), member("bytes-hi")] * 2
    tok = PickBestTokenizer(members[:count], granularity=granularity)
    naive, (first, second) = reference(members[:count], granularity), SEPARATOR
    for batch in (["the", f"le{first}{second}monde", ""], [f"a{first}", f"{second}b"], [first + second]) * 2:
        assert tok(batch)["input_ids"] == list(map(tok.encode, batch)) == list(map(naive.encode, batch))


@pytest.mark.parametrize("granularity", ["word", "span"])
def test_another_members_token_covers_the_marks_that_were_composed_into_it(granularity):
    tok = PickBestTokenizer(
        [tiny.byte_level("en", nfc=True), tiny.byte_level("fr", nfc=True)], granularity=granularity
    )
    word = next(word for word in tiny.TEXTS["fr"].split() if word.endswith("é"))
    text = " " + unicodedata.normalize("NFD", word)
    encoded = tok(text, return_offsets_mapping=True)
    assert encoded["input_ids"][-1] >= tok.tokenizers_offsets[1] and encoded["offset_mapping"][-1][1] == len(
        text
    )


def test_one_sentence_is_refused_for_a_stride_that_leaves_no_room():
    with pytest.raises(ValueError, match="stride"):
        compose(("bytes", "bytes-fr"))("hello", truncation=True, max_length=8, stride=20)


def test_many_cores_and_a_cold_start_change_no_id(monkeypatch):
    batch = list(tiny.TEXTS.values()) * 400
    expected = compose(("bytes", "holes"), "span")(batch)["input_ids"]
    monkeypatch.setattr(engine, "_CORES", 64)
    monkeypatch.setattr(picker, "WORK_BEFORE_FAST_ENGINE", 20_000)
    tok = compose(("bytes", "holes"), "span")
    assert [tok(batch[:size])["input_ids"] for size in (5, None, None)] == [expected[:5], expected, expected]


def gemma():
    tokenizer = tiny.sentencepiece_bpe("en", "nl")
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Replace(" ", "▁")
    backend.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    backend.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ("\n", "\n\n", "▁▁", "<b>")])
    return tokenizer


def whisper():
    spec = json.loads(tiny.byte_level().backend_tokenizer.to_str())
    spec["model"]["vocab"][""], spec["added_tokens"] = len(spec["model"]["vocab"]), []
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(spec)), eos_token="<|end|>")


PIPELINES = {
    "gemma": gemma,
    "whisper": whisper,
    "bloom": lambda: splitting_on(r" ?[^(\s|[.,!?…。，、।۔،])]+", "en", "hi"),
    "phi-4": lambda: splitting_on(PATTERNS[2], "en", "hi", mode=("removed", True)),
    "phi-4-mini": lambda: splitting_on(patterns.O200K_PATTERN, "en", "hi", mode=("removed", True)),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_these_pipelines_run_on_fastokens_with_the_same_ids(name):
    stock = PIPELINES[name]()
    tok, ordinary = PickBestTokenizer([stock]), [tiny.TEXTS["en"], tiny.TEXTS["hi"]]

    @given(st.lists(documents | st.text("a(|)[]▁ \n<b>।"), min_size=2, max_size=3))
    def check(batch):
        assert tok(batch, return_offsets_mapping=True) == stock(batch, return_offsets_mapping=True)
        assert tok.encode(batch[0]) == stock.encode(batch[0])

    check()
    (primary,) = tok.composition.picker(None, False).members
    assert primary.fast and not primary.encode(ordinary).maybe_lossy


def test_a_pattern_that_may_drop_text_stays_with_tokenizers():
    stock = splitting_on(r"\p{L}+", "en", mode=("removed", True))
    assert PickBestTokenizer([stock])(["the 12 dogs"] * 2) == stock(["the 12 dogs"] * 2)


def test_fastokens_starts_once_there_is_enough_work_and_changes_no_id(monkeypatch):
    monkeypatch.setattr(picker, "WORK_BEFORE_FAST_ENGINE", 20_000)
    tok = compose(("bytes", "holes", "nfc"))
    members = tok.composition.picker(None, False).members
    batch = [*(text[:200] for text in tiny.TEXTS.values()), "a\x04 e\u0301 <|end|>"]
    before = tok(batch)["input_ids"]
    assert list(map(tok.encode, batch)) == before and not any(own.fast for own in members)
    assert tok(batch * 300)["input_ids"] == before * 300 and all(own.fast for own in members)
